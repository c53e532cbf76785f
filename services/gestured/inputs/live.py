"""Frames that arrive one at a time: JPEG, raw pixels, H.264 and H.265."""

import struct
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import av
import cv2
import numpy as np

from gestured.cards import InputSpec
from gestured.errors import BadMediaError, InvalidRequestError
from gestured.inputs import annex_b
from gestured.inputs.decoding import DecoderMeter
from gestured.inputs.limits import Limits
from gestured.inputs.pictures import Picture, Scaler, View
from gestured.inputs.ultrasound import Envelope, check_finite

Encoding = Literal["jpeg", "rgb", "grey", "nv12", "h264", "h265", "tensor"]
Wanted = Callable[[float], bool]
"""Whether the picture with this time will be used."""

PATIENCE_UNITS = 60
H265_REFRESHES = 3
"""x265's refresh lets old pixels leak back in, and each pass that mends them looks like a swipe."""
_RAW = {"rgb": ("rgb24", 3), "grey": ("gray", 1), "nv12": ("nv12", 1.5)}
_REDUCED_JPEG = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    1: cv2.IMREAD_GRAYSCALE,
}
_JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


class Packet(NamedTuple):
    time: float
    data: bytes
    width: int = 0
    height: int = 0
    fault: str = ""
    """Why there is no `data`, if the transport knows."""


