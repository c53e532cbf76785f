"""How much input is accepted."""

from dataclasses import dataclass

from gestured.errors import TooLargeError

MAX_FRAMES = 1_000_000
MIN_FPS, MAX_FPS = 0.1, 1000
MAX_MESSAGE_BYTES = 32 * 2**20
"""Of one gRPC message."""


@dataclass(frozen=True)
class Limits:
    max_bytes: int = 2 * 2**30
    max_pixels: int = 8192 * 4352
    max_seconds: float = 3600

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


OWN_FILES = Limits(max_bytes=2**50, max_seconds=24 * 3600)
"""For a user's own files, read on their own machine."""
