"""From the observer's geometry to numbers that do not depend on where a person is, or how large."""

import torch
from torch import Tensor, nn

from gestured.stages import GEOMETRY
from gestured.tracking.geometry import PALM
from gestured.tracking.observer import AMOUNT, EXTENT, FOCUS, POINTS, SEEN

PAIRS = (
    *((0, tip) for tip in (4, 8, 12, 16, 20)),
    *((4, other) for other in (6, 8, 12, 16, 20)),
    *((8, 12), (12, 16), (16, 20)),
)
"""Distances that say how open a hand is, however it is turned."""
HAND_FEATURES = 63 + 42 + 2 * len(PAIRS) + 11
FOCUS_FEATURES = 13
DEPTH_WEIGHT = 1.5
"""The tracker gives depth at 0.4 of its true scale, and is less sure of it than of the rest."""


def _squash(x: Tensor) -> Tensor:
    return x * torch.rsqrt(1 + x.abs())


def _length(vectors: Tensor) -> Tensor:
    return ((vectors * vectors).sum(-1) + 1e-3).sqrt()


def _now_and_change(x: Tensor) -> tuple[Tensor, Tensor]:
    return x[:, 1:], x[:, 1:] - x[:, :-1]


class Describe(nn.Module):
    """(B, T + 1, GEOMETRY) to the hand's and the focus's features for the last T steps."""

    mirror_signs: Tensor
    centring: Tensor
    pairs: Tensor
    axes: Tensor

    def __init__(self) -> None:
        super().__init__()
        signs, centring, pairs = (
            torch.ones(GEOMETRY),
            torch.zeros(1, 21),
            torch.zeros(len(PAIRS), 21),
        )
        signs[FOCUS.start] = signs[POINTS.start :: 3] = -1
        centring[0, PALM] = 1 / len(PALM)
        for row, (one, other) in enumerate(PAIRS):
            pairs[row, one], pairs[row, other] = 1, -1
        self.register_buffer("mirror_signs", signs, False)
        self.register_buffer("centring", centring, False)
        self.register_buffer("pairs", pairs, False)
        self.register_buffer("axes", torch.tensor([1, 1, DEPTH_WEIGHT]), False)

    def forward(self, geometry: Tensor) -> tuple[Tensor, Tensor]:
        extent = geometry[:, 1:, EXTENT]
        focus, side = torch.split(geometry[..., FOCUS], 2, -1)
        focused, side = (side > 0).float(), side.clamp(min=0.05)
        followed, focused = focused[:, :-1] * focused[:, 1:], focused[:, 1:]
        (focus, travel), (scale, growth) = _now_and_change(focus), _now_and_change(side.log())
        amount, side, edges = geometry[:, 1:, AMOUNT, None], side[:, 1:], extent.clamp(min=0.25)
        moved = torch.cat([_squash(8 * travel / side), _squash(10 * travel), 2 * growth], -1)
        where = torch.cat([focus / edges, scale + 0.5, 6 * amount, _squash(30 * amount * side)], -1)
        of_focus = [where * focused, moved * followed, focused, 2 * extent]

        points = torch.unflatten(geometry[..., POINTS], -1, (21, 3)) * self.axes
        centre = self.centring @ points
        points = (points - centre) * 20  # which keeps squares within what FP16 can hold
        size = ((self.centring * (points * points).sum(-1)).sum(-1, keepdim=True) + 1e-3).sqrt()
        shape = points / (2 * size[..., None])
        seen = geometry[:, 1:, SEEN, None]
        again = seen * (size[:, :-1] > 0.04).float()
        spans, opening = _now_and_change(_length(self.pairs @ shape))
        shape, bending = _now_and_change(shape)
        centre, stride = _now_and_change(centre[:, :, 0, :2])
        nearness, approach = _now_and_change(size.log())
        place = [centre / edges, 2 * nearness, _squash(3 * (centre - focus) / side) * focused]
        change = [_squash(30 * stride / size[:, 1:]), _squash(8 * approach), _squash(3 * opening)]
        change.append(_squash(3 * bending[..., :2]).flatten(2))
        state = torch.cat(
            [shape.flatten(2), 2 * spans - 2, *place, (nearness - scale) * focused], -1
        )
        of_hand = [state * seen, torch.cat(change, -1) * again, seen, geometry[:, :-1, SEEN, None]]
        return torch.cat(of_hand, -1), torch.cat(of_focus, -1)
