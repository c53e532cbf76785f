"""mosec with a worker on each core: over PyAV and ONNX Runtime, or over gestured's parts."""

import io
import json
import os
import sys
from pathlib import Path
from typing import Any

import av
import mosec
import numpy as np

FRAMES, SIDE = 30, 224


class Bytes(mosec.Worker):  # type: ignore[misc]
    def deserialize(self, data: bytes) -> bytes:
        return data

    def serialize(self, data: Any) -> bytes:
        return json.dumps(data).encode()


class Plain(Bytes):
    """Converts and scales only the frames that it samples."""

    def __init__(self) -> None:
        from gestured.engines.embedded import open_graph

        super().__init__()
        self._run = open_graph(Path(os.environ["PEER_GRAPH"]))

    def forward(self, data: bytes) -> dict[str, object]:
        with av.open(io.BytesIO(data), "r") as container:
            stream, scaler = container.streams.video[0], av.video.reformatter.VideoReformatter()
            stream.cctx.thread_count = 1
            wanted = {index * stream.frames // FRAMES for index in range(FRAMES)}
            frames = [
                scaler.reformat(frame, SIDE, SIDE, "rgb24", threads=1).to_ndarray()
                for index, frame in enumerate(container.decode(stream))
                if index in wanted
            ]
        probabilities = self._run(np.stack(frames)[None])[0]
        return {
            "label": f"class_{probabilities.argmax():02}",
            "probabilities": probabilities.tolist(),
        }


class SameParts(Bytes):
    def __init__(self) -> None:
        from gestured.engines.catalog import Catalog, open_engine
        from gestured.machine import reuse_freed_memory

        super().__init__()
        reuse_freed_memory(16 * 2**20)
        catalog = Catalog(
            open_engine(None, Path(os.environ["PEER_MODELS"]), os.environ["PEER_MODEL"])
        )
        catalog.refresh()
        self._engine, self._card = catalog.engine, catalog.find(os.environ["PEER_MODEL"])

    def forward(self, data: bytes) -> dict[str, object]:
        from gestured.answers import Classification
        from gestured.inputs.clips import open_clip
        from gestured.recognition import clips, jobs

        with open_clip(io.BytesIO(data), self._card.input) as clip:
            probabilities = jobs.run(self._engine, clips.classify(self._card, clip))
        return Classification.of(self._card, probabilities, {}).model_dump()


if __name__ == "__main__":
    sys.argv += ["--address", "127.0.0.1", "--port", os.environ["PEER_PORT"], "--timeout", "60000"]
    server = mosec.Server()
    worker = Plain if "PEER_GRAPH" in os.environ else SameParts
    server.append_worker(worker, num=int(os.environ["PEER_WORKERS"]))
    server.run()
