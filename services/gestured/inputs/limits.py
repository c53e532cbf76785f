"""How much input is accepted."""

from collections.abc import Callable
from dataclasses import dataclass

from gestured.errors import InvalidRequestError, TooLargeError

MAX_FRAMES = 1_000_000
MIN_FPS, MAX_FPS = 0.1, 1000
MAX_MESSAGE_BYTES = 32 * 2**20
"""Of one gRPC message."""


def check_fps(fps: float | None) -> None:
    if fps is not None and not MIN_FPS <= fps <= MAX_FPS:
        raise InvalidRequestError(f"fps must be between {MIN_FPS} and {MAX_FPS}.")


@dataclass(frozen=True)
class Limits:
    max_bytes: int = 2 * 2**30
    max_pixels: int = 8192 * 4352
    max_seconds: float = 3600
    max_decoded_pixels: float = 2.5e11
    """Over all frames. An hour of 1080p at 30 frames a second is a little less."""
    max_decoder_bytes: int = 640 * 2**20
    checkpoint: Callable[[], None] = lambda: None
    """Called between packets. It may wait, or raise to abandon the work."""
    hold: Callable[[int], None] = lambda _: None
    """Told how many bytes the decoder holds. It may raise."""

    def check_work(self, pixels: float) -> None:
        if pixels > self.max_decoded_pixels:
            raise TooLargeError(
                f"The clip has over {self.max_decoded_pixels:.3g} pixels in all its frames. "
                "Scale it down, or send it in parts.",
                "too_much_work",
            )

    def check_memory(self, size: int) -> None:
        if size > self.max_decoder_bytes:
            raise TooLargeError(
                f"Decoding this video takes over {self.max_decoder_bytes // 2**20} MiB. "
                "Use a smaller picture, or fewer reference frames.",
                "too_much_memory",
            )
        self.hold(size)

    def check_bytes(self, size: int) -> None:
        if size > self.max_bytes:
            raise TooLargeError(
                f"The clip is over the limit of {self.max_bytes:,} bytes.", "too_many_bytes"
            )

    def check_pixels(self, width: int, height: int) -> None:
        if width * height > self.max_pixels:
            raise TooLargeError(
                f"The picture is {width}x{height}, over the limit of {self.max_pixels:,} pixels.",
                "too_many_pixels",
            )

    def check_length(self, seconds: float, frames: int) -> None:
        if seconds > self.max_seconds:
            raise TooLargeError(
                f"The clip is over the limit of {self.max_seconds:g} seconds.", "too_long"
            )
        if frames > MAX_FRAMES:
            raise TooLargeError(f"The clip is over the limit of {MAX_FRAMES:,} frames.", "too_long")


OWN_FILES = Limits(2**50, max_seconds=24 * 3600, max_decoded_pixels=1e15, max_decoder_bytes=2**32)
"""For a user's own files, read on their own machine."""
