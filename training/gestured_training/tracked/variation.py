"""A batch as other people, cameras and trackers might have given it.

This runs on the device that trains. Done a sequence at a time by the loaders, it starves a GPU.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from gestured.inputs.prepare import STILL
from gestured.tracking.observer import AMOUNT, EXTENT, FOCUS, POINTS, SEEN
from gestured_training.models.hands import FOLLOWED
from gestured_training.tracked import targets
from gestured_training.tracked.batches import STEPS, Batch
from gestured_training.tracked.chance import BatchDice, constant
from gestured_training.tracked.imitation import (
    at_steps,
    imitate,
    imitate_focus,
    latest,
    per_point,
    vary,
)

FAINTEST_FOLLOWED = 0.2, 0.2, 0.2, 0.4, 0.4, 0.1, 0.1, 0, 0, 0.5
"""The encoder understates what it is unsure of: most of all a hand's growth and opening."""
NO_HAND, ONLY_FOLLOWED, REAL_TRACKER = 0.08, 0.2, 0.6
"""Shares of sequences. Each source must be enough when the others fail."""
ACROSS = (FOCUS.start, *range(POINTS.start, POINTS.stop, 3))


class Varied(NamedTuple):
    """Sequences x steps, and then from `patches` on, a row for each patch."""

    geometry: Tensor
    imitated: Tensor
    """What the encoder would have followed, in a scene that has no patches."""
    now: Tensor
    so_far: Tensor
    due: Tensor
    heading: Tensor
    patches: Tensor
    gains: Tensor
    """What a patch's normalised channels are multiplied by."""
    kept: Tensor
    """Whether the head is shown all of a patch's features."""
    followed: Tensor


class _Warp(NamedTuple):
    """Another square to have cut each sequence's patches from, in sides of the first."""

    shift: Tensor
    side: Tensor
    angle: Tensor


def _imitate_motion(dice: BatchDice, batch: Batch, hands: Tensor, geometry: Tensor) -> Tensor:
    """Fill in the focus of scenes with no patches, and return what the encoder would follow."""
    focus, amount = imitate_focus(dice, hands, geometry[:, :1, EXTENT])
    geometry[..., FOCUS] = torch.where(batch.filmed[..., None], geometry[..., FOCUS], focus)
    geometry[..., AMOUNT] = torch.where(batch.filmed, geometry[..., AMOUNT], amount)
    strength = constant(FAINTEST_FOLLOWED, hands.device) + dice(0, 0.45)[..., None]
    noise = dice.normal(STEPS, FOLLOWED) * dice(0.15, 0.45)[..., None]
    followed = targets.hand_in_patch(hands, focus, geometry[:, :1, EXTENT]) * strength + noise
    return followed * ((amount > 0) & ~batch.filmed)[..., None]


def _place_hand(dice: BatchDice, batch: Batch, truth: Tensor, geometry: Tensor) -> None:
    """Put the tracker's hand, or an imitation of it, into `geometry`."""
    seen, points = imitate(dice, truth, geometry[:, :1, EXTENT])
    real = ~batch.rendered | (batch.tracked & dice.chance(REAL_TRACKER))
    seen = torch.where(real, geometry[..., SEEN] > 0, seen) & ~dice.chance(NO_HAND)
    points = torch.where(per_point(real), geometry[..., POINTS].reshape(points.shape), points)
    geometry[..., SEEN] = seen
    geometry[..., POINTS] = at_steps(vary(dice, points) * per_point(seen), latest(seen)).flatten(2)


def _jostle(dice: BatchDice, geometry: Tensor) -> None:
    """Noise in the focus, without which the head tells the scenes apart by it."""
    noise = dice.normal(STEPS, 4) * dice(0.3, 1)[..., None]
    reach = geometry[..., FOCUS][..., 2:] * constant((0.015, 0.015, 0.04), geometry.device)
    geometry[..., FOCUS] += reach * (noise[..., :3] + 2 * dice.normal(1, 3))
    geometry[..., AMOUNT] *= dice.scale(0.7, 1.4) * (0.12 * noise[..., 3]).exp()


