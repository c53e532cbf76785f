"""A trained model in one safetensors file, with its recipe and card as metadata."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from gestured.cards import Card, SpotterSettings
from gestured.console import console
from gestured.errors import InvalidRequestError, NotFoundError
from gestured.repository import CARD_FILE, WEIGHTS_FILE, find_release, is_run
from gestured_training.data.labels import Labels
from gestured_training.examples import EXAMPLES_FILE, Example, load_examples, save_examples
from gestured_training.files import write_whole
from gestured_training.models import AnyNetwork, build_any
from gestured_training.models.lesson import Lesson
from gestured_training.models.network import Network
from gestured_training.models.taught import Taught, with_lessons
from gestured_training.recipe import Recipe, load_recipe

FORMAT_VERSION, READABLE_VERSIONS = "2", ("1", "2")
RECIPE_FILE = "recipe.yaml"
EDITABLE = {"spotter", "description"}
"""What can be changed in a run's recipe without training again."""
VALIDATION_WINDOWS = "validation.npy"
VALIDATION_INPUTS = "validation.npz"
"""In its place, for a model that tracks hands: some of each stage's inputs."""


def network_for(recipe: Recipe, labels: Labels) -> AnyNetwork:
    return build_any(
        recipe, len(labels.names), labels.permutation if recipe.average_mirror else None
    )


def spotter_for(recipe: Recipe, labels: Collection[str]) -> SpotterSettings:
    kinds = {
        kind: tuple(label for label in getattr(recipe.spotter, kind) if label in labels)
        for kind in ("sustained", "held", "turning")
    }
    return recipe.spotter.model_copy(update=kinds)


def card_for(recipe: Recipe, labels: Labels, network: AnyNetwork) -> Card:
    with torch.inference_mode():
        features = network.encode(torch.zeros(1, *recipe.input.frame_shape, dtype=torch.uint8))
    splits = not isinstance(network, Network) or network.splits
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
        spotter=spotter_for(recipe, labels.names),
    )


def _network(recipe: Recipe, card: Card, tensors: dict[str, torch.Tensor]) -> AnyNetwork | Taught:
    labels = recipe.teaching.base_labels if recipe.teaching else card.labels
    network: AnyNetwork | Taught
    network = base = network_for(recipe, Labels.of(labels, recipe))
    if recipe.teaching:
        lessons = defaultdict[str, dict[str, torch.Tensor]](dict)
        for name, tensor in tensors.items():
            if name.startswith("lessons."):
                _, stage, part = name.split(".")
                lessons[stage][part] = tensor
        network = with_lessons(base, {stage: Lesson(own) for stage, own in lessons.items()})
    network.load_state_dict(tensors)
    network.eval()
    return network


@dataclass(frozen=True)
class Checkpoint:
    network: AnyNetwork | Taught
    recipe: Recipe
    card: Card
    trained_clips: frozenset[str]
    """Fingerprints, so that evaluation can leave these clips out."""
    examples: tuple[Example, ...] = ()

    @property
    def frozen(self) -> AnyNetwork:
        """The network without anything that it was taught."""
        return self.network.base if isinstance(self.network, Taught) else self.network

    @property
    def frozen_labels(self) -> tuple[str, ...]:
        return self.recipe.teaching.base_labels if self.recipe.teaching else self.card.labels

    def with_spotter(self, spotter: SpotterSettings) -> Self:
        own = self.recipe.spotter
        for label, threshold in spotter.label_thresholds.items():
            if not 0 < threshold <= 1:
                raise InvalidRequestError(f"The threshold of {label} is not above 0 and at most 1.")
        if unknown := sorted(spotter.labels - {*self.card.labels, *own.labels}):
            raise InvalidRequestError(f"The spotter names {unknown[0]}, which the model lacks.")
        recipe = self.recipe.model_copy(update={"spotter": spotter})
        card = self.card.model_copy(update={"spotter": spotter_for(recipe, self.card.labels)})
        return replace(self, recipe=recipe, card=card)

    def with_settings(self, settings: Sequence[str]) -> Self:
        return self._as_edited(load_recipe(None, settings, self.recipe), "--set")

    def _as_edited(self, edited: Recipe, where: object) -> Self:
        changed = {name for name, value in edited if value != getattr(self.recipe, name)}
        if unused := ", ".join(sorted(changed - EDITABLE)):
            console.print(f"{where}: the change to {unused} has no effect without a full training.")
        if not changed:
            return self
        described = {"description": edited.description}
        return replace(
            self,
            recipe=self.recipe.model_copy(update=described),
            card=self.card.model_copy(update=described),
        ).with_spotter(edited.spotter)

    def save_recipe(self, folder: Path) -> None:
        write_whole(folder / RECIPE_FILE, self.recipe.to_yaml().encode())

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
        self.save_recipe(folder)
        if self.examples:
            save_examples(folder / EXAMPLES_FILE, self.examples, self.card)
        write_whole(folder / WEIGHTS_FILE, save(tensors, metadata))

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / WEIGHTS_FILE
        if not path.is_file():
            raise NotFoundError(f"{folder} is not a finished run: it has no {WEIGHTS_FILE}.")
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
        checkpoint = cls(
            _network(recipe, card, load_file(path)),
            recipe,
            card,
            frozenset(metadata["trained_clips"].split()),
            load_examples(folder / EXAMPLES_FILE, card),
        )
        is_release = (folder / CARD_FILE).exists()
        if is_release or not (folder / RECIPE_FILE).exists():
            return checkpoint
        return checkpoint._as_edited(load_recipe(str(folder / RECIPE_FILE)), folder / RECIPE_FILE)

    @classmethod
    def find(cls, name: str, models: Path | None = None) -> Self:
        """A run's folder, or else the newest release of a model."""
        return cls.load(Path(name) if is_run(name) else find_release(name, models))
