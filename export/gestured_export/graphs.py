"""Writing a network's parts as ONNX or TorchScript."""

import logging
import warnings
from pathlib import Path

import onnx
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxscript import optimizer
from torch import nn
from torch.jit._serialization import load
from torch.jit._trace import trace

from gestured.cards import Card
from gestured.repository import INPUT, IR_VERSION, OPSET, OUTPUT
from gestured.stages import HEAD, Stage, stages_of


def example_input(stage: Stage) -> torch.Tensor:
    """A batch of two: one of one would be taken for a constant."""
    return torch.zeros(2, *stage.takes.shape, dtype=getattr(torch, stage.takes.dtype))


def write_onnx(module: nn.Module, example: torch.Tensor, path: Path) -> None:
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module,
            (example,),
            input_names=[INPUT],
            output_names=[OUTPUT],
            opset_version=OPSET,
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    assert program is not None
    # By default only small constants are folded, which leaves large kernels to be summed and scaled
    # at load time, and hides them from the quantiser.
    optimizer.optimize(program.model, input_size_limit=2**31, output_size_limit=2**31)
    # The exporter notes a stack trace, with the paths of this machine, on every node.
    ClearMetadataAndDocStringPass()(program.model)
    program.save(path, external_data=False)


def write_half(source: Path, target: Path) -> None:
    """The same graph, with the same input and output types, computing in FP16."""
    onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), target)


def write_torchscript(module: nn.Module, example: torch.Tensor, path: Path) -> nn.Module:
    """Returns what the file holds."""
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        trace(module, example).save(str(path))  # type: ignore[no-untyped-call]
        script: nn.Module = load(path)  # type: ignore[no-untyped-call]
    return script


def write_join(card: Card, path: Path) -> None:
    window = example_input(stages_of(card)[HEAD]).numpy()
    kind, dims = onnx.helper.np_dtype_to_tensor_dtype(window.dtype), window.shape[1:]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Unsqueeze", [INPUT, "axes"], [OUTPUT])],
        "join",
        [onnx.helper.make_tensor_value_info(INPUT, kind, dims)],
        [onnx.helper.make_tensor_value_info(OUTPUT, kind, (1, *dims))],
        [onnx.helper.make_tensor("axes", onnx.TensorProto.INT64, [1], [0])],
    )
    opsets = [onnx.helper.make_opsetid("", OPSET)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION), path)
