"""One live stream on this gateway: frames in, events to the log, and notices to whoever listens.

It knows no transport.
"""

import asyncio
import enum
import logging
import math
import time
from collections.abc import Callable
from typing import NamedTuple

from gestured.errors import GesturedError, SupersededError, UnavailableError
from gestured.gateway import metrics
from gestured.gateway.admission import Lease
from gestured.gateway.batcher import SLICE_S, Account, Batcher
from gestured.gateway.logs import as_public
from gestured.inputs.live import Packet
from gestured.inputs.sampling import longest_gap
from gestured.recognition.backlog import MAX_BYTES, Backlog
from gestured.recognition.decisions import Decision, Detection
from gestured.recognition.jobs import Job
from gestured.recognition.outages import PictureState
from gestured.recognition.pipeline import Outcome, Pipeline
from gestured.store import Event, Record
from gestured.store.log import EventLog

KEYFRAME_REQUEST_S = 1.0
FINISHED, DISCONNECTED, CLOSED = "finished", "disconnected", "closed"
"""The ways to end that are not errors: the sender sent everything, went away, or closed it."""
_RECEIVED = metrics.FRAMES.labels("received")
log = logging.getLogger(__name__)


class State(enum.Enum):
    RUNNING = enum.auto()
    FINISHING = enum.auto()
    """No more frames will come, but some are still to be worked on."""
    ENDED = enum.auto()


class Skipped(NamedTuple):
    """Running totals for this connection."""

    dropped: int = 0
    corrupt: int = 0
    reason: str = ""


class PictureChanged(NamedTuple):
    time_s: float
    state: PictureState


class KeyframeWanted:
    pass


Notice = Decision | Skipped | PictureChanged | KeyframeWanted


