"""From one sender's packets to timed frames, across loss, wrap-around and restarts."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from gestured.errors import BadMediaError
from gestured.gateway.rtp.offer import CLOCK_HZ, Codec
from gestured.gateway.rtp.packets import MAX_HELD, JitterBuffer, RtpPacket, wrapped_difference
from gestured.gateway.rtp.payloads import JpegAssembler, Payloads, access_unit
from gestured.inputs.annex_b import START_CODE
from gestured.inputs.live import Packet

MAX_FRAME_BYTES, MAX_FRAME_PACKETS = 8 * 2**20, 16_384
RESTART_GAP_S = 1.0
"""At least this is added to the clock at a restart, so that the recogniser sees a break."""
TAKE_OVER_S = 0.2
"""Another source is followed only once the current one has been quiet for this long."""
MAX_JUMP_S = 60
RESTART_PACKETS = 3
"""Fewer old sequence numbers in a row than this are stragglers, and not a new start."""


class Timeline:
    """From RTP timestamps to seconds. A jump is believed only if the next frame agrees with it."""

    def __init__(self) -> None:
        self.seconds = self._usual_s = self._trusted_s = self._trusted_at = 0.0
        self._trusted: int | None = None
        self._doubted: int | None = None

    def restart(self, quiet_s: float) -> None:
        self.seconds += max(RESTART_GAP_S, quiet_s)
        self._trusted = self._doubted = None

    def advance(self, timestamp: int, now: float) -> None:
        def since(earlier: int) -> float:
            return wrapped_difference(timestamp, earlier, 32) / CLOCK_HZ

        if self._trusted is not None:
            step = since(self._trusted)
            if -RESTART_GAP_S < step < RESTART_GAP_S + now - self._trusted_at:
                if 0 < step < RESTART_GAP_S and self._doubted is None:
                    self._usual_s = step
            elif self._doubted is None or abs(since(self._doubted)) >= MAX_JUMP_S:
                self._doubted, self.seconds = timestamp, self._trusted_s + self._usual_s
                return
            elif not 0 < step < MAX_JUMP_S:
                step = RESTART_GAP_S
            self.seconds = self._trusted_s + step
        self._trusted, self._trusted_s, self._trusted_at = timestamp, self.seconds, now
        self._doubted = None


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
        self._strays: deque[RtpPacket] = deque(maxlen=MAX_HELD)
        """Packets since the last one that fitted. They may begin the sender's next run."""
        self._timestamp: int | None = None
        self._timeline = Timeline()
        self._payloads: list[bytes | None] = []
        self._size = 0
        self.lost = 0

    @property
    def deadline(self) -> float | None:
        return self._buffer.deadline if self._buffer else None

    def add(self, packet: RtpPacket, now: float) -> bool:
        """Whether the packet is the current sender's."""
        buffer = self._buffer
        belongs = bool(buffer and packet.source == self._source and buffer.belongs(packet))
        if buffer and belongs and not buffer.has_passed(packet):
            self._strays.clear()
            self._heard = now
            buffer.add(packet, now)
            return True
        if self._strays and self._strays[-1].source != packet.source:
            self._strays.clear()
        self._strays.append(packet)
        if buffer:
            if now - self._heard < TAKE_OVER_S or (belongs and not self._strays_are_a_run()):
                return belongs
            self._timeline.restart(now - self._heard)
        self._buffer = JitterBuffer(self._allowance_s, packet.sequence, now)
        self._source, self._timestamp, self._prefix = packet.source, None, self._parameter_sets
        self._payloads, self._size, self._heard = [], 0, now
        while self._strays:
            if self._buffer.belongs(stray := self._strays.popleft()):
                self._buffer.add(stray, now)
        return True

    def _strays_are_a_run(self) -> bool:
        """A slow camera's late packets are all of one frame."""
        first, last = self._strays[0], self._strays[-1]
        return len(self._strays) >= RESTART_PACKETS and first.timestamp != last.timestamp

    def frames(self, now: float) -> Iterator[Packet]:
        """Times count from the first packet. A frame that could not be put together is empty."""
        for packet, lost in self._buffer.release(now) if self._buffer else ():
            self.lost += lost
            if lost and self._payloads:
                self._payloads.append(None)
            if packet.timestamp != self._timestamp:
                yield from self._complete()
                self._timestamp = packet.timestamp
                self._timeline.advance(packet.timestamp, now)
            if packet.payload:
                self._payloads.append(packet.payload)
                self._size += len(packet.payload)
            if self._size > MAX_FRAME_BYTES or len(self._payloads) > MAX_FRAME_PACKETS:
                self._payloads, self._size = [None], 0
            if packet.marker:
                yield from self._complete()

    def _complete(self) -> Iterator[Packet]:
        if not self._payloads:
            return
        payloads, self._payloads, self._size = self._payloads, [], 0
        time = round(self._timeline.seconds, 6)
        try:
            data = self._assemble(payloads)
        except BadMediaError as error:
            yield Packet(time, b"", fault=error.detail)
            return
        if data:
            data, self._prefix = self._prefix + data, b""
        yield Packet(time, data)
