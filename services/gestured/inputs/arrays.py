"""One numeric array from a .npy, .npz or .mat file. Nothing is ever unpickled."""

import io
import math
import struct
import tokenize
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from gestured.errors import BadMediaError, TooLargeError, UnsupportedMediaError
from gestured.inputs.limits import Limits
from gestured.inputs.names import is_hidden
from gestured.inputs.stills import open_zip, read_member

MAX_ARRAY_BYTES = 64 * 2**20
MAX_VARIABLES = 64
_MAT_TYPES = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
}
_MAT_MATRIX, _MAT_COMPRESSED, _MAT_NUMERIC, _MAT_COMPLEX = 14, 15, range(6, 16), 0x800


def _check_size(size: int) -> None:
    if size > MAX_ARRAY_BYTES:
        raise TooLargeError(f"The recording is over {MAX_ARRAY_BYTES:,} bytes.", "too_many_bytes")


def _npy(data: bytes) -> NDArray[Any] | None:
    """None if it holds anything but real numbers."""
    file, formats = io.BytesIO(data), np.lib.format
    first = formats.read_magic(file) == (1, 0)
    shape, fortran, dtype = (
        formats.read_array_header_1_0 if first else formats.read_array_header_2_0
    )(file)
    if dtype.hasobject:
        raise BadMediaError("The file holds pickled objects, which are never loaded.", "pickle")
    if dtype.kind not in "iuf":
        return None
    values = np.frombuffer(data, dtype, math.prod(shape), file.tell())
    return values.reshape(shape, order="F" if fortran else "C")


def _mat_elements(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    at = 0
    for _ in range(MAX_VARIABLES):
        if at + 8 > len(data):
            return
        kind, size = struct.unpack_from("<II", data, at)
        if kind >> 16:  # a small element keeps its size and its data inside the tag
            yield kind & 0xFFFF, data[at + 4 : at + 4 + (kind >> 16)]
            at += 8
        else:
            yield kind, data[at + 8 : at + 8 + size]
            at += 8 + size + (0 if kind == _MAT_COMPRESSED else -size % 8)


def _mat(data: bytes) -> Iterator[NDArray[Any] | None]:
    """MATLAB's version 5 to 7 format. SciPy's reader would inflate a variable without bound."""
    if data[124:128] != b"\x00\x01IM":
        raise UnsupportedMediaError("This MATLAB format is not read: save it with '-v7'.")
    unpacked = 0
    for kind, body in _mat_elements(memoryview(data)[128:]):
        if kind == _MAT_COMPRESSED:
            inflated = zlib.decompressobj().decompress(body, MAX_ARRAY_BYTES + 1)
            _check_size(unpacked := unpacked + len(inflated))
            kind, body = next(_mat_elements(memoryview(inflated)), (0, body))
        flags = struct.unpack_from("<I", body, 8)[0] if kind == _MAT_MATRIX and len(body) else 0
        if flags & 0xFF in _MAT_NUMERIC and not flags & _MAT_COMPLEX:
            _, (_, shape), _, (stored, values) = _mat_elements(body)
            array = np.frombuffer(values, f"<{_MAT_TYPES[stored]}")
            yield array.reshape(np.frombuffer(shape, "<i4"), order="F")


def read_arrays(file: BinaryIO, limits: Limits) -> list[NDArray[Any]]:
    _check_size(file.seek(0, io.SEEK_END))
    file.seek(0)
    data = file.read()
    try:
        if data.startswith(b"\x93NUMPY"):
            found = [_npy(data)]
        elif data.startswith(b"MATLAB"):
            found = list(_mat(data))
        elif data.startswith(b"PK"):
            archive = open_zip(file, limits)
            _check_size(sum(entry.file_size for entry in archive.infolist()))
            names = [n for n in archive.namelist() if n.endswith(".npy") and not is_hidden(n)]
            found = [_npy(read_member(archive, n, MAX_ARRAY_BYTES)) for n in names[:MAX_VARIABLES]]
        else:
            raise UnsupportedMediaError("This model takes ultrasound: a .npy, .npz or .mat file.")
    except (
        ValueError,
        KeyError,
        OverflowError,
        SyntaxError,
        struct.error,
        zlib.error,
        tokenize.TokenError,
    ) as error:
        raise BadMediaError("The array file is damaged or cut short.") from error
    return [array for array in found if array is not None]
