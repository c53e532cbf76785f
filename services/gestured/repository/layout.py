"""The files that stand beside a release's graphs."""

from functools import partial
from pathlib import Path

from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig

from gestured.cards import Card
from gestured.errors import UnavailableError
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
    parse_card,
)
from gestured.repository.configs import ensemble_config, join_config, stage_config
from gestured.stages import HEAD, TRACKER, has_ensemble, own_stages
from gestured.tracking.weights import NOTICE, find_graph

GPU_CONFIG = "configs/gpu.pbtxt"
"""Chosen over the plain config by `tritonserver --model-config-name=gpu`."""


def _write(path: Path, content: str | bytes) -> bool:
    """A file that is already right is left alone, so that a Triton does not load it again."""
    content = content.encode() if isinstance(content, str) else content
    if path.exists() and path.read_bytes() == content:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return True


def write_card(repository: Path, card: Card) -> None:
    head = repository / Release.of(card).head
    _write(head / CARD_FILE, card.model_dump_json(indent=2) + "\n")


def _write_stage_configs(repository: Path, card: Card, card_text: str, reference: str) -> bool:
    """The head's config carries the card and the reference, so Triton's clients need no disk."""
    release, files = Release.of(card), {}
    carried = {CARD_PARAMETER: card_text, REFERENCE_PARAMETER: reference}
    for name, stage in own_stages(card).items():
        model = release.part(name)
        config = partial(stage_config, model, stage, card.runtime, carried if name == HEAD else {})
        has_half = graph_path(repository, release, name, HALF_GRAPH).exists()
        files[repository / model / CONFIG_FILE] = config()
        files[repository / model / GPU_CONFIG] = config(
            HALF_GRAPH if has_half else MODEL_FILES[card.runtime]
        )
    if has_ensemble(card):
        files[repository / release.part(JOIN) / CONFIG_FILE] = join_config(card)
    return sum(_write(path, text) for path, text in files.items()) > 0


def write_configs(repository: Path, card: Card, reference: Reference) -> None:
    head, labels = repository / Release.of(card).head, "".join(f"{n}\n" for n in card.labels)
    expected = reference.model_dump_json(exclude_defaults=True)
    _write_stage_configs(repository, card, card.model_dump_json(), expected)
    _write(head / REFERENCE_FILE, expected + "\n")
    _write(head / LABELS_FILE, labels)
    if has_ensemble(card) and not card.trial:
        ensemble = repository / card.name
        _write(ensemble / CONFIG_FILE, ensemble_config(card))
        _write(ensemble / LABELS_FILE, labels)
        _write(
            ensemble / "1" / "README", "Triton needs this folder; git and wheels drop empty ones.\n"
        )


def upgrade_configs(repository: Path, release: Release) -> bool:
    """Give a stored release today's configs, and say whether any changed. What the config carries
    is kept word for word, so that the gateway which wrote it can still read it."""
    head = repository / release.head
    try:
        carried = text_format.Parse((head / CONFIG_FILE).read_bytes(), ModelConfig()).parameters
    except text_format.ParseError as error:
        raise UnavailableError(f"its config cannot be read ({error})") from error
    texts = [carried[name].string_value for name in (CARD_PARAMETER, REFERENCE_PARAMETER)]
    return _write_stage_configs(repository, parse_card(texts[0], release), *texts)


def write_tracker(repository: Path) -> None:
    """The hand tracker as Triton models."""
    for name, stage in TRACKER.items():
        model, file = TRACKER_RELEASE.part(name), MODEL_FILES["onnx"]
        _write(graph_path(repository, TRACKER_RELEASE, name, file), find_graph(name).read_bytes())
        _write(repository / model / "NOTICE", NOTICE)
        _write(repository / model / GPU_CONFIG, stage_config(model, stage, "onnx", {}, file))
        _write(repository / model / CONFIG_FILE, stage_config(model, stage, "onnx", {}))
