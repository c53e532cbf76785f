"""Splitting a picture between the people who move in it, and centring on each one's movement.

People sit side by side, so a region is a run of columns. Lengths are in cells of the movement map.
"""

import math
from copy import copy
from dataclasses import dataclass, field
from itertools import count, pairwise

import numpy as np
from numpy.typing import NDArray

from gestured.inputs.movement import Map

GAP = 0.22
"""Of the picture's shorter side. Movements closer together than this are one person's."""
FADE = 0.8
"""What is left, a step later, of the memory that a column moved."""
LEAST_MOVEMENT, LEAST_SHARE = 0.03, 0.01
"""A column counts with this much movement, and this share of the busiest one's."""
CARRIED = 0.25
"""The weight of the last focus in the next, which steadies it."""
SPREADS, SMALLEST, LARGEST = 5.0, 0.16, 1.6
"""A focus is this many standard deviations wide, within these shares of the shorter side."""
SHRINK = 0.35
"""A focus grows at once, and shrinks by this share of the way in a step."""


@dataclass
class Region:
    id: int
    start: int
    end: int
    parent: int | None = None
    """The region that this one split from."""
    x: float = 0
    y: float = 0
    side: float = 0
    """With `x` and `y`, the focus: a square around the movement. It is 0 until something moves."""
    amount: float = 0
    """Of movement in this step."""
    recent: float = 0
    idle: int = 0
    """Steps since it had movement or a hand."""
    moments: NDArray[np.float64] = field(default_factory=lambda: np.zeros(5))

    def follow(self, movement: Map) -> None:
        own = movement[:, self.start : self.end]
        self.amount = float(own.sum())
        self.recent = self.recent * 0.9 + self.amount
        if not self.amount:
            self.moments = self.moments * CARRIED
            return
        xs, ys = np.arange(self.start, self.end) + 0.5, np.arange(len(own)) + 0.5
        across, down = np.ones_like(xs), np.ones_like(ys)
        for _ in range(2):  # the second pass plays down what lies far from the main movement
            columns, rows = (down @ own) * across, (own @ across) * down
            found = np.array([rows.sum(), columns @ xs, rows @ ys, columns @ xs**2, rows @ ys**2])
            moments = found + self.moments * CARRIED
            x, y, xx, yy = (moments[1:] / moments[0]).tolist()
            wide = max(0, xx - x * x, yy - y * y) + 0.1
            across, down = (np.exp(-(d**2) / (8 * wide + 4)) for d in (xs - x, ys - y))
        short = min(movement.shape)
        side = min(LARGEST * short, max(SMALLEST * short, SPREADS * math.sqrt(wide)))
        self.moments, self.x, self.y = moments, x, y
        self.side = max(side, self.side + SHRINK * (side - self.side))


class Regions:
    def __init__(self, most: int, lifetime: int) -> None:
        """With `most` at 1, the whole picture is one region. An idle one lasts `lifetime` steps."""
        self._most, self._lifetime, self._ids = most, lifetime, count(1)
        self._memory: Map | None = None
        self.current: list[Region] = []

    def _runs(self, movement: Map, hands: list[tuple[float, float]]) -> list[tuple[int, int]]:
        """The busiest runs of columns that have moved lately or hold a hand."""
        columns = movement.sum(axis=0)
        memory = columns if self._memory is None else np.maximum(columns, self._memory * FADE)
        self._memory = memory
        busy = memory > max(LEAST_MOVEMENT, LEAST_SHARE * float(memory.max()))
        for left, right in hands:
            busy[max(0, int(left)) : max(0, math.ceil(right))] = True
        if not (places := np.flatnonzero(busy).tolist()):
            return []
        gap, width = max(2, round(GAP * min(movement.shape))), len(columns)
        breaks = [(end, start) for end, start in pairwise(places) if start - end > gap]
        starts = [places[0], *(start for _, start in breaks)]
        ends = [*(end for end, _ in breaks), places[-1]]
        runs = [
            (max(0, start - gap // 2), min(width, end + 1 + gap // 2))
            for start, end in zip(starts, ends, strict=True)
        ]
        return sorted(runs, key=lambda run: -float(memory[run[0] : run[1]].sum()))[: self._most]

    def update(self, movement: Map, hands: list[tuple[float, float]]) -> None:
        """`hands` gives the left and right of each tracked hand, which keeps its region alive."""
        runs = [(0, movement.shape[1])] if self._most == 1 else self._runs(movement, hands)
        regions: list[Region] = []
        touched = set()
        for start, end in runs:
            overlapping = [r for r in self.current if r.start < end and start < r.end]
            touched |= {region.id for region in overlapping}
            if not overlapping:
                regions.append(Region(next(self._ids), start, end))
                continue
            heir = copy(max(overlapping, key=lambda region: region.recent))
            if any(region.id == heir.id for region in regions):
                heir.parent, heir.id = heir.id, next(self._ids)
            heir.start, heir.end, heir.idle = start, end, 0
            regions.append(heir)
        for region in self.current:
            if region.id not in touched and region.idle < self._lifetime:
                region.idle += 1
                regions.append(region)
        self.current = regions[: self._most]
        for region in self.current:
            region.follow(movement)