class Stream:
    def __init__(
        self, record: Record, pipeline: Pipeline, event_log: EventLog, memory: Lease, replay: bool
    ) -> None:
        """`memory` is for the frames that wait."""
        self.record, self.card = record, pipeline.recogniser.card
        self._pipeline, self._log, self._memory, self._replay = pipeline, event_log, memory, replay
        self.counters = record.counters.model_copy(update={"picture": "ok"})
        self._earlier_restarts, self._skipped = self.counters.restarts, Skipped()
        self.sequence = 0
        self.last_frame = time.monotonic()
        self.state = State.RUNNING
        self.outcome: GesturedError | str | None = None
        """Why it ended."""
        self.listener: Callable[[Notice], None] = lambda _: None
        self._backlog, self._account = Backlog(live=not replay), Account(record.owner)
        self._has_work, self._has_room, self._has_ended = (asyncio.Event() for _ in range(3))
        self._asked_keyframe, self._closed = 0.0, False
        self._latency = metrics.FRAME_SECONDS.labels(record.model, record.version)
        self._watched = metrics.WATCHED_SECONDS.labels(record.model, record.version)
        self._decided_s = math.inf

    @property
    def end_reason(self) -> str | None:
        if self._closed:
            return CLOSED
        return self.outcome.code if isinstance(self.outcome, GesturedError) else self.outcome

    def feed(self, packet: Packet) -> None:
        if self.state is not State.RUNNING:
            return
        self.last_frame = time.monotonic()
        self.counters.frames += 1
        _RECEIVED.inc()
        needed, most = self._backlog.size + len(packet.data), MAX_BYTES
        if self._replay:
            self._memory.resize(needed)
        elif not self._memory.try_resize(needed):
            most = self._backlog.size
        self._backlog.add(packet, self.last_frame, most)
        self._has_work.set()

    async def room(self) -> None:
        """Wait until another frame can be fed. A live stream never waits."""
        while self._backlog.should_wait and self.state is State.RUNNING:
            self._has_room.clear()
            await self._has_room.wait()

    def finish(self) -> None:
        """No more frames will come: work through the rest, then end."""
        if self.state is State.RUNNING:
            self.state = State.FINISHING
            self._has_work.set()

    def end(self, outcome: GesturedError | str) -> None:
        """Only the first reason counts."""
        if self.state is not State.ENDED:
            self.state, self.outcome = State.ENDED, outcome
            for flag in (self._has_work, self._has_room, self._has_ended):
                flag.set()

    async def ended(self) -> None:
        await self._has_ended.wait()

    async def save(self, event: Event | None = None) -> bool:
        """Store the stream's state. If someone else has taken or closed it, end it."""
        changes = {
            "state": "ended" if self.state is State.ENDED and event is None else "live",
            "end_reason": self.end_reason,
            "saved_at": time.time(),
            "counters": self.counters.model_copy(),
        }
        last = await self._log.save(self.record.model_copy(update=changes), event)
        if last is None:
            self.supersede()
        else:
            self.sequence = max(self.sequence, last)
        return last is not None

    def supersede(self, closed: bool = False) -> None:
        self._closed |= closed and self.state is not State.ENDED
        self.end(SupersededError("This stream was closed, or resumed on another connection."))

    async def run(self, batcher: Batcher) -> None:
        """Work on frames until the stream ends."""
        try:
            while await self._has_work.wait() and self.state is not State.ENDED:
                self._has_work.clear()
                last = self.state is State.FINISHING
                if last or len(self._backlog):
                    await self._report(await self._turn(batcher, last))
                if len(self._backlog):
                    self._has_work.set()
                elif last:
                    self.end(FINISHED)
        except Exception as error:
            self.end(as_public(error))
        self._backlog.take()
        self._note_end()
        await self.save()

    def _note_end(self) -> None:
        metrics.STREAMS_ENDED.labels(self.end_reason).inc()
        error = (
            self.outcome if isinstance(self.outcome, GesturedError) and not self._closed else None
        )
        fields = {
            "stream": self.record.id,
            "transport": self.record.transport,
            "principal": self.record.owner,
            "reason": self.end_reason,
            "detail": error and error.detail,
            "skip_reason": self.counters.skip_reason or None,
        }
        log.log(
            logging.WARNING if error else logging.INFO, "stream ended", extra={"fields": fields}
        )

    async def _turn(self, batcher: Batcher, last: bool) -> Outcome:
        taken = 0

        def job() -> Job[Outcome]:
            # The backlog is taken when a thread is free, not now, so that it has the newest frames.
            nonlocal taken
            frames, lost = self._backlog.take()
            taken, now = len(frames) + lost, time.monotonic()
            outcome = yield from self._pipeline.process(
                frames, lost, now, last, lambda: time.monotonic() - now > SLICE_S
            )
            self._backlog.put_back(outcome.left)
            return outcome

        try:
            return await batcher.run(job(), self._account)
        except UnavailableError as error:
            if self._replay:
                raise
            self._pipeline.recogniser.interrupt()
            self._pipeline.decoder.lose_track()
            return Outcome(dropped=taken, reason=error.detail)
        finally:
            self._memory.try_resize(self._backlog.size)
            self._has_room.set()

    async def _report(self, outcome: Outcome) -> None:
        now, counters = time.monotonic(), self.counters
        counters.restarts = self._earlier_restarts + self._pipeline.recogniser.restarts
        if outcome.dropped or outcome.corrupt:
            counters.dropped += outcome.dropped
            counters.corrupt += outcome.corrupt
            counters.skip_reason = outcome.reason
            metrics.FRAMES.labels("dropped").inc(outcome.dropped)
            metrics.FRAMES.labels("corrupt").inc(outcome.corrupt)
            dropped, corrupt, _ = self._skipped
            self._skipped = Skipped(
                dropped + outcome.dropped, corrupt + outcome.corrupt, outcome.reason
            )
            self.listener(self._skipped)
        if (
            self._pipeline.decoder.wants_keyframe
            and now - self._asked_keyframe > KEYFRAME_REQUEST_S
        ):
            self._asked_keyframe = now
            self.listener(KeyframeWanted())
        for time_s, state in outcome.states:
            counters.picture = state
            metrics.PICTURE_CHANGES.labels(state).inc()
            self.listener(PictureChanged(time_s, state))
        for decision in outcome.decisions:
            step_s, self._decided_s = decision.time_s - self._decided_s, decision.time_s
            if 0 < step_s <= longest_gap(self.card.input.fps):
                self._watched.inc(step_s)
            self.listener(decision)
            for detection in decision.detections:
                await self._append(detection)
        if outcome.arrived and not self._replay:
            self._latency.observe(now - outcome.arrived)

    async def _append(self, detection: Detection) -> None:
        if await self.save(Event(sequence=self.sequence + 1, **detection._asdict())):
            metrics.EVENTS.labels(self.card.name, self.card.version, detection.label).inc()
