"""The networks, one family a file."""

from collections.abc import Sequence

from torch import nn

from gestured_training.models.handformer import handformer
from gestured_training.models.mme_p3d import mme_p3d
from gestured_training.models.network import Network, Normalise
from gestured_training.models.ultrasound import EchoLstm, echo_cnn
from gestured_training.recipe import (
    CnnSettings,
    HandFormerSettings,
    LstmSettings,
    MmeP3dSettings,
    Recipe,
)


def build(recipe: Recipe, classes: int, mirror: Sequence[int] | None = None) -> Network:
    """A recipe's network. `mirror` gives each class's mirror image, to average over both."""
    normalise = Normalise(recipe.input)
    encoder: nn.Module | None = None
    match settings := recipe.model:
        case HandFormerSettings():
            encoder, head = handformer(settings, normalise.depth, recipe.input, classes)
        case MmeP3dSettings():
            head = mme_p3d(settings, normalise.depth, recipe.input, classes)
        case LstmSettings():
            head = EchoLstm(settings, recipe.input, classes)
        case CnnSettings():
            head = echo_cnn(settings, recipe.input, classes)
    return Network(normalise, encoder, head, classes, mirror)
