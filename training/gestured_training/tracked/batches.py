"""Observed takes, varied and gathered into batches."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset

from gestured.tracking.observer import AMOUNT, EXTENT, FOCUS, POINTS, SEEN
from gestured_training.data.labels import Labels
from gestured_training.recipe import Recipe
from gestured_training.render.stage import Dice
from gestured_training.tracked import targets
from gestured_training.tracked.imitation import Flags, Hands, imitate, vary
from gestured_training.tracked.observed import Observed

STEPS = 72
NOTHING = 2
"""Empty rows before a sequence, as before a stream's first picture."""
PATCH_MULTIPLE = 64
"""Few distinct batch shapes keep the convolution library's caches warm."""
NO_HAND, NO_MOTION, REAL_TRACKER = 0.12, 0.05, 0.65
"""Shares of draws. Either source must be enough when the other fails."""


class Draw(NamedTuple):
    """One sequence. In a batch, each field has one more axis, and all but two are padded."""

    geometry: NDArray[np.float32]
    now: targets.Allowed
    so_far: targets.Allowed
    heading: NDArray[np.float32]
    somewhere: NDArray[np.int64]
    """A label that some step must give, or -1."""
    has_patch: Flags
    patches: NDArray[np.uint8]
    gains: NDArray[np.float32]
    """For each patch, what its normalised channels are multiplied by."""
    followed: NDArray[np.float32]


def _hold_last(seen: Flags, points: Hands) -> Hands:
    latest = np.maximum.accumulate(np.where(seen, np.arange(len(seen)), -1))
    return np.where(latest[:, None, None] < 0, 0, points[latest])


def _reframe(dice: Dice, geometry: NDArray[np.float32]) -> None:
    """Move the person further away, or to one side of a wider picture."""
    scale = dice(0.35, 1) if dice.chance(0.6) else 1
    extent = np.array([dice(0.67, 1.8), 0.5])
    shift = np.maximum(0, extent - geometry[0, EXTENT] * scale) * dice.rng.uniform(-1, 1, 2)
    focused = geometry[:, FOCUS.stop - 1 : FOCUS.stop] > 0
    geometry[:, FOCUS] = (geometry[:, FOCUS] * scale + (*shift, 0)) * focused
    known = geometry[:, POINTS].any(axis=1, keepdims=True)
    geometry[:, POINTS] = (geometry[:, POINTS] * scale + np.tile((*shift, 0), 21)) * known
    geometry[:, EXTENT] = extent


