"""From pictures to the bytes that a network takes.

A prepared frame depends only on its picture and the sample before it, so a stream and a clip agree.
Motion is stored around 128, which means still.
"""

import math
import threading
from collections.abc import Iterable

import cv2
import numpy as np

from gestured.cards import InputSpec
from gestured.inputs.pictures import Picture

# Callers run many pictures side by side; OpenCV's own pool would only fight them for the cores.
cv2.setNumThreads(0)

STILL = 128
TARGET_CONTRAST = 50
"""Differences are scaled as if the pictures had this standard deviation, whatever the light."""
LEAST_CONTRAST = 8
FASTEST_FLOW = 3.0
"""Picture sides a second."""
NOISE_LEVEL, NOISE_SHARE = 10, 0.002
"""A picture with a smaller share of pixels changed by more than this level has not moved."""
UNRELATED_SHARE, UNRELATED_CORRELATION = 0.4, 0.15
"""Nor has one that changed all over and is nothing like the last: it is a cut, or only noise."""
FLOW_GRID = 48
"""Flow is solved on a picture about this wide."""

_signed = np.clip(np.arange(256) - STILL, -127, 127)
_SQUASH = np.round(STILL + 127 * np.tanh(_signed / 32)).astype(np.uint8)
_ROOT = np.round(STILL + np.sign(_signed) * np.sqrt(127 * np.abs(_signed))).astype(np.uint8)
_CHANGED = np.clip((np.abs(_signed) - 2) * 24, 0, 255).astype(np.uint8)
_ABOVE_NOISE = (np.abs(_signed) > NOISE_LEVEL).astype(np.uint8)
_solvers = threading.local()


def _solver(width: int) -> cv2.DISOpticalFlow:
    if not hasattr(_solvers, "dis"):
        _solvers.dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        _solvers.dis.setGradientDescentIterations(8)
    solver: cv2.DISOpticalFlow = _solvers.dis
    solver.setFinestScale(max(0, round(math.log2(width / FLOW_GRID))))
    return solver


def _change(before: Picture, now: Picture) -> Picture:
    """The difference, less the change that an exposure step makes to the whole picture."""
    gain = TARGET_CONTRAST / max(LEAST_CONTRAST, cv2.meanStdDev(now)[1].item())
    sparse = cv2.subtract(now[::6, ::6], before[::6, ::6], dtype=cv2.CV_16S).ravel()
    sparse.sort()
    offset = STILL - gain * int(sparse[len(sparse) // 2])
    return np.asarray(cv2.addWeighted(now, gain, before, -gain, offset))


def _moved(before: Picture, now: Picture, change: Picture) -> bool:
    share = cv2.countNonZero(cv2.LUT(change, _ABOVE_NOISE)) / change.size
    if share < UNRELATED_SHARE:
        return share > NOISE_SHARE
    one, other = (p[::2, ::2].astype(np.float32).ravel() for p in (before, now))
    one, other = one - one.mean(), other - other.mean()
    return bool(one @ other > UNRELATED_CORRELATION * np.sqrt((one @ one) * (other @ other)))


def _flow(before: Picture, now: Picture, change: Picture, elapsed: float) -> Picture:
    """Velocity at each pixel of `now`, in picture sides a second, so rate and size drop out."""
    height, width = now.shape[:2]
    backward = _solver(width).calc(now, before, None)  # type: ignore[call-overload]
    # Where nothing changed, flow is noise, and each camera's noise is different.
    moved = cv2.blur(cv2.LUT(change, _CHANGED), (5, 5))
    scale = -127 / FASTEST_FLOW / elapsed / 255
    planes = [
        cv2.multiply(plane, moved, scale=scale / side, dtype=cv2.CV_32F)
        for plane, side in zip(cv2.split(backward), (width, height), strict=True)
    ]
    speed = cv2.merge(planes)
    return np.asarray(cv2.LUT(cv2.addWeighted(speed, 1, speed, 0, STILL, dtype=cv2.CV_8U), _ROOT))


def motion_between(before: Picture, now: Picture, elapsed: float) -> Picture:
    """Flow and difference, as three channels, for two grey pictures that are known to differ."""
    change = _change(before, now)
    planes = [_flow(before, now, change, elapsed), cv2.LUT(change, _SQUASH)]
    return np.asarray(cv2.merge(planes), np.uint8)


class Preparer:
    """Prepares one source's samples, in order."""

    def __init__(self, spec: InputSpec) -> None:
        self._spec = spec
        self._before: tuple[Picture, float] | None = None

    def __call__(self, picture: Picture, time: float) -> Picture:
        channels = self._spec.channels
        if channels in (("rgb",), ("grey",)):
            return picture
        grey = picture[..., 0]
        if self._spec.colour:
            grey = np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))
        planes = {"rgb": picture, "grey": grey}
        before, then = self._before or (None, time)
        if before is None or not _moved(before, grey, change := _change(before, grey)):
            planes["difference"] = np.full(grey.shape, STILL, np.uint8)
            planes["flow"] = np.full((*grey.shape, 2), STILL, np.uint8)
        else:
            planes["difference"] = np.asarray(cv2.LUT(change, _SQUASH))
            if "flow" in channels:
                planes["flow"] = _flow(before, grey, change, max(time - then, 1e-3))
        self._before = grey, time
        return np.asarray(cv2.merge([planes[name] for name in channels]), np.uint8).reshape(
            self._spec.frame_shape
        )


def prepare_all(spec: InputSpec, samples: Iterable[tuple[Picture, float]]) -> Picture:
    """Prepare a run of distinct samples: samples x height x width x channels."""
    prepare = Preparer(spec)
    return np.stack([prepare(picture, time) for picture, time in samples])
