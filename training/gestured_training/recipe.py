"""Recipes: everything that decides a training run except the data."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import Field, ValidationError, model_validator

from gestured.cards import InputSpec, Source, SpotterSettings, Strict
from gestured.errors import InvalidRequestError, NotFoundError, explain

RECIPES = Path(__file__).parent / "recipes"
Mixer = Literal["pool", "spatial", "temporal"]


class HandFormerSettings(Strict):
    family: Literal["handformer"]
    widths: tuple[int, int, int, int]
    depths: tuple[int, int, int, int] = (3, 3, 6, 3)
    mixers: tuple[Mixer, Mixer, Mixer, Mixer] = ("pool", "spatial", "spatial", "temporal")
    spatial_attention: bool = True
    temporal_attention: bool = True
    attention_widths: tuple[int, int] = (32, 64)
    mlp_ratio: int = 4
    stem_kernel: int = 7
    stem_stride: int = 4
    activation: Literal["relu", "gelu"] = "relu"
    time_filters: int = Field(
        default=0, ge=0, description="Convolutions along time in the embedding that joins frames."
    )
    token: Literal["map", "mean"] = Field(
        default="map",
        description="What time filters take from a frame: where things are, or only what.",
    )
    dropout: float = 0.1


class HandsSettings(Strict):
    family: Literal["hands"]
    motion: HandFormerSettings = Field(description="Its stages that see one frame encode a patch.")
    width: int = 128
    hidden: int = 160
    dilations: tuple[int, ...] = (1, 2, 4, 8, 8)


class MmeP3dSettings(Strict):
    family: Literal["mme-p3d"]
    widths: tuple[int, int, int] = (64, 128, 448)
    stem_stride: int = 2
    blocks: Literal[2, 4, 6, 8] = 4
    motion_excitation: bool = True
    pooled_side: int = 3
    dense: tuple[int, ...] = (4096, 1024)
    dropout: float = 0.5


class LstmSettings(Strict):
    family: Literal["ultrasound-lstm"]
    hidden: int = 100
    dense: int = 128
    dropout: float = 0.5


class CnnSettings(Strict):
    family: Literal["ultrasound-cnn"]
    widths: tuple[int, int] = (160, 32)
    dense: int = 4096
    dropout: float = 0.5


class Augmentation(Strict):
    """The defaults for geometry are the HandFormer paper's."""

    probability: float = Field(default=0.8, description="That a window is warped at all.")
    shift: float = 0.1
    stretch: float = 0.1
    perspective: float = 0.05
    degrees: float = 15
    zoom: float = 0.2
    gamma: float = Field(default=0.3, description="Also varies brightness.")
    noise: float = Field(default=0, description="The most, in grey levels.")
    speed: float = 0.15
    trim: float = Field(default=0.12, description="The most cut from each end of a clip.")


class Windows(Strict):
    sliding: float = Field(default=0, ge=0, le=1, description="Share drawn as a stream sees them.")
    offsets: tuple[int, ...] = Field(
        default=(0,), description="Windows this many frames later share one draw's encoding."
    )
    repeats: int = Field(default=1, ge=1, description="Draws of each real example in an epoch.")


class Rendering(Strict):
    scenes: int = Field(default=0, ge=0)
    gestures: bool = Field(default=False, description="Otherwise scenes only supply `none`.")
    hand_loss: float = Field(default=0, description="The weight of following the rendered hand.")
    per_epoch: int | None = Field(default=None, description="Scenes drawn in one epoch.")
    tracked: float = Field(default=0, ge=0, le=1, description="Share that the real tracker sees.")
    skeletons: int = Field(default=0, ge=0, description="Scenes that are performed but not drawn.")


class Optimiser(Strict):
    kind: Literal["adam", "adamw", "sgd", "soap"] = "adam"
    rate: float = 5e-4
    final_rate: float = 2e-4
    warm_up: float = Field(default=0, description="Share of the run spent rising to `rate`.")
    weight_decay: float = 0
    epochs: int = Field(default=100, ge=1)
    batch_size: int = Field(default=16, ge=2)
    label_smoothing: float = 0
    bf16: bool = Field(default=False, description="On a GPU or CPU that has it.")


