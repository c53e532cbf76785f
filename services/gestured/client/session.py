"""One stream, over as many connections as it takes."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import grpc

from gestured.backoff import pauses
from gestured.errors import GesturedError
from gestured.v1 import gestured_pb2 as pb
from gestured.v1.gestured_pb2_grpc import GestureServiceStub

STALE_S = 1.5
"""An event this far behind the camera is history."""
UNSENT_S = 0.5
"""A frame that could not be sent for this long is dropped."""
FIRST_CONTACT_S = 3
RETRIED = {
    "UNAVAILABLE",
    "RESOURCE_EXHAUSTED",
    "DEADLINE_EXCEEDED",
    "INTERNAL",
    "UNKNOWN",
    "CANCELLED",
}


class ServiceError(GesturedError):
    """A call failed. `code` is the service's own, or `unreachable`."""

    def __init__(self, error: grpc.RpcError) -> None:
        trailers = dict(error.trailing_metadata() or ())  # type: ignore[arg-type,var-annotated]
        super().__init__(error.details() or "", trailers.get("gestured-code", "unreachable"))
        self.grpc_status = error.code().name


@contextmanager
def calling() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        raise ServiceError(error) from None


class _Frames:
    """Reads a camera at its own pace, whatever the connection is doing."""

    def __init__(self, frames: Iterable[pb.Frame], replay: bool) -> None:
        self._source, self._replay = frames, replay
        self._waiting: deque[tuple[pb.Frame, float]] = deque()
        self._changed = threading.Condition()
        self._connection = 0
        self.newest_s = float("-inf")
        self.finished = self._stopped = False
        self.error: Exception | None = None
        self._thread = threading.Thread(target=self._read, daemon=True)

    def _read(self) -> None:
        try:
            for frame in self._source:
                with self._changed:
                    self._changed.wait_for(
                        lambda: self._stopped or not (self._replay and len(self._waiting) > 8)
                    )
                    if self._stopped:
                        return
                    self._forget_old()
                    self._waiting.append((frame, time.monotonic()))
                    self.newest_s = frame.time_us / 1e6
                    self._changed.notify_all()
        except Exception as error:
            self.error = error
        finally:
            with self._changed:
                self.finished = True
                self._changed.notify_all()

    def _forget_old(self) -> None:
        while (
            not self._replay and self._waiting and time.monotonic() - self._waiting[0][1] > UNSENT_S
        ):
            self._waiting.popleft()

    def begin(self, connection: int) -> None:
        """Send on this connection, starting from now; or, given 0, on none."""
        with self._changed:
            if self._thread.ident is None and connection:
                self._thread.start()
            elif not self._replay:
                self._waiting.clear()
            self._connection = connection
            self._changed.notify_all()

    def take(self, connection: int) -> pb.Frame | None:
        with self._changed:
            while self._connection == connection:
                self._forget_old()
                if self._waiting:
                    self._changed.notify_all()
                    return self._waiting.popleft()[0]
                if self.finished:
                    break
                self._changed.wait()
        return None

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()


class Session:
    def __init__(
        self,
        stubs: Sequence[GestureServiceStub],
        metadata: tuple[tuple[str, str], ...],
        config: pb.Configuration,
        patience_s: float,
    ) -> None:
        self._stubs, self._metadata, self._patience_s = stubs, metadata, patience_s
        self._config = pb.Configuration()
        self._config.CopyFrom(config)
        self._connected = self._ever_connected = False

    def run(self, source: Iterable[pb.Frame]) -> Iterator[pb.RecognizeResponse]:
        frames = _Frames(source, self._config.replay)
        lost, waits = time.monotonic(), pauses()
        try:
            for connection, stub in enumerate(itertools.cycle(self._stubs), 1):
                try:
                    with calling():
                        yield from self._converse(stub, frames, connection)
                    break
                except ServiceError as error:
                    if self._connected:
                        lost, waits = time.monotonic(), pauses()
                    if error.code == "unknown_stream" and self._ever_connected:
                        self._config.ClearField("resume")  # it expired: start another
                        continue
                    patience = self._patience_s if self._ever_connected else FIRST_CONTACT_S
                    # A replay promises to lose nothing, and a new connection has an empty window.
                    broken = self._config.replay and self._ever_connected
                    if (
                        broken
                        or error.grpc_status not in RETRIED
                        or time.monotonic() - lost > patience
                    ):
                        raise
                time.sleep(next(waits))
        finally:
            frames.stop()
        if frames.error:
            raise frames.error

    def _converse(
        self, stub: GestureServiceStub, frames: _Frames, connection: int
    ) -> Iterator[pb.RecognizeResponse]:
        answered, resume = threading.Event(), self._config.resume
        first = pb.RecognizeRequest(configuration=self._config)

        def requests() -> Iterator[pb.RecognizeRequest]:
            yield first
            answered.wait()
            while (frame := frames.take(connection)) is not None:
                yield pb.RecognizeRequest(frame=frame)

        self._connected = False
        call = stub.Recognize(requests(), metadata=self._metadata)
        try:
            for message in call:
                if message.HasField("started"):
                    self._connected = self._ever_connected = True
                    resume.stream_id = message.started.stream_id
                    frames.begin(connection)
                    answered.set()
                elif message.HasField("gap"):
                    resume.last_sequence = message.gap.last
                elif message.HasField("event"):
                    resume.last_sequence = message.event.sequence
                    if not self._config.replay and frames.newest_s - message.event.end_s > STALE_S:
                        message.event.replayed = True
                yield message
        finally:
            call.cancel()
            frames.begin(0)
            answered.set()
