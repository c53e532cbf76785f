"""Whose turn it is for a thread: the principal that has had the least time."""

import heapq
from itertools import count

Rank = tuple[float, ...]


class FairQueue[T]:
    """A principal earns nothing by being idle, and forgets no debt by it. Not thread-safe."""

    def __init__(self) -> None:
        self._waiting: dict[str, list[tuple[Rank, int, T]]] = {}
        self._spent: dict[str, float] = {}
        self._floor, self._order, self._size = 0.0, count(), 0

    def __len__(self) -> int:
        return self._size

    def _time(self, principal: str) -> float:
        return max(self._floor, self._spent.get(principal, 0))

    def push(self, principal: str, item: T, rank: Rank) -> None:
        """Among one principal's items, the lowest rank goes first, and then the oldest."""
        heapq.heappush(self._waiting.setdefault(principal, []), (rank, next(self._order), item))
        self._size += 1

    def _next(self) -> str:
        return min(self._waiting, key=lambda name: (self._time(name), self._waiting[name][0][:2]))

    def peek(self) -> T:
        return self._waiting[self._next()][0][2]

    def pop(self) -> T:
        principal = self._next()
        self._floor, self._size = self._time(principal), self._size - 1
        item = heapq.heappop(self._waiting[principal])[2]
        if not self._waiting[principal]:
            del self._waiting[principal]
        if len(self._spent) > 2 * len(self._waiting) + 64:
            self._spent = {name: time for name, time in self._spent.items() if time > self._floor}
        return item

    def remove(self, principal: str, item: T) -> bool:
        """Whether it was waiting."""
        before = self._waiting.pop(principal, [])
        if kept := sorted(entry for entry in before if entry[2] is not item):
            self._waiting[principal] = kept
        self._size -= len(before) - len(kept)
        return len(kept) < len(before)

    def charge(self, principal: str, seconds: float) -> None:
        self._spent[principal] = self._time(principal) + seconds
