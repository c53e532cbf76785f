"""This process's own copy of the streams that it has held."""

import time
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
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


@dataclass(slots=True)
class Entry:
    record: Record
    standing: Standing = "taking"
    events: list[Kept] = field(default_factory=list)
    """Numbered by their sequence."""
    saved: float = 0
    unfed: list[FeedEvent] = field(default_factory=list)
    """Events that Redis has yet to give a place in their owner's feed."""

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

    def _drop(self, record: Record) -> None:
        del self._entries[record.id], self._owned[record.owner][record.id]
        if not self._owned[record.owner]:
            del self._owned[record.owner]

    def get(self, stream_id: str) -> Entry | None:
        cutoff = time.monotonic() - self._retention_s
        while self._entries and (oldest := next(iter(self._entries.values()))).saved <= cutoff:
            self._drop(oldest.record)
        return self._entries.get(stream_id)

    def keep(self, entry: Entry) -> None:
        """From now, for the whole retention."""
        record, entry.saved = entry.record, time.monotonic()
        for entries in (self._entries, self._owned.setdefault(record.owner, OrderedDict())):
            entries[record.id] = entry
            entries.move_to_end(record.id)
        if len(self._entries) > self._most:
            largest = max(self._owned.values(), key=len).values()
            ended = (entry for entry in largest if entry.record.state != "live")
            self._drop(next(ended, next(iter(largest))).record)

    def ids_of(self, owner: str) -> list[str]:
        return list(self._owned.get(owner, ()))

    def seconds_left(self, entry: Entry) -> float:
        return entry.saved + self._retention_s - time.monotonic()

    def live_streams(self, owner: str) -> int:
        cutoff, count = time.monotonic() - LEASE_S, 0
        for entry in reversed(self._owned.get(owner, OrderedDict()).values()):
            if entry.saved <= cutoff:
                break
            count += entry.record.state == "live" and entry.standing != "replaced"
        return count

    def count_request(self, owner: str) -> int:
        now = time.monotonic()
        while self._requests and next(iter(self._requests.values()))[0] <= now:
            self._requests.popitem(last=False)
        ends, count = self._requests.get(owner, (now + 1, 0))
        self._requests[owner] = ends, count + 1
        return count + 1
