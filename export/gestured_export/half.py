"""Checking the FP16 graphs, which GPUs serve, on a machine that may have none."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from gestured.engines import Tensor
from gestured.repository import INPUT, OUTPUT

TOLERANCE = 0.03
"""On probabilities; and on features, as a share of the largest."""


def _session(path: Path) -> onnxruntime.InferenceSession:
    """A CPU computes in FP32 between a graph's ends, which would hide an overflow. So every FP16
    tensor is made an output, and has to be rounded."""
    model = onnx.shape_inference.infer_shapes(onnx.load(path))
    graph, made = model.graph, {name for node in model.graph.node for name in node.output}
    graph.output.extend(
        value
        for value in graph.value_info
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
        and value.name in made - {OUTPUT}
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def fault_in(path: Path, inputs: Tensor, expected: Tensor) -> str | None:
    """Why this graph should not be served."""
    try:
        session = _session(path)
        for given, wanted in zip(inputs, expected.astype(np.float32), strict=True):
            output, *inner = session.run(None, {INPUT: given[None]})
            if not all(np.isfinite(tensor).all() for tensor in inner):
                return "overflows"
            gap = np.abs(output[0] - wanted).max() / max(1, np.abs(wanted).max())
            if not gap <= TOLERANCE:
                return f"differs from PyTorch by {gap:.2g}"
    except Exception as error:  # the runtime's errors share no base class
        return f"does not run ({error!s:.200})"
    return None
