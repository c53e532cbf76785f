"""Whether one picture follows on from another, and how much has moved."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

THUMBNAIL = (24, 18)
CHANGED_LEVEL = 0.2
"""Of the pictures' contrast."""
CUT_SHARE, CUT_CORRELATION = 0.62, 0.6
"""A cut changes more of the picture than this, and leaves the two less alike than this."""


def thumbnail(picture: NDArray[Any]) -> NDArray[np.float32]:
    small = cv2.resize(picture, THUMBNAIL, interpolation=cv2.INTER_LINEAR)
    return small.astype(np.float32).ravel()


def compare(before: NDArray[np.float32], now: NDArray[np.float32]) -> tuple[bool, float]:
    """Whether the second thumbnail starts another scene, and its mean change in grey levels."""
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
