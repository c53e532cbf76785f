"""This process's copy of each principal's feed: the events that it stored, in order of id."""

import time
from bisect import bisect_right, insort
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import attrgetter

from gestured.store import MAX_FEED, FeedEvent, FeedPage
from gestured.store.memory import Kept

_ID = attrgetter("number")


def _now() -> int:
    return time.time_ns() // 1000


@dataclass
class _Feed:
    events: list[Kept] = field(default_factory=list)
    trimmed: int = 0


class Feeds:
    """An id is about the microsecond at which its event was added, so ids outlast a restart."""

    def __init__(self, retention_s: float) -> None:
        self._retention_us = round(retention_s * 1e6)
        self._feeds: dict[str, _Feed] = {}

    def __iter__(self) -> Iterator[str]:
        """The principals."""
        return iter(self._feeds)

    def add(self, owner: str, event: FeedEvent, given_id: int | None = None) -> None:
        feed = self._feeds.setdefault(owner, _Feed())
        latest = feed.events[-1].number if feed.events else feed.trimmed
        placed = event.model_copy(update={"id": given_id or max(latest + 1, _now())})
        insort(feed.events, Kept(placed.id, placed.model_dump_json()), key=_ID)
        self._trim(feed)

    def _trim(self, feed: _Feed) -> None:
        old = bisect_right(feed.events, _now() - self._retention_us, key=_ID)
        if count := max(old, len(feed.events) - MAX_FEED):
            feed.trimmed = feed.events[count - 1].number
            del feed.events[:count]

    def expire(self) -> None:
        for feed in self._feeds.values():
            self._trim(feed)

    def page(self, owner: str, after: int = 0, limit: int = MAX_FEED) -> FeedPage:
        feed = self._feeds.get(owner, _Feed())
        first = bisect_right(feed.events, after, key=_ID)
        page = feed.events[first : first + limit]
        return FeedPage([FeedEvent.model_validate_json(kept.json) for kept in page], feed.trimmed)
