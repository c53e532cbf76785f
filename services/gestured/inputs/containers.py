"""What a file's first bytes say of it. FFmpeg reads most formats as far as they go, in silence."""

import os
import re
import struct
from typing import BinaryIO

from gestured.errors import BadMediaError, GesturedError, UnsupportedMediaError

HEAD_BYTES = 4096
_EBML, _SEGMENT = bytes.fromhex("1a45dfa3"), bytes.fromhex("18538067")
_ASF, _ASF_PROPERTIES = bytes.fromhex("3026b2758e66cf11"), bytes.fromhex("a1dcab8c47a9cf11")
_FLV_SIZE = b"\0\x08filesize\0"
_TEXT = re.compile(rb'\s*([{\["]|data:|[A-Za-z0-9+/_\r\n-]{64})')


def cut_short(sign: str) -> BadMediaError:
    return BadMediaError(f"The file was cut short: {sign}.", "truncated")


def _head(file: BinaryIO) -> bytes:
    file.seek(0)
    return file.read(HEAD_BYTES)


def why_unreadable(file: BinaryIO) -> GesturedError:
    head = _head(file)
    if head[4:8] == b"ftyp":
        return BadMediaError(
            "The MP4 or MOV file has no readable index: it was cut short or is damaged.",
            "truncated",
        )
    if _TEXT.match(head):
        return UnsupportedMediaError(
            "This is JSON or base64, not a video. Send the file's own bytes: over HTTP, as the "
            "whole body or as the multipart form field 'clip'."
        )
    return UnsupportedMediaError(
        "This is not a video in a supported format (MP4, MOV, WebM, MKV, AVI, MPEG-TS, GIF, "
        "raw H.264 or H.265), nor a zip of frames."
    )


def _matroska_size(head: bytes) -> int:
    if (at := head.find(_SEGMENT) + 4) < 4:
        return 0
    length = 9 - head[at].bit_length()
    unknown = 2 ** (7 * length) - 1
    size = int.from_bytes(head[at : at + length]) & unknown
    return 0 if size == unknown else at + length + size


def _declared_size(head: bytes) -> float:
    """0 if there is none, as in a file that was written while it was being recorded."""
    head = head + bytes(64)
    size: float = 0
    if head.startswith(_EBML):
        size = _matroska_size(head)
    elif head.startswith(b"RIFF") and head[4:8] != b"\xff" * 4:
        size = int.from_bytes(head[4:8], "little") + 8
    elif head.startswith(_ASF) and (at := head.find(_ASF_PROPERTIES)) > 0:
        (size,) = struct.unpack_from("<Q", head, at + 40)
    elif head.startswith(b"FLV") and (at := head.find(_FLV_SIZE)) > 0:
        (size,) = struct.unpack_from(">d", head, at + len(_FLV_SIZE))
    return size


def check_whole(file: BinaryIO) -> None:
    head, size = _head(file), file.seek(0, os.SEEK_END)
    if (declared := _declared_size(head)) > size:
        raise cut_short(f"it has {size:,} of its {declared:,.0f} bytes")
