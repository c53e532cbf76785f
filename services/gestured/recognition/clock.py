"""Noticing timestamps on which no gesture could ever be seen."""

from collections import deque
from itertools import pairwise
from statistics import median

from gestured.inputs.limits import MAX_FPS
from gestured.inputs.sampling import longest_gap

LEAST_FRAMES, FRAMES, STRIDE = 8, 24, 4
"""Steps are measured across `STRIDE` frames, as B-frames come out of order."""
SLOWEST = 0.2
"""Of real time."""


class ClockCheck:
    def __init__(self, fps: float, unit: str = "microseconds") -> None:
        self._longest, self._unit = longest_gap(fps), unit
        self._times: deque[float] = deque(maxlen=FRAMES)
        self._arrivals: deque[float] = deque(maxlen=FRAMES)
        self._unchecked = 0

    def fault(self, time: float, arrived: float | None = None) -> str | None:
        """What is wrong with the latest frames' times. `arrived` is for live frames."""
        self._times.append(time)
        if arrived is not None:
            self._arrivals.append(arrived)
        self._unchecked += 1
        if self._unchecked < LEAST_FRAMES:  # a sound clock is checked only this often
            return None
        times = list(self._times)
        step = median(b - a for a, b in zip(times, times[STRIDE:], strict=False)) / STRIDE
        if step <= 0:
            fault = "goes backward" if step else "stands still"
        elif step > self._longest:
            fault = f"puts them {step:.3g} s apart, over the model's {self._longest:g} s"
        elif step < 0.99 / MAX_FPS:
            fault = f"gives {1 / step:,.0f} of them a second"
        elif (real := self._real_step()) and step < SLOWEST * real:
            fault = f"runs at {step / real:.0%} of real time"
        else:
            self._unchecked = 0
            return None
        return (
            f"The frames' clock {fault}, so no gesture can be seen. "
            f"Give each frame its capture time in {self._unit}."
        )

    def _real_step(self) -> float | None:
        if len(self._arrivals) < FRAMES:
            return None
        return median(b - a for a, b in pairwise(self._arrivals))
