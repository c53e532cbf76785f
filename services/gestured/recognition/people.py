"""Each person's recent steps, as the rows that a tracking model's head takes."""

import math
from collections import deque
from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from gestured.cards import Card
from gestured.engines import Tensor
from gestured.inputs.steps import Step
from gestured.recognition.jobs import Job, encode
from gestured.stages import GEOMETRY
from gestured.tracking.geometry import Points
from gestured.tracking.observer import Observation, Observer


class Sighting(NamedTuple):
    """One person at one step."""

    observation: Observation
    rows: tuple[Tensor, ...]
    """Oldest first, ending with this step's."""


class Moment(NamedTuple):
    time: float
    restarts: bool
    size: tuple[int, int]
    people: list[Sighting]
    hands: list[tuple[int, Points]]
    """Those that have moved, and so are not a poster."""


class People:
    def __init__(self, card: Card, length: int) -> None:
        """Keeps `length` rows of each person."""
        assert card.feature_shape
        self._card, self._length, self._observer = card, length, Observer(card)
        self._still = np.zeros(math.prod(card.feature_shape), np.float16)
        self.nothing = np.zeros(len(self._still) + GEOMETRY, np.float16)
        self._rings: dict[int, deque[Tensor]] = {}

    def window(self, rows: Sequence[Tensor]) -> list[Tensor]:
        return [self.nothing] * (self._length - len(rows)) + list(rows)

    def follow(self, steps: Sequence[Step]) -> Job[list[Moment]]:
        """Tracking goes a step at a time, but all the steps' patches are encoded at once."""
        observed = []
        for step in steps:
            seen = yield from self._observer.observe(step)
            hands = [
                (hand.id, hand.points) for hand in self._observer.tracker.hands if hand.has_moved
            ]
            observed.append((seen, hands))
        patches = [one.patch for seen, _ in observed for one in seen if one.patch is not None]
        encoded = iter((yield from encode(self._card, np.stack(patches))) if patches else ())
        moments = []
        for step, (seen, hands) in zip(steps, observed, strict=True):
            before = {} if step.restarts else self._rings
            self._rings = {
                one.person: before.get(one.person)
                or copy(before.get(one.parent or 0, deque(maxlen=self._length)))
                for one in seen
            }
            people = []
            for one in seen:
                features = self._still if one.patch is None else next(encoded)
                ring = self._rings[one.person]
                ring.extend([np.concatenate([features, one.geometry])] * step.count)
                people.append(Sighting(one, tuple(ring)))
            height, width = step.grey.shape
            moments.append(Moment(step.time, step.restarts, (width, height), people, hands))
        return moments
