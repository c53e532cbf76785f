"""The files that stand beside a release's graphs."""

from functools import partial
from pathlib import Path

from gestured.cards import Card
from gestured.reference import Reference
from gestured.repository import (
    CARD_FILE,
    CARD_PARAMETER,
    CONFIG_FILE,
    HALF_GRAPH,
    JOIN,
    LABELS_FILE,
    MODEL_FILES,
    REFERENCE_FILE,
    REFERENCE_PARAMETER,
    TRACKER_RELEASE,
    Release,
    graph_path,
)
from gestured.repository.configs import ensemble_config, join_config, stage_config
from gestured.stages import HEAD, TRACKER, has_ensemble, own_stages
from gestured.tracking.weights import NOTICE, find_graph

GPU_CONFIG = "configs/gpu.pbtxt"
"""Chosen over the plain config by `tritonserver --model-config-name=gpu`."""


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def write_card(repository: Path, card: Card) -> None:
    head = repository / Release.of(card).head
    _write(head / CARD_FILE, card.model_dump_json(indent=2) + "\n")


def write_configs(repository: Path, card: Card, reference: Reference) -> None:
    """The head's config carries the card and the reference, so Triton's clients need no disk."""
    release = Release.of(card)
    head, labels = repository / release.head, "".join(f"{label}\n" for label in card.labels)
    carried = {
        CARD_PARAMETER: card.model_dump_json(),
        REFERENCE_PARAMETER: reference.model_dump_json(exclude_defaults=True),
    }
    for name, stage in own_stages(card).items():
        model = release.part(name)
        config = partial(stage_config, model, stage, card.runtime, carried if name == HEAD else {})
        _write(repository / model / CONFIG_FILE, config())
        if graph_path(repository, release, name, HALF_GRAPH).exists():
            _write(repository / model / GPU_CONFIG, config(HALF_GRAPH))
    _write(head / REFERENCE_FILE, carried[REFERENCE_PARAMETER] + "\n")
    _write(head / LABELS_FILE, labels)
    if has_ensemble(card):
        _write(repository / release.part(JOIN) / CONFIG_FILE, join_config(card))
    if has_ensemble(card) and not card.trial:
        ensemble = repository / card.name
        _write(ensemble / CONFIG_FILE, ensemble_config(card))
        _write(ensemble / LABELS_FILE, labels)
        _write(
            ensemble / "1" / "README", "Triton needs this folder; git and wheels drop empty ones.\n"
        )


def write_tracker(repository: Path) -> None:
    """The hand tracker as Triton models. Files that are already right are left alone, so that a
    Triton which is watching does not load them again."""
    for name, stage in TRACKER.items():
        source, model = find_graph(name), TRACKER_RELEASE.part(name)
        files = {
            graph_path(repository, TRACKER_RELEASE, name, MODEL_FILES["onnx"]): source.read_bytes(),
            repository / model / "NOTICE": NOTICE.encode(),
            repository / model / CONFIG_FILE: stage_config(model, stage, "onnx", {}).encode(),
        }
        for path, content in files.items():
            if not path.exists() or path.read_bytes() != content:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
