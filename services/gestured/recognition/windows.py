"""The watcher and the judge of a model that sees whole pictures.

Each frame is encoded once and kept in a ring, so a decision costs one frame and the head.
"""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gestured.cards import Card
from gestured.engines import Tensor
from gestured.inputs.continuity import compare, thumbnail
from gestured.inputs.pictures import Picture
from gestured.inputs.prepare import Preparer
from gestured.inputs.sampling import Resampler, longest_gap
from gestured.recognition.decisions import Decision, Options, Reason
from gestured.recognition.jobs import Call, Job, encode, stack_windows
from gestured.recognition.spotter import Spotter
from gestured.stages import HEAD


@dataclass(slots=True)
class _Sample:
    time: float
    steps: int
    restarts: bool
    activity: float
    frame: Picture | None
    """None when it is the same as the segment's first frame, in which nothing moves."""


class Window(NamedTuple):
    sample: _Sample
    probabilities: Tensor
    features: list[Tensor] | None
    """None if nothing in it has moved."""
    still: Tensor
    """The features of a frame in which nothing moves."""


class WindowWatcher:
    def __init__(self, card: Card) -> None:
        self._card, self._spec = card, card.input
        self._max_gap = longest_gap(self._spec.fps)
        self._thumbnail: Tensor | None = None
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

    def wants(self, time: float) -> bool:
        return self._breaks(time) or self._resampler.is_due(time)

    def _breaks(self, time: float) -> bool:
        return self._time is None or abs(time - self._time) > self._max_gap

    def interrupt(self) -> None:
        self._time = None

    def add(self, picture: Picture, time: float, aspect: float) -> None:
        if not self.wants(time):
            return
        before, self._thumbnail = self._thumbnail, thumbnail(picture)
        cut, activity = (False, 0) if before is None else compare(before, self._thumbnail)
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

    def look(self) -> Job[list[Window]]:
        samples, self._pending = self._pending, []
        frames = [sample.frame for sample in samples if sample.frame is not None]
        encoded = iter((yield from encode(self._card, np.stack(frames))) if frames else ())
        # A row is copied, or it would keep alive the whole batch that it came in.
        steps = [
            self._advance(s, None if s.frame is None else next(encoded).copy()) for s in samples
        ]
        windows = [window for window, _ in steps if window is not None]
        answers = iter((yield Call(self._card, HEAD, stack_windows(windows))) if windows else ())

        seen = []
        for sample, (window, still) in zip(samples, steps, strict=True):
            probabilities = self._at_rest if window is None else next(answers)
            assert probabilities is not None
            if sample.restarts:
                self._at_rest = probabilities
            seen.append(Window(sample, probabilities, window, still))
        return seen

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


class WindowJudge:
    def __init__(self, card: Card, options: Options, resumed: bool) -> None:
        self._card, self._spotter = card, Spotter(card, options.threshold)
        self._wanted = set(options.labels or card.labels)
        self._has_past = resumed
        self.restarts = 0

    def judge(self, steps: list[Window]) -> Job[list[Decision]]:
        decisions = []
        for window in steps:
            decisions.append((yield from self._spot(*window)))
        return decisions

    def _spot(
        self, sample: _Sample, probabilities: Tensor, window: list[Tensor] | None, still: Tensor
    ) -> Job[Decision]:
        spotter, length = self._spotter, self._card.input.frames
        if sample.restarts and self._has_past:
            self.restarts += 1
            spotter.restart()
        self._has_past = True
        activity = 0 if sample.restarts else sample.activity
        candidate = spotter.observe(sample.time, sample.steps, activity, probabilities)
        reason = spotter.reason
        if candidate is not None and window is None:
            candidate, reason = None, Reason.NO_MOVEMENT
        elif candidate is not None and window and spotter.fresh < length:
            # The window still holds a gesture that was reported. It has to show this one without
            # those frames too; with them, it can tell a return stroke from a gesture.
            rest = [still] * (length - spotter.fresh) + window[-spotter.fresh :]
            alone = (yield Call(self._card, HEAD, stack_windows([rest])))[0]
            if spotter.leader(alone) != candidate:
                candidate, reason = None, Reason.REPORTED
        detection = spotter.conclude(candidate, probabilities)
        if candidate is not None:
            reason = spotter.reason
        if detection and detection.label not in self._wanted:
            detection, reason = None, Reason.UNWANTED
        return Decision(sample.time, probabilities, (detection,) if detection else (), (), reason)
