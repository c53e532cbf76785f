"""What a model that tracks hands is shown of each person at each step.

Training and serving both come through here.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from gestured.cards import Card
from gestured.inputs.pictures import Picture
from gestured.inputs.prepare import motion_between
from gestured.inputs.steps import Step
from gestured.recognition.jobs import Job
from gestured.stages import GEOMETRY
from gestured.tracking.geometry import Square
from gestured.tracking.regions import Region, Regions
from gestured.tracking.tracker import Track, Tracker

MOST_REGIONS = 3
FOCUS, AMOUNT, EXTENT, SEEN, POINTS = slice(0, 3), 3, slice(4, 6), 6, slice(7, GEOMETRY)
"""The columns of `Observation.geometry`: the focus's x, y and side; the root of the share of it
that moved; half the picture's width and height; 1 if a hand is in view; and that hand's points, or
the last that were seen. Lengths are in shorter sides of the picture, from its centre. A row of
zeros means that there is no picture."""
LOYALTY = 1.3
"""Another hand takes a person's place only when it is this much nearer to the movement."""


class Hand(NamedTuple):
    id: int
    centre: tuple[float, float]
    is_moving: bool


class Observation(NamedTuple):
    """One person at one step. Lengths are in pixels."""

    person: int
    parent: int | None
    """The person whom this one was at first taken to be part of."""
    focus: Square
    amount: float
    """Of movement."""
    patch: Picture | None
    """Flow and difference inside the focus; None if nothing moved."""
    geometry: NDArray[np.float16]
    hand: Hand | None


def _patch(step: Step, focus: Square, size: int) -> Picture:
    over = min(3, round(focus.side / size + 0.2))  # sampling a large focus sparsely would alias
    before, now = (focus.cut(grey, size * max(1, over)) for grey in (step.before, step.grey))
    if over > 1:
        before, now = (
            np.asarray(cv2.resize(cut, (size, size), interpolation=cv2.INTER_AREA), np.uint8)
            for cut in (before, now)
        )
    patch = motion_between(before, now, step.elapsed)
    # Beyond the picture's edge, nothing is known to move.
    height, width = step.grey.shape
    for axis, centre, extent in ((patch, focus.y, height), (patch.swapaxes(0, 1), focus.x, width)):
        first, last = (round(size * (0.5 + (at - centre) / focus.side)) for at in (0, extent))
        axis[: max(0, first)] = axis[max(0, last) :] = 128
    return patch


class Observer:
    def __init__(self, card: Card, most_regions: int = MOST_REGIONS, track: bool = True) -> None:
        assert card.input.patch
        self._size, self._track = card.input.patch, track
        self._most, self._lifetime = most_regions, card.input.frames
        self._regions = Regions(self._most, self._lifetime)
        self._last: dict[int, Observation] = {}
        self.tracker = Tracker(card)

    def observe(self, step: Step) -> Job[list[Observation]]:
        if step.restarts:
            self._regions, self._last = Regions(self._most, self._lifetime), {}
            self.tracker.restart()
        cell = step.grey.shape[1] / step.movement.shape[1]
        spans = [(t.points[:, 0].min(), t.points[:, 0].max()) for t in self.tracker.hands]
        self._regions.update(step.movement, [(a / cell, b / cell) for a, b in spans])
        regions = self._regions.current
        if self._track:
            yield from self.tracker.update(step, regions)
        owned: dict[int, list[Track]] = {region.id: [] for region in regions}
        for hand in self.tracker.hands if regions else ():
            x = hand.centre[0] / cell
            away, owner = min((max(r.start - x, x - r.end), r.id) for r in regions)
            if away < hand.square.side / cell / 2:
                owned[owner].append(hand)
        self._last = {r.id: self._describe(step, r, owned[r.id], cell) for r in regions}
        return list(self._last.values())

    def _describe(self, step: Step, region: Region, hands: list[Track], cell: float) -> Observation:
        last = self._last.get(region.id) or self._last.get(region.parent or region.id)
        focus = Square(region.x * cell, region.y * cell, region.side * cell)

        def distance(hand: Track) -> float:
            away = math.dist(hand.centre, focus[:2])
            if last and last.hand and last.hand.id == hand.id:
                # A blink must not hand over from a pose that is being held.
                return away / LOYALTY if region.amount > 1 else 0
            return away

        hand = min(hands, key=distance, default=None)
        height, width = step.grey.shape
        short, centre = min(width, height), np.array([width / 2, height / 2, 0])
        geometry = np.zeros(GEOMETRY, np.float16)
        geometry[EXTENT] = centre[:2] / short
        if region.side:
            geometry[FOCUS] = (focus[:3] - centre) / short
            geometry[AMOUNT] = math.sqrt(region.amount) / region.side
        if hand:
            geometry[SEEN], geometry[POINTS] = 1, ((hand.points - centre) / short).ravel()
        elif last:
            geometry[POINTS] = last.geometry[POINTS]
        patch = _patch(step, focus, self._size) if region.amount else None
        placed = Hand(hand.id, hand.centre, hand.is_moving) if hand else None
        return Observation(region.id, region.parent, focus, region.amount, patch, geometry, placed)
