"""From one frame's RTP payloads to its bytes. A payload of None stands for lost packets."""

import struct
from collections.abc import Iterator, Sequence
from functools import cache

import av
import cv2
import numpy as np

from gestured.errors import BadMediaError
from gestured.inputs.annex_b import START_CODE
from gestured.inputs.live import jpeg_segments

Payloads = Sequence[bytes | None]
MOST_SIZES = 4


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
            if parts:
                units.append(b"".join(parts))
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


def _fills(jpeg: bytes) -> bool:
    """Whether a JPEG has all the data that its size calls for."""
    codec = av.CodecContext.create("mjpeg", "r")
    assert isinstance(codec, av.VideoCodecContext)
    codec.options, codec.thread_count = {"err_detect": "explode", "lowres": "3"}, 1
    (packet := av.Packet(len(jpeg))).update(jpeg)
    try:
        return bool(codec.decode(packet))
    except av.FFmpegError:
        return False


class JpegAssembler:
    """RFC 2435 sends only the scan; this puts a file's headers back around it."""

    def __init__(self) -> None:
        self._tables: dict[int, bytes] = {}
        self._overflows: dict[tuple[int, int], bool] = {}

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

        def file(rows: int) -> bytes:
            parts = [
                b"\xff\xd8",
                _segment(0xDB, b"\0" + luma + b"\1" + chroma),
                _segment(0xDD, whole[0][8:10]) if kind & 64 else b"",
                _segment(0xC0, struct.pack(">BHH", 8, rows, width * 8) + components),
                *(_segment(0xC4, table) for table in _standard(50, 0xC4)),
                _segment(0xDA, bytes([3, 1, 0, 2, 0x11, 3, 0x11, 0, 63, 0])),
                bytes(scan.removesuffix(b"\xff\xd9")),
                b"\xff\xd9",
            ]
            return b"".join(parts)

        # A side is one byte of eighths. Past that, senders give 0 or let it wrap, and then the
        # scan holds at least twice what the size says.
        if (width, height) not in self._overflows and len(self._overflows) < MOST_SIZES:
            self._overflows[width, height] = not (width and height) or _fills(
                file(height * 12 + 16)
            )
        if self._overflows.get((width, height)):
            raise BadMediaError(
                "RTP cannot carry JPEG over 2040 pixels wide or high. Scale it down, or use H.264."
            )
        return file(height * 8)
