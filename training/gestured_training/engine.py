"""A PyTorch network as the parts of a release, and as an engine."""

from collections.abc import Mapping

import torch
from torch import nn

from gestured.cards import Card
from gestured.engines import Tensor
from gestured.repository import Part, Release
from gestured_training.models.network import Network


class Encoder(nn.Module):
    """Features leave at half width, which halves a stream's ring and what travels to Triton."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        return self.network.encode(frames).half()


class Head(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.network.probabilities(features.float())


def parts_of(network: Network) -> dict[Part, nn.Module]:
    if network.splits:
        return {"encoder": Encoder(network).eval(), "head": Head(network).eval()}
    return {"head": network.eval()}


class TorchEngine:
    def __init__(self, card: Card, parts: Mapping[Part, nn.Module]) -> None:
        self._card, self._parts = card, parts

    def survey(self) -> dict[Release, Card | str]:
        return {Release.of(self._card): self._card}

    @torch.inference_mode()
    def run(self, card: Card, part: Part, batch: Tensor) -> Tensor:
        module = self._parts[part]
        device = next(module.parameters()).device
        output: Tensor = module(torch.tensor(batch, device=device)).cpu().numpy()
        return output

    def close(self) -> None:
        """It holds nothing but memory."""
