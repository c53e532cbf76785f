"""This process's own copy of the streams that it has held."""

import time
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from gestured.store import LEASE_S, MAX_EVENTS, Event, FeedEvent, Record

MAX_RECORDS = 20_000
Standing = Literal["taking", "holding", "replaced"]
"""Whether Redis has yet to hear that this process took the stream; has heard; or has since given
it to another."""


class Kept(NamedTuple):
    """An event as JSON, which is a fifth of the size of the object."""

    number: int
    json: str


class Entry:
    __slots__ = "_end_reason", "_record", "events", "id", "owner", "saved", "standing", "unfed"

    def __init__(
        self, record: Record, events: Iterable[Kept] = (), unfed: Iterable[FeedEvent] = ()
    ) -> None:
        self.id, self.owner, self.record = record.id, record.owner, record
        self.standing: Standing = "taking"
        self.saved = 0.0
        self.events = list(events)
        """Numbered by their sequence."""
        self.unfed = list(unfed)
        """Events that Redis has yet to give a place in their owner's feed."""

    @property
    def record(self) -> Record:
        if isinstance(self._record, Record):
            return self._record
        record = Record.model_validate_json(self._record)
        return record.model_copy(update={"end_reason": self._end_reason})

    @record.setter
    def record(self, record: Record) -> None:
        """Most records are of ended streams and seldom read. As JSON they are a tenth the size."""
        self._record = record if record.state == "live" else record.model_dump_json()
        self._end_reason = record.end_reason

    @property
    def is_live(self) -> bool:
        return isinstance(self._record, Record)

    @property
    def last(self) -> int:
        return self.events[-1].number if self.events else 0

    def after(self, sequence: int) -> list[Event]:
        return [Event.model_validate_json(e.json) for e in self.events if e.number > sequence]

    def add(self, events: Iterable[Event]) -> None:
        self.events += [Kept(event.sequence, event.model_dump_json()) for event in events]
        del self.events[:-MAX_EVENTS]

    def replace(self, events: Iterable[Event]) -> None:
        self.events = []
        self.add(events)


class MemoryStore:
    """When it is full, the owner with the most records loses its oldest."""

    def __init__(self, retention_s: float, most: int = MAX_RECORDS) -> None:
        self._retention_s, self._most = retention_s, most
        self._entries: OrderedDict[str, Entry] = OrderedDict()
        self._owned: dict[str, OrderedDict[str, Entry]] = {}
        self._requests: OrderedDict[str, tuple[float, int]] = OrderedDict()

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def _drop(self, entry: Entry) -> None:
        del self._entries[entry.id], self._owned[entry.owner][entry.id]
        if not self._owned[entry.owner]:
            del self._owned[entry.owner]

    def get(self, stream_id: str) -> Entry | None:
        cutoff = time.monotonic() - self._retention_s
        while self._entries and (oldest := next(iter(self._entries.values()))).saved <= cutoff:
            self._drop(oldest)
        return self._entries.get(stream_id)

    def keep(self, entry: Entry) -> None:
        """From now, for the whole retention."""
        entry.saved = time.monotonic()
        for entries in (self._entries, self._owned.setdefault(entry.owner, OrderedDict())):
            entries[entry.id] = entry
            entries.move_to_end(entry.id)
        if len(self._entries) > self._most:
            largest = max(self._owned.values(), key=len).values()
            ended = (entry for entry in largest if not entry.is_live)
            self._drop(next(ended, next(iter(largest))))

    def ids_of(self, owner: str) -> list[str]:
        return list(self._owned.get(owner, ()))

    def seconds_left(self, entry: Entry) -> float:
        return entry.saved + self._retention_s - time.monotonic()

    def live_streams(self, owner: str) -> int:
        cutoff, count = time.monotonic() - LEASE_S, 0
        for entry in reversed(self._owned.get(owner, OrderedDict()).values()):
            if entry.saved <= cutoff:
                break
            count += entry.is_live and entry.standing != "replaced"
        return count

    def count_request(self, owner: str) -> int:
        now = time.monotonic()
        while self._requests and next(iter(self._requests.values()))[0] <= now:
            self._requests.popitem(last=False)
        ends, count = self._requests.get(owner, (now + 1, 0))
        self._requests[owner] = ends, count + 1
        return count + 1
