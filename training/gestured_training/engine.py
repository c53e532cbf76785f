"""A PyTorch network as the parts of a release, and as an engine."""

from collections.abc import Mapping

import torch
from torch import nn

from gestured.cards import Card
from gestured.engines import Tensor
from gestured.engines.embedded import shared_graph
from gestured.repository import Release
from gestured.stages import HEAD
from gestured_training.models import AnyNetwork
from gestured_training.models.hands import HandsNetwork
from gestured_training.models.taught import Taught, TaughtHands


class Encoder(nn.Module):
    """Features leave at half width, which halves a stream's ring and what travels to Triton."""

    def __init__(self, network: AnyNetwork | Taught) -> None:
        super().__init__()
        self.network = network

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        return self.network.encode(frames).half()


class Head(nn.Module):
    """One of the network's methods that take features."""

    def __init__(self, network: AnyNetwork | Taught, method: str) -> None:
        super().__init__()
        self.network, self._method = network, method

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = getattr(self.network, self._method)(features.float())
        return output


def parts_of(network: AnyNetwork | Taught) -> dict[str, nn.Module]:
    """A module for each of the release's own stages."""
    parts: dict[str, nn.Module] = {"encoder": Encoder(network)}
    if isinstance(network, HandsNetwork | TaughtHands):
        parts |= {"summary": Head(network, "summary"), HEAD: Head(network, "latest")}
    elif network.splits:
        parts[HEAD] = Head(network, "probabilities")
    else:
        parts = {HEAD: network}
    return {stage: module.eval() for stage, module in parts.items()}


class TorchEngine:
    def __init__(self, card: Card, parts: Mapping[str, nn.Module]) -> None:
        self._card, self._parts = card, parts

    def list_releases(self) -> dict[Release, Card | str]:
        return {Release.of(self._card): self._card}

    @torch.inference_mode()
    def run(self, card: Card, stage: str, batch: Tensor) -> Tensor:
        if (module := self._parts.get(stage)) is None:
            return shared_graph(stage)(batch)
        device = next(module.parameters()).device
        output: Tensor = module(torch.tensor(batch, device=device)).cpu().numpy()
        return output

    def close(self) -> None:
        """It holds nothing but memory."""
