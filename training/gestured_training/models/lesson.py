"""Taught gestures: a kernel machine beside a frozen network, which can overrule its answer.

A stretch of video is described by pooling the network's own features over it, and scored by how
near that is to the taught takes. Far from all of them every score is zero, and the network's answer
stands. That is why teaching needs no `none` clips, and leaves the other gestures alone.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

POOLS = 3
SHARPNESS = 20
"""Logits for each unit of score. A taught take scores about 1."""
HUSH_LEVEL = 0.45
BEYOND = 64
"""More than any feature, and small enough for FP16."""


def pool(features: Tensor, valid: Tensor) -> Tensor:
    """The most, the mean and the spread of (..., T, Z) over the steps where (..., T, 1) is 1."""
    count = valid.sum(-2, keepdim=True)
    weights = valid / count.clamp(min=1)
    most = (features * valid - BEYOND * (1 - valid)).amax(-2)
    mean = (features * weights).sum(-2, keepdim=True)
    spread = (((features - mean) * weights * (features - mean)).sum(-2) + 1e-3).sqrt()
    return torch.cat([most, mean[..., 0, :], spread], -1) * count[..., 0, :].clamp(max=1)


def sureness(probabilities: Tensor) -> Tensor:
    """Near 0 unless the network has little doubt."""
    return probabilities**4


class Kernel(NamedTuple):
    """A sum of Gaussians, one for each kind of feature. A take whose hand was lost is then still
    near by its movement, and one in another place by its shape."""

    sizes: Sequence[int]
    shares: Sequence[float]

    def split(self, points: Tensor) -> list[Tensor]:
        """Each kind, as (N, POOLS, size)."""
        return list(torch.split(points.reshape(-1, POOLS, sum(self.sizes)), list(self.sizes), 2))

    def __call__(self, points: Tensor, centres: Tensor) -> Tensor:
        parts = []
        for own, others, share in zip(
            *map(self.split, (points, centres)), self.shares, strict=True
        ):
            own, others = own.flatten(1), others.flatten(1)
            lengths = (own * own).sum(1, keepdim=True) + (others * others).sum(1)
            parts.append(share * (2 * own @ others.T - lengths).exp())
        return torch.stack(parts).sum(0)


class Lesson(nn.Module):
    sizes: Tensor
    shares: Tensor
    middle: Tensor
    scale: Tensor
    centres: Tensor
    weights: Tensor
    """From each centre to each taught label, and last to the hush, which silences the network."""
    penalties: Tensor
    """From each of the network's labels to each taught one. A gesture that the network is sure of,
    and does not see in the taught takes, is harder to overrule."""
    levels: Tensor
    """For each taught label, the score at which it is as likely as not."""
    to_labels: Tensor
    """From the network's labels, and then the taught ones, to the card's."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor.float().clone())
        self._kernel = Kernel(self.sizes.int().tolist(), self.shares.tolist())

    def margins(self, scores: Tensor, evidence: Tensor) -> Tensor:
        return scores[:, :-1] - sureness(evidence) @ self.penalties - self.levels

    def combine(self, scores: Tensor, evidence: Tensor, answer: Tensor) -> Tensor:
        """`evidence` is the most that the network gave each label in the stretch, and `answer` is
        what it gives now. The first of its labels is `none`."""
        taught = functional.pad(SHARPNESS * self.margins(scores, evidence), (1, 0)).softmax(1)
        hush = (SHARPNESS * (scores[:, -1:] - HUSH_LEVEL)).sigmoid()
        hushed = answer * (1 - hush) + functional.pad(hush, (0, answer.shape[1] - 1))
        return torch.cat([taught[:, :1] * hushed, taught[:, 1:]], 1) @ self.to_labels

    def forward(self, description: Tensor, evidence: Tensor, answer: Tensor) -> Tensor:
        scores = self._kernel((description - self.middle) * self.scale, self.centres) @ self.weights
        return self.combine(scores, evidence, answer)
