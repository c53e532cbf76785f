"""The protobuf messages that a stream's sender gets, and the queue in which they wait."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Sequence

from gestured.cards import Card, Crop
from gestured.errors import UnavailableError
from gestured.gateway.stream import KeyframeWanted, Notice, PictureChanged, Skipped, Stream
from gestured.recognition.decisions import Decision, Options, TrackedHand
from gestured.store import MAX_EVENTS, Event, Record
from gestured.v1 import gestured_pb2 as pb

ROOM = 64
"""Past this many unsent messages, a live stream adds only those that matter, and a replay waits."""


def model_message(card: Card) -> pb.Model:
    spec = card.input
    return pb.Model(
        name=card.name,
        version=card.version,
        labels=card.labels,
        none_label=card.none_label or "",
        width=spec.width,
        height=spec.height,
        fps=spec.fps,
        frames=spec.frames,
        colour=spec.colour,
        ultrasound=spec.probe is not None,
        cover=spec.fit == "cover",
        tracks_hands=spec.patch is not None,
    )


def options_of(asked: pb.Configuration | pb.ClassifyRequest, **more: object) -> Options:
    # A 32-bit 0.1 is not quite 0.1.
    sides = [round(getattr(asked.crop, side), 6) for side in Crop.model_fields]
    crop = sides if asked.HasField("crop") else None
    return Options.of(crop, mirrored=asked.mirrored, rotate=asked.rotate, **more)


def _hand(hand: TrackedHand) -> pb.Hand:
    return pb.Hand(id=hand.id, points=[pb.Point(x=x, y=y) for x, y in hand.points.tolist()])


class Outbox:
    def __init__(self, stream: Stream, config: pb.Configuration) -> None:
        self._stream, self._config = stream, config
        self._messages: deque[pb.RecognizeResponse] = deque()
        self._has_mail, self._has_room, self._closed = asyncio.Event(), asyncio.Event(), False

    def post(self, message: pb.RecognizeResponse, droppable: bool = False) -> None:
        if droppable and not self._config.replay and len(self._messages) > ROOM:
            return
        if len(self._messages) > 3 * MAX_EVENTS:
            detail = "The events of this stream are not being read."
            self._stream.end(UnavailableError(detail, "not_reading"))
        else:
            self._messages.append(message)
            self._has_mail.set()

    def replay(self, seen: int, missed: Sequence[Event]) -> None:
        """Send what the sender missed, and name what is no longer kept."""
        for event in missed:
            if event.sequence > seen + 1:
                self.post(pb.RecognizeResponse(gap=pb.Gap(first=seen + 1, last=event.sequence - 1)))
            self.post(pb.RecognizeResponse(event=pb.Event(**event.model_dump(), replayed=True)))
            seen = event.sequence
        if self._stream.sequence > seen:
            self.post(pb.RecognizeResponse(gap=pb.Gap(first=seen + 1, last=self._stream.sequence)))

    def on_logged(self, record: Record, event: Event | None) -> None:
        if event and record.epoch == self._stream.record.epoch:
            self.post(pb.RecognizeResponse(event=pb.Event(**event.model_dump())))

    def on_notice(self, notice: Notice) -> None:
        match notice:
            case Decision(time_s, probabilities, _, hands, _):
                if self._config.probabilities:
                    step = pb.Probabilities(time_s=time_s, values=probabilities.tolist())
                    self.post(pb.RecognizeResponse(probabilities=step), droppable=True)
                if self._config.hands:
                    seen = pb.Hands(time_s=time_s, hands=map(_hand, hands))
                    self.post(pb.RecognizeResponse(hands=seen), droppable=True)
            case Skipped():
                skipped = pb.Skipped(**notice._asdict())
                self.post(pb.RecognizeResponse(skipped=skipped), droppable=True)
            case KeyframeWanted():
                self.post(
                    pb.RecognizeResponse(keyframe_request=pb.KeyframeRequest()), droppable=True
                )
            case PictureChanged(time_s, state):
                value = pb.Picture.State.Value(f"STATE_{state.upper()}")
                self.post(pb.RecognizeResponse(picture=pb.Picture(time_s=time_s, state=value)))

    async def room(self) -> None:
        while self._config.replay and len(self._messages) > ROOM:
            self._has_room.clear()
            await self._has_room.wait()

    def close(self) -> None:
        """What is here will still be given out."""
        self._closed = True
        self._has_mail.set()

    async def __aiter__(self) -> AsyncIterator[pb.RecognizeResponse]:
        while self._messages or not self._closed:
            if self._messages:
                yield self._messages.popleft()
                self._has_room.set()
            else:
                self._has_mail.clear()
                await self._has_mail.wait()
