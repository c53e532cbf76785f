"""The size and cost of a recipe's network."""

from typing import NamedTuple

import torch
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from gestured.stages import GEOMETRY
from gestured_training.models import build_any
from gestured_training.models.hands import HandsNetwork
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
    """Parameters, and the multiply-adds in convolutions and matrix products for one window.

    A hand tracker's are not counted.
    """
    spec = recipe.input
    with torch.device("meta"):
        network = build_any(recipe, recipe.classes).eval()
        with FlopCounterMode(display=False) as encoder:
            features = network.encode(
                torch.zeros(spec.frames, *spec.frame_shape, dtype=torch.uint8)
            )
        with FlopCounterMode(display=False) as head:
            if isinstance(network, HandsNetwork):
                network.latest(functional.pad(features[None], (0, GEOMETRY)))
            else:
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
