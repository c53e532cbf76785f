"""The model repository: where it is, what is in it, and what its parts are called.

A release is an immutable set of Triton models, `NAME.VERSION.PART`. The plain `NAME` is an ensemble
of the serving release, for stock Triton clients. A model that tracks hands has none: its tracking
is state in the gateway.
"""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from gestured.cards import NAME_PATTERN, Card
from gestured.errors import NotFoundError, UnavailableError, explain
from gestured.machine import data_folder
from gestured.stages import HEAD, TRACKER_VERSION, stages_of

JOIN = "join"
"""A part that only the ensemble uses. The other parts are the card's stages."""
CARD_FILE, CONFIG_FILE, LABELS_FILE = "card.json", "config.pbtxt", "labels.txt"
REFERENCE_FILE, WEIGHTS_FILE = "reference.json", "model.safetensors"
HALF_GRAPH, INT8_GRAPH = "model.fp16.onnx", "model.int8.onnx"
CARD_PARAMETER = "gestured_card"
MODEL_FILES = {"onnx": "model.onnx", "torchscript": "model.pt"}
REFERENCE_PARAMETER = "gestured_reference"
# Triton's PyTorch backend finds tensors by the number in their names.
INPUT, OUTPUT = "input__0", "output__0"
# Old enough for the ONNX Runtime in any Triton image of the last few years.
OPSET, IR_VERSION = 18, 10

_HEAD = re.compile(rf"({NAME_PATTERN[1:-1]})\.([1-9][0-9]*)\.head")
_PACKAGED = Path(__file__).parents[1] / "model_repository"


class Release(NamedTuple):
    name: str
    version: int

    @classmethod
    def of(cls, card: Card) -> Release:
        return cls(card.name, card.version)

    def part(self, part: str) -> str:
        return f"{self.name}.{self.version}.{part}"

    @property
    def head(self) -> str:
        return self.part(HEAD)


TRACKER_RELEASE = Release("tracker", TRACKER_VERSION)


def graph_path(repository: Path, release: Release, part: str, file: str) -> Path:
    return repository / release.part(part) / "1" / file


def triton_model(card: Card, stage: str) -> str:
    return (TRACKER_RELEASE if stages_of(card)[stage].shared else Release.of(card)).part(stage)


def releases_among(model_names: Iterable[str]) -> list[Release]:
    """Newest first. The head is published last, so it stands for its release."""
    matches = filter(None, map(_HEAD.fullmatch, model_names))
    return sorted((Release(match[1], int(match[2])) for match in matches), reverse=True)


def shipped_repository() -> Path:
    return _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3] / "model_repository"


def own_repository() -> Path:
    """Where exports go by default: the checkout's repository, or one in the user's data folder."""
    return data_folder() / "model_repository" if _PACKAGED.is_dir() else shipped_repository()


def find_releases(repository: Path | None) -> dict[Release, Path]:
    """Each release's repository, newest first. By default, the shipped models and the user's."""
    if repository is not None and not repository.is_dir():
        raise NotFoundError(f"The model repository {repository} does not exist.")
    found = {
        release: folder
        for folder in ([repository] if repository else [shipped_repository(), own_repository()])
        for release in releases_among(path.name for path in folder.glob("*.head"))
    }
    return dict(sorted(found.items(), reverse=True))


def is_run(name: str) -> bool:
    return (Path(name) / WEIGHTS_FILE).exists()


def is_on_trial(head: Path) -> bool:
    with contextlib.suppress(OSError, ValidationError):
        return Card.model_validate_json((head / CARD_FILE).read_bytes()).trial is not None
    return False


def find_release(name: str, repository: Path | None) -> Path:
    """The head's folder, which holds the card and the weights, for `NAME.VERSION` or for the
    serving release of `NAME`."""
    releases = find_releases(repository)
    heads = [
        folder / release.head
        for release, folder in releases.items()
        if name in (release.name, f"{release.name}.{release.version}")
    ]
    if heads:
        return min(heads, key=is_on_trial)
    known = ", ".join(sorted({release.name for release in releases})) or "none"
    raise NotFoundError(f"{name} is neither a finished run nor a model. Models: {known}.")


def parse_card(text: str | bytes, release: Release) -> Card:
    try:
        card = Card.model_validate_json(text)
    except ValidationError as error:
        raise UnavailableError(f"its card cannot be read ({explain(error.errors())})") from error
    if Release.of(card) != release:
        raise UnavailableError(f"its card belongs to {card.name} version {card.version}")
    return card