class Batches(Dataset[tuple[Tensor, ...]]):
    """The same epoch and index always give the same batch."""

    def __init__(
        self, recipe: Recipe, labels: Labels, groups: Sequence[tuple[Sequence[Observed], float]]
    ) -> None:
        """Each group is some takes, and how many of them go into a batch on average."""
        self._recipe, self._labels = recipe, labels
        self._groups = [(takes, count) for takes, count in groups if takes]
        self.epoch = 0

    def __len__(self) -> int:
        takes, count = self._groups[0]
        return max(1, round((self._recipe.render.per_epoch or len(takes)) / count))

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        dice = Dice(self._recipe.seed, self.epoch, index)
        draws = [
            self._draw(dice, dice.pick(takes))
            for takes, count in self._groups
            for _ in range(int(count + dice(0, 1)))
        ]
        total = sum(len(draw.patches) for draw in draws)
        spare = -total % PATCH_MULTIPLE if total else PATCH_MULTIPLE
        padding = {"patches": 128, "gains": 0, "followed": np.nan}
        fields = []
        for name, values in zip(Draw._fields, zip(*draws, strict=True), strict=True):
            if name in padding:
                filler = np.full((spare, *values[0].shape[1:]), padding[name], values[0].dtype)
                fields.append(np.concatenate([*values, filler]))
            else:
                fields.append(np.stack(values))
        return tuple(map(torch.from_numpy, fields))

    def _stretch(self, dice: Dice, take: Observed) -> slice:
        """Often from the start, as a clip is; otherwise from wherever a stream might join."""
        spare = len(take.times) - STEPS
        if take.label not in (None, self._labels.none):
            first = round(dice(0, 0.12) * len(take.times))
        elif take.strokes and spare < STEPS and dice.chance(0.5):
            lead = take.strokes[0].start_s - dice(-0.05, 1.2)
            first = int(np.searchsorted(take.times, lead))
        else:
            first = round(dice(0, max(spare, 8)) * (spare > STEPS or dice.chance(0.6)))
        first = max(0, min(first, len(take.times) - 6))
        return slice(first, first + STEPS)

    def _hand(self, dice: Dice, take: Observed, steps: slice) -> tuple[Flags, Hands]:
        geometry = take.geometry[steps].astype(np.float32)
        if take.truth is None or (take.tracked and dice.chance(REAL_TRACKER)):
            return geometry[:, SEEN] > 0, geometry[:, POINTS].reshape(-1, 21, 3)
        clarity = dice(0.45, 1) if take.patches is None else dice(0.05, 1)
        return imitate(dice, take.truth[steps].astype(np.float32), geometry[0, EXTENT], clarity)

    def _draw(self, dice: Dice, take: Observed) -> Draw:
        names, steps = self._labels.names, self._stretch(dice, take)
        times, geometry = take.times[steps], take.geometry[steps].astype(np.float32)
        patch_at = take.patch_at[steps].copy()
        patch_at[0], geometry[0, AMOUNT] = -1, 0
        seen, points = self._hand(dice, take, steps)
        chance = dice(0, 1)
        if take.patches is not None and chance < NO_HAND:
            seen = np.zeros_like(seen)
        elif chance > 1 - NO_MOTION and seen.mean() > 0.5:
            patch_at[:], geometry[:, FOCUS], geometry[:, AMOUNT] = -1, 0, 0
        geometry[:, SEEN] = seen
        geometry[:, POINTS] = _hold_last(seen, vary(dice, points)).reshape(len(seen), -1)
        geometry[:, AMOUNT] *= dice.scale(0.7, 1.4)

        now, so_far = targets.allowed_answers(times, take.strokes, names)
        somewhere = -1
        if take.label not in (None, names[0]):
            somewhere = names.index(take.label or "")
            now[:, somewhere], so_far[:] = True, True
            so_far[-3:] = np.arange(len(names)) == somewhere
        heading = np.full((len(times), 2), np.nan, np.float32)
        followed = np.full((len(times), targets.FOLLOWED), np.nan, np.float32)
        has_patch = patch_at >= 0
        if take.truth is not None:
            hands = take.truth[steps, 0].astype(np.float32)
            if turning := [s for s in take.strokes if s.label in self._recipe.spotter.turning]:
                heading = targets.headings(times, hands, turning)
            if has_patch.any():
                followed = targets.hand_in_patch(hands, geometry)
        shape = self._recipe.input.frame_shape
        patches = np.empty((0, *shape), np.uint8) if take.patches is None else take.patches
        patches = patches[patch_at[has_patch]]
        flow, change = dice.scale(0.8, 1.25), dice.scale(0.7, 1.3)
        gains = np.array([flow, flow, change * dice.sign(), change], np.float32)
        if dice.chance(0.15):
            _reframe(dice, geometry)

        if (order := self._labels.permutation) and dice.chance(0.5):
            geometry[:, FOCUS.start] *= -1
            geometry[:, POINTS.start :: 3] *= -1
            now, so_far = now[:, order], so_far[:, order]
            somewhere = order[somewhere] if somewhere > 0 else -1
            patches, gains[0] = patches[:, :, ::-1], -gains[0]
            heading[:, 0] *= -1
            followed[:, targets.FOLLOWED_X] *= -1

        def padded(rows: NDArray[Any], before: int, value: float) -> NDArray[Any]:
            whole = np.full((before + STEPS, *rows.shape[1:]), value, rows.dtype)
            whole[before : before + len(rows)] = rows
            return whole

        return Draw(
            padded(geometry, NOTHING, 0),
            padded(now, NOTHING - 1, True),
            padded(so_far, NOTHING - 1, True),
            padded(heading, NOTHING - 1, np.nan),
            np.array(somewhere),
            padded(has_patch, NOTHING, False),
            patches,
            np.tile(gains, (len(patches), 1)),
            followed[has_patch],
        )
