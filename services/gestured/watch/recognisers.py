"""The two places where a source's gestures can be recognised."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from gestured.cards import IDLE_NAMES
from gestured.errors import InvalidRequestError
from gestured.recognition import stream
from gestured.recognition.clock import ClockCheck
from gestured.recognition.decisions import Detection, Options, Position
from gestured.recognition.jobs import run
from gestured.recognition.outages import Outages
from gestured.watch.sources import Source

if TYPE_CHECKING:
    from gestured.client import Client


class Ready(NamedTuple):
    """Frames are being recognised."""

    model: str
    version: int
    gestures: list[str]


class Notice(NamedTuple):
    text: str


News = Ready | Notice | Detection


class Recogniser(Protocol):
    def follow(self, source: Source) -> Iterator[News]:
        """Until the source ends or is lost. Raises `GesturedError` if recognition fails first."""


def _picture_is(state: str) -> Notice:
    return Notice("the picture is back" if state == "ok" else f"the picture is {state}")


class InProcess:
    def __init__(self, model: str | None, models: Path | None, options: Options) -> None:
        from gestured.library import load_camera_model

        self._options, (self._engine, self._card) = options, load_camera_model(model, models)
        options.check(self._card, for_events=True)

    def follow(self, source: Source) -> Iterator[News]:
        card, options = self._card, self._options
        gestures = [label for label in card.labels if label not in card.idle_labels]
        yield Ready(card.name, card.version, list(options.labels) or gestures)
        recogniser, outages = stream.Recogniser(card, options, source.live), Outages()
        clock, mistimed = ClockCheck(card.input.fps), False
        for picture, time_s in source.pictures(card.input, options.view, recogniser.wants):
            if outages.see(picture, time_s):
                yield _picture_is(outages.state)
            if not mistimed and (mistimed := bool(clock.fault(time_s))):
                yield Notice("its frames are too far apart for a gesture to be seen")
            recogniser.add(picture, time_s, aspect=1)
            for decision in run(self._engine, recogniser.decide()):
                yield from decision.detections


class Remote:
    def __init__(self, client: Client, model: str | None, options: Options) -> None:
        self._client, self._model, self._options = client, model, options

    def follow(self, source: Source) -> Iterator[News]:
        from gestured.client import pb, sources

        model, options = self._client.model(self._model, source.name), self._options
        if not model.none_label:
            raise InvalidRequestError(f"{model.name} gives probabilities but no events.")
        gestures = [label for label in model.labels if label not in (model.none_label, *IDLE_NAMES)]
        config = sources.configuration(model, options)
        config.name, config.replay = source.name, not source.live
        frames = sources.from_pictures(source.pictures, model, config.crop, options.rotate)
        reason = ""
        # A new stream does as well as a resumed one, as missed events would be too old to deliver.
        for message in self._client.recognize(frames, config, patience_s=0):
            event = message.event
            if message.HasField("started"):
                yield Ready(model.name, model.version, list(options.labels) or gestures)
            elif message.HasField("picture"):
                state = pb.Picture.State.Name(message.picture.state)
                yield _picture_is(state.removeprefix("STATE_").lower())
            elif message.HasField("skipped") and message.skipped.reason != reason:
                yield Notice(reason := message.skipped.reason)
            elif message.HasField("event") and not event.replayed:
                hand = Position(x=round(event.hand.x, 4), y=round(event.hand.y, 4))
                placed = hand if event.HasField("hand") else None
                yield Detection(event.label, event.confidence, event.start_s, event.end_s, placed)
