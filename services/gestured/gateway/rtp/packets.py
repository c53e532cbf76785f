"""RTP packets (RFC 3550), and putting them back in order. No sockets and no clocks."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

_HEADER = struct.Struct(">BBHII")
MAX_HELD = 1024
MAX_DROPOUT, MAX_MISORDER = 30_000, 1000
"""A sequence number further ahead or behind than these means that the sender started again."""


class RtpPacket(NamedTuple):
    payload_type: int
    marker: bool
    sequence: int
    timestamp: int
    source: int
    payload: bytes


def parse(datagram: bytes) -> RtpPacket | None:
    if len(datagram) <= _HEADER.size or datagram[0] >> 6 != 2:
        return None
    flags, kind, sequence, timestamp, source = _HEADER.unpack_from(datagram)
    start = _HEADER.size + 4 * (flags & 0x0F)
    if flags & 0x10:  # an extension, whose length is in words
        start += 4 + 4 * int.from_bytes(datagram[start + 2 : start + 4])
    end = len(datagram) - (datagram[-1] if flags & 0x20 else 0)
    if start > end:
        return None
    return RtpPacket(
        kind & 0x7F, bool(kind & 0x80), sequence, timestamp, source, datagram[start:end]
    )


def wrapped_difference(later: int, earlier: int, bits: int) -> int:
    half = 1 << (bits - 1)
    return (later - earlier + half) % (2 * half) - half


class JitterBuffer:
    """Releases packets in order. Only a missing packet delays those behind it."""

    def __init__(self, allowance_s: float, first_sequence: int, now: float) -> None:
        self._allowance_s = allowance_s
        self._next = first_sequence
        self._held: dict[int, tuple[RtpPacket, float]] = {}
        # The first packet to come need not be the first sent, so the start waits too.
        self._opens: float | None = now + allowance_s

    def belongs(self, packet: RtpPacket) -> bool:
        return -MAX_MISORDER < wrapped_difference(packet.sequence, self._next, 16) < MAX_DROPOUT

    def has_passed(self, packet: RtpPacket) -> bool:
        return self._opens is None and wrapped_difference(packet.sequence, self._next, 16) < 0

    def add(self, packet: RtpPacket, now: float) -> None:
        place = self._next + wrapped_difference(packet.sequence, self._next, 16)
        if self._opens is not None:
            self._next = min(self._next, place)
        if place >= self._next:
            self._held.setdefault(place, (packet, now))

    @property
    def deadline(self) -> float | None:
        """When `release` should be called again, if no packet comes first."""
        return next(iter(self._held.values()))[1] + self._allowance_s if self._held else None

    def release(self, now: float) -> Iterator[tuple[RtpPacket, int]]:
        """Each packet that is due, and how many were lost just before it."""
        if self._opens is not None and now < self._opens and len(self._held) <= MAX_HELD:
            return
        self._opens = None
        while self._held:
            place = self._next
            if place not in self._held:
                if now < (self.deadline or 0) and len(self._held) <= MAX_HELD:
                    return
                place = min(self._held)
            lost, self._next = place - self._next, place + 1
            yield self._held.pop(place)[0], lost
