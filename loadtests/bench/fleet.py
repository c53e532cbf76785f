"""Many cameras at once, from one light client."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import grpc
import numpy as np
import uvloop

from gestured.v1 import gestured_pb2 as pb

METHOD = "/gestured.v1.GestureService/Recognize"
WARM_UP_S = 1.0


@dataclass
class Trial:
    sent: int = 0
    latencies: list[float] = field(default_factory=list)
    last_answer: Sequence[float] = ()

    @property
    def p99_ms(self) -> float:
        """A frame with no answer counts as one that took a minute."""
        unanswered = [60.0] * (self.sent - len(self.latencies))
        return 1000 * float(np.percentile([*self.latencies, *unanswered], 99))


async def _camera(
    call: Any, messages: Sequence[bytes], fps: float, origin: float, trial: Trial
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
    finally:
        sender.cancel()
        call.cancel()


async def _drive(
    address: str, model: str, jpegs: Sequence[bytes], count: int, fps: float, seconds: float
) -> Trial:
    times = [round(index * 1e6 / fps) for index in range(round(fps * (seconds + WARM_UP_S)))]
    messages = [
        pb.RecognizeRequest(
            frame=pb.Frame(time_us=us, data=jpegs[i % len(jpegs)])
        ).SerializeToString()
        for i, us in enumerate(times)
    ]
    hello = pb.RecognizeRequest(configuration=pb.Configuration(model=model, probabilities=True))
    trial = Trial(sent=count * sum(us >= WARM_UP_S * 1e6 for us in times))
    async with grpc.aio.insecure_channel(address) as channel:
        method: Any = channel.stream_stream(
            METHOD, response_deserializer=pb.RecognizeResponse.FromString
        )
        calls = [method() for _ in range(count)]
        for call in calls:
            await call.write(hello.SerializeToString())
            await call.read()
        start = time.monotonic() + 0.1
        cameras = (
            _camera(c, messages, fps, start + n / count / fps, trial) for n, c in enumerate(calls)
        )
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*cameras), seconds + WARM_UP_S + 3)
    return trial


def drive(
    address: str, model: str, jpegs: Sequence[bytes], count: int, fps: float, seconds: float = 5
) -> Trial:
    """`count` cameras, evenly staggered, each asking for a decision on every frame."""
    return uvloop.run(_drive(address, model, jpegs, count, fps, seconds))
