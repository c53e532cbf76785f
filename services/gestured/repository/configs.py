"""Triton's configuration for each part of a release."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig
from tritonclient.utils import np_to_triton_dtype

from gestured.cards import Card
from gestured.repository import INPUT, JOIN, LABELS_FILE, MODEL_FILES, OUTPUT, Release
from gestured.stages import HEAD, Port, Stage, stages_of

BACKENDS = {"onnx": "onnxruntime", "torchscript": "pytorch"}
SEARCH_PARAMETER, HEURISTIC = "cudnn_conv_algo_search", "1"
ONNX_PARAMETERS = {
    # By default cuDNN tries every algorithm, and does so again at each change of batch size.
    SEARCH_PARAMETER: HEURISTIC,
    # By default each model has a pool as large as the machine, whose threads spin while idle.
    "intra_op_thread_count": "1",
    "inter_op_thread_count": "1",
}


def _tensor(name: str, port: Port) -> dict[str, Any]:
    return {
        "name": name,
        "data_type": f"TYPE_{np_to_triton_dtype(np.dtype(port.dtype))}",
        "dims": port.shape,
    }


def _text(**fields: object) -> str:
    config = ModelConfig(**fields)
    return text_format.MessageToString(config, use_short_repeated_primitives=True)


def stage_config(
    name: str, stage: Stage, runtime: str, carried: Mapping[str, str], gpu_graph: str | None = None
) -> str:
    """With `gpu_graph`, a config that loads that file on every GPU, and fails if there is none."""
    parameters = {**carried, **(ONNX_PARAMETERS if runtime == "onnx" else {})}
    given, made = _tensor(INPUT, stage.takes), _tensor(OUTPUT, stage.gives)
    if stage.labelled:
        made["label_filename"] = LABELS_FILE
    zeros = {"data_type": given["data_type"], "dims": given["dims"], "zero_data": True}
    return _text(
        name=name,
        backend=BACKENDS[runtime],
        default_model_filename=gpu_graph or MODEL_FILES[runtime],
        max_batch_size=stage.max_batch,
        input=[given],
        output=[made],
        # No queue delay: batches form while an instance is busy, so a lone request never waits.
        dynamic_batching={"preferred_batch_size": stage.gpu_batches} if gpu_graph else {},
        # With no kind, Triton puts this on every GPU, or on the CPU if there is none.
        instance_group=[{"count": 1, "kind": "KIND_GPU"} if gpu_graph else {"count": 1}],
        model_warmup=[
            {"name": f"batch of {size}", "batch_size": size, "inputs": {INPUT: zeros}}
            for size in (stage.gpu_batches[::-1] if gpu_graph else stage.usual_batches)
        ],
        parameters={key: {"string_value": value} for key, value in parameters.items()},
    )


def join_config(card: Card) -> str:
    """Turns a batch of frames into a batch of one window."""
    window = stages_of(card)[HEAD].takes
    return _text(
        name=Release.of(card).part(JOIN),
        backend=BACKENDS["onnx"],
        input=[_tensor(INPUT, window)],
        output=[_tensor(OUTPUT, window._replace(shape=(1, *window.shape)))],
        instance_group=[{"count": 1, "kind": "KIND_CPU"}],
        parameters={key: {"string_value": value} for key, value in ONNX_PARAMETERS.items()},
    )


def ensemble_config(card: Card) -> str:
    """One window of prepared `frames` to `probabilities`, through each stage in turn."""
    *before, _ = stages_of(card)
    tensors = ["frames", *["features"] * len(before), "window", "probabilities"]
    scores = _tensor("probabilities", Port("float32", (1, len(card.labels))))
    return _text(
        name=card.name,
        platform="ensemble",
        input=[_tensor("frames", Port("uint8", (card.input.frames, *card.input.frame_shape)))],
        output=[scores | {"label_filename": LABELS_FILE}],
        ensemble_scheduling={
            "step": [
                {
                    "model_name": Release.of(card).part(part),
                    "model_version": -1,
                    "input_map": {INPUT: given},
                    "output_map": {OUTPUT: made},
                }
                for part, (given, made) in zip(
                    [*before, JOIN, HEAD], pairwise(tensors), strict=True
                )
            ]
        },
    )
