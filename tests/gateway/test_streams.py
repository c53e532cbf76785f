"""Streams in this process, on a scripted engine, so that nothing depends on any weights."""

import asyncio
import json
import threading

import numpy as np
import pytest

from gestured.cards import Card, InputSpec, SpotterSettings
from gestured.errors import GesturedError, UnavailableError
from gestured.gateway import messages
from gestured.gateway.gateway import Gateway
from gestured.gateway.recognize import recognize
from gestured.repository import Release
from gestured.settings import Settings
from gestured.store import log
from gestured.v1 import gestured_pb2 as pb
from tests.helpers import in_loop, of_kind

CARD = Card(
    name="script",
    version=1,
    family="script",
    labels=("none", "bright"),
    none_label="none",
    input=InputSpec(channels=("grey",), width=8, height=8, frames=2, fps=10),
    spotter=SpotterSettings(confirm_steps=1),
)
STILL, GESTURE = [100] * 10, [100] * 9 + [200]


class ScriptedEngine:
    """It names a gesture whenever the newest picture is bright."""

    def __init__(self):
        self.releases = {Release.of(CARD): CARD}
        self.entered, self.gate = threading.Event(), threading.Event()
        self.gate.set()
        self.fault = None

    def list_releases(self):
        return dict(self.releases)

    def run(self, card, stage, batch):
        self.entered.set()
        assert self.gate.wait(30)
        if self.fault:
            raise self.fault
        return np.eye(2, dtype=np.float32)[(batch[:, -1, 0, 0, 0] > 150).astype(int)]

    def close(self):
        self.gate.set()


class Gateways:
    def __init__(self):
        self.engine, self._made = ScriptedEngine(), []

    async def __call__(self, **settings):
        self._made.append(gateway := Gateway(Settings(workers=2, **settings), self.engine))
        await gateway.start()
        return gateway

    async def aclose(self):
        self.engine.gate.set()
        for gateway in self._made:
            await gateway.drain()
            await gateway.close()
            pools = vars(gateway.admission).items()
            await until(lambda: not any(pool.used for _, pool in pools))  # noqa: B023


@pytest.fixture
def start():
    return Gateways()


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


class Sender:
    def __init__(self, gateway, principal="anonymous", replay=True, **config):
        self.got, self._outgoing, self._sent = [], asyncio.Queue(), 0
        self.reading, self.broken = asyncio.Event(), False
        self.reading.set()
        first = pb.Configuration(encoding="ENCODING_GREY", replay=replay, **config)
        self._outgoing.put_nowait(pb.RecognizeRequest(configuration=first))
        self._call = asyncio.create_task(
            recognize(gateway, principal, "grpc", self._outgoing.get, self._take)
        )

    async def _take(self, message):
        await self.reading.wait()
        if self.broken:
            raise ConnectionError
        self.got.append(message)

    async def stream_id(self):
        await until(lambda: self.got)
        return self.got[0].started.stream_id

    def send(self, levels):
        for self._sent, level in enumerate(levels, self._sent + 1):  # noqa: B020
            data = b"" if level is None else bytes([level]) * 64
            frame = pb.Frame(time_us=self._sent * 10**5, data=data, width=8, height=8)
            self._outgoing.put_nowait(pb.RecognizeRequest(frame=frame))

    async def end(self, finish=True):
        """The code of the error that the call ends with, if any."""
        if finish:
            self._outgoing.put_nowait(None)
        try:
            await asyncio.wait_for(self._call, 30)
        except GesturedError as error:
            return error.code

    @property
    def events(self):
        return [(event.sequence, event.replayed) for event in of_kind(self.got, "event")]


async def end_reason(gateway, stream_id):
    async for last in gateway.streams.follow("anonymous", stream_id, 10**6):  # noqa: B007
        pass
    return last.end_reason


@in_loop
async def test_events_that_are_no_longer_kept_are_named_as_a_gap(start, monkeypatch):
    monkeypatch.setattr(log, "MAX_EVENTS", 3)
    first = Sender(gateway := await start())
    first.send(GESTURE * 6)
    assert await first.end() is None
    assert first.events == [(sequence, False) for sequence in range(1, 7)]
    stream_id = await first.stream_id()
    assert await end_reason(gateway, stream_id) == "finished"
    second = Sender(gateway, resume={"stream_id": stream_id, "last_sequence": 1})
    second.send(STILL + GESTURE)
    await second.end()
    assert second.got[1].gap == pb.Gap(first=2, last=3)
    assert second.events == [(4, True), (5, True), (6, True), (7, False)]


