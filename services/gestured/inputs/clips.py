"""Any recording, as timed pictures at a model's size."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np

from gestured.cards import InputSpec
from gestured.errors import BadMediaError
from gestured.inputs.limits import Limits
from gestured.inputs.pictures import Picture, View
from gestured.inputs.prepare import prepare_all
from gestured.inputs.sampling import Indices, Times, duration_of, nearest, thin, window_times
from gestured.inputs.stills import Stills
from gestured.inputs.ultrasound import Echoes
from gestured.inputs.video import VideoFile

MOST_FPS = 60
DEFAULT_VIEW = View()
DEFAULT_LIMITS = Limits()


class Shaper(Protocol):
    aspect: float

    def __call__(self, frame: Any, /) -> Picture: ...


class Footage(Protocol):
    times: Times

    def frames(self, indices: Indices) -> Iterator[object]: ...

    def shaper(self, spec: InputSpec, view: View) -> Shaper:
        """What turns these frames into pictures."""


class Clip:
    def __init__(self, footage: Footage, spec: InputSpec, view: View) -> None:
        if len(footage.times) < 2:
            raise BadMediaError(
                "The clip has fewer than two frames, so it shows no motion.", "too_short"
            )
        self._footage = footage
        self.spec = spec
        self.times = footage.times
        self.duration = duration_of(self.times)
        self._shaper = footage.shaper(spec, view)

    @property
    def aspect(self) -> float:
        """Width over height of the last frame read, as displayed."""
        return self._shaper.aspect

    def samples(
        self, indices: Indices, wanted: Callable[[float], bool] = lambda _: True
    ) -> Iterator[tuple[Picture, float]]:
        """The picture and time of the frames at these rising indices, if they are still wanted."""
        times = self.times[indices].tolist()
        for frame, time in zip(self._footage.frames(indices), times, strict=True):
            if wanted(time):
                yield self._shaper(frame), time

    def as_stream(self, wanted: Callable[[float], bool]) -> Iterator[tuple[Picture, float]]:
        """The pictures that a live stream would be offered."""
        # A tracking model passes over some pictures, and then wants the next instead.
        rate = MOST_FPS if self.spec.fit == "shrink" else self.spec.fps
        return self.samples(thin(self.times, rate), wanted)

    def windows(
        self, stretches: Sequence[tuple[float, float]]
    ) -> Iterator[tuple[Picture, Indices]]:
        """Each stretch as one window: its distinct prepared frames, and the order to use them in.

        Stretches come in order of their starts, and the clip is decoded once for them all.
        """
        chosen = [nearest(self.times, window_times(a, b, self.spec)) for a, b in stretches]
        needed = np.unique(chosen)
        samples = zip(needed, self.samples(needed), strict=True)
        held: dict[int, tuple[Picture, float]] = {}
        for indices in chosen:
            distinct, order = np.unique(indices, return_inverse=True)
            held = {index: sample for index, sample in held.items() if index >= distinct[0]}
            while distinct[-1] not in held:
                held.update([next(samples)])
            yield prepare_all(self.spec, map(held.__getitem__, distinct)), order
        next(samples, None)  # the decoder reports damage, and closes, when it is run to its end

    def window(self) -> tuple[Picture, Indices]:
        (whole,) = self.windows([(0, self.duration)])
        return whole


@contextmanager
def open_clip(
    source: Path | BinaryIO,
    spec: InputSpec,
    view: View = DEFAULT_VIEW,
    limits: Limits = DEFAULT_LIMITS,
    fps: float | None = None,
) -> Iterator[Clip]:
    """Open a video, a zip or folder of frames, or echoes. `fps` overrules their own times."""
    if isinstance(source, Path):
        if source.is_dir() and not spec.probe:
            yield Clip(Stills.in_folder(source, limits, fps, spec.fps), spec, view)
        else:
            with source.open("rb") as file, open_clip(file, spec, view, limits, fps) as clip:
                yield clip
        return
    if not (size := source.seek(0, os.SEEK_END)):
        raise BadMediaError("The clip is empty.", "empty")
    limits.check_bytes(size)
    source.seek(0)
    if spec.probe:
        yield Clip(Echoes(source, spec, limits, fps or spec.fps), spec, view)
    elif source.read(4) in (b"PK\x03\x04", b"PK\x05\x06"):
        yield Clip(Stills.in_zip(source, limits, fps, spec.fps), spec, view)
    else:
        yield Clip(VideoFile(source, limits, fps, view.whole_size(spec)), spec, view)
