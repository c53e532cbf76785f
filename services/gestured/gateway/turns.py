"""Long, blocking work that shares a few threads' worth of time, in slices, in turn by principal."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from gestured.gateway.fair_queue import FairQueue

SLICE_S = 0.1
LONG_S = 1.0
"""One principal's work is done in order until it has taken this long. Then it gives way."""
NICENESS, NICENESS_BESIDE_STREAMS = 2, 10
"""Linux leaves a core idle now and then while very nice threads queue for another, so they are
that nice only when there is a stream to give way to."""


def _lower_priority(niceness: int) -> None:
    """To this much below the main thread's. It takes privilege to raise it again."""
    if sys.platform == "linux":  # where priority belongs to a thread
        with contextlib.suppress(OSError):
            os.nice(max(0, os.getpriority(os.PRIO_PROCESS, os.getpid()) + niceness - os.nice(0)))


class Work[T]:
    def __init__(self, principal: str, function: Callable[[Callable[[], None]], T]) -> None:
        """`function` is given a checkpoint, which it must call every few milliseconds."""
        self.principal, self.function = principal, function
        self.future: Future[T] = Future()
        self.abandoned = False
        self.spent_s = self.since = 0.0
        self.submitted = time.perf_counter()
        self.resumed = threading.Semaphore(0)

    @property
    def rank(self) -> tuple[float, float]:
        return self.spent_s if self.spent_s > LONG_S else 0, self.submitted


class Turns:
    """Work that is paused keeps its thread, but only `running` threads have a turn."""

    def __init__(self, running: int, most: int, has_streams: Callable[[], bool]) -> None:
        self._new_pool = partial(ThreadPoolExecutor, most, "clip", _lower_priority, (NICENESS,))
        self._pool, self._has_streams, self._gave_way = self._new_pool(), has_streams, False
        self._queue: FairQueue[Work[Any]] = FairQueue()
        self._lock, self._free, self._closed = threading.Lock(), running, False

    @property
    def waiting(self) -> int:
        return len(self._queue)

    def submit(self, work: Work[Any]) -> None:
        with self._lock:
            if self._gave_way and not self._has_streams():
                self._pool.shutdown(wait=False)
                self._pool, self._gave_way = self._new_pool(), False
            self._queue.push(work.principal, work, work.rank)
            self._dispatch()

    def abandon(self, work: Work[Any]) -> None:
        """Its future is settled once it has stopped."""
        with self._lock:
            work.abandoned = True
            if self._queue.remove(work.principal, work):  # it stops at once, out of turn
                self._start(work)

    def _dispatch(self, keep: bool = False) -> Work[Any] | None:
        """With `keep`, the first that needs a thread is returned, for the caller's."""
        kept = None
        while self._free > 0 and self._queue:
            work = self._queue.pop()
            if keep and not kept and not work.since:
                self._begin_turn(kept := work)
            else:
                self._start(work)
        return kept

    def _start(self, work: Work[Any]) -> None:
        paused = work.since > 0
        self._begin_turn(work)
        if paused:
            work.resumed.release()
        else:
            self._pool.submit(self._serve, work, self._pool)

    def _begin_turn(self, work: Work[Any]) -> None:
        self._free -= 1
        work.since = time.perf_counter()

    def _end_turn(self, work: Work[Any]) -> None:
        seconds = time.perf_counter() - work.since
        work.spent_s += seconds
        self._queue.charge(work.principal, seconds)
        self._free += 1

    def _pause(self, work: Work[Any]) -> None:
        with self._lock:
            self._end_turn(work)
            if work.abandoned:
                self._start(work)
            else:
                self._queue.push(work.principal, work, work.rank)
            self._dispatch()
        work.resumed.acquire()

    def _serve(self, first: Work[Any], pool: ThreadPoolExecutor) -> None:
        """A thread that finishes takes the next work itself. The pool would start another thread
        for it, and each thread keeps a clip's worth of freed memory."""
        work: Work[Any] | None = first
        while work:
            try:
                settle = partial(work.future.set_result, self._run(work))
            except BaseException as error:
                settle = partial(work.future.set_exception, error)
            with self._lock:
                self._end_turn(work)
                work = self._dispatch(keep=pool is self._pool)
            settle()

    def _run[T](self, work: Work[T]) -> T:
        gave_way = False

        def checkpoint() -> None:
            nonlocal gave_way
            if not gave_way and self._has_streams():
                _lower_priority(NICENESS_BESIDE_STREAMS)
                gave_way = self._gave_way = True
            if time.perf_counter() - work.since > SLICE_S:
                self._pause(work)
            if work.abandoned or self._closed:
                raise CancelledError

        checkpoint()
        return work.function(checkpoint)

    def close(self) -> None:
        """Everything stops at its next checkpoint."""
        self._closed = True
