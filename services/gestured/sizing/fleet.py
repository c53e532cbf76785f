"""Many cameras at once, from one light client."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import Any

import grpc
import numpy as np
import uvloop

from gestured.v1 import gestured_pb2 as pb

METHOD = "/gestured.v1.GestureService/Recognize"
WARM_UP_S = 1.0
MOST_CONNECTIONS = 64
"""Gateways that share a port are given whole connections, so the cameras are spread over many."""


@dataclass(frozen=True)
class Target:
    address: str
    credentials: grpc.ChannelCredentials | None = None
    metadata: tuple[tuple[str, str], ...] = ()

    def connect(self) -> grpc.aio.Channel:
        options = [("grpc.use_local_subchannel_pool", 1)]
        if self.credentials:
            return grpc.aio.secure_channel(self.address, self.credentials, options)
        return grpc.aio.insecure_channel(self.address, options)


@dataclass
class Trial:
    sent: int = 0
    latencies: list[float] = field(default_factory=list)
    last_answer: Sequence[float] = ()
    refusal: str | None = None
    """Why a stream was ended, if one was."""

    @property
    def p99_ms(self) -> float:
        """A frame with no answer counts as one that took a minute."""
        unanswered = [60.0] * (self.sent - len(self.latencies))
        return 1000 * float(np.percentile([*self.latencies, *unanswered], 99))


async def _camera(
    call: Any, messages: Iterable[bytes], fps: float, origin: float, trial: Trial
) -> None:
    async def send() -> None:
        for index, message in enumerate(messages):
            await asyncio.sleep(origin + index / fps - time.monotonic())
            await call.write(message)
        await call.done_writing()

    sender = asyncio.create_task(send())
    try:
        while (message := await call.read()) is not grpc.aio.EOF:
            step = message.probabilities
            # From when the frame was due, so that a slow sender cannot hide a slow server.
            if step.time_s >= WARM_UP_S:
                trial.latencies.append(time.monotonic() - origin - step.time_s)
                trial.last_answer = step.values
    except grpc.aio.AioRpcError as error:
        trial.refusal = error.details()
    finally:
        sender.cancel()
        call.cancel()
        await asyncio.gather(sender, return_exceptions=True)


async def _drive(
    target: Target, model: str, jpegs: Sequence[bytes], count: int, fps: float, seconds: float
) -> Trial:
    times = [round(index * 1e6 / fps) for index in range(round(fps * (seconds + WARM_UP_S)))]
    stamps = [pb.RecognizeRequest(frame=pb.Frame(time_us=us)).SerializeToString() for us in times]
    pictures = [pb.RecognizeRequest(frame=pb.Frame(data=d)).SerializeToString() for d in jpegs]

    def messages(camera: int) -> Iterator[bytes]:
        """Protobuf reads two messages, end to end, as one with the fields of both."""
        own = islice(cycle(pictures), camera * len(pictures) // count, None)
        return map(bytes.__add__, stamps, own, strict=False)

    hello = pb.RecognizeRequest(configuration=pb.Configuration(model=model, probabilities=True))
    trial = Trial(sent=count * sum(us >= WARM_UP_S * 1e6 for us in times))
    async with contextlib.AsyncExitStack() as stack:
        connections = min(count, MOST_CONNECTIONS)
        channels = [await stack.enter_async_context(target.connect()) for _ in range(connections)]
        calls: list[Any] = []
        try:
            for channel in islice(cycle(channels), count):
                method: Any = channel.stream_stream(METHOD, None, pb.RecognizeResponse.FromString)
                calls.append(call := method(metadata=target.metadata))
                await call.write(hello.SerializeToString())
                await call.read()
        except grpc.aio.AioRpcError as error:
            trial.refusal = error.details()
            return trial
        start = time.monotonic() + 0.1
        cameras = (
            _camera(c, messages(n), fps, start + n / count / fps, trial)
            for n, c in enumerate(calls)
        )
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*cameras), seconds + WARM_UP_S + 3)
    return trial


def drive(
    target: Target, model: str, jpegs: Sequence[bytes], count: int, fps: float, seconds: float = 5
) -> Trial:
    """`count` cameras, each asking for a decision on every frame. They are evenly staggered in time
    and through the pictures, since people in front of real ones do not move in unison."""
    return uvloop.run(_drive(target, model, jpegs, count, fps, seconds))


def most(holds: Callable[[int], bool], guess: int, growth: float = 1.25) -> int:
    """The largest number that holds, to within 4%."""
    low, high = 0, guess
    while holds(high):
        low, high = high, max(high + 1, round(high * growth))
    while high - low > max(1, 0.04 * high):
        middle = (low + high) // 2 if low else int(high * 0.8)
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low
