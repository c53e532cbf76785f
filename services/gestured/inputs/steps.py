"""Which of a camera's pictures show something new, and what moved in each.

Cameras pad their rate with repeated frames, and infrared ones light every other frame. Both look
like violent movement or sudden stillness, so those pictures are passed over.
"""

import math
from collections import deque
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from gestured.inputs import continuity
from gestured.inputs.movement import Greys, Map, light_change, movement_map, relight
from gestured.inputs.pictures import Picture
from gestured.inputs.sampling import Resampler, longest_gap

UNLIT, UNLIT_IN_STROBE, UNLIT_S = 0.6, 0.92, 0.3
"""A picture darker than this share of the last is passed over, for at most this long."""
STROBE_SWINGS, STROBE_S = 5, 1.2
"""A light that swings up and down this often in this long is a strobe."""
REPEAT_SHARE, REPEAT_S = 0.02, 0.26
"""No arm stops this suddenly, so such a picture is a repeat, for at most this long."""
BRISK = 1e-3
"""The mean of a movement map that is clearly more than noise."""


class Step(NamedTuple):
    time: float
    count: int  # type: ignore[assignment]
    """How many of the model's steps this picture stands for."""
    restarts: bool
    """It does not follow on from the last."""
    picture: Picture
    grey: Picture
    before: Picture
    """The last step's grey picture, lit like this one."""
    elapsed: float
    movement: Map


class Stepper:
    def __init__(self, fps: float) -> None:
        self._fps, self._resampler = fps, Resampler(fps)
        self._time: float | None = None
        self._greys: Greys | None = None
        self._level = self._seen_level = self._amount = 0.0
        self._swings: deque[tuple[float, bool]] = deque(maxlen=STROBE_SWINGS)

    def wants(self, time: float) -> bool:
        return self._breaks(time) or self._resampler.is_due(time)

    def _breaks(self, time: float) -> bool:
        return self._time is None or abs(time - self._time) > longest_gap(self._fps)

    def interrupt(self) -> None:
        self._time = None

    def _darkest(self, level: float, time: float) -> float:
        """The share of the last step's brightness below which this picture is unlit."""
        if min(level, self._seen_level) < UNLIT_IN_STROBE * max(level, self._seen_level):
            self._swings.append((time, level > self._seen_level))
        self._seen_level = level
        strobe = (
            len(self._swings) == STROBE_SWINGS
            and 0 <= time - self._swings[0][0] < STROBE_S
            and all(one[1] != other[1] for one, other in pairwise(self._swings))
        )
        return UNLIT_IN_STROBE if strobe else UNLIT

    def take(self, picture: Picture, time: float) -> Step | None:
        """The step that this picture makes, if it makes one."""
        if not self.wants(time):
            return None
        greys = Greys.of(picture)
        level = cv2.mean(greys.small)[0]
        darkest = self._darkest(level, time)
        elapsed = math.inf if self._time is None else max(1e-3, time - self._time)
        last = self._greys
        if last is None or self._breaks(time) or last.whole.shape != greys.whole.shape:
            last, restarts = greys, True
        elif level < darkest * self._level and elapsed < UNLIT_S:
            return None
        else:
            restarts = False

        gain = light_change(last.small, greys.small)
        lit = last.small * gain
        restarts = restarts or continuity.compare(*map(continuity.thumbnail, (lit, greys.small)))[0]
        movement = movement_map(lit, greys.small)
        amount = float(movement.mean())
        if restarts or min(level, self._level) < darkest * max(level, self._level):
            movement, amount = np.zeros_like(movement), 0
        elif self._amount > BRISK and amount < REPEAT_SHARE * self._amount and elapsed < REPEAT_S:
            return None

        if restarts:
            self._resampler = Resampler(self._fps)
        self._time, self._greys, self._level, self._amount = time, greys, level, amount
        before = relight(last, gain) if amount else greys.whole
        count = self._resampler.steps(time)
        return Step(time, count, restarts, picture, greys.whole, before, elapsed, movement)
