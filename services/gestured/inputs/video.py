"""Video files. Headers are never trusted: a first pass over the packets finds the frame times."""

import os
import re
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from gestured.cards import InputSpec
from gestured.errors import BadMediaError, UnsupportedMediaError
from gestured.inputs import containers
from gestured.inputs.decoding import DecoderMeter
from gestured.inputs.limits import Limits
from gestured.inputs.pictures import Scaler, View
from gestured.inputs.sampling import Indices, Times
from gestured.machine import usable_cores

# Only self-contained formats: a playlist or a concat list would open whatever it names.
VIDEO_FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf,gif,h264,hevc,ivf,mjpeg,yuv4mpegpipe"
IMAGE_FORMATS = "jpeg_pipe,png_pipe,bmp_pipe,tiff_pipe,webp_pipe,pgm_pipe,ppm_pipe"
UNTIMED_FORMATS = ("h264", "hevc", "mjpeg", "jpeg_pipe")
DEFAULT_FPS, MAX_TRACKS = 25, 64
LEAST_SLOWING = 1.9
THREADED_PIXELS, MOST_THREADS = 2e8, 4
"""A clip with more pixels in all takes long enough to be worth spreading over cores."""
LARGEST_THREADED = 4096 * 2304
"""Each thread holds a picture of its own."""


class _Nameless:
    """A file without its name, so that FFmpeg judges it by content and not by extension."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self.tell, self._seek = file.read, file.tell, file.seek

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._seek(offset, whence)
        except OSError, ValueError, OverflowError:  # a damaged index can point anywhere
            return -1


@contextmanager
def open_video(file: BinaryIO, limits: Limits) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """Open a file's main picture track, for decoding on the calling thread."""
    file.seek(0)
    guard = {"max_pixels": str(limits.max_pixels)}
    formats = {"format_whitelist": f"{VIDEO_FORMATS},{IMAGE_FORMATS}", "protocol_whitelist": "none"}
    # To learn about a file, FFmpeg would decode a picture of every track and keep them all. These
    # two decoders can read the headers alone.
    formats |= {"codec_whitelist": "h264,hevc", "skip_frame": "all", "max_streams": str(MAX_TRACKS)}
    try:
        container = av.open(_Nameless(file), "r", options=guard | formats)
    except av.FFmpegError as error:
        raise containers.why_unreadable(file) from error
    with container:
        tracks = [
            s for s in container.streams.video if Disposition.attached_pic not in s.disposition
        ]
        if not tracks:
            raise BadMediaError("The file has no video track.", "no_video")
        # A motion photo holds a larger still beside its video.
        stream = max(tracks, key=lambda s: (s.frames != 1, Disposition.default in s.disposition))
        if stream.cctx is None:
            raise UnsupportedMediaError("The video's codec is not supported.", "unsupported_codec")
        limits.check_pixels(stream.cctx.width, stream.cctx.height)
        stream.cctx.options = dict(guard)
        stream.cctx.thread_count = 1
        try:
            yield container, stream
        except av.FFmpegError as error:
            raise BadMediaError(
                f"The video is damaged, or its pictures are over {limits.max_pixels:,} pixels: "
                f"{error.strerror}."
            ) from error


def _high_speed(container: InputContainer) -> float:
    """The rate at which Android says that it filmed, if that is one for slow motion; or else 0.

    Ordinary videos have the tag too, and in poor light they really do have fewer frames.
    """
    tags = {name.lower(): value for name, value in container.metadata.items()}
    match = re.fullmatch(r"\d{3,4}(\.\d*)?", tags.get("com.android.capture.fps", ""))
    return float(match[0]) if match else 0


