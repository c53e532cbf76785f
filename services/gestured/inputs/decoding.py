"""What a video decoder is costing. A few kilobytes can ask for gigabytes, or for hours."""

from av import VideoCodecContext, VideoFormat, VideoFrame
from av.video.plane import VideoPlane

from gestured.inputs.limits import Limits

OVERHEAD = 1.25
"""A decoder keeps motion vectors and padding with each picture."""
MOST_DELAYED = 16


def _bits(pixel_format: VideoFormat | None) -> int:
    return pixel_format.padded_bits_per_pixel if pixel_format else 12


class DecoderMeter:
    """FFmpeg recycles its picture buffers, so the distinct ones that come out are what it holds,
    whatever the codec and whatever the headers claim."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._buffers: set[int] = set()
        self._picture_bytes = self._delayed = 0
        self.pixels = 0

    def count(
        self, codec: VideoCodecContext, frames: list[VideoFrame], skipped: bool = False
    ) -> None:
        """After each packet. It was `skipped` if the decoder may have left it out."""
        pixels = codec.width * codec.height
        self.pixels += pixels
        if (size := pixels * _bits(codec.format) // 8) != self._picture_bytes:
            self._buffers, self._picture_bytes = set(), size
        for frame in frames:
            self._buffers.add(VideoPlane(frame, 0).buffer_ptr)
        # Pictures that wait to be put in order have not come out yet.
        most = min(MOST_DELAYED, codec.reorder_depth + codec.thread_count)
        self._delayed = max(0, min(most, self._delayed + (not skipped) - len(frames)))
        held = min(len(self._buffers), 2 * MOST_DELAYED) + self._delayed
        self._limits.check_memory(round(held * size * OVERHEAD))
