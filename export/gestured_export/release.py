"""Building a release from a run."""

import re
import warnings
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from gestured.cards import NAME_PATTERN, Card
from gestured.engines import Engine
from gestured.engines.embedded import EmbeddedEngine
from gestured.errors import InvalidRequestError, NotFoundError
from gestured.reference import Reference
from gestured.repository import HALF_GRAPH, JOIN, MODEL_FILES, Release, graph_path
from gestured.repository.layout import write_card, write_configs
from gestured.repository.publish import first_created, next_release, publish, staging
from gestured.stages import has_ensemble, stages_of
from gestured_export import graphs
from gestured_export.int8 import check_int8, write_int8
from gestured_export.parity import check_parity, check_stages, expected_probabilities
from gestured_training.checkpoints import VALIDATION_INPUTS, VALIDATION_WINDOWS, Checkpoint
from gestured_training.data.discover import find_recordings
from gestured_training.engine import TorchEngine, parts_of
from gestured_training.evaluate import not_trained_on
from gestured_training.models.network import Network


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
            graphs.write_torchscript(module, example, path)
            with warnings.catch_warnings(action="ignore"):
                scripts[part] = torch.jit.load(path)  # type: ignore[no-untyped-call]
    if has_ensemble(card):
        join = graph_path(stage, release, JOIN, MODEL_FILES["onnx"])
        join.parent.mkdir(parents=True)
        graphs.write_join(card, join)
    write_card(stage, card)
    engine = TorchEngine(card, scripts) if scripts else EmbeddedEngine(stage)
    engine.list_releases()
    return engine


def export(
    run: Path,
    name: str,
    repository: Path,
    runtime: Literal["onnx", "torchscript"] = "onnx",
    int8_data: Path | None = None,
) -> tuple[Card, float]:
    """Publish the next release of `name`. Returns its card and its distance from PyTorch."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise InvalidRequestError("A model's name is up to 64 letters, digits, '-' and '_'.")
    if int8_data and (runtime != "onnx" or find_spec("openvino") is None):
        raise InvalidRequestError("--int8 needs the ONNX format and the 'int8' extra.")
    # A service is probably running beside this, and threads that spin for each other would crawl.
    torch.set_num_threads(1)
    checkpoint = Checkpoint.load(run)
    network = checkpoint.network
    if int8_data and not isinstance(network, Network):
        raise InvalidRequestError("--int8 is not offered for a model that tracks hands.")
    saved = run / (VALIDATION_WINDOWS if isinstance(network, Network) else VALIDATION_INPUTS)
    if not saved.exists():
        raise NotFoundError(f"{run} has no {saved.name} to check the export against.")

    repository = repository.resolve()
    with staging(repository) as stage:
        release = next_release(name, repository)
        card = checkpoint.card.model_copy(
            update=release._asdict()
            | {"runtime": runtime, "format_version": 2, "created": first_created(name, repository)}
        )
        engine = _write_graphs(checkpoint, card, stage)
        if isinstance(network, Network):
            windows = np.load(saved, mmap_mode="r")
            gap = check_parity(engine, card, windows, expected_probabilities(network, windows))
        else:
            with np.load(saved) as inputs:
                gap = check_stages(engine, TorchEngine(card, parts_of(network)), card, inputs)
        if int8_data:
            recordings = find_recordings(int8_data, stage / "data", checkpoint.recipe.protocol)
            write_int8(stage, card, engine, windows)
            check = check_int8(stage, card, not_trained_on(recordings, checkpoint.trained_clips))
            write_card(stage, card := card.model_copy(update={"int8": check}))
        replace(checkpoint, card=card).save(stage / release.head)
        write_configs(stage, card, Reference.measure(engine, card))
        publish(stage, repository, release)
    return card, gap
