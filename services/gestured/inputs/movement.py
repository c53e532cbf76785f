"""Where a picture differs from the last because something moved, and not because of the light."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from gestured.inputs.pictures import Picture

Map = NDArray[np.float32]

WORKING_PIXELS = 176 * 112
"""Movement is looked for in a picture of at most about this size."""
CELL = 4
"""Working pixels along a side of one cell of the movement map."""
PEDESTAL = 12
"""Added before pictures are divided, so that noise in the shadows does not count as gain."""
BAND_MARGIN = 0.6
"""Bands are believed when a gain for each line leaves less than this share of the difference."""
EDGE_SHARE = 0.12
"""Of an edge's height. Compression and a slight tremble change edges by this much."""
FAINTEST = 0.004
"""A cell with less movement than this has none."""
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Greys(NamedTuple):
    """One picture in grey, whole and at the working size."""

    whole: Picture
    small: Map

    @classmethod
    def of(cls, picture: Picture) -> Greys:
        whole = np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), np.uint8)
        factor = max(1, round(math.sqrt(whole.size / WORKING_PIXELS)))
        height, width = (side // factor for side in whole.shape)
        even = whole[: height * factor, : width * factor]
        small = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)
        return cls(whole, np.asarray(cv2.GaussianBlur(small, (3, 3), 0), np.float32) + PEDESTAL)


def _median(values: Map, axis: int = -1) -> Map:
    """Several times quicker than NumPy's on arrays this small."""
    return np.sort(values, axis).take([values.shape[axis] // 2], axis)


def light_change(before: Map, now: Map) -> Map:
    """What `before` must be multiplied by to be lit like `now`.

    It is one number for a change of exposure. Mains light and a rolling shutter make bands, which
    need one for each row or, if the camera is on its side, each column.
    """
    ratio = now / before
    sparse = ratio[::3, ::3]
    gain = _median(sparse.ravel()).reshape(1, 1)
    least = BAND_MARGIN * _median(np.abs(sparse - gain).ravel()).item()
    if least < 0.004:
        return gain
    for lines in (_median(ratio[:, ::3], 1), _median(ratio[::3], 0)):
        if (left := _median(np.abs(sparse - lines[::3, ::3]).ravel()).item()) < least:
            gain, least = lines, left
    return gain


def relight(before: Greys, gain: Map) -> Picture:
    """The whole picture under the light that `light_change` found."""
    height, width = before.whole.shape
    size = width if gain.shape[1] > 1 else 1, height if gain.shape[0] > 1 else 1
    if gain.size == 1:
        if (factor := gain.item()) == 1:
            return before.whole
        lit = cv2.addWeighted(before.whole, factor, before.whole, 0, PEDESTAL * (factor - 1))
        return np.asarray(lit, np.uint8)
    lines = np.asarray(cv2.resize(gain, size), np.float32)
    return np.asarray((before.whole * lines + PEDESTAL * (lines - 1) + 0.5).clip(0, 255), np.uint8)


def movement_map(before: Map, now: Map) -> Map:
    """From 0 to 1 for each cell, between two working pictures that are lit alike."""
    difference = np.asarray(cv2.absdiff(now, before), np.float32)
    contrast = max(8, cv2.meanStdDev(now)[1].item())
    noise = _median(difference[::3, ::3].ravel()).item()
    edges = cv2.morphologyEx(now, cv2.MORPH_GRADIENT, _NEIGHBOURS)
    floor, full = max(1.5, 0.05 * contrast, min(4 * noise, 0.3 * contrast)), 0.3 * contrast
    excess = cv2.addWeighted(difference, 1 / full, edges, -EDGE_SHARE / full, -floor / full)
    height, width = (side // CELL for side in now.shape)
    excess = excess[: height * CELL, : width * CELL].clip(0, 1)
    cells = np.square(cv2.resize(excess, (width, height), interpolation=cv2.INTER_AREA))
    cells[cells < FAINTEST] = 0
    return np.asarray(cells, np.float32)
