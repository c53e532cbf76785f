"""The store inside one process."""

import time
from collections import OrderedDict, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass

from gestured.store import LEASE_S, MAX_EVENTS, Event, Record

MAX_RECORDS = 20_000


@dataclass(slots=True)
class _Entry:
    record: Record
    events: deque[Event]
    saved: float


class MemoryStore:
    def __init__(self, retention_s: float) -> None:
        self._retention_s = retention_s
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._live: defaultdict[str, set[str]] = defaultdict(set)
        self._requests: OrderedDict[str, tuple[float, int]] = OrderedDict()

    def _find(self, stream_id: str) -> _Entry | None:
        cutoff = time.monotonic() - self._retention_s
        while self._entries:
            oldest = next(iter(self._entries.values()))
            if oldest.saved > cutoff and len(self._entries) <= MAX_RECORDS:
                break
            del self._entries[oldest.record.id]
            self._mark(oldest.record, live=False)
        return self._entries.get(stream_id)

    def _mark(self, record: Record, live: bool) -> None:
        ids = self._live[record.owner]
        (ids.add if live else ids.discard)(record.id)
        if not ids:
            del self._live[record.owner]

    async def save(self, record: Record, events: Sequence[Event] = ()) -> int | None:
        entry = self._find(record.id)
        if entry and entry.record.epoch > record.epoch:
            return None
        kept = entry.events if entry else deque(maxlen=MAX_EVENTS)
        for event in events:
            if not kept or event.sequence > kept[-1].sequence:
                kept.append(event)
        self._entries[record.id] = _Entry(record, kept, time.monotonic())
        self._entries.move_to_end(record.id)
        self._mark(record, record.state == "live")
        return kept[-1].sequence if kept else 0

    async def load(self, stream_id: str) -> Record | None:
        entry = self._find(stream_id)
        return entry.record if entry else None

    async def events(self, stream_id: str, after: int) -> list[Event]:
        entry = self._find(stream_id)
        return [event for event in entry.events if event.sequence > after] if entry else []

    async def live_streams(self, owner: str) -> int:
        cutoff = time.monotonic() - LEASE_S
        return sum(self._entries[key].saved > cutoff for key in self._live.get(owner, ()))

    async def count_request(self, owner: str) -> int:
        now = time.monotonic()
        while self._requests and next(iter(self._requests.values()))[0] <= now:
            self._requests.popitem(last=False)
        ends, count = self._requests.get(owner, (now + 1, 0))
        self._requests[owner] = ends, count + 1
        return count + 1

    async def close(self) -> None:
        self._entries.clear()
        self._live.clear()
