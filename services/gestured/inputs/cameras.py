"""Cameras that are plugged into this machine."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import av
import cv2
import numpy as np

from gestured.errors import BadMediaError, NotFoundError


def local_camera(source: str) -> int | str | None:
    """The device that a command's argument means, if it means one."""
    if source.isdecimal() and not Path(source).exists():
        return int(source)
    # One that is not plugged in yet has no file.
    is_device = source.startswith(("/dev/video", "/dev/v4l/")) or Path(source).is_char_device()
    return source if is_device else None


def local_frames(
    device: int | str, wanted: Callable[[float], bool] = lambda _: True
) -> Iterator[tuple[av.VideoFrame, float]]:
    """Each frame, and the seconds since the camera was opened."""
    camera = cv2.VideoCapture(device)
    try:
        if not camera.isOpened():
            raise NotFoundError(f"The camera {device} cannot be opened.")
        started = time.monotonic()
        while camera.grab():
            if wanted(now := time.monotonic() - started):
                retrieved, pixels = camera.retrieve()
                if retrieved:
                    yield av.VideoFrame.from_ndarray(np.asarray(pixels, np.uint8), "bgr24"), now
        raise BadMediaError(f"The camera {device} stopped giving pictures.")
    finally:
        camera.release()