class Teaching(Strict):
    """Written by teaching, which leaves the rest of the recipe as the frozen model's."""

    base_labels: tuple[str, ...]
    symmetric: tuple[str, ...] = Field(default=(), description="Made with either hand.")


class Recipe(Strict):
    description: str = ""
    model: HandFormerSettings | HandsSettings | MmeP3dSettings | LstmSettings | CnnSettings = Field(
        discriminator="family"
    )
    input: InputSpec
    classes: int = Field(default=8, description="For `describe`; training counts the data's.")
    mirror_pairs: tuple[tuple[str, str], ...] = ()
    symmetric_labels: tuple[str, ...] | Literal["all"] = Field(
        default=(), description="Gestures that mean the same in a mirror."
    )
    average_mirror: bool = Field(default=False, description="Also run the mirror image; average.")
    none_bias: float = Field(default=0, description="Added to `none`'s calibrated logit.")
    spotter: SpotterSettings = SpotterSettings()
    augment: Augmentation = Augmentation()
    windows: Windows = Windows()
    render: Rendering = Rendering()
    optimiser: Optimiser = Optimiser()
    validation: float = Field(default=0.2, gt=0, lt=1, description="Share of people, or of clips.")
    protocol: Literal["six-classes"] | None = Field(default=None, description="MME-P3D's subset.")
    compress_cache: bool = Field(default=False, description="Keep decoded pictures as JPEG.")
    seed: int = Field(default=0, ge=0)
    trained_on: tuple[Source, ...] = Field(default=(), description="Credits for the data.")
    teaching: Teaching | None = Field(default=None, exclude_if=lambda teaching: teaching is None)

    @model_validator(mode="after")
    def _input_suits_model(self) -> Self:
        self.input.check_for_model()
        if isinstance(self.model, HandsSettings) != (self.input.patch is not None):
            raise ValueError("the `hands` family, and no other, takes `input.patch`")
        if isinstance(self.model, HandsSettings):
            if self.input.channels != ("flow", "difference"):
                raise ValueError("the `hands` family's channels are flow and difference")
            if self.input.frames < 2 * sum(self.model.dilations) + 2:
                raise ValueError("`input.frames` is less than the dilations reach")
        return self

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        # Another family's settings have nothing to add to.
        nested = nested and value.get("family") in (None, base[key].get("family"))
        merged[key] = _merge(base[key], value) if nested else value
    return merged


def _read(name: str, beside: Path = Path()) -> dict[str, Any]:
    found = [path for path in (beside / name, RECIPES / f"{name}.yaml") if path.is_file()]
    if not found:
        known = ", ".join(sorted(path.stem for path in RECIPES.glob("*.yaml")))
        raise NotFoundError(
            f"No recipe file or built-in recipe is named {name}. Built in: {known}."
        )
    values = yaml.safe_load(found[0].read_text(encoding="utf-8-sig"))
    if not isinstance(values, dict):
        raise InvalidRequestError(f"{name} is not a recipe: it should be a YAML mapping.")
    parent = values.pop("extends", None)
    return _merge(_read(parent, found[0].parent), values) if parent else values


def load_recipe(
    name: str | None, settings: Sequence[str] = (), base: Recipe | None = None
) -> Recipe:
    """Read a built-in recipe or a YAML file over `base`, then apply `a.b=value` settings."""
    try:
        values = _merge(base.model_dump() if base else {}, _read(name) if name else {})
        for setting in settings:
            key, _, text = setting.partition("=")
            change = yaml.safe_load(text)
            for part in reversed(key.split(".")):
                change = {part: change}
            values = _merge(values, change)
        return Recipe.model_validate(values)
    except yaml.YAMLError as error:
        raise InvalidRequestError(
            f"The recipe {name or 'setting'} is not valid YAML: {error}"
        ) from error
    except ValidationError as error:
        raise InvalidRequestError(
            f"The recipe {name or 'setting'} is wrong: {explain(error.errors())}"
        ) from error
