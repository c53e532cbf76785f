"""The event log, alone and shared between gateways through a real Redis."""

import asyncio
import logging
import random
import time
import tracemalloc
from contextlib import ExitStack

import pytest
import redis

from gestured.errors import UnavailableError
from gestured.recognition.decisions import Options, Position
from gestured.store import MAX_EVENTS, Event, Record
from gestured.store.log import EventLog
from gestured.store.memory import Entry, MemoryStore
from gestured.store.redis import RedisStore
from loadtests.processes import free_port
from tests.helpers import in_loop

RECORD = Record(
    id="a", owner="key:x", transport="grpc", model="cabin", version=1, options=Options()
)
FORMAT_1 = (
    '{"format_version":1,"id":"a","owner":"key:x","transport":"grpc","model":"cabin","version":1,'
    '"options":{"mirrored":false,"crop":null,"threshold":null,"labels":[]},"state":"live","epoch":1,'
    '"saved_at":0.0,"counters":{"frames":0,"dropped":0,"corrupt":0,"restarts":0,"packets":0,'
    '"packets_lost":0,"packets_rejected":0}}'
)


def events(*sequences):
    hands = None, Position(x=0.25, y=1 / 3)
    return [
        Event(sequence=n, label="wave", confidence=0.9, start_s=n, end_s=n + 0.5, hand=hands[n % 2])
        for n in sequences
    ]


def changed(**fields):
    return RECORD.model_copy(update=fields)


@pytest.fixture
def admin(redis_server):
    with redis.from_url(redis_server.url, decode_responses=True) as connection:
        yield connection


class Logs:
    """Makes gateways' logs, and closes them."""

    def __init__(self, url):
        self._url, self._made = url, []

    async def __call__(self, retention_s=60, settle_s=0):
        self._made.append(
            log := EventLog(retention_s, self._url and RedisStore(self._url, retention_s), settle_s)
        )
        await log.check()
        return log

    async def aclose(self):
        while self._made:
            await self._made.pop().close()


@pytest.fixture
def shared(redis_server):
    return Logs(redis_server.url)


@pytest.fixture(params=["alone", "with Redis"])
def make(request):
    return Logs(None) if request.param == "alone" else request.getfixturevalue("shared")


async def append(log, record, *sequences):
    return [await log.save(record, event) for event in events(*sequences)][-1]


@in_loop
async def test_keeps_each_event_once_and_in_order(make):
    log, published = await make(), []
    assert await log.load("a") is None
    with log.subscribe("a", lambda _, event: published.append(event)):
        assert await append(log, RECORD, 1, 2, 2, 3) == 3
    assert published == events(1, 2, 3)
    assert await log.events("a", 1) == events(2, 3)
    await append(log, RECORD, *range(4, MAX_EVENTS + 11))
    assert await log.events("a", 0) == events(*range(11, MAX_EVENTS + 11))


@in_loop
async def test_a_later_epoch_fences_off_an_earlier(make):
    log = await make()
    await log.save(changed(epoch=70_000))
    assert await append(log, RECORD, 1) is None
    assert await log.events("a", 0) == []


@in_loop
async def test_counts_by_owner_and_forgets_in_time(make):
    log = await make(1)
    others = changed(id="b"), changed(id="c", owner="key:y"), changed(id="b", state="ended")
    for record in (RECORD, *others):
        await append(log, record, 1)
    assert await log.live_streams("key:x") == 1
    assert [await log.count_request(owner) for owner in "xxyx"] == [1, 2, 1, 3]
    async with asyncio.timeout(30):
        while await log.count_request("x") > 1 or await log.load("a") or await log.events("a", 0):  # noqa: ASYNC110
            await asyncio.sleep(0.05)


@in_loop
async def test_a_record_says_why_it_ended_or_that_its_gateway_was_lost(make):
    log = await make()
    await log.save(changed(saved_at=time.time()))
    assert (await log.load("a")).state == "live"
    await log.save(RECORD)
    assert (await log.load("a")).end_reason == "gateway_lost"
    await log.save(ended := changed(state="ended", end_reason="idle"))
    assert await log.load("a") == ended


def test_an_ended_record_is_kept_small_and_comes_back_whole():
    options = Options.of((0, 0.1, 0.5, 0.7), rotate=90, threshold=1 / 3, labels=["wave", "é"])
    record = changed(state="ended", end_reason="idle", name='cab "7"', options=options)
    assert Entry(record).record == record

    def size(state):
        tracemalloc.start()
        try:
            kept = [Entry(changed(state=state).model_copy(deep=True)) for _ in range(200)]
            return tracemalloc.get_traced_memory()[0] / len(kept)
        finally:
            tracemalloc.stop()

    assert size("ended") < size("live") / 2


