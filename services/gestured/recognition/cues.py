"""From one person's step-by-step answers to events, for a model that tracks hands.

Such a model names a stroke for a moment after it ends, and a wave, a circle or a pose for as long
as it lasts. So each run of one answer is one gesture.
"""

import math
from collections import deque
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

from gestured.cards import Card
from gestured.engines import Tensor
from gestured.recognition.decisions import Detection, Reason
from gestured.recognition.spotter import RECENT_S, onset, thresholds

SETTLE_S = 0.3
"""Movement just after a break may be the tail of something else, so it is not acted on."""
RELEASE_SHARE = 0.4
"""A gesture lasts while its probability is above this share of its threshold."""
STROKE_GAP_S, LASTING_GAP_S = 0.15, 0.7
"""It is over once it has been below that for this long."""
CONFIRM_LASTING_S = 0.15
"""A stroke may be named for a single step. A gesture that goes on must be seen to."""
FOLLOW_THROUGH_S = 0.45
"""Movement just after an event still belongs to it."""
ARRIVAL_S = 3.0
"""A pose counts only this soon after the hand moved: one left in place is not made again."""
STIR_SHARE = 0.15
"""A pose is not over, however it looks, until there is this share of the movement that made it."""
HEAD_START = 1.6 * math.pi
"""A circle is known only after most of a turn. Up to this much of that counts toward its events."""
TURNING_STEPS, STILL_TURNING, TURNING_GAP_S = 6, 1.0, 2.0
"""A hand that turns this many radians in this many steps is still circling, through a doubt of up
to this long."""
WOBBLE = 0.3
"""Radians. A step that seems to turn back further than this is a misreading."""


@dataclass
class _Run:
    """One gesture that is being shown."""

    since: float
    seen: float
    effort: float
    """The most movement in a step, on the way to it."""
    stirred: bool = False
    """Whether there has been much movement since it was last seen."""
    steps: int = 0
    confidence: float = 0
    fired: float | None = None
    way: float = 1
    """The sign of a circle's turning."""
    turned: float = 0
    """Radians that no event has accounted for."""


class Cues:
    def __init__(self, card: Card, threshold: float | None, quiet_until: float) -> None:
        self._labels, self._settings = card.labels, card.spotter
        self._thresholds = np.array(thresholds(card, threshold))
        self._lasting = {*card.spotter.sustained, *card.spotter.held, *card.spotter.turning}
        self._quiet_until = quiet_until
        self._runs: dict[str, _Run] = {}
        self._activity: deque[tuple[float, float]] = deque(maxlen=card.input.frames // 2)
        self._turns: deque[float] = deque(maxlen=card.input.frames // 2)
        self._heading = 1 + 0j
        self.reason = Reason.UNLIKELY
        """For the latest step."""

    def step(
        self, time: float, answer: Tensor, activity: float, hand_moved: float
    ) -> Detection | None:
        """`answer` is the head's row. `hand_moved` is when the hand last did."""
        probabilities, heading = answer[:-2], complex(*answer[-2:].tolist())
        self._turns.append(float(np.angle(heading * self._heading.conjugate())))
        self._heading = heading
        self._activity.append((time, activity))
        shares = dict(zip(self._labels, (probabilities / self._thresholds).tolist(), strict=True))
        self._runs = {
            label: run
            for label, run in self._runs.items()
            if self._goes_on(label, run, time, shares[label], activity)
        }
        top = int(probabilities.argmax())
        label = self._labels[top]
        if shares[label] >= (RELEASE_SHARE if label in self._runs else 1):
            run = self._runs[label] = self._runs.get(label) or self._begin(label, time)
            run.steps, run.confidence = run.steps + 1, float(probabilities[top])
        # Beside a circle, each of its arcs can pass for a swipe.
        circles = [name for name in self._runs if name in self._settings.turning]
        if circles and label not in circles:
            label = max(circles, key=shares.__getitem__)
        elif label not in self._runs or shares[label] < RELEASE_SHARE:
            self.reason = Reason.UNLIKELY
            return None
        run = self._runs[label]
        self.reason = self._verdict(label, run, time, shares[label] >= 1, hand_moved)
        if self.reason is not Reason.FIRED:
            return None
        start = run.fired or onset(self._activity, time - run.since + RECENT_S)
        run.fired, run.turned = time, max(0, run.turned - math.pi)
        if time < self._quiet_until:
            self.reason = Reason.TOO_SOON
            return None
        if label not in self._settings.turning:
            self._quiet_until = time + FOLLOW_THROUGH_S
        return Detection(label, run.confidence, start, time)

    def _begin(self, label: str, time: float) -> _Run:
        run = _Run(time, time, max(amount for _, amount in self._activity))
        if label in self._settings.turning:
            latest = list(reversed(self._turns))
            run.way = math.copysign(1, sum(latest[:TURNING_STEPS]))
            lead = sum(takewhile(lambda turn: turn > -WOBBLE, (run.way * t for t in latest)))
            run.turned = min(HEAD_START, max(math.pi, lead))
        return run

    def _goes_on(self, label: str, run: _Run, time: float, share: float, activity: float) -> bool:
        stirs = activity > STIR_SHARE * run.effort
        run.stirred |= stirs
        gap_s = LASTING_GAP_S if label in self._lasting else STROKE_GAP_S
        if label in self._settings.turning:
            lately = run.way * sum(islice(reversed(self._turns), TURNING_STEPS))
            if share > RELEASE_SHARE or (stirs and lately > STILL_TURNING):
                run.turned += max(-WOBBLE, run.way * self._turns[-1])
                gap_s = TURNING_GAP_S
        if share > RELEASE_SHARE:
            run.seen, run.stirred = time, stirs
        is_held = label in self._settings.held and run.fired is not None and not run.stirred
        return is_held or time - run.seen <= gap_s

    def _verdict(self, label: str, run: _Run, time: float, sure: bool, hand_moved: float) -> Reason:
        settings, lasted_s = self._settings, time - run.since
        if run.fired is not None:
            if label not in settings.turning:
                return Reason.REPORTED
            return Reason.FIRED if run.turned >= math.pi else Reason.TURNING
        if not sure:
            return Reason.UNLIKELY
        if run.steps < settings.confirm_steps:
            return Reason.UNCONFIRMED
        if label in settings.held:
            if time - hand_moved >= ARRIVAL_S:
                return Reason.NO_MOVEMENT
            return Reason.FIRED if lasted_s >= settings.dwell_s else Reason.DWELLING
        too_brief = label in self._lasting and lasted_s < CONFIRM_LASTING_S
        return Reason.UNCONFIRMED if too_brief else Reason.FIRED
