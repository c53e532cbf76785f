"""LitServe with a worker process on each core, over OpenCV and eager PyTorch."""

import os
import tempfile
from pathlib import Path
from typing import Any

import cv2
import litserve
import numpy as np
import torch
from fastapi import Request

from gestured_training.checkpoints import Checkpoint

FRAMES, SIDE = 30, 224


class RawBody:
    """LitServe reads a body as JSON or a form; this hands it the clip with neither's cost."""

    def __init__(self, app: Any) -> None:
        self._app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            await self._app(scope, receive, send)
            return
        with tempfile.NamedTemporaryFile(suffix=".mp4") as file:  # OpenCV reads files
            file.write(await Request(scope, receive).body())
            file.flush()

            async def path() -> dict[str, object]:
                return {"type": "http.request", "body": f'{{"path": "{file.name}"}}'.encode()}

            await self._app(
                scope | {"headers": [(b"content-type", b"application/json")]}, path, send
            )


class Api(litserve.LitAPI):  # type: ignore[misc]
    def setup(self, device: str) -> None:
        torch.set_num_threads(1)
        cv2.setNumThreads(0)
        self._network = Checkpoint.load(Path(os.environ["PEER_RUN"])).network

    def decode_request(self, request: dict[str, str]) -> torch.Tensor:
        video = cv2.VideoCapture(request["path"], cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        count, frames = int(video.get(cv2.CAP_PROP_FRAME_COUNT)), []
        wanted = {index * count // FRAMES for index in range(FRAMES)}
        for index in range(max(wanted) + 1):
            if video.grab() and index in wanted:
                frames.append(cv2.resize(video.retrieve()[1], (SIDE, SIDE))[..., ::-1])
        video.release()
        return torch.from_numpy(np.stack(frames))[None]

    def predict(self, window: torch.Tensor) -> dict[str, object]:
        with torch.inference_mode():
            probabilities = self._network(window)[0]
        return {
            "label": f"class_{int(probabilities.argmax()):02}",
            "probabilities": probabilities.tolist(),
        }


if __name__ == "__main__":
    workers = int(os.environ["PEER_WORKERS"])
    server = litserve.LitServer(
        Api(), accelerator="cpu", workers_per_device=workers, middlewares=[RawBody]
    )
    server.run("127.0.0.1", int(os.environ["PEER_PORT"]), 1, "warning", generate_client_file=False)