class VideoFile:
    """A video's frame times, and its frames on demand."""

    def __init__(
        self, file: BinaryIO, limits: Limits, fps: float | None, needed: tuple[int, int]
    ) -> None:
        """`fps` overrules the file. `needed` is the size that its pictures will be scaled to."""
        self._file, self._limits = file, limits
        containers.check_whole(file)
        size = file.seek(0, os.SEEK_END)
        with open_video(file, limits) as (container, stream):
            self._pixel_aspect = stream.sample_aspect_ratio
            self._oversized = min(stream.cctx.width, stream.cctx.height) > 2 * max(needed)
            entries = stream.index_entries
            if len(entries) and entries[-1].pos + entries[-1].size > size:
                raise containers.cut_short("its index lists frames past its end")
            captured = _high_speed(container)
            tick = float(stream.time_base or 0)
            rate = fps or float(stream.cctx.framerate or stream.guessed_rate or DEFAULT_FPS)
            timed = container.format.name not in UNTIMED_FORMATS and tick > 0
            stamps, pixels = array("q"), stream.cctx.width * stream.cctx.height
            for packet in container.demux(stream):
                limits.checkpoint()
                if not packet.size or packet.is_discard:
                    continue
                # Joined recordings restart their clock, which leaves only the order to go by.
                if packet.pts is None or (stamps and (stamps[-1] - packet.pts) * tick > 2):
                    timed = False
                stamps.append(packet.pts or 0)
                played = (stamps[-1] - stamps[0]) * tick
                limits.check_length(
                    played if timed and not fps else len(stamps) / rate, len(stamps)
                )
                limits.check_work(pixels * len(stamps))
        unique = np.unique(stamps)
        self._stamps = unique if timed and len(unique) > 1 else None
        if self._stamps is None:
            self.times: Times = np.arange(len(stamps)) / rate
        elif fps:
            self.times = np.arange(len(unique)) / fps
        else:
            self.times = (unique - unique[0]) * tick
            if (slowed := captured * float(np.median(np.diff(self.times)))) > LEAST_SLOWING:
                self.times /= slowed

    def shaper(self, spec: InputSpec, view: View) -> Scaler:
        return Scaler(spec, view, lambda: float(self._pixel_aspect or 1))

    def frames(self, indices: Indices) -> Iterator[av.VideoFrame]:
        """Decode the frames at these rising indices. The next good frame replaces a damaged one."""
        keys: list[int] = (indices if self._stamps is None else self._stamps[indices]).tolist()
        done = missed = 0
        frame = None
        for key, frame in self._decode(set(keys)):
            while done < len(keys) and keys[done] <= key:
                self._limits.checkpoint()
                missed += keys[done] < key
                done += 1
                yield frame
            if done == len(keys):
                break
        if frame is None or missed + len(keys) - done > len(keys) / 2:
            raise BadMediaError("The video is damaged: most of its frames cannot be decoded.")
        for _ in keys[done:]:
            self._limits.checkpoint()
            yield frame

    def _decode(self, wanted: set[int]) -> Iterator[tuple[int, av.VideoFrame]]:
        with open_video(self._file, self._limits) as (container, stream):
            codec = stream.cctx
            if self._oversized and codec.name in ("h264", "hevc"):
                # Deblocking is a sixth of the work, and scaling down averages block edges away.
                codec.options = codec.options | {"skip_loop_filter": "all"}
            pixels = codec.width * codec.height
            if pixels * len(self.times) > THREADED_PIXELS and pixels <= LARGEST_THREADED:
                codec.thread_type, codec.thread_count = "FRAME", min(MOST_THREADS, usable_cores())
            # In H.265 a "non-reference" picture can still be one for a higher temporal layer.
            can_skip = self._stamps is not None and codec.name == "h264"
            count, meter = 0, DecoderMeter(self._limits)
            for packet in container.demux(stream):
                self._limits.checkpoint()
                spare = can_skip and packet.pts not in wanted
                codec.skip_frame = "NONREF" if spare else "DEFAULT"
                try:
                    frames = codec.decode(packet)
                except av.InvalidDataError:
                    self._limits.check_pixels(codec.width, codec.height)
                    frames = []
                meter.count(codec, frames, spare)
                self._limits.check_work(meter.pixels)
                self._pixel_aspect = self._pixel_aspect or codec.sample_aspect_ratio
                for frame in frames:
                    yield (count if self._stamps is None else frame.pts or 0), frame
                    count += 1
