"""The observer's view of a rendered hand, imitated: its errors, its gaps and its mistakes.

It costs a thousandth of drawing and tracking, and is different at every draw. Hands are sequences x
steps x 21 x 3, and an extent is sequences x 1 x 2.
"""

import torch
from torch import Tensor

from gestured.tracking.geometry import PALM
from gestured.tracking.regions import LARGEST, SMALLEST
from gestured.tracking.tracker import RESTING_STEPS
from gestured_training.tracked.chance import BatchDice, constant

LOOSENESS = (0.8, *[0.6, 0.7, 1, 1.4] * 5)
"""Fingertips are placed less well than knuckles."""
MISREAD_STEPS = 1, 1, 2, 3, 5


def per_point(values: Tensor) -> Tensor:
    return values[..., None, None]


def change(values: Tensor) -> Tensor:
    """Since the step before; nothing at the first."""
    return values.diff(dim=1, prepend=values[:, :1])


def latest(flags: Tensor) -> Tensor:
    """For each step, the last one up to it that has its flag; or else the first."""
    return (torch.arange(flags.shape[1], device=flags.device) * flags).cummax(1).values


def at_steps(values: Tensor, steps: Tensor) -> Tensor:
    return values[torch.arange(len(steps), device=steps.device)[:, None], steps]


def in_picture(hands: Tensor, extent: Tensor) -> Tensor:
    """The share of the points that are."""
    return (hands[..., :2].abs() < extent[:, None]).all(3).float().mean(2)


def palm_of(hands: Tensor) -> tuple[Tensor, Tensor]:
    """Its centre, as a hand of one point, and its radius."""
    palm = hands.index_select(2, constant(tuple(PALM), hands.device))
    centre = palm.mean(2, keepdim=True)
    return centre, (palm - centre).square().sum(3).mean(2).sqrt() + 1e-4


def _turned(points: Tensor, angle: Tensor) -> Tensor:
    (x, y, z), cos, sin = points.unbind(3), angle.cos()[..., None], angle.sin()[..., None]
    return torch.stack([x * cos - y * sin, x * sin + y * cos, z], 3)


def _found(
    dice: BatchDice, hands: Tensor, extent: Tensor, clarity: Tensor
) -> tuple[Tensor, Tensor]:
    """When the hand is tracked, and its speed in palm radii a step."""
    steps, inside = hands.shape[1], in_picture(hands, extent)
    speed = 2 * change(hands[..., :2]).abs().mean((2, 3)) / palm_of(hands)[1]
    sharp = 1 / (1 + (speed / (dice.scale(0.7, 2) * (0.5 + 2 * clarity**2))) ** 3)
    mood = (dice.drift(steps, 1, 24)[..., 0] * (1 - clarity) * 2).exp()
    luck = dice.uniform(steps) / sharp
    keeps = (luck < 1 - 0.25 * (1 - clarity) ** 2 * mood) & (inside > dice(0.2, 0.6))
    finds = (luck < (0.08 + 0.85 * clarity**2) / mood) & (inside > dice(0.5, 0.8)) & keeps
    return at_steps(finds, latest(finds | ~keeps)), speed


def _misread(dice: BatchDice, shape: Tensor, doubt: Tensor) -> Tensor:
    """Now and then, for a few steps, the shape of some other moment at some other angle."""
    steps = shape.shape[1]
    begins = dice.uniform(steps) < 0.04 * doubt**2
    since = latest(begins)
    choice = (dice.uniform(steps) * len(MISREAD_STEPS)).long()
    lengths = at_steps(constant(MISREAD_STEPS, shape.device)[choice] * begins, since)
    angle = (2 * dice.uniform(steps) - 1) * torch.where(dice.uniform(steps) < 0.5, 0.5, 3)
    wrong = _turned(at_steps(shape, (dice.uniform(steps) * steps).long()), angle)
    wrong = wrong * (0.6 + 0.5 * dice.uniform(steps, 1, 1)) + dice.uniform(steps, 1, 3) - 0.5
    lasts = torch.arange(steps, device=shape.device) - since < lengths
    return torch.where(per_point(lasts), at_steps(wrong, since), shape)


