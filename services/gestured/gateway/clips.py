"""The one place where clips are admitted, queued and worked on."""

import asyncio
import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import BinaryIO, TypeVar

from gestured.answers import Classification
from gestured.cards import Card
from gestured.engines import Engine
from gestured.errors import OverloadedError
from gestured.gateway import metrics
from gestured.inputs.clips import Clip, open_clip
from gestured.machine import usable_cores
from gestured.recognition import clips
from gestured.recognition.decisions import Options
from gestured.recognition.jobs import Job, run
from gestured.settings import Settings
from gestured.store import Event

T = TypeVar("T")
NICENESS = 10


def _give_way_to_streams() -> None:
    if sys.platform == "linux":  # where priority belongs to a thread
        with contextlib.suppress(OSError):
            os.nice(NICENESS)


@dataclass
class Upload:
    """A clip that has been given a place."""

    transport: str
    card: Card
    options: Options
    fps: float | None
    admitted: float = field(default_factory=time.perf_counter)


class ClipDesk:
    def __init__(self, engine: Engine, settings: Settings) -> None:
        self._engine, self._settings, self._limits = engine, settings, settings.clip_limits
        self._threads = settings.threads
        self._pool = ThreadPoolExecutor(self._threads, "clip", _give_way_to_streams)
        self._most_working = self._threads + (settings.max_queue or 8 * usable_cores())
        self._uploads = self._working = 0
        metrics.UPLOADS.set_function(lambda: self._uploads)
        metrics.QUEUE_DEPTH.labels("clips").set_function(
            lambda: max(0, self._working - self._threads)
        )

    @contextlib.contextmanager
    def place(self) -> Iterator[None]:
        """Hold a place from before the upload is read until it is answered."""
        if self._uploads >= self._settings.max_uploads or self._working >= self._most_working:
            raise OverloadedError("The service is at capacity. Try again shortly.")
        self._uploads += 1
        try:
            yield
        finally:
            self._uploads -= 1

    async def classify(self, upload: Upload, file: BinaryIO) -> Classification:
        card = upload.card
        probabilities, seconds = await self._work(
            upload, file, lambda clip: clips.classify(card, clip)
        )
        return Classification.of(card, probabilities, seconds)

    async def detect(self, upload: Upload, file: BinaryIO) -> list[Event]:
        card, options = upload.card, upload.options
        found, _ = await self._work(upload, file, lambda clip: clips.detect(card, clip, options))
        for detection in found:
            metrics.EVENTS.labels(card.name, detection.label).inc()
        return [Event(sequence=n, **detection._asdict()) for n, detection in enumerate(found, 1)]

    async def _work(
        self, upload: Upload, file: BinaryIO, job: Callable[[Clip], Job[T]]
    ) -> tuple[T, dict[str, float]]:
        card, engine, abandoned = (
            upload.card,
            metrics.MeteredEngine(self._engine),
            threading.Event(),
        )

        def stop_if_abandoned() -> None:
            if abandoned.is_set():
                raise CancelledError

        def work() -> tuple[T, float, float]:
            started = time.perf_counter()
            with open_clip(file, card.input, upload.options.view, self._limits, upload.fps) as clip:
                clip.before_each_frame = stop_if_abandoned
                return run(engine, job(clip)), started, time.perf_counter()

        received = time.perf_counter()
        future, loop = self._pool.submit(work), asyncio.get_running_loop()
        self._working += 1
        future.add_done_callback(lambda _: loop.call_soon_threadsafe(self._leave))
        try:
            result, started, ended = await asyncio.wrap_future(future)
        finally:
            if not future.done() and not future.cancel():
                abandoned.set()
                await asyncio.to_thread(wait, [future])  # its file must stay open until it stops
        stages = {
            "upload": received - upload.admitted,
            "queue": started - received,
            "decode": ended - started - sum(engine.seconds.values()),
        }
        for stage, seconds in stages.items():
            metrics.STAGE_SECONDS.labels(stage, card.name).observe(seconds)
        total = time.perf_counter() - upload.admitted
        metrics.REQUEST_SECONDS.labels(upload.transport, card.name).observe(total)
        return result, stages | engine.seconds | {"total": total}

    def _leave(self) -> None:
        self._working -= 1

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
