"""From a run of probabilities to one detection for each gesture."""

import math
from collections import deque
from collections.abc import Iterable

import numpy as np

from gestured.cards import Card
from gestured.engines import Tensor
from gestured.recognition.decisions import Detection, Reason

SETTLE_S = 0.6
"""Movement just after a break may be the tail of something else, so it is not acted on."""
FOLLOW_THROUGH_S = 0.25
"""Movement just after an event still belongs to it."""
LONGEST_STROKE_S = 1.0
"""While the window still shows a reported gesture, what is older than this is its aftermath."""
RECENT_S, RECENT_SHARE = 0.6, 0.15
"""A gesture ends with movement: this lately, at least this share of the most in the window."""
PAUSE_S, PAUSE_SHARE = 0.3, 0.35
"""A sustained gesture is over once its movement stays this long below this share."""
SUSTAIN_S = 1.5
"""A sustained gesture seen again within this long is still the same one."""


def thresholds(card: Card, asked: float | None) -> list[float]:
    """For each label. One that is never an event cannot reach its own."""
    own, silent = card.spotter.label_thresholds, card.idle_labels or card.labels
    return [
        math.inf if label in silent else asked or own.get(label, card.spotter.threshold)
        for label in card.labels
    ]


def onset(history: Iterable[tuple[float, float]], lately_s: float = RECENT_S) -> float:
    """When the latest burst of movement began, given times and how much moved at each."""
    times, activity = np.array(list(history)).T
    activity -= activity.min()
    peak = int(np.argmax(activity * (times > times[-1] - lately_s)))
    calm = np.flatnonzero(activity[:peak] < 0.25 * activity[peak])
    return float(times[calm[-1] if len(calm) else 0])


class Spotter:
    """At each step, `observe` the window. If that names a candidate and `fresh` steps are less than
    the window, judge them alone too. Then `conclude`."""

    def __init__(self, card: Card, threshold: float | None = None) -> None:
        self._card, self._fps = card, card.input.fps
        self._thresholds = thresholds(card, threshold)
        self.fresh = card.input.frames
        """Steps at the end of the window that belong to no earlier gesture."""
        self._activity: deque[tuple[float, float]] = deque(maxlen=card.input.frames)
        self._run: tuple[int | None, int] = None, 0
        self._last: tuple[int | None, float] = None, -math.inf
        self._sustained_level: float | None = None
        self.reason = Reason.UNLIKELY
        """For what the latest call returned."""

    def leader(self, probabilities: Tensor) -> int | None:
        """The gesture that is likely enough to act on, if there is one."""
        top = int(probabilities.argmax())
        return top if probabilities[top] >= self._thresholds[top] else None

    def restart(self) -> None:
        """What follows does not follow on."""
        self._activity.clear()
        self._run, self._sustained_level = (None, 0), None
        self.fresh = -round(SETTLE_S * self._fps)

    def observe(
        self, time: float, steps: int, activity: float, probabilities: Tensor
    ) -> int | None:
        """Take a step's whole-window probabilities, and return the gesture that could fire."""
        self._activity.append((time, activity))
        self.fresh += steps
        last = self._last[0]
        still_shown = last is not None and probabilities.argmax() == last
        if (
            still_shown
            and self._sustained_level is not None
            and not self._paused(self._sustained_level)
        ):
            self.fresh = min(0, self.fresh)
        else:
            self._sustained_level = None
        if still_shown and self.fresh < self._card.input.frames:
            self.fresh = min(self.fresh, round(LONGEST_STROKE_S * self._fps))
        if (leader := self.leader(probabilities)) is None:
            self.reason = Reason.UNLIKELY
        elif self.fresh <= 0:
            self.reason = Reason.REPORTED if still_shown else Reason.TOO_SOON
        elif not self._moved_lately():
            self.reason = Reason.REPORTED if still_shown else Reason.NO_MOVEMENT
        else:
            self.reason = Reason.UNCONFIRMED
            return leader
        return None

    def conclude(self, candidate: int | None, probabilities: Tensor) -> Detection | None:
        steps = self._run[1] + 1 if candidate == self._run[0] else 1
        self._run = candidate, steps
        if candidate is None or steps < self._card.spotter.confirm_steps:
            return None
        label, time = self._card.labels[candidate], self._activity[-1][0]
        start = onset(list(self._activity)[-self.fresh :])
        (last, then), self._last = self._last, (candidate, time)
        self._run, self.fresh = (None, 0), -round(FOLLOW_THROUGH_S * self._fps)
        if label in self._card.spotter.sustained:
            self._sustained_level = float(np.median(self._lately(RECENT_S)))
            if candidate == last and 0 <= time - then < SUSTAIN_S:
                self.reason = Reason.REPORTED
                return None
        self.reason = Reason.FIRED
        return Detection(label, float(probabilities[candidate]), start, time)

    def _lately(self, seconds: float) -> list[float]:
        since = self._activity[-1][0] - seconds
        return [activity for time, activity in self._activity if time > since]

    def _paused(self, level: float) -> bool:
        return max(self._lately(PAUSE_S)) < PAUSE_SHARE * level

    def _moved_lately(self) -> bool:
        levels = self._lately(math.inf)
        floor = min(levels)
        return max(self._lately(RECENT_S)) - floor >= RECENT_SHARE * (max(levels) - floor)
