"""An int8 graph for CPUs, published only if it answers as the full one does on real clips."""

import logging
from collections.abc import Sequence
from pathlib import Path

from onnxruntime import quantization

from gestured.cards import Card, Int8Check
from gestured.engines import Engine, Tensor
from gestured.engines.embedded import EmbeddedEngine
from gestured.errors import InvalidRequestError
from gestured.recognition.jobs import encode, run
from gestured.repository import INPUT, INT8_GRAPH, MODEL_FILES, Release, graph_path
from gestured.stages import HEAD, own_stages
from gestured_export.parity import ParityError
from gestured_training.data.recordings import Recording
from gestured_training.evaluate import judge_all

LEAST_CLIPS, LEAST_AGREEMENT, MOST_LOSS = 30, 0.99, 0.005
CALIBRATION_WINDOWS = 16


class _Batches(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: Sequence[Tensor]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> dict[str, Tensor] | None:
        return next(({INPUT: batch} for batch in self._batches), None)


def write_int8(repository: Path, card: Card, engine: Engine, windows: Tensor) -> None:
    """Quantise the convolutions, with ranges taken from these windows."""
    chosen = [window.copy() for window in windows[:: max(1, len(windows) // CALIBRATION_WINDOWS)]]
    inputs = {"encoder": chosen, HEAD: [run(engine, encode(card, w))[None] for w in chosen]}
    logging.disable(logging.WARNING)  # the quantiser logs advice on the root logger
    try:
        for part in own_stages(card):
            source = graph_path(repository, Release.of(card), part, MODEL_FILES["onnx"])
            quantization.quantize_static(
                source,
                source.with_name(INT8_GRAPH),
                _Batches(inputs[part]),
                op_types_to_quantize=["Conv"],
                per_channel=True,
                # Without VNNI, sums of full-range products overflow.
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
                extra_options={
                    "OpTypesToExcludeOutputQuantization": ["Conv"],
                    "QuantizeBias": False,
                },
            )
    finally:
        logging.disable(logging.NOTSET)


def check_int8(repository: Path, card: Card, recordings: Sequence[Recording]) -> Int8Check:
    answers = []
    for int8 in (False, True):
        engine = EmbeddedEngine(repository, int8=int8)
        engine.list_releases()
        answers.append(
            [one[:2] for result in judge_all(engine, card, recordings) for one in result.answers]
        )
    full, small = answers
    if (clips := len(full)) < LEAST_CLIPS:
        raise InvalidRequestError(
            f"Checking int8 needs {LEAST_CLIPS} clips not trained on; there are {clips}."
        )
    check = Int8Check(
        clips=clips,
        agreement=sum(one == other for one, other in zip(full, small, strict=True)) / clips,
        accuracy_lost=(sum(a == b for a, b in full) - sum(a == b for a, b in small)) / clips,
    )
    if check.agreement < LEAST_AGREEMENT or check.accuracy_lost >= MOST_LOSS:
        raise ParityError(
            f"Nothing was published: in int8, {check.agreement:.1%} of {clips} labels agree and "
            f"accuracy falls by {100 * check.accuracy_lost:.1f} points. Export without --int8."
        )
    return check
