"""Observed takes, varied and gathered into batches."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset

from gestured.inputs.prepare import STILL
from gestured.tracking.geometry import Square
from gestured.tracking.observer import AMOUNT, EXTENT, FOCUS, POINTS, SEEN
from gestured_training.data.labels import Labels
from gestured_training.models.hands import FOLLOWED
from gestured_training.recipe import Recipe
from gestured_training.render.stage import Dice
from gestured_training.tracked import targets
from gestured_training.tracked.imitation import Flags, Hands, imitate, imitate_focus, vary
from gestured_training.tracked.observed import Observed

STEPS = 72
NOTHING = 2
"""Empty rows before a sequence, as before a stream's first picture."""
FAINTEST_FOLLOWED = 0.2, 0.2, 0.2, 0.4, 0.4, 0.1, 0.1, 0, 0, 0.5
"""The encoder understates what it is unsure of: most of all a hand's growth and opening."""
PATCH_MULTIPLE = 64
"""Few distinct batch shapes keep the convolution library's caches warm."""
NO_HAND, ONLY_FOLLOWED, REAL_TRACKER = 0.08, 0.2, 0.8
"""Shares of draws. Each source must be enough when the others fail."""


class Draw(NamedTuple):
    """One sequence. A batch stacks the fields, but joins those that have a row for each patch."""

    geometry: NDArray[np.float32]
    imitated: NDArray[np.float32]
    """What the encoder would have followed, in a scene that has no patches."""
    now: targets.Allowed
    so_far: targets.Allowed
    heading: NDArray[np.float32]
    due: NDArray[np.int64]
    has_patch: Flags
    patches: NDArray[np.uint8]
    gains: NDArray[np.float32]
    """For each patch, what its normalised channels are multiplied by."""
    kept: Flags
    """Whether the head is shown all of a patch's features."""
    followed: NDArray[np.float32]


def _hold_last(seen: Flags, points: Hands) -> Hands:
    latest = np.maximum.accumulate(np.where(seen, np.arange(len(seen)), -1))
    return np.where(latest[:, None, None] < 0, 0, points[latest])


def _padded(rows: NDArray[Any], before: int, value: float) -> NDArray[Any]:
    whole = np.full((before + STEPS, *rows.shape[1:]), value, rows.dtype)
    whole[before : before + len(rows)] = rows
    return whole


def _warp(
    patches: NDArray[np.uint8], indices: NDArray[np.int32], warp: Square, out: NDArray[np.uint8]
) -> None:
    """`warp` is in sides of a patch, from its centre."""
    size = patches.shape[1]
    square = Square(size * (0.5 + warp.x), size * (0.5 + warp.y), size * warp.side, warp.angle)
    matrix, flags = square.matrix(size), cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    for index, target in zip(indices, out, strict=True):
        cv2.warpAffine(patches[index], matrix, (size, size), target, flags, borderValue=[STILL] * 3)


def _imitate_motion(dice: Dice, hands: Hands, geometry: NDArray[np.float32]) -> NDArray[np.float32]:
    """Fill in the focus, and return what the encoder would follow in it."""
    geometry[:, FOCUS], geometry[:, AMOUNT] = imitate_focus(dice, hands, geometry[0, EXTENT])
    noise = dice.rng.standard_normal((len(hands), FOLLOWED)) * dice(0.15, 0.45)
    followed = targets.hand_in_patch(hands, geometry) * np.add(FAINTEST_FOLLOWED, dice(0, 0.45))
    return np.asarray((followed + noise) * (geometry[:, AMOUNT, None] > 0), np.float32)


def _place_hand(
    dice: Dice, take: Observed, truth: Hands | None, geometry: NDArray[np.float32]
) -> None:
    """Put the tracker's hand, or an imitation of it, into `geometry`."""
    if truth is None or (take.tracked and dice.chance(REAL_TRACKER)):
        seen, points = geometry[:, SEEN] > 0, geometry[:, POINTS].reshape(-1, 21, 3)
    else:
        seen, points = imitate(dice, truth, geometry[0, EXTENT], dice(0, 1) ** 0.85)
    seen = seen & (not dice.chance(NO_HAND))
    geometry[:, SEEN] = seen
    geometry[:, POINTS] = _hold_last(seen, vary(dice, points)).reshape(len(seen), -1)


