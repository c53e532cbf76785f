"""The files that stand beside a release's graphs."""

from pathlib import Path

from gestured.cards import Card
from gestured.reference import Reference
from gestured.repository import (
    CARD_FILE,
    CARD_PARAMETER,
    CONFIG_FILE,
    HALF_GRAPH,
    LABELS_FILE,
    REFERENCE_FILE,
    REFERENCE_PARAMETER,
    Release,
    graph_path,
    served_parts,
)
from gestured.repository.configs import ensemble_config, join_config, part_config

GPU_CONFIG = "configs/gpu.pbtxt"
"""Chosen over the plain config by `tritonserver --model-config-name=gpu`."""


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def write_card(repository: Path, card: Card) -> None:
    head = repository / Release.of(card).part("head")
    _write(head / CARD_FILE, card.model_dump_json(indent=2) + "\n")


def write_configs(repository: Path, card: Card, reference: Reference) -> None:
    """The head's config carries the card and the reference, so Triton's clients need no disk."""
    release = Release.of(card)
    head, ensemble = repository / release.part("head"), repository / card.name
    carried = {
        CARD_PARAMETER: card.model_dump_json(),
        REFERENCE_PARAMETER: reference.model_dump_json(),
    }
    for part in served_parts(card):
        folder, parameters = repository / release.part(part), carried if part == "head" else {}
        _write(folder / CONFIG_FILE, part_config(card, part, parameters))
        if graph_path(repository, release, part, HALF_GRAPH).exists():
            _write(folder / GPU_CONFIG, part_config(card, part, parameters, HALF_GRAPH))
    _write(head / REFERENCE_FILE, carried[REFERENCE_PARAMETER] + "\n")
    _write(repository / release.part("join") / CONFIG_FILE, join_config(card))
    _write(ensemble / CONFIG_FILE, ensemble_config(card))
    _write(ensemble / "1" / "README", "Triton needs this folder; git and wheels drop empty ones.\n")
    for folder in (head, ensemble):
        _write(folder / LABELS_FILE, "".join(f"{label}\n" for label in card.labels))
