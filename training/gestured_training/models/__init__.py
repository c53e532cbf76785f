"""The networks, one family a file."""

from collections.abc import Sequence

from torch import nn

from gestured.errors import InvalidRequestError
from gestured_training.models.handformer import handformer
from gestured_training.models.hands import HandsNetwork
from gestured_training.models.mme_p3d import mme_p3d
from gestured_training.models.network import Network, Normalise
from gestured_training.models.ultrasound import EchoLstm, echo_cnn
from gestured_training.recipe import (
    CnnSettings,
    HandFormerSettings,
    HandsSettings,
    LstmSettings,
    MmeP3dSettings,
    Recipe,
)

AnyNetwork = Network | HandsNetwork


def build_any(recipe: Recipe, classes: int, mirror: Sequence[int] | None = None) -> AnyNetwork:
    """A recipe's network. `mirror` gives each class's mirror image, to average over both."""
    if isinstance(recipe.model, HandsSettings):
        return HandsNetwork(recipe.model, recipe.input, classes, mirror)
    return build(recipe, classes, mirror)


def build(recipe: Recipe, classes: int, mirror: Sequence[int] | None = None) -> Network:
    """The same, for the families that see whole pictures."""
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
        case _:
            raise InvalidRequestError(f"The {settings.family} family does not see whole pictures.")
    return Network(normalise, encoder, head, classes, mirror)
