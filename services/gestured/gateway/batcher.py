"""Threads that run many streams' jobs together."""

import asyncio
import queue
import threading
from typing import Any, TypeVar

from gestured.engines import Engine
from gestured.gateway import metrics
from gestured.recognition.jobs import Job, run_together
from gestured.stages import MOST_WINDOWS

T = TypeVar("T")
Entry = tuple[Job[Any], asyncio.Future[Any]]


def _deliver(entries: list[Entry], results: list[object]) -> None:
    for (_, future), result in zip(entries, results, strict=True):
        if not future.cancelled():
            future.set_exception(result) if isinstance(result, Exception) else future.set_result(
                result
            )


class Batcher:
    """A free thread takes its share of whatever is waiting, so batching never adds delay.

    Each stream has at most one job here, which bounds the queue.
    """

    def __init__(self, engine: Engine, threads: int) -> None:
        self._engine, self._loop = engine, asyncio.get_running_loop()
        self._queue: queue.SimpleQueue[Entry | None] = queue.SimpleQueue()
        self._threads = [
            threading.Thread(target=self._serve, name=f"stream_{n}", daemon=True)
            for n in range(threads)
        ]
        for thread in self._threads:
            thread.start()
        metrics.QUEUE_DEPTH.labels("streams").set_function(self._queue.qsize)

    async def run(self, job: Job[T]) -> T:
        future: asyncio.Future[T] = self._loop.create_future()
        self._queue.put((job, future))
        return await future

    def _serve(self) -> None:
        engine = metrics.MeteredEngine(self._engine)
        while self._run_share(engine):
            pass

    def _run_share(self, engine: Engine) -> bool:
        taken = [self._queue.get()]
        for _ in range(min(MOST_WINDOWS - 1, self._queue.qsize() // len(self._threads))):
            try:
                taken.append(self._queue.get_nowait())
            except queue.Empty:
                break
        entries = [entry for entry in taken if entry and not entry[1].cancelled()]
        results = run_together(engine, [job for job, _ in entries])
        self._loop.call_soon_threadsafe(_deliver, entries, results)
        if None in taken:
            self._queue.put(None)  # for the next thread
        return None not in taken

    def close(self) -> None:
        self._queue.put(None)
        for thread in self._threads:
            thread.join()
