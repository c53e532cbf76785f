"""Threads that run many streams' jobs together, in turn by principal."""

import asyncio
import contextlib
import threading
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

from gestured.engines import Engine
from gestured.gateway import metrics
from gestured.gateway.fair_queue import FairQueue
from gestured.recognition.jobs import Job, run_together
from gestured.stages import MOST_WINDOWS

SLICE_S = 0.02
"""About how long a job's own work should take, and so should that of all the jobs in a batch."""


@dataclass(slots=True)
class Account:
    """One stream's."""

    principal: str
    usual_s: float = 0
    """Of its own work in a turn, without the engine's."""


class _Entry(NamedTuple):
    job: Job[Any]
    account: Account
    future: asyncio.Future[Any]


def _deliver(entries: list[_Entry], results: list[object]) -> None:
    for entry, result in zip(entries, results, strict=True):
        if entry.future.cancelled():
            continue
        if isinstance(result, Exception):
            entry.future.set_exception(result)
        else:
            entry.future.set_result(result)


class Batcher:
    """A free thread takes its share of whatever is waiting, so batching never adds delay.

    Each stream has at most one job here, which bounds the queue.
    """

    def __init__(self, engine: Engine, threads: int) -> None:
        self._engine, self._loop = engine, asyncio.get_running_loop()
        self._queue: FairQueue[_Entry] = FairQueue()
        self._changed, self._threads, self._closed = threading.Condition(), threads, False
        for number in range(threads):
            threading.Thread(target=self._serve, name=f"stream_{number}", daemon=True).start()
        metrics.QUEUE_DEPTH.labels("streams").set_function(self._queue.__len__)

    async def run[T](self, job: Job[T], account: Account) -> T:
        future: asyncio.Future[T] = self._loop.create_future()
        # Streams of like cost take strict turns. One that costs far more waits for them.
        rank = time.monotonic() + min(1, 20 * max(0, account.usual_s - SLICE_S / 2))
        with self._changed:
            self._queue.push(account.principal, _Entry(job, account, future), (rank,))
            self._changed.notify()
        return await future

    def _take_share(self) -> list[_Entry]:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._queue)
            if self._closed:
                return []
            taken = [self._queue.pop()]
            expected = taken[0].account.usual_s
            for _ in range(min(MOST_WINDOWS - 1, len(self._queue) // self._threads)):
                expected += self._queue.peek().account.usual_s
                if expected > SLICE_S:
                    break
                taken.append(self._queue.pop())
            return taken

    def _serve(self) -> None:
        engine = metrics.MeteredEngine(self._engine)
        while entries := self._take_share():
            started, own = time.perf_counter(), [0.0] * len(entries)
            results = run_together(engine, [entry.job for entry in entries], own)
            shared = (time.perf_counter() - started - sum(own)) / len(entries)
            with self._changed:
                for (_, account, _), seconds in zip(entries, own, strict=True):
                    account.usual_s += (seconds - account.usual_s) / 4
                    self._queue.charge(account.principal, seconds + shared)
            # Outside the lock: this gives up the GIL, and the loop would stall on it.
            with contextlib.suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(_deliver, entries, results)
            del entries, results  # or an idle thread would keep an ended stream's pictures

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
