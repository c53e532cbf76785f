"""Noticing a camera that still sends pictures, but shows nothing."""

import math
from typing import Literal

import cv2
import numpy as np

from gestured.inputs.pictures import Picture

PictureState = Literal["ok", "black", "frozen"]
BLACK_LEVEL = 24
"""Grey levels, three standard deviations above the mean. Video's black is often 16."""
PATIENCE_S: dict[PictureState, float] = {"ok": 0, "black": 2, "frozen": 5}
"""A working camera's noise keeps its pictures from being equal, but an encoder hides that noise
between keyframes, so `frozen` takes longer."""
LOOK_S = 0.4
"""While all is well, a picture is looked at only this often."""


class Outages:
    def __init__(self) -> None:
        self.state: PictureState = "ok"
        self._last, self._looked = b"", -math.inf
        self._since: dict[PictureState, float] = {}

    def see(self, picture: Picture, time: float) -> bool:
        """Whether this picture changes the state."""
        if len(self._since) == 1 and 0 <= time - self._looked < LOOK_S:
            return False
        sample = np.ascontiguousarray(picture[::4, ::4])
        mean, deviation = cv2.meanStdDev(sample.reshape(len(sample), -1))
        signs: dict[PictureState, bool] = {
            "black": (mean + 3 * deviation).item() < BLACK_LEVEL,
            "frozen": sample.tobytes() == self._last,
            "ok": True,
        }
        self._last, self._looked = sample.tobytes(), time
        self._since = {
            s: min(time, self._since.get(s, time)) for s, shown in signs.items() if shown
        }
        before = self.state
        self.state = next(s for s, since in self._since.items() if time - since >= PATIENCE_S[s])
        return self.state != before
