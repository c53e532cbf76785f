"""A release's int8 graphs on OpenVINO, which fuses them better than ONNX Runtime does."""

import sys
import threading
from pathlib import Path

from gestured.engines import Tensor

# OpenVINO's converter would load its telemetry package. This makes that import fail, as it does
# where the package is absent, so there is nothing in the process that could send anything.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402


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
        self._model = openvino.Core().compile_model(path, "CPU", options)
        self._local = threading.local()

    def __call__(self, batch: Tensor) -> Tensor:
        if not hasattr(self._local, "request"):
            self._local.request = self._model.create_infer_request()
        output: Tensor = self._local.request.infer([batch], share_inputs=batch.flags.writeable)[0]
        return output
