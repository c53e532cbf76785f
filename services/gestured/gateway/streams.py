"""Opening, resuming, reading and closing streams, on whichever gateway they run."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from gestured.cards import Card
from gestured.engines.catalog import Catalog
from gestured.errors import (
    IdleError,
    InvalidRequestError,
    LimitError,
    NotFoundError,
    OverloadedError,
    SupersededError,
    UnauthenticatedError,
    UnavailableError,
)
from gestured.gateway import metrics
from gestured.gateway.access import Access
from gestured.gateway.batcher import Batcher
from gestured.gateway.live import LiveStream
from gestured.inputs.limits import Limits
from gestured.inputs.live import Encoding, open_decoder
from gestured.recognition.decisions import Options
from gestured.recognition.pipeline import Pipeline
from gestured.recognition.stream import open_recogniser
from gestured.settings import Settings
from gestured.store import LEASE_S, Event, Record, Store, Transport

SAVES_AT_ONCE = 8
POLL_S = 0.1
"""For the events of a stream on another gateway."""


@dataclass(frozen=True)
class Connection:
    """What belongs to one connection of a stream, and may differ when it is resumed."""

    principal: str
    transport: Transport
    encoding: Encoding
    replay: bool = False
    probabilities: bool = False
    hands: bool = False


def _later(epoch: int) -> int:
    """Of two gateways that take a stream at once, one wins and the other finds out."""
    return (epoch // 2**16 + 1) * 2**16 + secrets.randbelow(2**16)


class Streams:
    def __init__(self, settings: Settings, catalog: Catalog, store: Store, access: Access) -> None:
        self._settings, self._catalog, self._store, self._access = settings, catalog, store, access
        self._batcher = Batcher(catalog.engine, settings.threads)
        self._here: dict[str, LiveStream] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def open(self, connection: Connection, card: Card, options: Options) -> LiveStream:
        record = Record(
            id=secrets.token_hex(16),
            owner=connection.principal,
            transport=connection.transport,
            model=card.name,
            version=card.version,
            options=options,
        )
        return await self._start(record, connection, card, resumed=False)

    async def resume(self, connection: Connection, stream_id: str, seen: int) -> LiveStream:
        """Take a stream over. Once this returns, its old connection can store no more events."""
        record = await self.find(connection.principal, stream_id)
        if record.state == "closed" or record.transport == "rtp":
            raise NotFoundError("This stream cannot be resumed.", "unknown_stream")
        card = self._catalog.find(record.model, record.version)
        taken = record.model_copy(
            update={"epoch": _later(record.epoch), "transport": connection.transport}
        )
        stream = await self._start(taken, connection, card, resumed=True)
        # The sender may have had events that a failed store never kept.
        stream.sequence = max(stream.sequence, seen)
        return stream

    async def _start(
        self, record: Record, connection: Connection, card: Card, resumed: bool
    ) -> LiveStream:
        settings, options, replay = self._settings, record.options, connection.replay
        if connection.hands and not card.input.patch:
            raise InvalidRequestError(f"{card.name} does not track hands.", "no_hands")
        limits = Limits(max_pixels=settings.max_stream_pixels)
        pipeline = Pipeline(
            open_decoder(connection.encoding, card.input, options.view, limits),
            open_recogniser(card, options, resumed),
            None if replay else settings.max_lag_s,
        )
        stream = LiveStream(
            record,
            pipeline,
            self._store,
            replay=replay,
            probabilities=connection.probabilities,
            hands=connection.hands,
        )
        if old := self._here.get(record.id):
            old.end(SupersededError("This stream was resumed on another connection."))
        elif len(self._here) >= settings.max_streams:
            raise OverloadedError("This gateway holds all the streams that it can.")
        self._here[record.id] = stream
        task = asyncio.create_task(self._host(stream))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        try:
            # Counting after saving means that gateways racing for the last place cannot both win.
            await stream.save()
            limit = settings.stream_limit
            if limit and await self._store.live_streams(record.owner) > limit:
                stream.end(LimitError(f"You may hold {limit} streams at once.", "too_many_streams"))
                await stream.save(state="ended")
            if stream.error:
                raise stream.error
        except BaseException:
            stream.end()
            raise
        return stream

    async def _host(self, stream: LiveStream) -> None:
        try:
            with metrics.STREAMS.labels(stream.record.transport).track_inprogress():
                await stream.run(self._batcher)
        finally:
            if self._here.get(stream.record.id) is stream:
                del self._here[stream.record.id]

    async def find(self, principal: str, stream_id: str) -> Record:
        """Another principal's stream looks the same as one that does not exist."""
        record = await self._store.load(stream_id)
        if record is None or record.owner != principal:
            raise NotFoundError("There is no such stream; it may have expired.", "unknown_stream")
        if (stream := self._here.get(stream_id)) and stream.record.epoch == record.epoch:
            return record.model_copy(update={"counters": stream.counters})
        if record.state == "live" and time.time() - record.saved_at > LEASE_S:
            return record.model_copy(update={"state": "ended"})
        return record

    async def events(self, stream_id: str, after: int) -> list[Event]:
        return await self._store.events(stream_id, after)

    def watch(self, stream_id: str) -> Callable[[], Awaitable[None]]:
        """A wait for whatever the stream stores from now on. It may also end early."""
        news = stream.news if (stream := self._here.get(stream_id)) else None

        async def wait() -> None:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for((news or asyncio.Event()).wait(), 1 if news else POLL_S)

        return wait

    async def close(self, principal: str, stream_id: str) -> None:
        """A stream on another gateway finds out at its next event or heartbeat."""
        record = await self.find(principal, stream_id)
        await self._store.save(
            record.model_copy(update={"epoch": _later(record.epoch), "state": "closed"})
        )
        if stream := self._here.get(stream_id):
            stream.end(SupersededError("This stream was closed."))

    async def heartbeat(self) -> None:
        idle_s, streams = self._settings.stream_idle_s, list(self._here.values())
        for stream in streams:
            if time.monotonic() - stream.last_frame > idle_s:
                stream.end(IdleError(f"No frame came for {idle_s:g} seconds."))
            elif self._access.is_revoked(stream.record.owner):
                stream.end(UnauthenticatedError("This stream's key was withdrawn."))
        for at in range(0, len(streams), SAVES_AT_ONCE):
            await asyncio.gather(*(stream.save() for stream in streams[at : at + SAVES_AT_ONCE]))

    async def drain(self) -> None:
        for stream in self._here.values():
            stream.end(UnavailableError("This gateway is stopping: resume elsewhere.", "draining"))
        await asyncio.gather(*self._tasks)
        await asyncio.to_thread(self._batcher.close)
