"""Which of a live stream's waiting frames are still worth working on."""

import threading
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from gestured.inputs.live import Packet
from gestured.inputs.sampling import MAX_GAP_S

MAX_FRAMES, MAX_BYTES = 512, 16 * 2**20
REPLAY_FRAMES = 16
STALE_S = 1.0
"""A frame this much later than its stream's usual delay comes from before a stall."""
CATCHING_UP_S = 0.2


class Waiting(NamedTuple):
    packet: Packet
    arrived: float
    stale: bool


class Lateness:
    """Compares the sender's clock with ours. Only changes in their difference mean anything."""

    def __init__(self) -> None:
        self._usual = float("inf")
        self._time = float("-inf")
        self._late: tuple[float, float] | None = None
        """Since when frames have been late, and by how much they were then."""

    def is_stale(self, time: float, now: float) -> bool:
        delay, went_back, self._time = now - time, time < self._time - MAX_GAP_S, time
        self._usual = delay if went_back else min(self._usual, delay)
        if delay - self._usual <= STALE_S:
            self._late = None
        elif self._late is None or delay < self._late[1] - CATCHING_UP_S:
            self._late = now, delay
        elif now - self._late[0] > STALE_S:  # it is not catching up, so this is the new usual
            self._usual, self._late = delay, None
        return self._late is not None


class Backlog:
    """Filled by the event loop and emptied by a worker. Past its bounds, the oldest frames go."""

    def __init__(self, live: bool) -> None:
        self._live, self._lateness = live, Lateness()
        self._frames: deque[Waiting] = deque()
        self._bytes = self._overflowed = 0
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._frames)

    @property
    def should_wait(self) -> bool:
        """Whether a replay's sender must be held back."""
        return not self._live and (len(self._frames) >= REPLAY_FRAMES or self._bytes > MAX_BYTES)

    @property
    def size(self) -> int:
        """In bytes."""
        return self._bytes

    def add(self, packet: Packet, now: float, most_bytes: int = MAX_BYTES) -> None:
        stale = self._live and self._lateness.is_stale(packet.time, now)
        with self._lock:
            self._frames.append(Waiting(packet, now, stale))
            self._bytes += len(packet.data)
            while self._live and (
                len(self) > MAX_FRAMES or (self._bytes > most_bytes and len(self) > 1)
            ):
                self._bytes -= len(self._frames.popleft().packet.data)
                self._overflowed += 1

    def take(self) -> tuple[deque[Waiting], int]:
        """Everything that waits, and how many frames before it did not fit."""
        with self._lock:
            taken = self._frames, self._overflowed
            self._frames, self._bytes, self._overflowed = deque(), 0, 0
        return taken

    def put_back(self, frames: Sequence[Waiting]) -> None:
        """Frames that were taken but not reached."""
        with self._lock:
            self._frames.extendleft(reversed(frames))
            self._bytes += sum(len(frame.packet.data) for frame in frames)
