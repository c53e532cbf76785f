"""From a run of probabilities to one detection for each gesture."""

import math

from gestured.cards import Card
from gestured.engines import Tensor

SUSTAIN_S = 1.5
"""A sustained gesture seen again within this long is still the same one."""


class Spotter:
    def __init__(self, card: Card, threshold: float | None = None) -> None:
        self._card = card
        self._threshold = threshold or card.spotter.threshold
        self._leader: int | None = None
        self._steps = 0
        self._last: tuple[int | None, float] = None, -math.inf

    def leader(self, probabilities: Tensor) -> int | None:
        """The gesture that is likely enough to act on, if there is one."""
        top, card = int(probabilities.argmax()), self._card
        is_gesture = card.none_label not in (None, card.labels[top])
        return top if is_gesture and probabilities[top] >= self._threshold else None

    def confirms(self, leader: int | None) -> bool:
        """Take one step's leader, and say whether it has now led for long enough."""
        self._steps = self._steps + 1 if leader == self._leader else 1
        self._leader = leader
        if leader is None or self._steps < self._card.spotter.confirm_steps:
            return False
        self._leader = None
        return True

    def is_new(self, gesture: int, time: float) -> bool:
        """Whether a confirmed gesture is more than the last one going on."""
        (last, then), self._last = self._last, (gesture, time)
        sustained = self._card.labels[gesture] in self._card.spotter.sustained
        return not (sustained and gesture == last and 0 <= time - then < SUSTAIN_S)

    def reset(self) -> None:
        self._leader = None
