"""BT.2100 pictures as a standard display shows them.

FFmpeg's scaler can do this too, but spends seconds on lookup tables for every new clip.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

PQ, HLG = 16, 18
TRANSFERS = (PQ, HLG)
REFERENCE_WHITE_NITS = 203
BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
LUMA = np.array([[0.2126], [0.7152], [0.0722]], np.float32)


@cache
def _light(transfer: int) -> NDArray[np.float32]:
    """Displayed light, with reference white at 1, for each 12-bit code."""
    code = np.linspace(0, 1, 4096)
    if transfer == PQ:
        root = code ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        nits = 10_000 * ratio ** (1 / 0.1593017578125)
    else:
        bright = (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(code <= 0.5, code**2 / 3, bright) ** 1.2
    return np.asarray(nits / REFERENCE_WHITE_NITS, np.float32)


def to_sdr(rgb48: NDArray[np.generic], transfer: int, colour: bool) -> NDArray[np.uint8]:
    light = np.maximum(_light(transfer)[np.asarray(rgb48, np.uint16) >> 4] @ BT2020_TO_BT709.T, 0)
    # Highlights roll off above a knee: clipping would flatten a sunlit hand.
    knee = 0.75
    light = np.minimum(light, knee) + (1 - knee) * np.tanh(np.maximum(light - knee, 0) / (1 - knee))
    coded = 255 * light ** (1 / 2.4)
    return np.asarray((coded if colour else coded @ LUMA) + 0.5, np.uint8)
