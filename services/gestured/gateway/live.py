"""One live stream on this gateway: frames in, stored events and messages out."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator

from gestured.errors import GesturedError, SupersededError, UnavailableError
from gestured.gateway import metrics
from gestured.gateway.batcher import Batcher
from gestured.gateway.logs import as_public
from gestured.inputs.live import Packet
from gestured.recognition.backlog import Backlog
from gestured.recognition.decisions import Detection, TrackedHand
from gestured.recognition.jobs import Job
from gestured.recognition.pipeline import Outcome, Pipeline
from gestured.store import MAX_EVENTS, Event, Record, State, Store
from gestured.v1 import gestured_pb2 as pb

OUTBOX_ROOM = 64
"""Past this many unsent messages, only events are added, and a replay waits."""
KEYFRAME_REQUEST_S = 1.0
_RECEIVED = metrics.FRAMES.labels("received")


def _hand_message(hand: TrackedHand) -> pb.Hand:
    return pb.Hand(id=hand.id, points=[pb.Point(x=x, y=y) for x, y in hand.points.tolist()])


class LiveStream:
    def __init__(
        self,
        record: Record,
        pipeline: Pipeline,
        store: Store,
        *,
        replay: bool,
        probabilities: bool,
        hands: bool,
    ) -> None:
        self.record, self.card = record, pipeline.recogniser.card
        self._pipeline, self._store = pipeline, store
        self._replay, self._probabilities, self._hands = replay, probabilities, hands
        self.counters = record.counters.model_copy(update={"picture": "ok"})
        self._before = record.counters
        self.sequence = 0
        self.last_frame = time.monotonic()
        self.error: GesturedError | None = None
        self.ended = asyncio.Event()
        self.news = asyncio.Event()
        """Set, and replaced, when an event or the end has been stored."""
        self._finishing = False
        self._backlog = Backlog(live=not replay)
        self._outbox: deque[pb.RecognizeResponse] = deque()
        self._has_work, self._has_room, self._has_mail = (asyncio.Event() for _ in range(3))
        self._asked_keyframe = 0.0
        self._latency = metrics.FRAME_SECONDS.labels(self.card.name)
        self._saving = asyncio.Lock()

    def feed(self, packet: Packet) -> None:
        self.last_frame = time.monotonic()
        self.counters.frames += 1
        _RECEIVED.inc()
        self._backlog.add(packet, self.last_frame)
        self._has_work.set()

    async def room(self) -> None:
        """Wait until another frame can be fed. A live stream never waits."""
        while self._replay and (self._backlog.should_wait or len(self._outbox) > OUTBOX_ROOM):
            self._has_room.clear()
            await self._has_room.wait()

    def finish(self) -> None:
        """No more frames will come: work through the rest, then end."""
        self._finishing = True
        self._has_work.set()

    def end(self, error: GesturedError | None = None) -> None:
        if not self.ended.is_set():
            self.error = error
            for flag in (self.ended, self._has_work, self._has_mail):
                flag.set()

    def post(self, message: pb.RecognizeResponse, droppable: bool = False) -> None:
        if self.record.transport == "rtp" or (droppable and len(self._outbox) > OUTBOX_ROOM):
            return
        if len(self._outbox) > 2 * MAX_EVENTS:
            self.end(
                UnavailableError("The events of this stream are not being read.", "not_reading")
            )
        self._outbox.append(message)
        self._has_mail.set()

    async def messages(self) -> AsyncIterator[pb.RecognizeResponse]:
        while self._outbox or not self.ended.is_set():
            if self._outbox:
                yield self._outbox.popleft()
                self._has_room.set()
            else:
                self._has_mail.clear()
                await self._has_mail.wait()

    async def save(self, *events: Event, state: State = "live") -> bool:
        """Store the stream's state. If someone else has taken or closed it, end it."""
        async with self._saving:
            if state == "live" and self.ended.is_set() and not events:
                return False
            changes = {
                "state": state,
                "saved_at": time.time(),
                "counters": self.counters.model_copy(),
            }
            last = await self._store.save(self.record.model_copy(update=changes), events)
        if last is None:
            self.end(SupersededError("This stream was closed, or resumed on another connection."))
        else:
            self.sequence = max(self.sequence, last)
        if events or state != "live":
            self.news.set()
            self.news = asyncio.Event()
        return last is not None

    async def run(self, batcher: Batcher) -> None:
        """Work on frames until the stream ends."""
        try:
            while await self._has_work.wait() and not self.ended.is_set():
                self._has_work.clear()
                last = self._finishing
                if last or len(self._backlog):
                    await self._report(await self._turn(batcher, last))
                if last:
                    self.end()
        except Exception as error:
            self.end(as_public(error))
        await self.save(state="ended")

    async def _turn(self, batcher: Batcher, last: bool) -> Outcome:
        taken = 0

        def job() -> Job[Outcome]:
            # The backlog is taken when a thread is free, not now, so that it has the newest frames.
            nonlocal taken
            frames, lost = self._backlog.take()
            taken = len(frames) + lost
            return (yield from self._pipeline.process(frames, lost, time.monotonic(), last))

        try:
            return await batcher.run(job())
        except UnavailableError as error:
            if self._replay:
                raise
            self._pipeline.recogniser.interrupt()
            return Outcome(dropped=taken, reason=error.detail)
        finally:
            self._has_room.set()

    async def _report(self, outcome: Outcome) -> None:
        now, counters = time.monotonic(), self.counters
        counters.restarts = self._before.restarts + self._pipeline.recogniser.restarts
        if outcome.dropped or outcome.corrupt:
            counters.dropped += outcome.dropped
            counters.corrupt += outcome.corrupt
            metrics.FRAMES.labels("dropped").inc(outcome.dropped)
            metrics.FRAMES.labels("corrupt").inc(outcome.corrupt)
            skipped = pb.Skipped(
                dropped=counters.dropped - self._before.dropped,
                corrupt=counters.corrupt - self._before.corrupt,
                reason=outcome.reason,
            )
            self.post(pb.RecognizeResponse(skipped=skipped), droppable=not self._replay)
        if (
            self._pipeline.decoder.wants_keyframe
            and now - self._asked_keyframe > KEYFRAME_REQUEST_S
        ):
            self._asked_keyframe = now
            self.post(pb.RecognizeResponse(keyframe_request=pb.KeyframeRequest()), droppable=True)
        for time_s, state in outcome.states:
            counters.picture = state
            metrics.PICTURE_CHANGES.labels(state).inc()
            notice = pb.Picture(
                time_s=time_s, state=pb.Picture.State.Value(f"STATE_{state.upper()}")
            )
            self.post(pb.RecognizeResponse(picture=notice))
        for time_s, values, detections, hands in outcome.decisions:
            if self._probabilities:
                step = pb.Probabilities(time_s=time_s, values=values.tolist())
                self.post(pb.RecognizeResponse(probabilities=step), droppable=not self._replay)
            if self._hands:
                seen = pb.Hands(time_s=time_s, hands=map(_hand_message, hands))
                self.post(pb.RecognizeResponse(hands=seen), droppable=not self._replay)
            for detection in detections:
                await self._announce(detection)
        if outcome.arrived and not self._replay:
            self._latency.observe(now - outcome.arrived)

    async def _announce(self, detection: Detection) -> None:
        """An event is numbered and stored before it is sent."""
        event = Event(sequence=self.sequence + 1, **detection._asdict())
        if await self.save(event):
            metrics.EVENTS.labels(self.card.name, event.label).inc()
            self.post(pb.RecognizeResponse(event=pb.Event(**event.model_dump())))
