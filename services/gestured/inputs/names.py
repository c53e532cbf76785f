"""What the names in a folder or a zip say: which are clips, and which are frames, in what order."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

import numpy as np

from gestured.inputs.limits import MAX_FPS
from gestured.inputs.sampling import Times

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
CLIP_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".webm", ".mkv", ".avi", ".ts", ".mts", ".m2ts", ".mpg"),
    *(".mpeg", ".flv", ".ogv", ".wmv", ".asf", ".ivf", ".y4m", ".gif", ".h264", ".h265", ".hevc"),
    *(".mjpeg", ".zip", ".npy", ".npz", ".mat"),
}
THUMBNAILS_A_CLIP = 3
SLOWEST_FPS = 2
_LAST_NUMBER = re.compile(r"(.*?)(\d{1,20})(?:\.(\d{1,20}))?(\D*)")


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def is_hidden(name: str) -> bool:
    """Whether a path is one of the files that desktops leave among people's own."""
    return any(part.startswith(".") or part == "__MACOSX" for part in PurePosixPath(name).parts)


def with_suffix(names: Iterable[str], suffixes: set[str]) -> list[str]:
    return [name for name in names if suffix_of(name) in suffixes and not is_hidden(name)]


def are_frames(names: Sequence[str]) -> bool:
    """Whether these are the frames of one clip, rather than clips and their thumbnails."""
    images, clips = (len(with_suffix(names, kind)) for kind in (IMAGE_SUFFIXES, CLIP_SUFFIXES))
    return images > max(1, THUMBNAILS_A_CLIP * clips)


def _decimals(names: Sequence[str]) -> Times | None:
    """Each name's number, if they differ only in a decimal. In `take1.10`, the 10 is a count."""
    parts = [_LAST_NUMBER.fullmatch(name.rpartition(".")[0][-100:]) for name in names]
    numbers = [part for part in parts if part]
    if len(numbers) < max(2, len(names)) or len({(n[1], n[4]) for n in numbers}) > 1:
        return None
    fractions = [number[3] or "" for number in numbers]
    values = np.array([float(f"{number[2]}.{number[3] or 0}") for number in numbers])
    steps = np.diff(np.sort(values))
    padded = any(len(fraction) > 1 and fraction[0] == "0" for fraction in fractions)
    is_decimal = any(fractions) and steps.min() > 0 and (padded or steps.max() <= 3 * steps.min())
    return values if is_decimal else None


def in_order(names: Iterable[str]) -> list[str]:
    """As people number them: 2 before 10."""
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda m: m[0].zfill(20), name.lower()))


def frames_among(names: Iterable[str]) -> tuple[list[str], Times | None]:
    """The images in order, and their times if they are named by seconds."""
    images = in_order(with_suffix(names, IMAGE_SUFFIXES))
    if (values := _decimals(images)) is None:
        return images, None
    order = np.argsort(values)
    times = (values[order] - values.min()).round(6)
    are_seconds = int(values.max()) > values.min() and (
        1 / MAX_FPS < np.median(np.diff(times)) <= 1 / SLOWEST_FPS
    )
    return [images[index] for index in order], times if are_seconds else None