@in_loop
async def test_a_live_sender_that_never_reads_is_ended(start, monkeypatch):
    monkeypatch.setattr(messages, "MAX_EVENTS", 1)
    monkeypatch.setattr("gestured.gateway.recognize.FAREWELL_S", 0)
    sender = Sender(gateway := await start(max_lag_s=60), replay=False)
    stream_id = await sender.stream_id()
    sender.reading.clear()
    for level in GESTURE * 6:
        start.engine.entered.clear()
        sender.send([level + sender._sent % 2])
        await until(lambda: start.engine.entered.is_set() or sender._call.done())
    assert await sender.end(finish=False) == await end_reason(gateway, stream_id) == "not_reading"


@in_loop
async def test_a_failed_send_ends_the_stream_with_a_reason(start, caplog):
    caplog.set_level("INFO", "gestured")
    sender = Sender(gateway := await start())
    stream_id, sender.broken = await sender.stream_id(), True
    sender.send(GESTURE)
    assert await end_reason(gateway, stream_id) == "disconnected"
    assert [record.fields["reason"] for record in caplog.records] == ["disconnected"]


@in_loop
async def test_resuming_during_a_turn_shares_nothing_with_the_old_connection(start):
    old = Sender(gateway := await start())
    stream_id = await old.stream_id()
    start.engine.gate.clear()
    old.send([None] * 5 + GESTURE[-3:])
    await until(start.engine.entered.is_set)
    new = Sender(gateway, resume={"stream_id": stream_id})
    await new.stream_id()
    start.engine.gate.set()
    assert await old.end(finish=False) == "superseded"
    new.send([None, *STILL, *GESTURE])
    assert await new.end() is None
    assert of_kind(new.got, "skipped")[-1].corrupt == 1
    assert (old.events, new.events) == ([], [(1, False)])


@in_loop
async def test_one_gateway_fences_off_another(start, redis_server):
    one, two = [await start(redis=redis_server.url) for _ in range(2)]
    old = Sender(one)
    old.send(GESTURE)
    await until(lambda: old.events)
    start.engine.gate.clear()
    old.send(GESTURE)
    new = Sender(two, resume={"stream_id": (stream_id := await old.stream_id())})
    await new.stream_id()
    start.engine.gate.set()
    assert await old.end(finish=False) == "superseded"
    new.send(STILL + GESTURE)
    await new.end()
    assert (old.events, new.events) == ([(1, False)], [(1, True), (2, False)])
    kept = await one.log.events(stream_id, 0)
    assert kept == await two.log.events(stream_id, 0)
    assert [event.end_s for event in kept] == [event.end_s for event in of_kind(new.got, "event")]


@in_loop
async def test_a_stream_whose_release_is_deleted_ends_and_cannot_be_resumed(start):
    sender = Sender(gateway := await start(), replay=False)
    stream_id = await sender.stream_id()
    start.engine.releases = {Release("script", 2): CARD.model_copy(update={"version": 2})}
    start.engine.fault = UnavailableError("It has been removed.")
    sender.send(STILL)
    assert (
        await sender.end(finish=False) == await end_reason(gateway, stream_id) == "release_removed"
    )
    assert await Sender(gateway, resume={"stream_id": stream_id}).end() == "unknown_stream"


@in_loop
async def test_one_principal_cannot_take_every_stream(start):
    gateway = await start(api_keys="a,b", max_streams=10)
    greedy = [Sender(gateway, "cert:a") for _ in range(10)]
    assert [await sender.end(finish=False) for sender in greedy[8:]] == ["overloaded"] * 2
    other = Sender(gateway, "cert:b")
    assert await other.stream_id()
    assert {await sender.end() for sender in (*greedy[:8], other)} == {None}


@in_loop
async def test_a_model_trained_on_jester_fires_for_neither_idle_class(start):
    """Its stored card names no `none`."""
    fired = {}
    for version, bright in enumerate(["doing other things", "swiping left"], 2):
        changes = {"version": version, "labels": ["no gesture", bright], "none_label": None}
        card = Card.model_validate_json(json.dumps(CARD.model_dump(mode="json") | changes))
        start.engine.releases = {Release.of(card): card}
        (sender := Sender(await start())).send(GESTURE)
        assert await sender.end() is None
        fired[bright] = [event.label for event in of_kind(sender.got, "event")]
    assert fired == {"doing other things": [], "swiping left": ["swiping left"]}
