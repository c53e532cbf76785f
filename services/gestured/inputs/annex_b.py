"""The framing of H.264 and H.265 access units."""

import re
from itertools import islice

START_CODE = b"\0\0\0\1"
MOST_UNITS = 256
_HEADER = re.compile(rb"\x00\x00\x01(.)", re.DOTALL)


def has_sps(data: bytes, h265: bool) -> bool:
    """Whether a sequence parameter set comes before the first slice."""
    after_slices, sps = (32, 33) if h265 else (6, 7)
    for header in islice(_HEADER.finditer(data), MOST_UNITS):
        kind = header[1][0] >> 1 & 0x3F if h265 else header[1][0] & 0x1F
        if kind == sps or kind < after_slices:
            return kind == sps
    return False


def is_length_prefixed(data: bytes) -> bool:
    """Whether each NAL unit follows its 4-byte length, as in MP4, in place of a start code."""
    at = 0
    for _ in range(MOST_UNITS):
        at += 4 + int.from_bytes(data[at : at + 4])
        if at >= len(data):
            break
    return at == len(data)