def imitate(dice: BatchDice, truth: Tensor, extent: Tensor) -> tuple[Tensor, Tensor]:
    """When a hand is seen, and its points. `truth` holds the working hand and the other."""
    (hands, others), steps, device = truth.unbind(2), truth.shape[1], truth.device
    index = torch.arange(steps, device=device)
    clarity = dice(0, 1) ** 0.85  # from a dim and blurred picture to a perfect one
    seen, speed = _found(dice, hands, extent, clarity)
    instead = _found(dice, others, extent, clarity)[0] & ~seen & dice.chance(0.7)
    hands, seen = torch.where(per_point(instead), others, hands), seen | instead
    centre, radius = palm_of(hands)
    shape = (hands - centre) / per_point(radius)
    shape[..., 2:] *= per_point(dice(0.2, 0.6))  # the network understates depth
    # In a blur or a bad light the network falls back on a more ordinary hand.
    doubt = (1.15 - clarity) * (1 + speed.clamp(max=2))
    noise = dice.normal(steps + 1, 21, 3)
    error = (noise[:, 1:] + noise[:, :-1]) * per_point(dice.scale(0.025, 0.13))
    fingers = dice.normal(steps // 6 + 1, 5, 3) * per_point(dice.scale(0.03, 0.35))
    error[:, :, 1:] += fingers[:, index // 6].repeat_interleave(4, 2)
    shape += error * per_point(doubt) * constant(LOOSENESS, device)[:, None]
    wobble = dice.normal(steps, 1, 4) * per_point(doubt * dice.scale(0.015, 0.07))
    shape = _misread(dice, shape * (1 + wobble[..., :1]) + wobble[..., 1:], doubt)
    points = centre + shape * per_point(radius)

    # While it has no hand, it may lock onto a face or a collar.
    phantom = at_steps(shape, dice(0, steps).long()) + 2 * error
    phantom *= per_point(radius.mean(1, keepdim=True) * dice(0.5, 1.4))
    phantom[..., :2] += (1.4 * dice.uniform(1, 1, 2) - 0.7) * extent[:, None]
    fooled = ~seen & ((index - dice(0, steps)).abs() < dice.scale(1, 30))
    fooled &= dice.chance(0.2 * (1 - clarity))
    points = torch.where(per_point(fooled), phantom, points)
    # The tracker leaves a resting hand alone.
    looked = (speed > dice(0, 0.1)) | (index % RESTING_STEPS == 0)
    return seen | fooled, at_steps(points, latest(looked))


def vary(dice: BatchDice, hands: Tensor) -> Tensor:
    """Another person's hand, turned a little, with an error in each point that lasts."""
    (centre, radius), device = palm_of(hands), hands.device
    shape = _turned(hands - centre, dice.around(0.17))
    shape[..., 0] *= dice.scale(0.88, 1.14)[..., None]
    shape[..., 2] *= dice.scale(0.6, 1.4)[..., None]
    bias = dice.normal(1, 21, 3) * constant(LOOSENESS, device)[:, None]
    bias *= constant((1, 1, 0.6), device) * per_point(dice(0.02, 0.17))
    return centre + shape + bias * per_point(radius)


def imitate_focus(dice: BatchDice, hands: Tensor, extent: Tensor) -> tuple[Tensor, Tensor]:
    """Where the observer would focus on this hand and its arm, and how much it would see move.
    The ranges are those measured on drawn scenes."""
    steps, flat, (_, radius) = hands.shape[1], hands[..., :2], palm_of(hands)
    speed = change(flat).square().sum(3).sqrt().mean(2) / radius
    activity = speed / (speed + 0.25) * in_picture(hands, extent).sqrt()
    drift, noise = dice.drift(steps, 4, 12) * dice(0.4, 1.2)[..., None], dice.normal(steps, 4)
    # The forearm draws the focus down. When the hand is still, the body's movement takes over.
    offset = torch.stack([dice.around(0.9), dice(-0.3, 2)], 2) + 0.3 * noise[..., :2]
    offset += drift[..., :2] * (0.6 + 2.5 * (1 - activity[..., None]) ** 3)
    centre = flat.mean(2)
    place = centre - change(centre) * dice(0.3, 0.8)[..., None] + radius[..., None] * offset
    side = radius * dice.scale(6, 15) * (1 + 0.25 * speed.clamp(max=2))
    side *= (0.25 * drift[..., 2] + 0.08 * noise[..., 2]).exp()
    amount = 0.03 + dice(0.22, 0.42) * activity
    amount *= (0.3 * drift[..., 3] + 0.2 * noise[..., 3]).exp()
    moved = dice.uniform(steps) < dice(0.3, 1) + 3 * activity
    focus = [place.clamp(-0.9 * extent, 0.9 * extent), side.clamp(SMALLEST, LARGEST)[..., None]]
    return at_steps(torch.cat(focus, 2), latest(moved)), amount * moved
