"""Clips kept as one image a frame, in a folder or a zip."""

import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Self

import av
import numpy as np

from gestured.cards import InputSpec
from gestured.errors import BadMediaError, GesturedError, TooLargeError
from gestured.inputs.limits import Limits
from gestured.inputs.names import CLIP_SUFFIXES, are_frames, frames_among, with_suffix
from gestured.inputs.pictures import Scaler, View
from gestured.inputs.sampling import Indices
from gestured.inputs.video import open_video

MAX_IMAGE_BYTES = 128 * 2**20
MAX_ZIP_INDEX_BYTES = 16 * 2**20


class _BoundedReads(io.BufferedIOBase):
    """`zipfile` reads a zip's index in one piece, and makes an object of every entry in it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def read(self, size: int | None = -1) -> bytes:
        if size is not None and size > MAX_ZIP_INDEX_BYTES:
            raise TooLargeError("The zip lists too many files.", "too_long")
        return self._file.read(-1 if size is None else size)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)


def _several_clips(sign: str) -> BadMediaError:
    return BadMediaError(f"{sign}; send one clip at a time.", "several_clips")


class Stills:
    def __init__(
        self,
        listing: list[str],
        read: Callable[[str], bytes],
        limits: Limits,
        fps: float | None,
        usual_fps: float,
    ) -> None:
        """`usual_fps` is for frames whose names do not say when they were taken."""
        if (clips := with_suffix(listing, CLIP_SUFFIXES)) and not are_frames(listing):
            raise _several_clips(f"There are videos here, such as {clips[0]}, and not frames")
        names, times = frames_among(listing)
        if not names:
            raise BadMediaError("There are no image files to use as frames.", "no_video")
        if len(folders := sorted({str(PurePosixPath(name).parent) for name in names})) > 1:
            raise _several_clips(
                f"There are frames in several folders ({folders[0]}, {folders[1]})"
            )
        self._names, self._read, self._limits = names, read, limits
        self.times = np.arange(len(names)) / (fps or usual_fps) if fps or times is None else times
        limits.check_length(self.times[-1], len(names))

    @classmethod
    def in_folder(cls, folder: Path, limits: Limits, fps: float | None, usual_fps: float) -> Self:
        listing = [path.name for path in folder.iterdir()]
        return cls(listing, lambda name: (folder / name).read_bytes(), limits, fps, usual_fps)

    @classmethod
    def in_zip(cls, file: BinaryIO, limits: Limits, fps: float | None, usual_fps: float) -> Self:
        archive = open_zip(file, limits)
        read = partial(read_member, archive, max_bytes=MAX_IMAGE_BYTES)
        return cls(archive.namelist(), read, limits, fps, usual_fps)

    def shaper(self, spec: InputSpec, view: View) -> Scaler:
        return Scaler(spec, view)

    def frames(self, indices: Indices) -> Iterator[av.VideoFrame]:
        pixels = 0
        for index in indices:
            self._limits.checkpoint()
            name = self._names[index]
            data = io.BytesIO(self._read(name))
            try:
                with open_video(data, self._limits) as (container, stream):
                    frame = next(container.decode(stream))
            except TooLargeError:
                raise
            except (GesturedError, StopIteration) as error:
                raise BadMediaError(
                    f"The frame {name} is damaged, or over {self._limits.max_pixels:,} pixels."
                ) from error
            self._limits.check_work(pixels := pixels + frame.width * frame.height)
            self._limits.check_memory(sum(plane.buffer_size for plane in frame.planes))
            yield frame


_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)


def open_zip(file: BinaryIO, limits: Limits) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(_BoundedReads(file))
    except _ZIP_FAULTS as error:
        raise BadMediaError(f"The zip cannot be read: {error}.") from error
    limits.check_bytes(sum(entry.file_size for entry in archive.infolist()))
    return archive


def read_member(archive: zipfile.ZipFile, name: str, max_bytes: int) -> bytes:
    entry = archive.getinfo(name)
    if entry.file_size > max_bytes:
        raise TooLargeError(f"{name} unpacks to over {max_bytes:,} bytes.", "too_many_bytes")
    # `zipfile` bounds what one read unpacks only for these two methods.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise BadMediaError(f"{name} is packed with a method other than deflate.")
    try:
        with archive.open(entry) as member:
            return b"".join(iter(lambda: member.read(2**20), b""))
    except _ZIP_FAULTS as error:
        raise BadMediaError(f"{name} cannot be unpacked: {error}.") from error
