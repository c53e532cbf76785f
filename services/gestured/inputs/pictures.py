"""From a decoded frame to a small upright picture, as a player would show it."""

import math
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter
from numpy.typing import NDArray

from gestured.cards import Crop, InputSpec
from gestured.inputs import hdr

Picture = NDArray[np.uint8]
"""Height x width x channels."""
MOST_ELONGATED = 4
"""A sliver of a picture is partly stretched, or fitting it would scale it up without bound."""
LEAST_PIXELS = 64 * 64
_PACKED = "bgr24", "rgb24"


@dataclass(frozen=True)
class View:
    """What the caller says about the camera."""

    mirrored: bool = False
    crop: Crop | None = None
    rotate: int = 0
    """Degrees clockwise that turn the picture upright. The crop and the mirror come after."""

    def whole_size(self, spec: InputSpec) -> tuple[int, int]:
        """How large a whole picture must be, as sent, for its crop to fill the model's input."""
        crop = self.crop or Crop()
        width, height = round(spec.width / crop.width), round(spec.height / crop.height)
        return (height, width) if self.rotate % 180 else (width, height)

    def as_sent(self, x: Any, y: Any) -> tuple[Any, Any]:
        """From fractions of the picture that a model saw to fractions of the one that was sent."""
        crop = self.crop or Crop()
        return crop.left + (1 - x if self.mirrored else x) * crop.width, crop.top + y * crop.height


@dataclass(frozen=True)
class Orientation:
    """What turns a stored picture upright: a transposition, then flips."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def of(cls, frame: VideoFrame) -> Orientation:
        # `frame.rotation` cannot tell a mirror from a half turn; the matrix's signs can.
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def then_turned(self, degrees: int) -> Orientation:
        turn = self
        for _ in range(degrees // 90):
            turn = Orientation(not turn.transpose, not turn.flip_y, turn.flip_x)
        return turn

    def apply(self, picture: Picture) -> Picture:
        if self.transpose:
            picture = picture.swapaxes(0, 1)
        return picture[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]


def _bounded(aspect: float) -> float:
    return min(MOST_ELONGATED, max(1 / MOST_ELONGATED, aspect))


def _shrink_packed(frame: VideoFrame, width: int, height: int) -> Picture:
    """FFmpeg would scale these by way of YUV, which takes several times as long."""
    picture: NDArray[Any] = frame.to_ndarray()
    while picture.shape[1] >= 2 * width and picture.shape[0] >= 2 * height:
        picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    picture = cv2.resize(picture, (width, height), interpolation=cv2.INTER_LINEAR)
    if frame.format.name == "bgr24":
        picture = cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)
    return np.asarray(picture, np.uint8)


class Scaler:
    """Scales one source's frames to a model's size, in a single pass over the pixels."""

    def __init__(
        self, spec: InputSpec, view: View, pixel_aspect: Callable[[], float] = lambda: 1
    ) -> None:
        self._spec = spec
        self._view = view
        self._pixel_aspect = pixel_aspect
        self._reformatter = VideoReformatter()
        self._orientation: Orientation | None = None
        self._bits = 8
        self.aspect = 0.0
        """Width over height of the last frame, as displayed."""

    def __call__(self, frame: VideoFrame) -> Picture:
        if self._orientation is None:
            self._orientation = Orientation.of(frame).then_turned(self._view.rotate)
        turn = self._orientation
        aspect = frame.width * self._pixel_aspect() / frame.height
        self.aspect = 1 / aspect if turn.transpose else aspect

        left, top, kept_x, kept_y = self._region()
        across, down = self._size(frame, kept_x, kept_y)
        width, height = round(across / kept_x), round(down / kept_y)
        x = min(round(left * width), width - across)
        y = min(round(top * height), height - down)
        size = (height, width) if turn.transpose else (width, height)
        picture = turn.apply(self._scale(frame, *size))[y : y + down, x : x + across]
        return np.ascontiguousarray(picture[:, ::-1] if self._view.mirrored else picture)

    def _size(self, frame: VideoFrame, kept_x: float, kept_y: float) -> tuple[int, int]:
        spec = self._spec
        if spec.fit != "shrink":
            return spec.width, spec.height
        given = frame.width * frame.height * kept_x * kept_y
        pixels = min(spec.width * spec.height, max(LEAST_PIXELS, given))
        aspect = _bounded(self.aspect * kept_x / kept_y)
        return round(math.sqrt(pixels * aspect)), round(math.sqrt(pixels / aspect))

    def _region(self) -> tuple[float, float, float, float]:
        crop = self._view.crop
        left, top, x, y = (crop.left, crop.top, crop.width, crop.height) if crop else (0, 0, 1, 1)
        if self._spec.fit != "cover":
            return left, top, x, y
        excess = _bounded(self.aspect * x / y / (self._spec.width / self._spec.height))
        kept_x, kept_y = x / max(1, excess), y * min(1, excess)
        return left + (x - kept_x) / 2, top + (y - kept_y) / 2, kept_x, kept_y

    def _scale(self, frame: VideoFrame, width: int, height: int) -> Picture:
        def convert(pixel_format: str) -> NDArray[np.generic]:
            scaled = self._reformatter.reformat(
                frame,
                width,
                height,
                pixel_format,
                interpolation=Interpolation.AREA,
                src_color_range=frame.color_range,
                dst_color_range=ColorRange.JPEG,
                threads=1,
            )
            return scaled.to_ndarray().reshape(height, width, -1)

        if self._spec.fit == "shrink" and self._spec.colour and frame.format.name in _PACKED:
            return _shrink_packed(frame, width, height)
        if frame.color_trc in hdr.TRANSFERS:
            return hdr.to_sdr(convert("rgb48le"), frame.color_trc, self._spec.colour)
        if frame.format.name.startswith("gray16"):
            # Infrared sensors put 10, 12 or 14 bits in a 16-bit file, which would read as black.
            grey = np.asarray(convert("gray16le"), np.uint16)
            self._bits = max(self._bits, (int(grey.max()).bit_length() + 1) // 2 * 2)
            picture = (grey >> (self._bits - 8)).astype(np.uint8)
            return picture.repeat(3, axis=2) if self._spec.colour else picture
        if self._spec.colour:  # FFmpeg writes four bytes a pixel twice as fast as three
            return np.asarray(
                cv2.cvtColor(np.asarray(convert("rgba"), np.uint8), cv2.COLOR_RGBA2RGB), np.uint8
            )
        return np.asarray(convert("gray"), np.uint8)