def test_one_owners_records_do_not_push_out_anothers():
    store = MemoryStore(60, most=10)
    store.keep(Entry(changed(id="theirs", owner="key:y", state="ended")))
    store.keep(Entry(changed(id="live")))
    for number in range(50):
        store.keep(Entry(changed(id=str(number), state="ended")))
    assert list(store) == ["theirs", "live", *map(str, range(42, 50))]


@in_loop
async def test_a_fenced_event_is_not_kept_served_or_pushed_later(shared):
    old, new, published = await shared(), await shared(), []
    await append(old, RECORD, 1)
    await new.save(changed(epoch=2))
    with old.subscribe("a", lambda _, event: event and published.append(event)):
        assert await append(old, RECORD, 2) is None
    assert published == []
    assert await old.save(changed(epoch=3)) == 1
    assert await old.events("a", 0) == await new.events("a", 0) == events(1)


@in_loop
async def test_redis_is_refilled_after_it_comes_back_empty(shared, redis_server, admin):
    first, second = await shared(), await shared()
    await append(first, ended := changed(id="ended", state="ended", end_reason="finished"), 1)
    await append(first, RECORD, 1, 2)
    await append(second, moved := changed(epoch=2), 3)
    redis_server.kill()
    assert await append(second, moved, 4) == 4
    assert await second.events("a", 0) == events(1, 2, 3, 4)
    redis_server.start()
    await second.check()
    third = await shared()
    assert await third.events("a", 0) == events(1, 2, 3, 4)
    await first.check()
    assert (await third.load("ended"), await third.events("ended", 0)) == (ended, events(1))
    assert (await third.load("a")).epoch == 2
    assert [key for key, _ in admin.xrange("gestured:events:a")] == ["1-0", "2-0", "3-0", "4-0"]
    assert 0 < admin.ttl("gestured:events:a") <= 60


@pytest.mark.parametrize("heard", [True, False])
@in_loop
async def test_a_closed_stream_stays_closed_when_redis_forgets(shared, admin, heard):
    first, second = await shared(settle_s=0 if heard else 1000), await shared()
    await first.save(changed(state="ended"))
    await second.save(changed(state="closed", epoch=2))
    if heard:
        await first.check()
    admin.flushall()
    if not heard:
        with pytest.raises(UnavailableError):
            await first.check_settled()
        await second.check()
    assert (await first.load("a")).state == "closed"


@pytest.mark.parametrize("key", ["gestured:stream:a", "gestured:events:a"])
@in_loop
async def test_an_evicted_key_is_written_again(shared, admin, key, caplog):
    log = await shared()
    await append(log, RECORD, 1, 2)
    admin.delete(key)
    assert await append(log, RECORD, 3) == 3
    assert await (await shared()).events("a", 0) == events(1, 2, 3)
    assert not caplog.records


@pytest.mark.parametrize("fault", ["full", "read-only"])
@in_loop
async def test_a_redis_that_cannot_be_written_to_is_down_until_it_can(
    redis_server, admin, fault, caplog
):
    caplog.set_level(logging.INFO, "gestured")
    log = EventLog(60, store := RedisStore(redis_server.url, 60))
    await append(log, RECORD, 1)
    if fault == "full":
        admin.config_set("maxmemory", 1)
    else:
        admin.replicaof("127.0.0.1", free_port())
    for sequence in (2, 3, 4):
        assert await append(log, RECORD, sequence) == sequence
        await log.check()
        assert not store.healthy
    # A new connection is what finds a new primary behind the same name.
    async with asyncio.timeout(30):
        while len(admin.client_list()) > 1:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    admin.config_set("maxmemory", 0)
    admin.replicaof("NO", "ONE")
    await log.check()
    assert (store.healthy, admin.xlen("gestured:events:a")) == (True, 4)
    assert [record.levelname for record in caplog.records] == ["ERROR", "INFO"]
    await log.close()


@in_loop
async def test_what_the_first_release_stored_opens(shared, admin):
    entry = {"format_version": 1, "sequence": 2, "label": "wave", "confidence": 0.9}
    admin.hset("gestured:stream:a", mapping={"record": FORMAT_1, "epoch": 1, "last_sequence": 2})
    admin.xadd("gestured:events:a", entry | {"start_s": 2.0, "end_s": 2.5}, "2-0")
    log = await shared()
    assert await log.load("a") == changed(state="ended", end_reason="gateway_lost")
    assert await log.save(changed(epoch=2)) == 2
    assert await append(log, changed(epoch=2), 3) == 3
    assert await log.events("a", 0) == events(2, 3)


async def feed_of(log, after=0):
    page = await log.feed(RECORD.owner, after, 100)
    return [(event.stream, event.sequence) for event in page.events]


