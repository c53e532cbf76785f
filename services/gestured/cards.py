"""A model's card: everything needed to feed a release and to read its answers."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

Channel = Literal["rgb", "grey", "difference", "flow"]
CHANNEL_DEPTH: dict[Channel, int] = {"rgb": 3, "grey": 1, "difference": 1, "flow": 2}

# No dots: they separate the name, the release number and the part in Triton's model names.
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"
ModelName = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]
IDLE_NAMES = "no gesture", "no_gesture", "doing other things", "doing_other_things"
"""Jester's two classes of no gesture. They stay apart, as in its published scores."""


class Strict(BaseModel):
    """An immutable record that refuses unknown fields, so that a typo cannot pass silently."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Crop(Strict):
    """A rectangle of the upright picture as it was sent, in fractions of its sides."""

    left: float = Field(default=0, ge=0, lt=1)
    top: float = Field(default=0, ge=0, lt=1)
    width: float = Field(default=1, ge=0.1, le=1)
    height: float = Field(default=1, ge=0.1, le=1)

    @model_validator(mode="after")
    def _inside(self) -> Self:
        if max(self.left + self.width, self.top + self.height) > 1 + 1e-6:
            raise ValueError("the crop reaches outside the picture")
        return self


class Probe(Strict):
    """An A-mode ultrasound probe."""

    centre_mhz: float = Field(gt=0)
    bandwidth_mhz: float = Field(gt=0, description="Between the band-pass's half-height points.")
    sampling_mhz: float = Field(gt=0)
    range_db: float = Field(default=50, gt=0, description="What log compression keeps.")


class InputSpec(Strict):
    """What one window of input is."""

    channels: tuple[Channel, ...] = Field(min_length=1)
    width: int = Field(gt=0)
    height: int = Field(gt=0)
    frames: int = Field(ge=2, le=128)
    fps: float = Field(gt=0)
    fit: Literal["stretch", "cover", "shrink"] = Field(
        default="stretch",
        description="Keep the whole picture; keep its shape and trim it; or keep both, with at "
        "most width x height pixels.",
    )
    patch: int | None = Field(
        default=None,
        gt=0,
        description="For a model that tracks hands: the side of the square that is cut out around "
        "each person's movement.",
    )
    probe: Probe | None = Field(
        default=None, description="For ultrasound, where height is channels and width is samples."
    )

    @property
    def window_s(self) -> float:
        return self.frames / self.fps

    @property
    def colour(self) -> bool:
        return "rgb" in self.channels or self.patch is not None

    @property
    def picture_shape(self) -> tuple[int, int, int]:
        """The shape of a scaled picture, before motion is added."""
        return self.height, self.width, 3 if self.colour else 1

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        """The shape of a prepared frame, as the network takes it."""
        depth = sum(CHANNEL_DEPTH[name] for name in self.channels)
        return self.patch or self.height, self.patch or self.width, depth

    def check_for_model(self) -> None:
        if (self.fit == "shrink") != (self.patch is not None):
            raise ValueError("a model's `patch` and `fit: shrink` go together")


class SpotterSettings(Strict):
    """When probabilities become an event."""

    threshold: float = Field(default=0.8, gt=0, le=1)
    label_thresholds: dict[str, float] = Field(
        default_factory=dict, description="For gestures that everyday movement resembles."
    )
    confirm_steps: int = Field(default=2, ge=1, description="Steps in a row above the threshold.")
    sustained: tuple[str, ...] = Field(
        default=(), description="Gestures that can go on for any length of time, such as a wave."
    )
    held: tuple[str, ...] = Field(default=(), description="Poses, which fire once after a dwell.")
    dwell_s: float = Field(default=0.5, ge=0, description="From recognising a pose to its event.")
    turning: tuple[str, ...] = Field(default=(), description="These fire at each half turn.")

    @property
    def labels(self) -> set[str]:
        """All that it names."""
        return {*self.label_thresholds, *self.sustained, *self.held, *self.turning}


class Source(Strict):
    """Data that a model was trained on."""

    name: str
    licence: str


class Score(Strict):
    """Accuracy on clips that the model was not trained on."""

    data: str
    clips: int
    accuracy: float


class Int8Check(Strict):
    """How a release's int8 graphs compared with its full ones, on real clips."""

    clips: int
    agreement: float
    accuracy_lost: float


class Trial(Strict):
    """A release that answers only some callers, while the one before it answers the rest."""

    share: float = Field(gt=0, lt=100, description="Per cent of streams and clips.")
    since: int = Field(description="The version that began it. It decides which streams are in.")


class Card(Strict):
    format_version: Literal[1, 2] = 2
    name: ModelName
    version: int = Field(ge=1)
    created: datetime | None = Field(default=None, description="When its first release was made.")
    description: str = ""
    family: str
    runtime: Literal["onnx", "torchscript"] = "onnx"
    labels: tuple[str, ...] = Field(min_length=2)
    none_label: str | None = Field(default=None, description="The label that means no gesture.")
    mirror_pairs: tuple[tuple[str, str], ...] = ()
    input: InputSpec
    feature_shape: tuple[int, ...] | None = Field(
        default=None, description="The encoder's output for one frame; null with no encoder."
    )
    spotter: SpotterSettings = SpotterSettings()
    trained_on: tuple[Source, ...] = ()
    scores: tuple[Score, ...] = ()
    int8: Int8Check | None = None
    trial: Trial | None = Field(default=None, exclude_if=lambda trial: trial is None)

    @model_validator(mode="before")
    @classmethod
    def _knows_jesters_none(cls, given: Any) -> Any:
        if isinstance(given, dict) and not given.get("none_label"):
            labels = given.get("labels")
            if isinstance(labels, list | tuple) and (
                idle := [n for n in IDLE_NAMES if n in labels]
            ):
                return given | {"none_label": idle[0]}
        return given

    @property
    def idle_labels(self) -> set[str]:
        """Classes that are never an event."""
        return {label for label in self.labels if label in (self.none_label, *IDLE_NAMES)}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        self.input.check_for_model()
        special = self.spotter.sustained + self.spotter.held + self.spotter.turning
        named = {self.none_label, *special, *sum(self.mirror_pairs, ())} - {None}
        if unknown := named - set(self.labels):
            raise ValueError(f"not among the labels: {unknown}")
        return self
