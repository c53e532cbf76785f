"""What each principal is using, and whether it may have more.

Where several principals can call, none may fill a pool: it can hold only a few times what it leaves
free. Alone it gets four fifths, and however many are greedy, a newcomer finds room.
"""

import threading
from collections import Counter
from typing import Self

from gestured.errors import OverloadedError
from gestured.gateway import metrics
from gestured.settings import Settings

GREED = 4


class Pool:
    """Places or bytes. It may be used from any thread."""

    def __init__(self, name: str, capacity: int, shared: bool, code: str = "overloaded") -> None:
        self.capacity, self._name, self._shared, self._code = capacity, name, shared, code
        self._held: Counter[str] = Counter()
        self._lock = threading.Lock()
        self.used = 0
        metrics.POOL_USED.labels(name).set_function(lambda: self.used / capacity)

    def fits(self, principal: str, amount: int = 1) -> bool:
        held, left = self._held[principal], self.capacity - self.used - amount
        return left >= 0 and not (self._shared and held and held + amount > GREED * left)

    def refusal(self) -> OverloadedError:
        return OverloadedError(
            f"This gateway has no room for more of your {self._name}. Try again shortly.",
            self._code,
        )

    def check(self, principal: str, amount: int = 1) -> None:
        if not self.fits(principal, amount):
            raise self.refusal()

    def change(self, principal: str, amount: int) -> bool:
        with self._lock:
            if amount > 0 and not self.fits(principal, amount):
                return False
            self.used += amount
            self._held[principal] += amount
            if not self._held[principal]:
                del self._held[principal]
            return True

    def lease(self, principal: str, amount: int = 1) -> Lease:
        lease = Lease(self, principal)
        lease.resize(amount)
        return lease


class Lease:
    """Some of a pool, until it is closed."""

    def __init__(self, pool: Pool, principal: str) -> None:
        self._pool, self._principal, self._amount = pool, principal, 0

    def try_resize(self, amount: int) -> bool:
        if amount != self._amount and not self._pool.change(self._principal, amount - self._amount):
            return False
        self._amount = amount
        return True

    def resize(self, amount: int) -> None:
        if not self.try_resize(amount):
            raise self._pool.refusal()

    def close(self) -> None:
        self.resize(0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Admission:
    def __init__(self, settings: Settings) -> None:
        shared, waiting = settings.has_several_principals, settings.max_queue or 8 * settings.cores
        self.uploads = Pool("uploads", settings.max_uploads, shared)
        self.clips = Pool("clips", settings.threads + waiting, shared)
        """Those that have arrived, and are waiting or being worked on."""
        self.streams = Pool("streams", settings.max_streams, shared)
        self.calls = Pool("calls", 2 * settings.max_streams + 16, shared)
        """A call also lasts from before its stream starts until its last message is read."""
        self.followers = Pool("followers", 2 * settings.max_streams, shared)
        self.ports = Pool("ports", len(settings.rtp_range), shared, "no_rtp_port")
        self.memory = Pool("memory", settings.max_memory, shared)
        self.disk = Pool("disk", settings.max_disk or 4 * settings.max_bytes, shared)
        metrics.UPLOADS.set_function(lambda: self.uploads.used)