@in_loop
async def test_a_feed_holds_its_owners_events_and_says_what_it_dropped(make, monkeypatch):
    for module in ("feeds", "redis"):
        monkeypatch.setattr(f"gestured.store.{module}.MAX_FEED", 3)
    log = await make()
    await append(log, RECORD, 1, 1)
    await append(log, changed(id="theirs", owner="key:y"), 1)
    await append(log, changed(id="b", name="van 7"), 1)
    await append(log, RECORD, 2)
    (first, second, third), trimmed = await log.feed(RECORD.owner, 0, 100)
    assert (second.name, second.hand, trimmed) == ("van 7", events(1)[0].hand, 0)
    assert await feed_of(log, first.id) == [("b", 1), ("a", 2)]
    await append(log, RECORD, 3, 4)
    assert await log.feed(RECORD.owner, 0, 1) == ([third], second.id)


@in_loop
async def test_a_feed_outlasts_redis_with_the_same_ids(shared, redis_server):
    one, two = await shared(), await shared()
    await append(one, RECORD, 1)
    await append(two, changed(id="b"), 1)
    before = (await one.feed(RECORD.owner, 0, 100)).events
    redis_server.kill()
    await append(one, RECORD, 2)
    with pytest.raises(UnavailableError, match="Redis is unreachable"):
        await feed_of(one)
    redis_server.start()
    await one.check()
    await two.check()
    assert (await two.feed(RECORD.owner, 0, 2)).events == before
    assert await feed_of(two, before[-1].id) == [("a", 2)]
    assert sorted(await two.ids_of(RECORD.owner)) == ["a", "b"]


class Connection:
    """A stream's hold on one gateway's log."""

    def __init__(self, log, record, last):
        self.log, self.record, self.last = log, record, last

    async def store(self, name):
        event = events(self.last + 1)[0].model_copy(update={"label": name})
        if await self.log.save(self.record, event) is None:
            return None
        self.last += 1
        return event


@in_loop
async def test_any_order_of_faults_delivers_each_stored_event_once_and_in_order(shared, admin):
    """The model is a list of the events that the stream's rightful holder stored.

    Redis and the holder each keep a copy, so either may fail once the other has caught up.
    """

    async def trial(rng):
        logs, stored, received, stale = [await shared() for _ in range(3)], [], [], []
        listening, emptied, epoch = ExitStack(), False, 0
        fed, cursor, killed = [], 0, False

        async def catch_up():
            for log in rng.sample(logs, len(logs)):
                await log.check()

        async def read_feed():
            nonlocal cursor
            for event in (await rng.choice(logs).feed(RECORD.owner, cursor, 1000)).events:
                fed.append(event.label)
                cursor = event.id

        async def resume():
            nonlocal epoch
            listening.close()
            log, record = rng.choice(logs), changed(epoch=(epoch := epoch + 1))
            last = await log.save(record)
            received.extend(await log.events("a", received[-1].sequence if received else 0))
            assert received == stored

            def deliver(source, event):
                if event and source.epoch == record.epoch:
                    received.append(event)

            listening.enter_context(log.subscribe("a", deliver))
            return Connection(log, record, last)

        holder = await resume()
        for step in range(40):
            action = rng.choice(
                ["event"] * 4 + ["stale", "resume", "drop", "kill", "empty", "check", "feed"]
            )
            if emptied and action in ("resume", "kill", "feed"):  # `check_settled` makes these wait
                await catch_up()
                emptied = False
            if action == "event":
                stored.append(await holder.store(f"event {step}"))
            elif action == "stale" and stale:
                assert await rng.choice(stale).store("stale") is None or emptied
            elif action == "drop":
                listening.close()
            elif action == "empty":
                admin.flushall()
                emptied = True
            elif action == "feed":
                await read_feed()
            elif action == "check":
                await rng.choice(logs).check()
            elif action in ("resume", "kill"):
                stale.append(holder)
                if action == "kill":
                    killed = True
                    dead, logs[index] = logs[index := rng.randrange(3)], await shared()
                    stale = [connection for connection in stale if connection.log is not dead]
                holder = await resume()
            assert received == stored[: len(received)]
        await catch_up()
        await resume()
        assert [event.sequence for event in stored] == list(range(1, len(stored) + 1))
        assert [await log.events("a", 0) for log in logs] == [stored] * 3
        await read_feed()
        # What only a killed gateway knew of the feed is lost, if Redis is then emptied.
        kept = [event.label for event in stored if event.label in fed or not killed]
        assert [label for label in fed if label != "stale"] == kept

    for seed in range(30):
        admin.flushall()
        await trial(random.Random(seed))
        await shared.aclose()
