"""Kernel ridge regression, with each row also scored by a fit that never saw it."""

from typing import NamedTuple

import torch
from torch import Tensor

from gestured_training.models.lesson import Kernel

RIDGE, JITTER = 0.02, 1e-4
"""The second keeps weights small where centres nearly coincide."""
MOST_CENTRES, RIVALS = 1200, 400


class Fit(NamedTuple):
    centres: Tensor
    weights: Tensor
    held_out: Tensor


def choose_centres(nearness: Kernel, points: Tensor, own: Tensor, rivals: Tensor) -> Tensor:
    """Indices: of the `own` points, and of the `rivals` that come nearest to them."""
    own, rivals = own.nonzero()[:, 0], rivals.nonzero()[:, 0]
    own = own[:: -(-len(own) // MOST_CENTRES)]
    stride = max(1, min(3, len(rivals) // RIVALS))  # neighbours in time say the same thing
    order = nearness(points[rivals], points[own]).amax(1).argsort(descending=True)
    return torch.cat([own, rivals[order[: RIVALS * stride : stride]]])


def regress(
    nearness: Kernel, points: Tensor, targets: Tensor, care: Tensor, folds: Tensor, centres: Tensor
) -> Fit:
    """`care` weighs each of the `targets`. A fold's own points are no centres for it."""
    kernel = nearness(points, points[centres])
    penalty = (RIDGE * kernel[centres] + JITTER * torch.eye(len(centres))).double()
    weights, held_out = torch.zeros(len(centres), targets.shape[1]), torch.zeros_like(targets)
    kinds, kind_of = torch.unique(care, dim=1, return_inverse=True)
    for kind, row_weights in enumerate(kinds.T):
        outputs = (kind_of == kind).nonzero()[:, 0]
        if not targets[:, outputs].any():
            continue
        sums = {}
        for fold in sorted(set(folds.tolist())):
            rows = (folds == fold) & (row_weights > 0)
            near = kernel[rows].double()
            weighed = near.T * row_weights[rows]
            sums[fold] = weighed @ near, weighed @ targets[rows][:, outputs].double()
        gram, moments = (torch.stack(parts).sum(0) for parts in zip(*sums.values(), strict=True))
        weights[:, outputs] = torch.linalg.solve(gram + penalty, moments).float()
        for fold, (own_gram, own_moments) in sums.items():
            kept, rows = folds[centres] != fold, (folds == fold).nonzero()[:, 0]
            system = (gram - own_gram + penalty)[kept][:, kept]
            solved = torch.linalg.solve(system, (moments - own_moments)[kept]).float()
            held_out[rows[:, None], outputs] = kernel[rows][:, kept] @ solved
    return Fit(points[centres], weights, held_out)