def _reframe(dice: BatchDice, geometry: Tensor) -> None:
    """Move some people further away, or to one side of a wider picture."""
    chosen, before = dice.chance(0.15), geometry[:, :1, EXTENT]
    scale = torch.where(chosen & dice.chance(0.6), dice(0.35, 1), 1)[..., None]
    wider = torch.stack([dice(0.67, 1.8), torch.full_like(before[..., 1], 0.5)], 2)
    extent = torch.where(chosen[..., None], wider, before)
    shift = (extent - before * scale).clamp(min=0) * (2 * dice.uniform(1, 2) - 1)
    shift = torch.nn.functional.pad(shift, (0, 1))
    for part, shifts in ((FOCUS, shift), (POINTS, shift.repeat(1, 1, 21))):
        known = geometry[..., part].any(2, keepdim=True)
        geometry[..., part] = (geometry[..., part] * scale + shifts) * known
    geometry[..., EXTENT] = extent


def _cut_again(patches: Tensor, owners: Tensor, warp: _Warp, way: Tensor) -> Tensor:
    """Each pixel is the nearest of the old ones. `way` is -1 for a mirror image."""
    count, size = patches.shape[:2]
    places = (torch.arange(size, device=patches.device) + 0.5) / size - 0.5
    x, y = places.repeat(size) * way, places.repeat_interleave(size)
    cos, sin = warp.side * warp.angle.cos(), warp.side * warp.angle.sin()
    sources = torch.stack([cos * x - sin * y, sin * x + cos * y], 2) + warp.shift + 0.5
    column, row = (sources * size).int().clamp(0, size - 1).unbind(2)
    outside = ((sources < 0) | (sources >= 1)).any(2, keepdim=True)
    pixels = (row * size + column).long()[owners, :, None].expand(-1, -1, patches.shape[3])
    cut = patches.view(count, size * size, -1).gather(1, pixels)
    return cut.masked_fill_(outside[owners], STILL).view(patches.shape)


def _mirror(values: Tensor, columns: tuple[int, ...], way: Tensor) -> Tensor:
    turned = tuple(column in columns for column in range(values.shape[2]))
    return values * torch.where(constant(turned, values.device), way[..., None], 1)


@torch.no_grad()
def vary_batch(dice: BatchDice, batch: Batch, mirrors: Sequence[int] | None) -> Varied:
    """`mirrors` gives the label that each one is in a mirror, if all have one."""
    geometry, truth = batch.geometry.float(), batch.truth.float()
    hands, device = truth[:, :, 0], truth.device
    imitated = _imitate_motion(dice, batch, hands, geometry)
    _place_hand(dice, batch, truth, geometry)
    _jostle(dice, geometry)

    warp = _Warp(0.14 * dice.uniform(1, 2) - 0.07, dice.scale(0.85, 1.18), dice.around(0.15))
    place, side = torch.split(geometry[..., FOCUS], 2, 2)
    cut = torch.cat([place + side * warp.shift, side * warp.side[..., None]], 2)
    followed = targets.hand_in_patch(hands, cut, geometry[:, :1, EXTENT])
    followed = followed.masked_fill(~batch.rendered[..., None], torch.nan)
    heading = targets.headings(hands, batch.turning & batch.rendered)
    _reframe(dice, geometry)

    mirrored = dice.chance(0.5 if mirrors else 0)
    way, order = 1 - 2 * mirrored.float(), constant(tuple(mirrors or ()), device)
    now, so_far, due = batch.now, batch.so_far, batch.due
    if mirrors:
        now, so_far = (torch.where(mirrored[..., None], a[..., order], a) for a in (now, so_far))
        due = torch.where(mirrored[..., None], order[due], due)
    flow, change = dice.scale(0.85, 1.18), dice.scale(0.55, 1.5)
    gains = torch.cat([flow * way, flow, torch.where(dice.chance(0.5), change, -change), change], 1)
    owners = (batch.patch_rows // STEPS).clamp(max=len(geometry) - 1)
    followed = _mirror(followed, targets.FOLLOWED_X, way).flatten(0, 1)
    present = batch.present[..., None]
    return Varied(
        _mirror(geometry, ACROSS, way) * present,
        _mirror(imitated, targets.FOLLOWED_X, way) * present,
        now,
        so_far,
        due,
        _mirror(heading, (0,), way),
        _cut_again(batch.patches, owners, warp, way),
        gains[owners],
        ~dice.chance(ONLY_FOLLOWED)[owners],
        torch.nn.functional.pad(followed, (0, 0, 0, 1), value=torch.nan)[batch.patch_rows],
    )
