"""The event log. An event is fenced, then stored, then published, and is delivered no other way.

Redis decides who holds a stream. This process keeps its own copy as well, to go on from while Redis
is away and to refill it when it comes back empty.
"""

import asyncio
import contextlib
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from gestured.errors import UnavailableError
from gestured.store import LEASE_S, MAX_EVENTS, Event, FeedEvent, FeedPage, Record
from gestured.store.feeds import Feeds
from gestured.store.memory import Entry, MemoryStore

if TYPE_CHECKING:
    from gestured.store.redis import RedisStore

Subscriber = Callable[[Record, Event | None], None]
"""Called with each event that this process stores, and with None when the stream stops."""
REFILLS_AT_ONCE, REFILLS_A_CHECK = 8, 1000
SETTLE_S = 1.5
"""After Redis comes back empty, other gateways get this long to say what became of a stream."""


class EventLog:
    def __init__(
        self, retention_s: float, shared: RedisStore | None = None, settle_s: float = SETTLE_S
    ) -> None:
        self._local, self._shared = MemoryStore(retention_s), shared
        self._feeds = Feeds(retention_s)
        self._feeds_behind: set[str] = set()
        self._retention_s, self._settle_s, self._settled_at = retention_s, settle_s, 0.0
        self._behind: dict[str, None] = {}
        """Streams that Redis may not be up to date with. The last is refilled first."""
        self._locks = weakref.WeakValueDictionary[str, asyncio.Lock]()
        self._subscribers: dict[str, list[Subscriber]] = {}

    @contextlib.contextmanager
    def subscribe(self, topic: str, subscriber: Subscriber) -> Iterator[None]:
        """`topic` is a stream's id, or an owner for all of its streams."""
        self._subscribers.setdefault(topic, []).append(subscriber)
        try:
            yield
        finally:
            self._subscribers[topic].remove(subscriber)
            if not self._subscribers[topic]:
                del self._subscribers[topic]

    def _publish(self, record: Record, event: Event | None) -> None:
        for topic in (record.id, record.owner):
            for subscriber in list(self._subscribers.get(topic, ())):
                subscriber(record, event)

    def _lock(self, stream_id: str) -> asyncio.Lock:
        return self._locks.setdefault(stream_id, asyncio.Lock())

    async def save(self, record: Record, event: Event | None = None) -> int | None:
        """Returns the last sequence number, or None, keeping nothing, if a later epoch holds it."""
        async with self._lock(record.id):
            entry = self._local.get(record.id) or Entry(record)
            if record.epoch < entry.record.epoch + (entry.standing == "replaced"):
                return None
            if record.epoch > entry.record.epoch:
                entry = Entry(record, entry.events, entry.unfed)
            if event and event.sequence > entry.last:
                self._feed(entry, FeedEvent.of(record, event))
            if not await self._share(entry, record, event, self._retention_s):
                entry.unfed.clear()
                await self._adopt(record.id)
                return None
            entry.record = record
            fresh = event is not None and event.sequence > entry.last
            if event and fresh:
                entry.add([event])
            self._local.keep(entry)
            if fresh:
                self._publish(record, event)
            if record.state != "live":
                self._publish(record, None)
            return entry.last

    def _feed(self, entry: Entry, event: FeedEvent) -> None:
        if self._shared:
            entry.unfed.append(event)
            del entry.unfed[:-MAX_EVENTS]
        else:
            self._feeds.add(entry.owner, event)

    async def _share(self, entry: Entry, record: Record, event: Event | None, ttl_s: float) -> bool:
        """Bring Redis up to date. False if it refuses; True if it agrees or cannot be asked."""
        if not (shared := self._shared):
            return True
        self._behind[record.id] = None
        with shared.guard():
            if entry.standing == "taking":
                if await shared.save(record, "taking", (), 0, ttl_s) is None:
                    return False
                # From here the earlier holder can add nothing, so this is all that it stored.
                entry.replace(_merge(await shared.events(record.id, 0), entry.after(0)))
                entry.standing = "holding"
            new = [event] if event and event.sequence > entry.last else []
            saved = await shared.save(record, entry.standing, new, entry.last, ttl_s, entry.unfed)
            if saved and (held := saved.last) < entry.last:
                missing = entry.after(held) + new
                saved = await shared.save(record, entry.standing, missing, held, ttl_s, entry.unfed)
            for given_id in saved.ids if saved else ():
                self._feeds.add(record.owner, entry.unfed.pop(0), given_id)
            self._behind.pop(record.id, None)
            return saved is not None
        return True

    async def _adopt(self, stream_id: str) -> None:
        """If another gateway has taken or closed a stream, its account replaces ours."""
        if not (self._shared and (entry := self._local.get(stream_id))):
            return
        with self._shared.guard():
            (record,) = await self._shared.load([stream_id])
            if record and record.epoch > entry.record.epoch:
                entry.replace(await self._shared.events(stream_id, 0))
                entry.record, entry.standing = record, "replaced"
                entry.unfed.clear()
                self._publish(record, None)

    async def load(self, stream_id: str) -> Record | None:
        return (await self.load_all([stream_id]))[0]

    async def load_all(self, stream_ids: Sequence[str]) -> list[Record | None]:
        shared: Sequence[Record | None] = [None] * len(stream_ids)
        if self._shared:
            with self._shared.guard():
                shared = await self._shared.load(stream_ids)
        return list(map(self._latest, stream_ids, shared, strict=True))

    def _latest(self, stream_id: str, shared: Record | None) -> Record | None:
        entry = self._local.get(stream_id)
        record = entry.record if entry else None
        held_here = entry and entry.standing != "replaced"
        if shared and not (record and shared.epoch < record.epoch + bool(held_here)):
            record = shared
        if record and record.state == "live" and time.time() - record.saved_at > LEASE_S:
            return record.model_copy(update={"state": "ended", "end_reason": "gateway_lost"})
        return record

    async def check_settled(self) -> None:
        """Redis may just have lost a stream, or that it moved or was closed, or part of a feed."""
        if self._shared and self._shared.healthy:
            await self._hear_from_redis()
            if self._shared.healthy and time.monotonic() < self._settled_at:
                raise UnavailableError(
                    "The store is being refilled. Try again shortly.", "refilling"
                )

    async def events(self, stream_id: str, after: int) -> list[Event]:
        shared: list[Event] = []
        if self._shared:
            async with self._lock(stream_id):
                await self._adopt(stream_id)
            with self._shared.guard():
                shared = await self._shared.events(stream_id, after)
        entry = self._local.get(stream_id)
        return _merge(shared, entry.after(after) if entry else ())

    async def ids_of(self, owner: str) -> list[str]:
        if not self._shared:
            return self._local.ids_of(owner)
        await self.check_settled()
        with self._shared.guard():
            return await self._shared.ids_of(owner)
        raise _needs_redis()

    async def feed(self, owner: str, after: int, limit: int) -> FeedPage:
        if not self._shared:
            return self._feeds.page(owner, after, limit)
        with self._shared.guard():
            page = await self._shared.feed(owner, after, limit)
            if page.events:  # or a reader could pass over an event that is yet to be put back
                await self.check_settled()
            if self._shared.healthy:
                return page
        raise _needs_redis()

    async def live_streams(self, owner: str) -> int:
        if self._shared:
            with self._shared.guard():
                return await self._shared.live_streams(owner)
        return self._local.live_streams(owner)

    async def count_request(self, owner: str) -> int:
        """Count one, and return how many there have been in the owner's current second."""
        here = self._local.count_request(owner)
        if self._shared:
            with self._shared.guard():
                return await self._shared.count_request(owner)
        return here

    async def _hear_from_redis(self) -> None:
        assert self._shared
        news = await self._shared.probe()
        if news.may_have_lost:
            self._behind, self._feeds_behind = dict.fromkeys(self._local), set(self._feeds)
            self._settled_at = time.monotonic() + self._settle_s
        for stream_id in news.moved:
            async with self._lock(stream_id):
                await self._adopt(stream_id)

    async def _refill(self, stream_id: str) -> None:
        async with self._lock(stream_id):
            if not (entry := self._local.get(stream_id)):
                self._behind.pop(stream_id, None)
            elif not await self._share(entry, entry.record, None, self._local.seconds_left(entry)):
                await self._adopt(stream_id)

    async def check(self) -> None:
        """Probe Redis, learn which streams have moved, and give it what it is missing."""
        self._feeds.expire()
        if not self._shared:
            return
        await self._hear_from_redis()
        with self._shared.guard():
            for owner in list(self._feeds_behind):
                events = self._feeds.page(owner).events
                for at in range(0, len(events), REFILLS_A_CHECK):
                    await self._shared.refill_feed(owner, events[at : at + REFILLS_A_CHECK])
                self._feeds_behind.discard(owner)
        if not self._shared.healthy:
            self._behind.clear()  # everything is refilled when it is back
        due = list(self._behind)[: -REFILLS_A_CHECK - 1 : -1]
        for at in range(0, len(due), REFILLS_AT_ONCE):
            await asyncio.gather(*map(self._refill, due[at : at + REFILLS_AT_ONCE]))

    async def close(self) -> None:
        if self._shared:
            await self._shared.close()


def _needs_redis() -> UnavailableError:
    detail = "Redis is unreachable, so the other gateways' streams cannot be seen."
    return UnavailableError(detail, "store_unavailable")


def _merge(shared: Sequence[Event], own: Sequence[Event]) -> list[Event]:
    """Redis's events, and ours from beyond them."""
    first, last = (shared[0].sequence, shared[-1].sequence) if shared else (0, 0)
    before, after = [e for e in own if e.sequence < first], [e for e in own if e.sequence > last]
    return [*before, *shared, *after][-MAX_EVENTS:]
