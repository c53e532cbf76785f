"""Whether one picture follows on from another, and how much has moved."""

import cv2
import numpy as np
from numpy.typing import NDArray

from gestured.inputs.pictures import Picture

THUMBNAIL = (24, 18)
CHANGED_LEVEL = 0.2
"""Of the pictures' contrast."""
CUT_SHARE, CUT_CORRELATION = 0.62, 0.6
"""A cut changes more of the picture than this, and leaves the two less alike than this."""


class Continuity:
    def __init__(self) -> None:
        self._before: NDArray[np.float32] | None = None

    def compare(self, picture: Picture) -> tuple[bool, float]:
        """Whether this picture starts another scene, and its mean change in grey levels."""
        small = cv2.resize(picture, THUMBNAIL, interpolation=cv2.INTER_LINEAR)
        now = small.astype(np.float32).ravel()
        before, self._before = self._before, now
        if before is None:
            return False, 0
        change = cv2.norm(now, before, cv2.NORM_L1) / now.size
        if change < 2:
            return False, change
        now, before = now - now.mean(), before - before.mean()
        energies = float(now @ now) + now.size, float(before @ before) + now.size
        if now @ before > CUT_CORRELATION * (energies[0] * energies[1]) ** 0.5:
            return False, change
        difference = now - before
        level = max(2, CHANGED_LEVEL * (min(energies) / now.size) ** 0.5)
        share = np.mean(np.abs(difference - np.median(difference)) > level)
        return bool(share > CUT_SHARE), change