def _jostle(dice: Dice, geometry: NDArray[np.float32]) -> None:
    """Noise in the focus, without which the head tells the scenes apart by it."""
    noise = dice.rng.standard_normal((len(geometry), 4)) * dice(0.3, 1)
    side = geometry[:, FOCUS][:, 2:]
    geometry[:, FOCUS] += side * (0.015, 0.015, 0.04) * (noise[:, :3] + 2 * dice.rng.normal(size=3))
    geometry[:, AMOUNT] *= dice.scale(0.7, 1.4) * np.exp(0.12 * noise[:, 3])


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

    def __len__(self) -> int:
        takes, count = self._groups[0]
        return max(1, round((self._recipe.render.per_epoch or len(takes)) / count))

    def __getitem__(self, epoch_and_index: tuple[int, int]) -> tuple[Tensor, ...]:
        dice = Dice(self._recipe.seed, *epoch_and_index)
        draws = [
            self._draw(dice, dice.pick(takes))
            for takes, count in self._groups
            for _ in range(int(count + dice(0, 1)))
        ]
        total = sum(len(draw.patches) for draw in draws)
        spare = -total % PATCH_MULTIPLE if total else PATCH_MULTIPLE
        padding = {"patches": STILL, "gains": 0, "kept": 0, "followed": np.nan}
        fields = []
        for name, values in zip(Draw._fields, zip(*draws, strict=True), strict=True):
            if name in padding:
                filler = np.full((spare, *values[0].shape[1:]), padding[name], values[0].dtype)
                fields.append(np.concatenate([*values, filler]))
            else:
                fields.append(np.stack(values))
        return tuple(map(torch.from_numpy, fields))

    def _steps(self, dice: Dice, take: Observed) -> NDArray[np.intp]:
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
        pace = dice.scale(0.85, 1.2) if dice.chance(0.3) else 1
        return np.arange(first, len(take.times), pace)[:STEPS].astype(np.intp)

    def _draw(self, dice: Dice, take: Observed) -> Draw:
        steps = self._steps(dice, take)
        times, geometry = take.times[steps], take.geometry[steps].astype(np.float32)
        truth = None if take.truth is None else take.truth[steps].astype(np.float32)
        patch_at = take.patch_at[steps]
        patch_at[0], geometry[0, AMOUNT] = -1, 0
        imitated = np.zeros((len(steps), FOLLOWED), np.float32)
        if take.patches is None:
            assert truth is not None
            imitated = _imitate_motion(dice, truth[:, 0], geometry)
        _place_hand(dice, take, truth, geometry)
        _jostle(dice, geometry)

        now, so_far, due = self._answers(take, times)
        heading = np.full((len(steps), 2), np.nan, np.float32)
        followed = np.full((len(steps), FOLLOWED), np.nan, np.float32)
        has_patch = patch_at >= 0
        warp = Square(
            dice.around(0.07), dice.around(0.07), dice.scale(0.85, 1.18), dice.around(0.15)
        )
        if truth is not None:
            if turning := [s for s in take.strokes if s.label in self._recipe.spotter.turning]:
                heading = targets.headings(times, truth[:, 0], turning)
            if has_patch.any():
                cut = geometry.copy()
                cut[:, FOCUS] = cut[:, FOCUS] * (1, 1, warp.side) + cut[:, FOCUS][:, 2:] * (
                    *warp[:2],
                    0,
                )
                followed = targets.hand_in_patch(truth[:, 0], cut)
        patches = np.empty((has_patch.sum(), *self._recipe.input.frame_shape), np.uint8)
        if take.patches is not None:
            _warp(take.patches, patch_at[has_patch], warp, patches)
        flow, change = dice.scale(0.85, 1.18), dice.scale(0.7, 1.3)
        gains = np.array([flow, flow, change * dice.sign(), change], np.float32)
        if dice.chance(0.15):
            _reframe(dice, geometry)

        if (order := self._labels.permutation) and dice.chance(0.5):
            geometry[:, FOCUS.start] *= -1
            geometry[:, POINTS.start :: 3] *= -1
            now, so_far = now[:, order], so_far[:, order]
            due = np.take(order, due)
            patches, gains[0] = patches[:, :, ::-1], -gains[0]
            heading[:, 0] *= -1
            followed[:, targets.FOLLOWED_X] *= -1
            imitated[:, targets.FOLLOWED_X] *= -1
        return Draw(
            _padded(geometry, NOTHING, 0),
            _padded(imitated, NOTHING, 0),
            _padded(now, NOTHING - 1, True),
            _padded(so_far, NOTHING - 1, True),
            _padded(heading, NOTHING - 1, np.nan),
            _padded(due, NOTHING - 1, 0),
            _padded(has_patch, NOTHING, False),
            patches,
            np.tile(gains, (len(patches), 1)),
            np.full((len(patches), 1), not dice.chance(ONLY_FOLLOWED)),
            followed[has_patch],
        )

    def _answers(self, take: Observed, times: NDArray[np.float32]) -> targets.Answers:
        names = self._labels.names
        if take.label is None or take.label == self._labels.none:
            return targets.answers_for(times, take.strokes, names)
        return targets.answers_for_clip(len(times), names.index(take.label), len(names))
