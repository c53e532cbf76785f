"""From one frame's RTP payloads to its bytes. A payload of None stands for lost packets."""

import struct
from collections.abc import Iterator, Sequence
from functools import cache

import cv2
import numpy as np

from gestured.inputs.live import jpeg_segments

Payloads = Sequence[bytes | None]
START_CODE = b"\0\0\0\1"


def _aggregated(body: bytes) -> Iterator[bytes]:
    at = 0
    while at + 2 < len(body):
        end = at + 2 + int.from_bytes(body[at : at + 2])
        yield body[at + 2 : end]
        at = end


def access_unit(payloads: Payloads, h265: bool) -> bytes:
    """RFC 6184 or RFC 7798 packets as Annex B. A unit that lost a fragment ends there."""
    size, aggregate, fragment = (2, 48, 49) if h265 else (1, 24, 28)
    units: list[bytes] = []
    parts: list[bytes] = []
    for payload in payloads:
        if payload is None or len(payload) < size:
            units += [b"".join(parts)] * bool(parts)
            parts = []
            continue
        kind = payload[0] >> 1 & 0x3F if h265 else payload[0] & 0x1F
        if kind < aggregate:
            units.append(payload)
        elif kind == aggregate:
            units += _aggregated(payload[size:])
        elif kind == fragment and len(payload) > size:
            flags = payload[size]
            if flags & 0x80:
                first = (
                    payload[0] & 0x81 | (flags & 0x3F) << 1
                    if h265
                    else payload[0] & 0xE0 | flags & 0x1F
                )
                parts = [bytes([first]) + payload[1:size]]
            if parts:
                parts.append(payload[size + 1 :])
                if flags & 0x40:
                    units.append(b"".join(parts))
                    parts = []
    return b"".join(START_CODE + unit for unit in units)


def _segment(marker: int, body: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


@cache
def _standard(quality: int, marker: int) -> list[bytes]:
    """RFC 2435 takes its default tables and their scaling from libjpeg, so ask libjpeg."""
    sample = cv2.imencode(
        ".jpg", np.zeros((8, 8, 3), np.uint8), [cv2.IMWRITE_JPEG_QUALITY, quality]
    )
    return [body for found, body in jpeg_segments(sample[1].tobytes()) if found == marker]


class JpegAssembler:
    """RFC 2435 sends only the scan; this puts a file's headers back around it."""

    def __init__(self) -> None:
        self._tables: dict[int, bytes] = {}

    def __call__(self, payloads: Payloads) -> bytes:
        """Empty if any part is missing."""
        whole = [payload for payload in payloads if payload is not None and len(payload) > 8]
        if len(whole) < len(payloads):
            return b""
        kind, quality, width, height = whole[0][4:8]
        start = 12 if kind & 64 else 8  # after a restart header
        scan = bytearray()
        for payload in whole:
            if int.from_bytes(payload[1:4]) != len(scan):
                return b""
            body = payload[start:]
            if not scan and quality >= 128:
                length = int.from_bytes(body[2:4])
                if length:  # otherwise the last tables sent for this quality still hold
                    self._tables[quality] = body[4 : 4 + length]
                body = body[4 + length :]
            scan += body
        if quality >= 128:
            tables = self._tables.get(quality, b"")
        else:
            tables = b"".join(body[1:] for body in _standard(min(99, max(1, quality)), 0xDB))
        if len(tables) < 64 or kind & 63 > 1:
            return b""
        luma, chroma = tables[:64], tables[64:128] or tables[:64]
        components = bytes([3, 1, 0x22 if kind & 1 else 0x21, 0, 2, 0x11, 1, 3, 0x11, 1])
        return b"".join(
            [
                b"\xff\xd8",
                _segment(0xDB, b"\0" + luma + b"\1" + chroma),
                _segment(0xDD, whole[0][8:10]) if kind & 64 else b"",
                _segment(0xC0, struct.pack(">BHH", 8, height * 8, width * 8) + components),
                *(_segment(0xC4, table) for table in _standard(50, 0xC4)),
                _segment(0xDA, bytes([3, 1, 0, 2, 0x11, 3, 0x11, 0, 63, 0])),
                scan.removesuffix(b"\xff\xd9"),
                b"\xff\xd9",
            ]
        )
