"""Stands in for Triton's ONNX Runtime and PyTorch backends, which NVIDIA's wheel leaves out.

Triton still does the scheduling, batching and ensembles, from the production configs.
"""

import json
import os
import pickle
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as triton

TORCHSCRIPT = Path(__file__).resolve().with_name("torchscript.py")


def _load(path: Path, name: str) -> Callable[[Any], Any]:
    if path.suffix == ".onnx":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return lambda batch: session.run(None, {name: batch})[0]

    command = [os.environ["GESTURED_PYTHON"], "-W", "ignore", str(TORCHSCRIPT), str(path)]
    helper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def exchange(*batches: Any) -> Any:
        assert helper.stdin
        assert helper.stdout
        helper.stdin.writelines(map(pickle.dumps, batches))
        helper.stdin.flush()
        return pickle.load(helper.stdout)

    exchange()
    return exchange


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        self._input, self._output = config["input"][0]["name"], config["output"][0]["name"]
        self._batches = config["max_batch_size"] > 0
        folder = Path(args["model_repository"]) / args["model_version"]
        self._run = _load(folder / (config["default_model_filename"] or "model.onnx"), self._input)

    def execute(self, requests: list[Any]) -> list[Any]:
        inputs = [triton.get_input_tensor_by_name(r, self._input).as_numpy() for r in requests]
        if self._batches and len(inputs) > 1:
            ends = np.cumsum([len(rows) for rows in inputs[:-1]])
            outputs = np.split(self._run(np.concatenate(inputs)), ends)
        else:
            outputs = [self._run(rows) for rows in inputs]
        return [triton.InferenceResponse([triton.Tensor(self._output, rows)]) for rows in outputs]
