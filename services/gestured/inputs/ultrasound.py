"""A-mode ultrasound. Each frame of echoes becomes a small grey picture: channels by samples."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from gestured.cards import InputSpec
from gestured.errors import BadMediaError
from gestured.inputs.arrays import read_arrays
from gestured.inputs.limits import Limits
from gestured.inputs.pictures import Picture, View
from gestured.inputs.sampling import Indices

SOUND_CM_PER_US = 0.154
ATTENUATION = 0.05
"""Nepers for each megahertz and centimetre."""


class Envelope:
    """Time-gain compensation, Gaussian band-pass, envelope and log compression."""

    aspect = 1.0

    def __init__(self, spec: InputSpec) -> None:
        assert spec.probe is not None
        self._probe = probe = spec.probe
        depth_cm = np.arange(spec.width) / probe.sampling_mhz * SOUND_CM_PER_US / 2
        self._gain = np.exp(ATTENUATION * probe.centre_mhz * depth_cm)
        mhz = np.fft.rfftfreq(spec.width, 1 / probe.sampling_mhz)
        self._band = 0.5 ** (((mhz - probe.centre_mhz) / (probe.bandwidth_mhz / 2)) ** 2)

    def __call__(self, echoes: NDArray[Any]) -> Picture:
        signal = echoes / (np.abs(echoes, dtype=float).max() or 1)  # so that units do not matter
        signal = (signal - signal.mean(axis=1, keepdims=True)) * self._gain
        # With its negative frequencies left at zero, this is the analytic signal.
        envelope = np.abs(np.fft.ifft(np.fft.rfft(signal) * self._band, signal.shape[1]))
        decibels = 20 * np.log10(envelope / (envelope.max() or 1) + 1e-9)
        levels = np.maximum(0, 1 + decibels / self._probe.range_db) * 255 + 0.5
        return np.asarray(levels, np.uint8)[..., None]


def check_finite(echoes: NDArray[Any]) -> None:
    if not (finite := np.isfinite(echoes)).all():
        place = [int(index) for index in np.unravel_index(finite.argmin(), finite.shape)]
        raise BadMediaError(
            f"The echoes hold a NaN or an infinity, first at {place}.", "not_finite"
        )


class Echoes:
    """A recording: frames x channels x samples."""

    def __init__(self, file: BinaryIO, spec: InputSpec, limits: Limits, fps: float) -> None:
        arrays = read_arrays(file, limits)
        fitting = [array for array in arrays if array.shape[1:] == (spec.height, spec.width)]
        if len(fitting) != 1:
            found = (
                ", ".join(str(array.shape) for array in arrays[:8]) or "no array of real numbers"
            )
            raise BadMediaError(
                f"The file must hold one array of shape (frames, {spec.height}, {spec.width}); "
                f"it holds {found}.",
                "wrong_shape",
            )
        (self._echoes,) = fitting
        check_finite(self._echoes)
        limits.check_length(len(self._echoes) / fps, len(self._echoes))
        self.times = np.arange(len(self._echoes)) / fps

    def shaper(self, spec: InputSpec, view: View) -> Envelope:
        return Envelope(spec)

    def frames(self, indices: Indices) -> Iterator[NDArray[Any]]:
        return (self._echoes[index] for index in indices)
