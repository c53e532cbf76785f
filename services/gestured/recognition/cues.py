"""From one person's step-by-step answers to events, for a model that tracks hands.

Such a model names a stroke for a moment after it ends, and a wave, a circle or a pose for as long
as it lasts. So each run of one answer is one gesture.
"""

import math
from collections import deque
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from gestured.cards import Card
from gestured.engines import Tensor
from gestured.recognition.decisions import Detection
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
    fired: float | None = None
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

    def step(
        self, time: float, answer: Tensor, activity: float, hand_moved: float
    ) -> Detection | None:
        """`answer` is the head's row. `hand_moved` is when the hand last did."""
        probabilities, heading = answer[:-2], complex(*answer[-2:].tolist())
        self._turns.append(float(np.angle(heading * self._heading.conjugate())))
        self._heading = heading
        self._activity.append((time, activity))
        shares = dict(zip(self._labels, (probabilities / self._thresholds).tolist(), strict=True))
        for label, run in list(self._runs.items()):
            run.turned += self._turns[-1]
            run.stirred |= activity > STIR_SHARE * run.effort
            if shares[label] > RELEASE_SHARE:
                run.seen, run.stirred = time, activity > STIR_SHARE * run.effort
            elif label in self._settings.held and run.fired is not None and not run.stirred:
                continue
            elif time - run.seen > (LASTING_GAP_S if label in self._lasting else STROKE_GAP_S):
                del self._runs[label]
        top = int(probabilities.argmax())
        label = self._labels[top]
        if shares[label] < (RELEASE_SHARE if label in self._runs else 1):
            return None
        if label not in self._runs:
            lead = sum(takewhile(lambda turn: turn * self._turns[-1] > 0, reversed(self._turns)))
            effort = max(amount for _, amount in self._activity)
            self._runs[label] = _Run(
                time, time, effort, turned=max(-HEAD_START, min(HEAD_START, lead))
            )
        run = self._runs[label]
        run.steps += 1
        if not self._fires(label, run, time, shares[label] >= 1, hand_moved):
            return None
        start = run.fired or onset(self._activity, time - run.since + RECENT_S)
        run.fired = time
        if time < self._quiet_until:
            return None
        if label not in self._settings.turning:
            self._quiet_until = time + FOLLOW_THROUGH_S
        return Detection(label, float(probabilities[top]), start, time)

    def _fires(self, label: str, run: _Run, time: float, sure: bool, hand_moved: float) -> bool:
        settings, least_s = self._settings, CONFIRM_LASTING_S if label in self._lasting else 0
        confirmed = run.steps >= settings.confirm_steps and time - run.since >= least_s
        if label in settings.turning and run.fired is not None:
            due = abs(run.turned) >= math.pi
        elif run.fired is not None or not confirmed:
            due = False
        elif label in settings.held:
            due = sure and time - run.since >= settings.dwell_s and time - hand_moved < ARRIVAL_S
        else:
            # Beside a circle, each of its arcs can pass for a swipe.
            circling = any(other != label and other in settings.turning for other in self._runs)
            due = sure and not (circling and label not in settings.turning)
        if due:
            run.turned -= math.copysign(min(math.pi, abs(run.turned)), run.turned)
        return due
