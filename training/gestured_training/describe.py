"""The size and cost of a recipe's network."""

from typing import NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

from gestured_training.models import build
from gestured_training.recipe import Recipe


class Description(NamedTuple):
    family: str
    input: tuple[int, ...]
    classes: int
    parameters: int
    macs: int
    encoder_macs_per_frame: int
    head_macs: int


def describe(recipe: Recipe) -> Description:
    """Parameters, and the multiply-adds in convolutions and matrix products for one window."""
    spec = recipe.input
    with torch.device("meta"):
        network = build(recipe, recipe.classes).eval()
        with FlopCounterMode(display=False) as encoder:
            features = network.encode(
                torch.zeros(spec.frames, *spec.frame_shape, dtype=torch.uint8)
            )
        with FlopCounterMode(display=False) as head:
            network.logits(features[None])
    encoder_macs, head_macs = encoder.get_total_flops() // 2, head.get_total_flops() // 2
    return Description(
        family=recipe.model.family,
        input=(spec.frames, *spec.frame_shape),
        classes=recipe.classes,
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        macs=encoder_macs + head_macs,
        encoder_macs_per_frame=encoder_macs // spec.frames,
        head_macs=head_macs,
    )
