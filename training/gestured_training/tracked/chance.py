"""Chance for a whole batch at once, on the device that trains."""

import math
from functools import cache

import torch
from torch import Tensor


@cache
def constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """Copying numbers to a GPU makes the processor wait for it, so each set goes once."""
    return torch.tensor(values, device=device)


class BatchDice:
    """The renderer's `Dice`, with a number for each sequence. They come as a column, which
    broadcasts over the steps."""

    def __init__(self, sequences: int, device: torch.device, seed: int) -> None:
        self._count, self._device = sequences, device
        self._generator = torch.Generator(device).manual_seed(seed)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(self._count, *shape, generator=self._generator, device=self._device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(self._count, *shape, generator=self._generator, device=self._device)

    def __call__(self, low: float, high: float) -> Tensor:
        return low + (high - low) * self.uniform(1)

    def around(self, spread: float) -> Tensor:
        return self(-spread, spread)

    def scale(self, low: float, high: float) -> Tensor:
        return self(math.log(low), math.log(high)).exp()

    def chance(self, probability: float | Tensor) -> Tensor:
        return self.uniform(1) < probability

    def drift(self, steps: int, channels: int, period: float) -> Tensor:
        """Smooth noise of about unit size, which swings once in about `period` steps."""
        rates = (0.2 + 1.4 * self.uniform(1, 4, channels)) / period
        moments = torch.arange(steps, device=self._device)[:, None, None]
        turns = moments * rates + self.uniform(1, 4, channels)
        return (2 * math.pi * turns).sin().sum(2) / 1.5
