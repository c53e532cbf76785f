"""What a recogniser is asked, and what it says."""

from collections.abc import Sequence
from enum import IntEnum, StrEnum
from typing import NamedTuple, Self

from pydantic import Field, ValidationError

from gestured.cards import Card, Crop, Strict
from gestured.engines import Tensor
from gestured.errors import InvalidRequestError, explain
from gestured.inputs.pictures import View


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


class Reason(StrEnum):
    """Why the likeliest gesture did or did not fire at a step."""

    FIRED = "fired"
    UNLIKELY = "below its threshold"
    UNCONFIRMED = "it must last a little longer"
    REPORTED = "it has fired already"
    TOO_SOON = "too soon after an event or a cut"
    NO_MOVEMENT = "nothing has moved lately"
    DWELLING = "the pose must be held longer"
    TURNING = "waiting for the next half turn"
    ECHO = "it echoes an event nearby"
    UNWANTED = "it is not among the labels asked for"


class Decision(NamedTuple):
    time_s: float
    probabilities: Tensor
    """With several people in view, those of the one who is most likely gesturing."""
    detections: tuple[Detection, ...]
    hands: tuple[TrackedHand, ...] = ()
    reason: Reason = Reason.UNLIKELY
    """For the same person as `probabilities`."""
