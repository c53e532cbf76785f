"""Building a release from a run."""

import re
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from gestured.cards import NAME_PATTERN, Card
from gestured.console import console
from gestured.engines import Engine, Tensor
from gestured.engines.embedded import EmbeddedEngine
from gestured.errors import InvalidRequestError, NotFoundError
from gestured.reference import Reference, pattern
from gestured.repository import HALF_GRAPH, JOIN, MODEL_FILES, Release, graph_path
from gestured.repository.layout import write_card, write_configs
from gestured.repository.publish import first_created, next_release, publish, staging
from gestured.repository.rollout import history, trial_of
from gestured.stages import HEAD, MOST_WINDOWS, has_ensemble, own_stages, stages_of
from gestured_export import graphs, half
from gestured_export.gate import check_against
from gestured_export.int8 import check_int8, write_int8
from gestured_export.parity import check_parity, check_stages, expected_probabilities
from gestured_training.checkpoints import VALIDATION_INPUTS, VALIDATION_WINDOWS, Checkpoint
from gestured_training.data.discover import find_recordings
from gestured_training.engine import TorchEngine, parts_of
from gestured_training.evaluate import not_trained_on

FEW_WINDOWS = 4


def _write_graphs(checkpoint: Checkpoint, card: Card, stage: Path) -> Engine:
    """Write the graphs, and return an engine that runs them from those files."""
    release, scripts = Release.of(card), {}
    for part, module in parts_of(checkpoint.network).items():
        path = graph_path(stage, release, part, MODEL_FILES[card.runtime])
        path.parent.mkdir(parents=True)
        example = graphs.example_input(stages_of(card)[part])
        if card.runtime == "onnx":
            graphs.write_onnx(module, example, path)
            graphs.write_half(path, path.with_name(HALF_GRAPH))
        else:
            scripts[part] = graphs.write_torchscript(module, example, path)
    if has_ensemble(card):
        join = graph_path(stage, release, JOIN, MODEL_FILES["onnx"])
        join.parent.mkdir(parents=True)
        graphs.write_join(card, join)
    write_card(stage, card)
    engine = TorchEngine(card, scripts) if scripts else EmbeddedEngine(stage)
    engine.list_releases()
    return engine


def _windows(run: Path, card: Card) -> Tensor:
    """Validation windows. A run that kept no pictures is checked on the test pattern."""
    saved = run / VALIDATION_WINDOWS
    return np.load(saved, mmap_mode="r") if saved.exists() else pattern(card.input)[None]


def _stage_inputs(run: Path, checkpoint: Checkpoint, source: Engine) -> dict[str, Tensor]:
    card, stages = checkpoint.card, own_stages(checkpoint.card)
    if (run / VALIDATION_INPUTS).exists():
        with np.load(run / VALIDATION_INPUTS) as inputs:
            return dict(inputs)
    kept = [example.parts[0] for example in checkpoint.examples]
    kept = kept[: MOST_WINDOWS // 2] + kept[:: max(1, len(kept) // MOST_WINDOWS)]
    if card.input.patch:
        if not kept:
            raise NotFoundError(f"{run} has no {VALIDATION_INPUTS} to check the export against.")
        inputs = {"encoder": pattern(card.input)}
        for name in ("summary", HEAD):
            length = stages[name].takes.shape[0]
            inputs[name] = np.stack(
                [np.pad(rows, ((length, 0), (0, 0)))[-length:] for rows in kept]
            )
        return inputs
    windows = np.array(_windows(run, card)[:FEW_WINDOWS])
    if "encoder" not in stages:
        return {HEAD: windows}
    encoded = [source.run(card, "encoder", window) for window in windows]
    return {"encoder": windows[0], HEAD: np.stack(encoded + kept)}


def _check_graphs(
    run: Path, checkpoint: Checkpoint, card: Card, engine: Engine, stage: Path
) -> float:
    """Returns the distance from PyTorch. An FP16 graph that fails is left out."""
    source = TorchEngine(card, parts_of(checkpoint.network))
    inputs, gap = _stage_inputs(run, checkpoint, source), 0.0
    if has_ensemble(card):
        windows = _windows(run, card)
        gap = check_parity(
            engine, card, windows, expected_probabilities(checkpoint.network, windows)
        )
    if checkpoint.examples or not has_ensemble(card):
        gap = max(gap, check_stages(engine, source, card, inputs))
    for part, given in inputs.items():
        path = graph_path(stage, Release.of(card), part, HALF_GRAPH)
        if path.exists() and (fault := half.fault_in(path, given, source.run(card, part, given))):
            path.unlink()
            console.print(f"In FP16 the {part} {fault}, so GPUs will run it in FP32.")
    return gap


def _admit(checkpoint: Checkpoint, name: str, repository: Path, share: float, force: bool) -> None:
    serving = next((r.head for r in history(name, repository) if not r.on_trial), None)
    if serving is None and share < 100:
        raise InvalidRequestError(f"--share needs a release of {name} to share callers with.")
    if serving and not force:
        check_against(serving, checkpoint)


def export(
    run: Path,
    name: str,
    repository: Path,
    runtime: Literal["onnx", "torchscript"] = "onnx",
    int8_data: Path | None = None,
    share: float = 100,
    force: bool = False,
) -> tuple[Card, float]:
    """Publish the next release of `name`. Returns its card and its distance from PyTorch."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise InvalidRequestError("A model's name is up to 64 letters, digits, '-' and '_'.")
    if int8_data and (runtime != "onnx" or find_spec("openvino") is None):
        raise InvalidRequestError("--int8 needs the ONNX format and the 'int8' extra.")
    # A service is probably running beside this, and threads that spin for each other would crawl.
    torch.set_num_threads(1)
    checkpoint = Checkpoint.load(run)
    if int8_data and checkpoint.card.input.patch:
        raise InvalidRequestError("--int8 is not offered for a model that tracks hands.")
    if int8_data and not (run / VALIDATION_WINDOWS).exists():
        raise NotFoundError(
            f"{run} has no {VALIDATION_WINDOWS}, which --int8 takes its ranges from."
        )

    repository = repository.resolve()
    with staging(repository) as stage:
        release = next_release(name, repository)
        changes = {
            "runtime": runtime,
            "format_version": 2,
            "created": first_created(name, repository),
            "trial": trial_of(share, release.version),
            "int8": None,
        }
        card = checkpoint.card.model_copy(update=release._asdict() | changes)
        _admit(checkpoint, name, repository, share, force)
        engine = _write_graphs(checkpoint, card, stage)
        gap = _check_graphs(run, checkpoint, card, engine, stage)
        if int8_data:
            recordings = find_recordings(int8_data, stage / "data", checkpoint.recipe.protocol)
            write_int8(stage, card, engine, _windows(run, card))
            check = check_int8(stage, card, not_trained_on(recordings, checkpoint.trained_clips))
            write_card(stage, card := card.model_copy(update={"int8": check}))
        replace(checkpoint, card=card).save(stage / release.head)
        write_configs(stage, card, Reference.measure(engine, card))
        publish(stage, repository, release)
    return card, gap
