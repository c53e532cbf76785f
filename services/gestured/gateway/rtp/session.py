"""From one sender's packets to timed frames, across loss, wrap-around and restarts."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from gestured.gateway.rtp.offer import CLOCK_HZ, Codec
from gestured.gateway.rtp.packets import JitterBuffer, RtpPacket, wrapped_difference
from gestured.gateway.rtp.payloads import START_CODE, JpegAssembler, Payloads, access_unit
from gestured.inputs.live import Packet

MAX_FRAME_BYTES, MAX_FRAME_PACKETS = 8 * 2**20, 16_384
RESTART_GAP_S = 1.0
"""At least this is added to the clock at a restart, so that the recogniser sees a break."""
TAKE_OVER_S = 0.2
"""Another source is followed only once the current one has been quiet for this long."""
MAX_JUMP_S = 60


class Session:
    def __init__(
        self, codec: Codec, allowance_s: float, parameter_sets: Sequence[bytes] = ()
    ) -> None:
        self._assemble: Callable[[Payloads], bytes] = (
            JpegAssembler() if codec == "jpeg" else partial(access_unit, h265=codec == "h265")
        )
        self._allowance_s = allowance_s
        self._parameter_sets = b"".join(START_CODE + unit for unit in parameter_sets)
        self._prefix = b""
        self._buffer: JitterBuffer | None = None
        self._source, self._heard = 0, 0.0
        self._timestamp: int | None = None
        self._ticks = 0
        self._payloads: list[bytes | None] = []
        self._size = 0
        self.lost = 0

    @property
    def deadline(self) -> float | None:
        return self._buffer.deadline if self._buffer else None

    def add(self, packet: RtpPacket, now: float) -> bool:
        """Whether the packet was taken."""
        if not (self._buffer and packet.source == self._source and self._buffer.belongs(packet)):
            if self._buffer:
                if now - self._heard < TAKE_OVER_S:
                    return False
                self._ticks += round(max(RESTART_GAP_S, now - self._heard) * CLOCK_HZ)
            self._buffer = JitterBuffer(self._allowance_s, packet.sequence, now)
            self._source, self._timestamp, self._prefix = packet.source, None, self._parameter_sets
            self._payloads, self._size = [], 0
        self._heard = now
        self._buffer.add(packet, now)
        return True

    def frames(self, now: float) -> Iterator[Packet]:
        """Times count from the first packet. A frame that could not be put together is empty."""
        for packet, lost in self._buffer.release(now) if self._buffer else ():
            self.lost += lost
            if lost and self._payloads:
                self._payloads.append(None)
            if packet.timestamp != self._timestamp:
                yield from self._complete()
                if self._timestamp is not None:
                    step = wrapped_difference(packet.timestamp, self._timestamp, 32)
                    jumps = not -RESTART_GAP_S < step / CLOCK_HZ < MAX_JUMP_S
                    self._ticks += round(RESTART_GAP_S * CLOCK_HZ) if jumps else step
                self._timestamp = packet.timestamp
            if packet.payload:
                self._payloads.append(packet.payload)
                self._size += len(packet.payload)
            if self._size > MAX_FRAME_BYTES or len(self._payloads) > MAX_FRAME_PACKETS:
                self._payloads, self._size = [None], 0
            if packet.marker:
                yield from self._complete()

    def _complete(self) -> Iterator[Packet]:
        if self._payloads:
            data = self._assemble(self._payloads)
            self._payloads, self._size = [], 0
            if data:
                data, self._prefix = self._prefix + data, b""
            yield Packet(self._ticks / CLOCK_HZ, data)
