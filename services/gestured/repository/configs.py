"""Triton's configuration for each part of a release."""

from collections.abc import Mapping
from typing import Any

from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig

from gestured.cards import Card
from gestured.repository import INPUT, LABELS_FILE, MAX_BATCH, MODEL_FILES, OUTPUT, Part, Release

BACKENDS = {"onnx": "onnxruntime", "torchscript": "pytorch"}


def _tensor(name: str, kind: str, *dims: int) -> dict[str, Any]:
    return {"name": name, "data_type": f"TYPE_{kind}", "dims": dims}


def _scores(name: str, *dims: int) -> dict[str, Any]:
    return _tensor(name, "FP32", *dims) | {"label_filename": LABELS_FILE}


def _text(**fields: object) -> str:
    config = ModelConfig(**fields)
    return text_format.MessageToString(config, use_short_repeated_primitives=True)


def part_config(
    card: Card, part: Part, parameters: Mapping[str, str], graph: str | None = None
) -> str:
    """The encoder batches frames, so clips of any length and live streams share its batches."""
    spec, features = card.input, card.feature_shape
    if part == "encoder":
        assert features is not None
        given, made = _tensor(INPUT, "UINT8", *spec.frame_shape), _tensor(OUTPUT, "FP16", *features)
    else:
        given = _tensor(
            INPUT, "FP16" if features else "UINT8", spec.frames, *features or spec.frame_shape
        )
        made = _scores(OUTPUT, len(card.labels))
    zeros = {"data_type": given["data_type"], "dims": given["dims"], "zero_data": True}
    return _text(
        name=Release.of(card).part(part),
        backend=BACKENDS[card.runtime],
        default_model_filename=graph or MODEL_FILES[card.runtime],
        max_batch_size=MAX_BATCH[part],
        input=[given],
        output=[made],
        # No queue delay: batches form while an instance is busy, so a lone request never waits.
        dynamic_batching={},
        # With no kind, Triton puts this on every GPU, or on the CPU if there is none.
        instance_group=[{"count": 1}],
        model_warmup=[
            {"name": f"batch of {size}", "batch_size": size, "inputs": {INPUT: zeros}}
            for size in ((1, spec.frames) if part == "encoder" else (1,))
        ],
        parameters={key: {"string_value": value} for key, value in parameters.items()},
    )


def join_config(card: Card) -> str:
    """Turns a batch of frames into a batch of one window."""
    kind = "FP16" if card.feature_shape else "UINT8"
    dims = card.input.frames, *(card.feature_shape or card.input.frame_shape)
    return _text(
        name=Release.of(card).part("join"),
        backend=BACKENDS["onnx"],
        input=[_tensor(INPUT, kind, *dims)],
        output=[_tensor(OUTPUT, kind, 1, *dims)],
        instance_group=[{"count": 1, "kind": "KIND_CPU"}],
    )


def ensemble_config(card: Card) -> str:
    """One window of prepared `frames` to `probabilities`."""
    steps: list[tuple[Part, str, str]] = [
        ("encoder", "frames", "features"),
        ("join", "features" if card.feature_shape else "frames", "window"),
        ("head", "window", "probabilities"),
    ]
    return _text(
        name=card.name,
        platform="ensemble",
        input=[_tensor("frames", "UINT8", card.input.frames, *card.input.frame_shape)],
        output=[_scores("probabilities", 1, len(card.labels))],
        ensemble_scheduling={
            "step": [
                {
                    "model_name": Release.of(card).part(part),
                    "model_version": -1,
                    "input_map": {INPUT: given},
                    "output_map": {OUTPUT: made},
                }
                for part, given, made in steps[0 if card.feature_shape else 1 :]
            ]
        },
    )
