"""A release's int8 graphs on OpenVINO, which fuses them better than ONNX Runtime does."""

import sys
import threading
from pathlib import Path

import numpy as np

from gestured.engines import Tensor

# OpenVINO's converter would load its telemetry package. This makes that import fail, as it does
# where the package is absent, so there is nothing in the process that could send anything.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

_first_use = threading.Lock()
FRAMES_AT_ONCE = 6
"""Enough to fill the vector units, and few enough to stay in the cache."""


class Int8Graph:
    """Each call runs on one thread, and `threads` calls can run at once."""

    def __init__(self, path: Path, threads: int) -> None:
        options = {
            "INFERENCE_NUM_THREADS": threads,
            "NUM_STREAMS": threads,
            "ENABLE_CPU_PINNING": False,
            # What is not int8 stays in fp32, as it was when export checked it.
            "INFERENCE_PRECISION_HINT": "f32",
        }
        core = openvino.Core()
        model = core.read_model(path)
        row = list(model.input().partial_shape)[1:]
        # Fixed shapes run faster than a free batch size. A window is large enough by itself.
        self._models = {}
        for size in (FRAMES_AT_ONCE, 1) if len(row) == 3 else (1,):
            model.reshape([size, *row])
            self._models[size] = core.compile_model(model, "CPU", options)
        self._local = threading.local()
        # OpenVINO sets itself up during its first call, and two such calls at once deadlock.
        with _first_use:
            dtype = model.input().element_type.to_dtype()
            self(np.zeros((sum(self._models), *(side.get_length() for side in row)), dtype))

    def __call__(self, batch: Tensor) -> Tensor:
        if not hasattr(self._local, "requests"):
            self._local.requests = {n: m.create_infer_request() for n, m in self._models.items()}
        outputs = []
        for size, request in self._local.requests.items():
            while len(batch) >= size:
                outputs.append(request.infer([batch[:size]], share_inputs=True)[0])
                batch = batch[size:]
        return np.concatenate(outputs)
