"""A decoded recording on disk. Only the pictures that a window needs are ever read."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from gestured.inputs.pictures import Picture
from gestured.inputs.sampling import Indices, Times
from gestured_training.data.recordings import Span

JPEG_SUFFIX = ".jpeg1"
JPEG_QUALITY = 95


@dataclass(frozen=True)
class CachedClip:
    """Its labels are as on a `Recording`."""

    file: Path
    shape: tuple[int, int, int]
    label: str | None = None
    spans: tuple[Span, ...] = ()
    only_spans: bool = False
    hand: NDArray[np.float32] | None = field(default=None, compare=False)
    """A rendered scene's `hand_track`."""

    @property
    def rendered(self) -> bool:
        return self.hand is not None

    @property
    def _record(self) -> np.dtype[Any]:
        return np.dtype([("time", "<f8"), ("picture", "u1", self.shape)])

    def write(self, samples: Iterable[tuple[Picture, float]]) -> None:
        """Raw records; or JPEG files end to end, then each one's time and end, then their count."""
        partial, index = self.file.with_suffix(f".{os.getpid()}.partial"), []
        with partial.open("wb") as out:
            for picture, time in samples:
                if self.file.suffix == JPEG_SUFFIX:
                    out.write(
                        cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[
                            1
                        ].data
                    )
                    index += [time, out.tell()]
                else:
                    out.write(np.array((time, picture), self._record).tobytes())
            if index:
                out.write(np.array([*index, len(index) // 2], "<f8").tobytes())
        partial.replace(self.file)

    def mapped(self) -> Picture:
        """Every picture of an uncompressed take, without reading them."""
        return np.asarray(np.memmap(self.file, self._record, mode="r")["picture"])

    def load(self) -> tuple[Times, Callable[[Indices], Picture]]:
        """The times, and a way to read the pictures at some of them."""
        if self.file.suffix != JPEG_SUFFIX:
            records = np.asarray(np.memmap(self.file, self._record, mode="r"))
            return records["time"].copy(), records["picture"].__getitem__
        data = np.asarray(np.memmap(self.file, np.uint8, mode="r"))
        count = int(data[-8:].view("<f8")[0])
        times, ends = data[-8 - 16 * count : -8].view("<f8").reshape(count, 2).T
        edges = [0, *map(int, ends)]

        def read(indices: Indices) -> Picture:
            pictures = [
                cv2.imdecode(data[edges[i] : edges[i + 1]], cv2.IMREAD_UNCHANGED) for i in indices
            ]
            return np.array(pictures, np.uint8).reshape(-1, *self.shape)

        return times.copy(), read
