"""Which frames to take. Everything here works on times, never on frame counts."""

import math

import numpy as np
from numpy.typing import NDArray

from gestured.cards import InputSpec

Times = NDArray[np.float64]
Indices = NDArray[np.intp]

MAX_GAP_S = 0.45
EARLY = 0.45
"""Of a step. A frame this early still counts, so jitter around the model's rate is harmless."""


def longest_gap(fps: float) -> float:
    """After a longer jump in time, either way, a stream's window starts again."""
    return max(MAX_GAP_S, 2.5 / fps)


def duration_of(times: Times) -> float:
    """How long frames that start at zero play for: the last is shown as long as a typical one."""
    return float(times[-1] + np.median(np.diff(times)))


def longest_window_s(spec: InputSpec) -> float:
    """The most that one window is stretched over."""
    return 2 * spec.window_s + 1e-3


def fits_one_window(duration: float, spec: InputSpec) -> bool:
    return duration <= longest_window_s(spec)


def window_times(start: float, end: float, spec: InputSpec, extra: int = 0) -> Times:
    """Spread a window's samples evenly over a stretch, with `extra` more beyond its end.

    A short stretch repeats samples rather than sample faster than the model's rate. Motion between
    samples then looks the same whatever the camera's rate.
    """
    distinct = min(spec.frames, max(2, round((end - start) * spec.fps)))
    steps = np.arange(spec.frames + extra) * distinct // spec.frames
    return start + steps * ((end - start) / distinct)


def nearest(times: Times, wanted: Times) -> Indices:
    """The index of the frame nearest to each wanted time; the earlier one wins a tie."""
    return np.searchsorted((times[:-1] + times[1:]) / 2 + 1e-4, wanted)


class Resampler:
    """Maps a camera's timestamps onto a fixed rate, without looking ahead."""

    def __init__(self, fps: float) -> None:
        self._fps = fps
        self._due: float | None = None

    def is_due(self, time: float) -> bool:
        return self._due is None or (time - self._due) * self._fps + EARLY >= 0

    def steps(self, time: float) -> int:
        """How many samples a frame stands for: 0 to skip it, more than 1 from a slow camera."""
        if self._due is None:
            self._due = time
        steps = max(0, math.floor((time - self._due) * self._fps + EARLY) + 1)
        self._due += steps / self._fps
        return steps


def thin(times: Times, fps: float) -> Indices:
    """The frames that a stream at this rate would take."""
    resampler = Resampler(fps)
    return np.flatnonzero([resampler.steps(time) for time in times.tolist()])