def jpeg_segments(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each marker and its contents, up to the picture data."""
    at = 2
    for _ in range(256):
        if at + 4 > len(data) or data[at] != 0xFF or data[at + 1] == 0xDA:
            return
        if data[at + 1] == 0xFF:  # padding
            at += 1
            continue
        end = at + 2 + int.from_bytes(data[at + 2 : at + 4])
        yield data[at + 1], data[at + 4 : end]
        at = end


class FrameDecoder:
    """Frames that stand alone. Raises `BadMediaError` for one that is corrupt."""

    needs_every_frame = False

    def __init__(self, encoding: Encoding, spec: InputSpec, view: View, limits: Limits) -> None:
        self._encoding, self._spec, self._limits = encoding, spec, limits
        self._scaler = Scaler(spec, view)
        self._needed = view.whole_size(spec)
        self.wants_keyframe = False

    @property
    def aspect(self) -> float:
        return self._scaler.aspect

    def decode(self, packet: Packet, wanted: Wanted) -> Iterator[tuple[Picture, float]]:
        if packet.fault:
            raise BadMediaError(packet.fault)
        if wanted(packet.time):
            frame = self._jpeg(packet.data) if self._encoding == "jpeg" else self._raw(packet)
            yield self._scaler(frame), packet.time

    def flush(self, wanted: Wanted) -> Iterator[tuple[Picture, float]]:
        """Pictures still held back when the stream ends."""
        return iter(())

    def lose_track(self) -> None:
        """Say that frames were dropped without being decoded."""

    def _jpeg(self, data: bytes) -> av.VideoFrame:
        header = next((body for m, body in jpeg_segments(data) if m in _JPEG_FRAME_MARKERS), b"")
        # libjpeg fills the rest of a truncated picture with grey, which would look like movement.
        whole = data.rfind(b"\xff\xd9") > data.rfind(b"\xff\xda")
        if not data.startswith(b"\xff\xd8") or len(header) < 5 or not whole:
            raise BadMediaError("A frame is not a whole JPEG.")
        height, width = struct.unpack_from(">HH", header, 1)
        self._limits.check_pixels(width, height)
        spare = max(1, min(width / self._needed[0], height / self._needed[1]))
        flags = next(flag for factor, flag in _REDUCED_JPEG.items() if factor <= spare)
        colour = self._spec.colour
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags | (cv2.IMREAD_COLOR * colour))
        if pixels is None:
            raise BadMediaError("A JPEG frame cannot be decoded.")
        return av.VideoFrame.from_numpy_buffer(
            np.asarray(pixels, np.uint8), "bgr24" if colour else "gray"
        )

    def _raw(self, packet: Packet) -> av.VideoFrame:
        pixel_format, depth = _RAW[self._encoding]
        data, width, height = packet.data, packet.width, packet.height
        if not width or not height:
            raise InvalidRequestError("A raw frame needs its width and height.")
        self._limits.check_pixels(width, height)
        if len(data) != width * height * depth or (depth == 1.5 and (width % 2 or height % 2)):
            raise BadMediaError(
                f"{len(data)} bytes are not a {width}x{height} {self._encoding} frame."
            )
        shape = (height, width, 3) if depth == 3 else (-1, width)
        return av.VideoFrame.from_ndarray(
            np.frombuffer(data, np.uint8).reshape(shape), pixel_format
        )


def _is_made_up(frame: av.VideoFrame) -> bool:
    """A decoder starts from exactly middle grey for a picture that it never got."""
    plane, bits = frame.planes[0], frame.format.components[0].bits
    luma = np.frombuffer(plane, np.uint8 if bits == 8 else np.uint16).reshape(plane.height, -1)
    return bool(np.mean(luma[::8, : plane.width : 8] == 2 ** (bits - 1)) > 0.25)


class VideoDecoder(FrameDecoder):
    """Access units, each of which may depend on those before it.

    After a late start or a loss, pictures are whole again at the next keyframe. With intra refresh
    there is none, and they are whole once a refresh has crossed the picture.
    """

    needs_every_frame = True

    def __init__(self, encoding: Encoding, spec: InputSpec, view: View, limits: Limits) -> None:
        super().__init__(encoding, spec, view, limits)
        self._h265 = encoding == "h265"
        codec = av.CodecContext.create("hevc" if self._h265 else "h264", "r")
        assert isinstance(codec, av.VideoCodecContext)
        # What a keyframe lost is better copied from the picture before than smeared from its edges.
        codec.options = {"max_pixels": str(limits.max_pixels), "ec": "favor_inter"}
        if self._h265:  # FFmpeg knows when an H.264 refresh is complete, but not an H.265 one
            codec.options |= {"flags": "+output_corrupt"}
        codec.thread_count = 1
        self._codec, self._meter = codec, DecoderMeter(limits)
        self._has_parameters = False
        self._units = self._refreshes = 0
        """Access units since the last whole picture, and those of them that began a refresh."""

    def decode(self, packet: Packet, wanted: Wanted) -> Iterator[tuple[Picture, float]]:
        if not packet.data:  # which FFmpeg would take for the end of the stream
            self.wants_keyframe = True
            raise BadMediaError("A frame is empty, or lost some of its packets.")
        unit: av.Packet[Any] = av.Packet(len(packet.data))  # copied, to gain padding
        unit.update(packet.data)
        unit.pts = round(packet.time * 1e6)
        if annex_b.has_sps(packet.data, self._h265):  # as each refresh does
            self._has_parameters, self._refreshes = True, self._refreshes + 1
        self._units += 1
        try:
            yield from self._pictures(unit, wanted)
        except BadMediaError as error:
            raise BadMediaError(self._cause(packet.data) or error.detail) from error
        if self._units and (cause := self._cause(packet.data)):
            self.wants_keyframe = True
            raise BadMediaError(cause)

    def _cause(self, data: bytes) -> str | None:
        """Why there are no pictures, if that is plain."""
        if not self._codec.width and annex_b.is_length_prefixed(data):
            return (
                "The video is length-prefixed, as in MP4. Send Annex B, with start codes and with "
                "the parameter sets before each keyframe, as ffmpeg's "
                f"-bsf:v {self._codec.name}_mp4toannexb makes it."
            )
        if not self._has_parameters:
            return (
                f"No {self._encoding} parameter sets (SPS and PPS) have come. Send them before "
                "each keyframe: with ffmpeg's -c:v copy, add "
                f"-bsf:v {self._codec.name}_mp4toannexb. For RTP, you can give the SDP's as "
                "`parameter_sets` instead."
            )
        if self._units > PATIENCE_UNITS:
            return "No keyframe has come for a long time. Send one about every second."
        return None

    def flush(self, wanted: Wanted) -> Iterator[tuple[Picture, float]]:
        return self._pictures(None, wanted)

    def lose_track(self) -> None:
        self._codec.flush_buffers()
        self._refreshes, self.wants_keyframe = 0, True

    def _pictures(
        self, unit: av.Packet[Any] | None, wanted: Wanted
    ) -> Iterator[tuple[Picture, float]]:
        try:
            frames = self._codec.decode(unit)
        except av.FFmpegError as error:
            self._limits.check_pixels(self._codec.width, self._codec.height)
            self.wants_keyframe = True
            raise BadMediaError(f"An access unit cannot be decoded: {error.strerror}.") from error
        self._meter.count(self._codec, frames)
        for frame in frames:
            if not frame.is_corrupt:
                self._refreshes = 0
            elif self._h265 and (self._refreshes <= H265_REFRESHES or _is_made_up(frame)):
                continue
            if frame.key_frame or self._units > 1:
                self.wants_keyframe = False
            self._units = 0
            if frame.pts is not None and wanted(frame.pts / 1e6):
                yield self._scaler(frame), frame.pts / 1e6


class EchoDecoder(FrameDecoder):
    def __init__(self, encoding: Encoding, spec: InputSpec, view: View, limits: Limits) -> None:
        super().__init__(encoding, spec, view, limits)
        self._envelope = Envelope(spec)

    def decode(self, packet: Packet, wanted: Wanted) -> Iterator[tuple[Picture, float]]:
        shape = self._spec.height, self._spec.width
        if len(packet.data) != 4 * shape[0] * shape[1]:
            raise BadMediaError(f"A frame must be 32-bit floats of shape {shape}.", "wrong_shape")
        if wanted(packet.time):
            echoes = np.frombuffer(packet.data, "<f4").reshape(shape)
            check_finite(echoes)
            yield self._envelope(echoes), packet.time


def open_decoder(encoding: Encoding, spec: InputSpec, view: View, limits: Limits) -> FrameDecoder:
    if (encoding == "tensor") != (spec.probe is not None):
        takes = "ultrasound, as tensors" if spec.probe else "pictures, not tensors"
        raise InvalidRequestError(f"This model takes {takes}.", "wrong_encoding")
    kind = {"h264": VideoDecoder, "h265": VideoDecoder, "tensor": EchoDecoder}.get(
        encoding, FrameDecoder
    )
    return kind(encoding, spec, view, limits)
