"""What real cameras and real rooms do to a video, done on purpose to see whether a model copes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO, Self

import av
import cv2
import numpy as np

from gestured.cards import InputSpec
from gestured.inputs.clips import open_clip
from gestured.inputs.pictures import Picture, View
from gestured.inputs.sampling import nearest

_AS_SHOWN = InputSpec(channels=("rgb",), width=480, height=360, frames=2, fps=1, fit="shrink")


@dataclass(frozen=True)
class Video:
    pictures: Sequence[Picture]
    """RGB."""
    fps: int

    @classmethod
    def read(cls, path: Path, mirrored: bool = False, fps: int = 30) -> Self:
        with open_clip(path, _AS_SHOWN, View(mirrored)) as clip:
            indices = nearest(clip.times, np.arange(0, clip.duration - 1e-3, 1 / fps))
            return cls([picture for picture, _ in clip.samples(indices)], fps)

    def write(self, target: Path | BinaryIO, **options: str) -> None:
        """As H.264 in MP4."""
        with av.open(target, "w", format="mp4") as container:
            height, width = (side // 2 * 2 for side in self.pictures[0].shape[:2])
            stream: Any = container.add_stream("libx264", Fraction(self.fps), options)
            stream.cctx.height, stream.cctx.width = height, width
            for picture in self.pictures:
                even = np.ascontiguousarray(picture[:height, :width])
                frame = av.VideoFrame.from_ndarray(even, "rgb24")
                container.mux(stream.encode(frame.reformat(format="yuv420p", threads=1)))
            container.mux(stream.encode())

    def each(self, change: Callable[[Picture, int], Any]) -> Video:
        changed = (change(picture, index) for index, picture in enumerate(self.pictures))
        return Video([np.clip(p, 0, 255).astype(np.uint8) for p in changed], self.fps)

    def at_rate(self, fps: int) -> Video:
        count = len(self.pictures) * fps // self.fps
        return Video([self.pictures[index * self.fps // fps] for index in range(count)], fps)

    def resized(self, width: int, height: int) -> Video:
        return self.each(lambda p, _: cv2.resize(p, (width, height), interpolation=cv2.INTER_AREA))

    def scaled(self, factor: float) -> Video:
        height, width = self.pictures[0].shape[:2]
        return self.resized(round(width * factor), round(height * factor))


def grey(video: Video) -> Video:
    return video.each(lambda p, _: cv2.merge([cv2.cvtColor(p, cv2.COLOR_RGB2GRAY)] * 3))


def cheap_webcam(video: Video) -> Video:
    """100 pixels high, at 12 frames a second, dim and noisy."""
    rng, small = np.random.default_rng(0), video.at_rate(12).scaled(100 / len(video.pictures[0]))
    return small.each(lambda p, _: 0.55 * p + rng.normal(0, 2, (*p.shape[:2], 1)))


def sent_for_cabin(video: Video) -> Video:
    return grey(video.at_rate(12).resized(96, 72))


def further_away(video: Video) -> Video:
    """The person at 40% of the size."""
    height, width = video.pictures[0].shape[:2]
    small = video.scaled(0.4)
    down, across = height - len(small.pictures[0]), width - small.pictures[0].shape[1]
    margins = (down // 2, down - down // 2), (across // 2, across - across // 2), (0, 0)
    return small.each(lambda p, _: np.pad(p, margins, constant_values=110))


def mains_bands(video: Video) -> Video:
    rows = np.linspace(0, 3.3, len(video.pictures[0]))[:, None, None]
    return video.each(lambda p, n: p * (0.88 + 0.12 * np.sin(2 * np.pi * (rows + 0.36 * n))))


def infrared_strobe(video: Video) -> Video:
    """Lit on alternate frames."""
    return grey(video).each(lambda p, n: p * (0.25 if n % 2 else 1))


def padded_rate(video: Video) -> Video:
    """Six pictures a second, repeated to make up the rate."""
    return video.at_rate(6).at_rate(video.fps)


def side_by_side(left: Video, right: Video) -> Video:
    """The one that ends first holds its last picture."""
    count = max(len(left.pictures), len(right.pictures))
    pictures = [
        np.hstack([v.pictures[min(n, len(v.pictures) - 1)] for v in (left, right)])
        for n in range(count)
    ]
    return Video(pictures, left.fps)


FAULTS: dict[str, Callable[[Video], Video]] = {
    change.__name__: change
    for change in (
        cheap_webcam,
        sent_for_cabin,
        further_away,
        mains_bands,
        infrared_strobe,
        padded_rate,
    )
}
