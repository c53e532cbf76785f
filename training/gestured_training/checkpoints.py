"""A trained model in one safetensors file, with its recipe and card as metadata."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from gestured.cards import Card
from gestured.errors import InvalidRequestError, NotFoundError
from gestured.repository import find_release
from gestured_training.data.labels import Labels
from gestured_training.models import AnyNetwork, build_any
from gestured_training.models.network import Network
from gestured_training.recipe import Recipe

FORMAT_VERSION, READABLE_VERSIONS = "2", ("1", "2")
WEIGHTS = "model.safetensors"
VALIDATION_WINDOWS = "validation.npy"
VALIDATION_INPUTS = "validation.npz"
"""In its place, for a model that tracks hands: some of each stage's inputs."""


def is_run(name: str) -> bool:
    return (Path(name) / WEIGHTS).exists()


def network_for(recipe: Recipe, labels: Labels) -> AnyNetwork:
    return build_any(
        recipe, len(labels.names), labels.permutation if recipe.average_mirror else None
    )


def card_for(recipe: Recipe, labels: Labels, network: AnyNetwork) -> Card:
    with torch.inference_mode():
        features = network.encode(torch.zeros(1, *recipe.input.frame_shape, dtype=torch.uint8))
    splits = not isinstance(network, Network) or network.splits
    kinds = {
        kind: tuple(label for label in getattr(recipe.spotter, kind) if label in labels.names)
        for kind in ("sustained", "held", "turning")
    }
    return Card(
        name="run",
        version=1,
        description=recipe.description,
        family=recipe.model.family,
        labels=labels.names,
        none_label=labels.none,
        mirror_pairs=labels.pairs,
        input=recipe.input,
        feature_shape=tuple(features.shape[1:]) if splits else None,
        spotter=recipe.spotter.model_copy(update=kinds),
    )


@dataclass(frozen=True)
class Checkpoint:
    network: AnyNetwork
    recipe: Recipe
    card: Card
    trained_clips: frozenset[str]
    """Fingerprints, so that evaluation can leave these clips out."""

    def save(self, folder: Path) -> None:
        metadata = {
            "format_version": FORMAT_VERSION,
            "recipe": self.recipe.model_dump_json(),
            "card": self.card.model_dump_json(),
            "trained_clips": " ".join(sorted(self.trained_clips)),
        }
        tensors = {
            name: value.cpu().contiguous() for name, value in self.network.state_dict().items()
        }
        (folder / "recipe.yaml").write_text(self.recipe.to_yaml(), encoding="utf-8")
        partial = folder / f"{WEIGHTS}.partial"
        partial.write_bytes(save(tensors, metadata))
        partial.replace(folder / WEIGHTS)

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / WEIGHTS
        if not path.is_file():
            raise NotFoundError(f"{folder} is not a finished run: it has no {WEIGHTS}.")
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
        except SafetensorError as error:
            raise InvalidRequestError(f"{path} is damaged: {error}") from error
        if (version := metadata.get("format_version")) not in READABLE_VERSIONS:
            raise InvalidRequestError(
                f"{path} has format {version}; this gestured reads up to {FORMAT_VERSION}."
            )
        recipe = Recipe.model_validate_json(metadata["recipe"])
        card = Card.model_validate_json(metadata["card"])
        network = network_for(recipe, Labels.of(card.labels, recipe))
        network.load_state_dict(load_file(path))
        return cls(network.eval(), recipe, card, frozenset(metadata["trained_clips"].split()))

    @classmethod
    def find(cls, name: str, models: Path | None = None) -> Self:
        """A run's folder, or else the newest release of a model."""
        return cls.load(Path(name) if is_run(name) else find_release(name, models))
