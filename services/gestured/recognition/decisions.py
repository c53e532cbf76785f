"""What a recogniser is asked, and what it says."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple, Protocol, Self

from pydantic import Field, ValidationError

from gestured.cards import Card, Crop, Strict
from gestured.engines import Tensor
from gestured.errors import InvalidRequestError, explain
from gestured.inputs.pictures import Picture, View
from gestured.recognition.jobs import Job


class Degrees(IntEnum):
    """Clockwise, to turn the picture upright."""

    UPRIGHT, QUARTER, HALF, THREE_QUARTERS = 0, 90, 180, 270


class Options(Strict):
    """What a caller can ask of a recogniser."""

    mirrored: bool = Field(default=False, description="The picture is a mirror image.")
    rotate: Degrees = Field(default=Degrees.UPRIGHT, exclude_if=lambda degrees: not degrees)
    crop: Crop | None = None
    threshold: float | None = Field(default=None, gt=0, le=1, description="By default the card's.")
    labels: tuple[str, ...] = Field(
        default=(), max_length=1000, description="Report only these gestures; by default all."
    )

    @classmethod
    def of(cls, crop: Sequence[float | str] | None = None, **fields: object) -> Self:
        """From a caller's values. `crop` is left, top, width and height."""
        if crop and len(crop) != len(Crop.model_fields):
            raise InvalidRequestError("crop is four numbers: left,top,width,height.")
        sides = dict(zip(Crop.model_fields, crop, strict=True)) if crop else None
        try:
            return cls.model_validate({"crop": sides, **fields})
        except ValidationError as error:
            raise InvalidRequestError(explain(error.errors())) from error

    @property
    def view(self) -> View:
        return View(self.mirrored, self.crop, int(self.rotate))

    def check(self, card: Card, for_events: bool = False) -> None:
        if for_events and card.none_label is None:
            raise InvalidRequestError(
                f"{card.name} has no `none` label, so it gives probabilities but no events.",
                "no_events",
            )
        if unknown := sorted(set(self.labels) - set(card.labels)):
            raise InvalidRequestError(
                f"{card.name} has no label {unknown[0][:80]}. It has: {', '.join(card.labels)}.",
                "unknown_label",
            )


class Position(Strict):
    """In fractions of the upright picture as it was sent, from its top left."""

    x: float
    y: float


class Detection(NamedTuple):
    label: str
    confidence: float
    start_s: float
    end_s: float
    hand: Position | None = None


class TrackedHand(NamedTuple):
    id: int
    points: Tensor
    """21 x (x, y), as in a `Position`."""


class Decision(NamedTuple):
    time_s: float
    probabilities: Tensor
    """With several people in view, those of the one who is most likely gesturing."""
    detections: tuple[Detection, ...]
    hands: tuple[TrackedHand, ...] = ()


class Recogniser(Protocol):
    """`add` pictures in order, then `decide` on all that were added since the last time."""

    card: Card
    restarts: int

    def wants(self, time: float) -> bool:
        """Whether a frame with this timestamp would be used, and so is worth decoding."""

    def interrupt(self) -> None:
        """Say that the next picture does not follow on, whatever its timestamp."""

    def add(self, picture: Picture, time: float, aspect: float) -> None: ...

    def decide(self) -> Job[list[Decision]]: ...
