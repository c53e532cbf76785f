"""The live recogniser: timed pictures in, probabilities and events out.

Each frame is encoded once and kept in a ring, so a decision costs one frame and the head.
"""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import Field

from gestured.cards import Card, Crop, Strict
from gestured.engines import Tensor
from gestured.errors import InvalidRequestError
from gestured.inputs.pictures import Picture, View
from gestured.inputs.prepare import Preparer
from gestured.inputs.sampling import Resampler
from gestured.recognition.continuity import Continuity
from gestured.recognition.jobs import Call, Job, encode
from gestured.recognition.spotter import Detection, Spotter

MAX_GAP_S = 0.45
"""After a longer jump in time, either way, the window starts again."""


class Options(Strict):
    """What a caller can ask of a recogniser."""

    mirrored: bool = Field(default=False, description="The picture is a mirror image.")
    crop: Crop | None = None
    threshold: float | None = Field(default=None, gt=0, le=1, description="By default the card's.")
    labels: tuple[str, ...] = Field(
        default=(), max_length=1000, description="Report only these gestures; by default all."
    )

    @property
    def view(self) -> View:
        return View(self.mirrored, self.crop)

    def check(self, card: Card) -> None:
        if unknown := sorted(set(self.labels) - set(card.labels)):
            raise InvalidRequestError(
                f"{card.name} has no label {unknown[0][:80]}. It has: {', '.join(card.labels)}.",
                "unknown_label",
            )


class Decision(NamedTuple):
    time_s: float
    probabilities: Tensor
    detection: Detection | None


@dataclass(slots=True)
class _Sample:
    time: float
    steps: int
    restarts: bool
    activity: float
    frame: Picture | None
    """None when it is the same as the segment's first frame, in which nothing moves."""


class Recogniser:
    """`add` pictures in order, then `decide` on all that were added since the last time."""

    def __init__(self, card: Card, options: Options, resumed: bool = False) -> None:
        options.check(card)
        self.card = card
        self._spec = card.input
        self._wanted = set(options.labels or card.labels)
        self._max_gap = max(MAX_GAP_S, 2.5 / self._spec.fps)
        self._spotter = Spotter(card, options.threshold)
        self._continuity = Continuity()
        self._resampler, self._prepare = Resampler(self._spec.fps), Preparer(self._spec)
        self._time: float | None = None
        self._aspect = 0.0
        self._still_frame: Picture | None = None
        self._pending: list[_Sample] = []

        self._ring: deque[Tensor] = deque(maxlen=self._spec.frames)
        self._still: Tensor = np.empty(0)
        self._at_rest: Tensor | None = None
        self._moving = 0
        """Steps until the last frame with movement has left the ring."""
        self._has_past = resumed
        self.restarts = 0

    def wants(self, time: float) -> bool:
        """Whether a frame with this timestamp would be used, and so is worth decoding."""
        return self._breaks(time) or self._resampler.is_due(time)

    def _breaks(self, time: float) -> bool:
        return self._time is None or abs(time - self._time) > self._max_gap

    def interrupt(self) -> None:
        """Say that the next picture does not follow on, whatever its timestamp."""
        self._time = None

    def add(self, picture: Picture, time: float, aspect: float) -> None:
        if not self.wants(time):
            return
        cut, activity = self._continuity.compare(picture)
        cut = cut and self._spec.probe is None
        if restarts := self._breaks(time) or cut or abs(aspect - self._aspect) > 0.03 * aspect:
            self._resampler, self._prepare = Resampler(self._spec.fps), Preparer(self._spec)
        self._time, self._aspect = time, aspect
        frame = self._prepare(picture, time)
        assert restarts or self._still_frame is not None
        if restarts:
            self._still_frame = frame
        moved = restarts or frame.tobytes() != self._still_frame.tobytes()  # type: ignore[union-attr]
        steps = self._resampler.steps(time)
        self._pending.append(_Sample(time, steps, restarts, activity, frame if moved else None))

    def decide(self) -> Job[list[Decision]]:
        samples, self._pending = self._pending, []
        frames = [sample.frame for sample in samples if sample.frame is not None]
        encoded = iter((yield from encode(self.card, np.stack(frames))) if frames else ())
        # A row is copied, or it would keep alive the whole batch that it came in.
        steps = [
            self._advance(s, None if s.frame is None else next(encoded).copy()) for s in samples
        ]
        windows = [window for window, _ in steps if window is not None]
        answers = iter((yield Call(self.card, "head", np.array(windows))) if windows else ())

        decisions = []
        for sample, (window, still) in zip(samples, steps, strict=True):
            probabilities = self._at_rest if window is None else next(answers)
            assert probabilities is not None
            if sample.restarts:
                self._at_rest = probabilities
            detection = yield from self._spot(sample, probabilities, window, still)
            decisions.append(Decision(sample.time, probabilities, detection))
        return decisions

    def _advance(
        self, sample: _Sample, features: Tensor | None
    ) -> tuple[list[Tensor] | None, Tensor]:
        """The window after this sample, or None if nothing in it has moved; and a still frame."""
        if sample.restarts:
            assert features is not None
            self._still, self._moving = features, 0
            self._ring.extend([features] * self._spec.frames)
            return list(self._ring), features
        self._ring.extend([self._still if features is None else features] * sample.steps)
        self._moving = self._moving - sample.steps if features is None else self._spec.frames
        return list(self._ring) if self._moving > 0 else None, self._still

    def _spot(
        self, sample: _Sample, probabilities: Tensor, window: list[Tensor] | None, still: Tensor
    ) -> Job[Detection | None]:
        spotter, length = self._spotter, self._spec.frames
        if sample.restarts and self._has_past:
            self.restarts += 1
            spotter.restart()
        self._has_past = True
        activity = 0 if sample.restarts else sample.activity
        candidate = spotter.observe(sample.time, sample.steps, activity, probabilities)
        if window is None:
            candidate = None
        elif candidate is not None and spotter.fresh < length:
            # The window still holds a gesture that was reported. It has to show this one without
            # those frames too; with them, it can tell a return stroke from a gesture.
            rest = [still] * (length - spotter.fresh) + window[-spotter.fresh :]
            alone = (yield Call(self.card, "head", np.array([rest])))[0]
            candidate = candidate if spotter.leader(alone) == candidate else None
        detection = spotter.conclude(candidate, probabilities)
        return detection if detection and detection.label in self._wanted else None
