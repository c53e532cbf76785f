"""Where clips wait and are worked on."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import BinaryIO

from gestured.answers import Classification
from gestured.cards import Card
from gestured.engines import Engine
from gestured.gateway import metrics
from gestured.gateway.admission import Admission, Lease
from gestured.gateway.turns import Turns, Work
from gestured.inputs.clips import Clip, open_clip
from gestured.recognition import clips
from gestured.recognition.decisions import Options
from gestured.recognition.jobs import Job, run
from gestured.repository import Release
from gestured.settings import Settings
from gestured.store import Event, numbered


@dataclass
class Upload:
    principal: str
    transport: str
    card: Card
    options: Options
    fps: float | None
    admitted: float = field(default_factory=time.perf_counter)


class ClipQueue:
    def __init__(self, engine: Engine, settings: Settings, admission: Admission) -> None:
        self._engine, self._limits, self._admission = engine, settings.clip_limits, admission
        self._turns = Turns(
            settings.threads, admission.clips.capacity, lambda: admission.streams.used > 0
        )
        metrics.QUEUE_DEPTH.labels("clips").set_function(lambda: self._turns.waiting)

    def place(self, principal: str) -> Lease:
        """To hold from before an upload is read until it is answered."""
        self._admission.clips.check(principal)
        return self._admission.uploads.lease(principal)

    async def classify(self, upload: Upload, file: BinaryIO) -> Classification:
        card = upload.card
        probabilities, seconds = await self._work(
            upload, file, lambda clip: clips.classify(card, clip)
        )
        answer = Classification.of(card, probabilities, seconds)
        metrics.ANSWERS.labels(*Release.of(card), answer.label).inc()
        return answer

    async def detect(self, upload: Upload, file: BinaryIO) -> list[Event]:
        release = Release.of(upload.card)

        def job(clip: Clip) -> Job[list[Event]]:
            found = yield from clips.detect(upload.card, clip, upload.options)
            metrics.WATCHED_SECONDS.labels(*release).inc(clip.duration)
            for detection in found:
                metrics.EVENTS.labels(*release, detection.label).inc()
            return numbered(found)

        return (await self._work(upload, file, job))[0]

    async def _work[T](
        self, upload: Upload, file: BinaryIO, job: Callable[[Clip], Job[T]]
    ) -> tuple[T, dict[str, float]]:
        card, principal, engine = upload.card, upload.principal, metrics.MeteredEngine(self._engine)

        def judge(checkpoint: Callable[[], None]) -> T:
            with self._admission.memory.lease(principal, 0) as memory:
                limits = replace(self._limits, checkpoint=checkpoint, hold=memory.resize)
                with open_clip(file, card.input, upload.options.view, limits, upload.fps) as clip:
                    return run(engine, job(clip))

        with self._admission.clips.lease(principal):
            self._turns.submit(work := Work(principal, judge))
            finished = asyncio.wrap_future(work.future)
            try:
                await asyncio.wait([finished])
            except asyncio.CancelledError:
                self._turns.abandon(work)
                # Its file must stay open until it stops.
                await asyncio.gather(asyncio.shield(finished), return_exceptions=True)
                raise
        result, now = finished.result(), time.perf_counter()
        stages = {
            "upload": work.submitted - upload.admitted,
            "queue": now - work.submitted - work.spent_s,
            "decode": max(0, work.spent_s - sum(engine.seconds.values())),
        }
        for stage, seconds in stages.items():
            metrics.STAGE_SECONDS.labels(stage, *Release.of(card)).observe(seconds)
        total = now - upload.admitted
        metrics.REQUEST_SECONDS.labels(upload.transport, *Release.of(card)).observe(total)
        return result, stages | engine.seconds | {"total": total}

    def close(self) -> None:
        self._turns.close()
