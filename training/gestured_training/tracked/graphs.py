"""The hand tracker's ONNX graphs in PyTorch, which reaches a GPU without another runtime."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

from gestured.engines import Tensor as Array
from gestured.engines.embedded import Graph
from gestured.stages import TRACKER
from gestured.tracking.weights import find_graph

SETTINGS = {"Clip", "Mul", "Reshape", "Resize", "TopK"}
"""Operators whose constant inputs PyTorch takes as numbers."""


def _convolve(
    x: Tensor,
    *weights: Tensor,
    group: int = 1,
    pads: Sequence[int] = (0, 0, 0, 0),
    strides: Sequence[int] = (1, 1),
    **_: Any,
) -> Tensor:
    top, left, bottom, right = pads
    if (top, left) != (bottom, right):
        x, top, left = functional.pad(x, (left, right, top, bottom)), 0, 0
    return functional.conv2d(x, *weights, stride=strides, padding=(top, left), groups=group)  # type: ignore[call-overload,no-any-return]


OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": torch.add,
    "Cast": lambda x, to: x.float(),
    "Clip": torch.clamp,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _convolve,
    "Flatten": lambda x: x.flatten(1),
    "GatherND": lambda x, rows, batch_dims: x.take_along_dim(rows, batch_dims),
    "Gemm": lambda x, weight, bias, **_: functional.linear(x, weight, bias),
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "Identity": lambda x: x,
    "MaxPool": lambda x, kernel_shape, strides, **_: torch.max_pool2d(x, kernel_shape, strides),
    "Mul": torch.mul,
    "Relu": torch.relu,
    "Reshape": lambda x, shape: x.reshape(len(x), *shape[1:]),
    "Resize": lambda x, scales, **_: functional.interpolate(x, None, scales[2:], "bilinear"),
    "Sigmoid": torch.sigmoid,
    "TopK": lambda x, count, axis: x.topk(count[0], axis),
    "Transpose": lambda x, perm: x.permute(perm),
}


class TorchGraph:
    """Only the operators that those two graphs use, as they use them."""

    def __init__(self, path: Path, device: str) -> None:
        graph = onnx.load(path).graph
        arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self._input, self._output = graph.input[0].name, graph.output[0].name
        self._constants: dict[str, Any] = {}
        self._steps = []
        for node in graph.node:
            inputs = list(filter(None, node.input))
            for name in arrays.keys() & inputs:
                value = torch.tensor(arrays[name])
                is_setting = node.op_type in SETTINGS
                self._constants[name] = value.tolist() if is_setting else value.to(device)
            attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
            self._steps.append((OPERATORS[node.op_type], inputs, attributes, list(node.output)))

    def __call__(self, pictures: Tensor) -> Tensor:
        values = self._constants | {self._input: pictures}
        for operator, inputs, attributes, outputs in self._steps:
            result = operator(*(values[name] for name in inputs), **attributes)
            values.update(zip(outputs, result if len(outputs) > 1 else [result], strict=True))
        output: Tensor = values[self._output]
        return output


@cache
def graph_on(device: str, stage: str) -> Graph:
    """One of the tracker's stages. Batches are padded to the few sizes that suit cuDNN."""
    graph, sizes = TorchGraph(find_graph(stage), device), TRACKER[stage].gpu_batches

    @torch.inference_mode()
    def run(batch: Array) -> Array:
        rows = np.arange(next(size for size in sizes if size >= len(batch))) % len(batch)
        return graph(torch.from_numpy(batch[rows]).to(device))[: len(batch)].cpu().numpy()

    return run
