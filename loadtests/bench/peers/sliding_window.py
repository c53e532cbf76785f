"""The usual way to stream: run the whole-clip model again on the latest frames, at every frame.

It speaks gestured's gRPC contract, so that one client drives both.
"""

import asyncio
import os
from collections import deque
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import grpc
import numpy as np

from gestured.engines.embedded import open_graph
from gestured.inputs.sampling import Resampler
from gestured.v1 import gestured_pb2 as pb
from gestured.v1 import gestured_pb2_grpc as rpc

FRAMES, SIDE, FPS = 30, 224, 12
run = open_graph(Path(os.environ["PEER_GRAPH"]))
pool = ThreadPoolExecutor(int(os.environ["PEER_WORKERS"]))


class Service:
    async def Recognize(
        self, requests: AsyncIterator[pb.RecognizeRequest], context: object
    ) -> AsyncIterator[pb.RecognizeResponse]:
        window: deque[Any] = deque(maxlen=FRAMES)
        resampler = Resampler(FPS)

        def step(frame: pb.Frame) -> pb.Probabilities:
            picture: Any = cv2.imdecode(np.frombuffer(frame.data, np.uint8), cv2.IMREAD_COLOR_RGB)
            steps = resampler.steps(time_s := frame.time_us / 1e6)
            window.extend([cv2.resize(picture, (SIDE, SIDE))] * (steps if window else FRAMES))
            return pb.Probabilities(time_s=time_s, values=run(np.stack(window)[None])[0].tolist())

        await anext(requests)
        yield pb.RecognizeResponse(started=pb.Started())
        async for request in requests:
            answer = await asyncio.wrap_future(pool.submit(step, request.frame))
            yield pb.RecognizeResponse(probabilities=answer)

    Classify = ListModels = Recognize


async def main() -> None:
    cv2.setNumThreads(0)
    server = grpc.aio.server()
    rpc.add_GestureServiceServicer_to_server(Service(), server)  # type: ignore[arg-type]
    server.add_insecure_port(f"127.0.0.1:{os.environ['PEER_PORT']}")
    await server.start()
    await server.wait_for_termination()


if __name__ == "__main__":
    asyncio.run(main())
