"""Opening, resuming, following and closing streams, on whichever gateway they run."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass, replace

from gestured.cards import Card
from gestured.engines.catalog import Catalog
from gestured.errors import (
    IdleError,
    InvalidRequestError,
    LimitError,
    NotFoundError,
    UnauthenticatedError,
    UnavailableError,
)
from gestured.gateway import metrics
from gestured.gateway.access import Access
from gestured.gateway.admission import Admission, Lease
from gestured.gateway.batcher import Batcher
from gestured.gateway.logs import as_public
from gestured.gateway.stream import CLOSED, DISCONNECTED, State, Stream
from gestured.inputs.live import Encoding, open_decoder
from gestured.recognition.decisions import Options
from gestured.recognition.pipeline import Pipeline
from gestured.recognition.stream import Recogniser
from gestured.repository import Release
from gestured.settings import Settings
from gestured.store import Event, FeedPage, Record, Transport
from gestured.store.log import EventLog

SAVES_AT_ONCE, LOADS_AT_ONCE = 8, 100
POLL_S, WAKE_S = 0.1, 1.0
"""A follower looks this often at a stream on another gateway, and at least this often at any."""


@dataclass(frozen=True)
class Connection:
    """What belongs to one connection of a stream, and may differ when it is resumed."""

    principal: str
    transport: Transport
    encoding: Encoding
    replay: bool = False
    hands: bool = False


@dataclass
class _Hosted:
    stream: Stream
    place: Lease
    unservable_since: float | None = None


def _later(epoch: int) -> int:
    """Of two gateways that take a stream at once, one wins and the other finds out."""
    return (epoch // 2**16 + 1) * 2**16 + secrets.randbelow(2**16)


def _draining() -> UnavailableError:
    return UnavailableError("This gateway is stopping: resume elsewhere.", "draining")


class StreamHost:
    def __init__(
        self,
        settings: Settings,
        catalog: Catalog,
        event_log: EventLog,
        access: Access,
        admission: Admission,
    ) -> None:
        self._settings, self._catalog, self._log = settings, catalog, event_log
        self._access, self._admission = access, admission
        self._batcher = Batcher(catalog.engine, settings.threads)
        self._here: dict[str, _Hosted] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._draining = False

    async def open(
        self, connection: Connection, card: Card, options: Options, name: str | None = None
    ) -> Stream:
        record = Record(
            id=f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}",  # which sorts by age
            name=name or None,
            owner=connection.principal,
            transport=connection.transport,
            model=card.name,
            version=card.version,
            options=options,
        )
        return await self._start(record, connection, card, resumed=False)

    async def resume(self, connection: Connection, stream_id: str, seen: int) -> Stream:
        """Take a stream over. Once this returns, its old connection can store no more events."""
        await self._log.check_settled()
        record = await self.find(connection.principal, stream_id)
        gone = self._catalog.has_lost(Release(record.model, record.version))
        if record.state == "closed" or record.transport == "rtp" or gone:
            raise NotFoundError("This stream cannot be resumed.", "unknown_stream")
        card = self._catalog.find(record.model, record.version)
        taken = record.model_copy(
            update={"epoch": _later(record.epoch), "transport": connection.transport}
        )
        stream = await self._start(taken, connection, card, resumed=True)
        # The sender may have had events that a failed store never kept.
        stream.sequence = max(stream.sequence, seen)
        return stream

    def _build(
        self, record: Record, connection: Connection, card: Card, resumed: bool
    ) -> tuple[Stream, list[Lease]]:
        if connection.hands and not card.input.patch:
            raise InvalidRequestError(f"{card.name} does not track hands.", "no_hands")
        decoding, waiting = (self._admission.memory.lease(record.owner, 0) for _ in range(2))
        limits = replace(self._settings.stream_limits, hold=decoding.resize)
        pipeline = Pipeline(
            open_decoder(connection.encoding, card.input, record.options.view, limits),
            Recogniser(card, record.options, resumed),
            None if connection.replay else self._settings.max_lag_s,
        )
        return Stream(record, pipeline, self._log, waiting, connection.replay), [decoding, waiting]

    async def _start(
        self, record: Record, connection: Connection, card: Card, resumed: bool
    ) -> Stream:
        if self._draining:
            raise _draining()
        stream, leases = self._build(record, connection, card, resumed)
        if old := self._here.get(record.id):
            old.stream.supersede()
            old.place.close()
        self._here[record.id] = hosted = _Hosted(
            stream, self._admission.streams.lease(record.owner)
        )
        task = asyncio.create_task(self._host(hosted, leases))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        try:
            # Counting after saving means that gateways racing for the last place cannot both win.
            await stream.save()
            limit = self._settings.stream_limit
            if limit and await self._log.live_streams(record.owner) > limit:
                stream.end(LimitError(f"You may hold {limit} streams at once.", "too_many_streams"))
                await stream.save()
            if isinstance(stream.outcome, Exception):
                raise stream.outcome
        except BaseException as error:
            stream.end(as_public(error) if isinstance(error, Exception) else DISCONNECTED)
            raise
        return stream

    async def _host(self, hosted: _Hosted, leases: list[Lease]) -> None:
        stream, own = hosted.stream, hosted.stream.record

        def watch(record: Record, _: Event | None) -> None:
            if record.epoch > own.epoch:
                stream.supersede(closed=record.state == "closed")

        try:
            with (
                self._log.subscribe(own.id, watch),
                metrics.STREAMS.labels(own.transport).track_inprogress(),
            ):
                await stream.run(self._batcher)
        finally:
            for lease in (hosted.place, *leases):
                lease.close()
            if self._here.get(own.id) is hosted:
                del self._here[own.id]

    async def find(self, principal: str, stream_id: str) -> Record:
        """Another principal's stream looks the same as one that does not exist."""
        record = await self._log.load(stream_id)
        if record is None or record.owner != principal:
            raise NotFoundError("There is no such stream; it may have expired.", "unknown_stream")
        return self._as_now(record)

    def _as_now(self, record: Record) -> Record:
        if (hosted := self._here.get(record.id)) and hosted.stream.record.epoch == record.epoch:
            now = {"counters": hosted.stream.counters.model_copy()}
            # However late its heartbeat is, a stream that runs here is not lost.
            lost = record.end_reason == "gateway_lost"
            return record.model_copy(
                update=now | ({"state": "live", "end_reason": None} if lost else {})
            )
        return record

    async def records(self, principal: str, before: str | None) -> AsyncIterator[Record]:
        """The principal's streams, newest first."""
        ids = [i for i in await self._log.ids_of(principal) if before is None or i < before]
        ids.sort(reverse=True)
        for at in range(0, len(ids), LOADS_AT_ONCE):
            for record in filter(None, await self._log.load_all(ids[at : at + LOADS_AT_ONCE])):
                yield self._as_now(record)
            await asyncio.sleep(0)

    async def _wakings(self, principal: str, topic: str) -> AsyncGenerator[None]:
        """Now, and whenever there may be news, for as long as the principal is served."""
        news = asyncio.Event()
        with self._log.subscribe(topic, lambda *_: news.set()):
            while not self._draining and not self._access.is_revoked(principal):
                news.clear()
                yield
                only_here = topic in self._here or not self._settings.redis
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), WAKE_S if only_here else POLL_S)

    async def follow_feed(self, principal: str, after: int) -> AsyncIterator[FeedPage]:
        """Pages of all the principal's events, some of them empty. It outwaits Redis."""
        async with contextlib.aclosing(self._wakings(principal, principal)) as wakings:
            async for _ in wakings:
                with contextlib.suppress(UnavailableError):
                    while (page := await self._log.feed(principal, after, LOADS_AT_ONCE)).events:
                        yield page
                        after = page.events[-1].id
                        await asyncio.sleep(0)
                    yield page
                yield FeedPage((), 0)

    async def follow(
        self, principal: str, stream_id: str, after: int
    ) -> AsyncIterator[Event | Record | None]:
        """Each event, then the record once the stream has stopped. None comes now and then."""
        async with contextlib.aclosing(self._wakings(principal, stream_id)) as wakings:
            async for _ in wakings:
                # The state is read first, so that a stream's last events are sent before its end.
                record = await self.find(principal, stream_id)
                for event in await self._log.events(stream_id, after):
                    after = event.sequence
                    yield event
                if record.state != "live":
                    yield record
                    return
                yield None

    async def close(self, principal: str, stream_id: str) -> None:
        """A stream on another gateway finds out within a second."""
        while (record := await self.find(principal, stream_id)).state != "closed":
            changes = {"state": "closed", "end_reason": record.end_reason or CLOSED}
            await self._log.save(
                record.model_copy(update=changes | {"epoch": _later(record.epoch)})
            )

    def _check(self, hosted: _Hosted, now: float) -> None:
        stream, idle_s = hosted.stream, self._settings.stream_idle_s
        release = Release.of(stream.card)
        if now - stream.last_frame > idle_s:
            stream.end(IdleError(f"No frame came for {idle_s:g} seconds."))
        elif self._access.is_revoked(stream.record.owner):
            stream.end(UnauthenticatedError("This stream's key was withdrawn."))
        elif self._catalog.fault or self._catalog.serves(release):
            hosted.unservable_since = None
        elif hosted.unservable_since is None:
            hosted.unservable_since = now
        elif self._catalog.has_lost(release) or now - hosted.unservable_since > idle_s:
            detail = f"{release.name} version {release.version} is no longer served."
            stream.end(UnavailableError(detail, "release_removed"))

    async def heartbeat(self) -> None:
        for hosted in self._here.values():
            self._check(hosted, time.monotonic())
        streams = [hosted.stream for hosted in self._here.values()]
        for at in range(0, len(streams), SAVES_AT_ONCE):
            some = streams[at : at + SAVES_AT_ONCE]
            await asyncio.gather(*(s.save() for s in some if s.state is not State.ENDED))

    async def drain(self) -> None:
        """End every stream, and wait until each has been saved."""
        self._draining = True
        for hosted in self._here.values():
            hosted.stream.end(_draining())
        try:
            if self._tasks:
                await asyncio.wait(self._tasks)
        finally:
            self._batcher.close()
