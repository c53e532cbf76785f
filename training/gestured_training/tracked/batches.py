"""Observed takes, cut to one length and gathered into batches with their answers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset

from gestured.inputs.prepare import STILL
from gestured.tracking.observer import AMOUNT
from gestured_training.data.labels import Labels
from gestured_training.recipe import Recipe
from gestured_training.render.stage import Dice
from gestured_training.tracked import targets
from gestured_training.tracked.observed import Observed

STEPS = 72
PATCH_MULTIPLE = 64
"""Few distinct batch shapes keep the convolution library's caches warm."""
NO_TRUTH = np.zeros((STEPS, 2, 21, 3), np.float16)


class Batch(NamedTuple):
    """All but the last two are sequences x steps, or sequences x 1."""

    geometry: Tensor
    truth: Tensor
    present: Tensor
    """False past the end of a short take, where its last step is repeated."""
    rendered: Tensor
    tracked: Tensor
    filmed: Tensor
    """False for a scene that has no patches."""
    turning: Tensor
    now: Tensor
    so_far: Tensor
    due: Tensor
    patches: Tensor
    patch_rows: Tensor
    """For each patch, its step among all the sequences'. One that pads is given the step after."""


class Batches(Dataset[Batch]):
    """The same epoch and index always give the same batch."""

    def __init__(
        self, recipe: Recipe, labels: Labels, groups: Sequence[tuple[Sequence[Observed], float]]
    ) -> None:
        """Each group is some takes, and how many of them go into a batch on average."""
        self._recipe, self.labels = recipe, labels
        self._groups = [(takes, count) for takes, count in groups if takes]

    def __len__(self) -> int:
        takes, count = self._groups[0]
        return max(1, round((self._recipe.render.per_epoch or len(takes)) / count))

    def __getitem__(self, epoch_and_index: tuple[int, int]) -> Batch:
        dice = Dice(self._recipe.seed, *epoch_and_index)
        takes = [
            dice.pick(takes)
            for takes, count in self._groups
            for _ in range(int(count + dice(0, 1)))
        ]
        cuts = [self._steps(dice, take) for take in takes]
        sequences = map(self._sequence, takes, cuts, strict=True)
        fields = map(np.stack, zip(*sequences, strict=True))
        return Batch(*map(torch.from_numpy, [*fields, *self._patches(takes, cuts)]))

    def _steps(self, dice: Dice, take: Observed) -> NDArray[np.intp]:
        """Often from the start, as a clip is; otherwise from wherever a stream might join."""
        spare = len(take.times) - STEPS
        if take.label not in (None, self.labels.none):
            first = round(dice(0, 0.12) * len(take.times))
        elif take.strokes and spare < STEPS and dice.chance(0.5):
            lead = take.strokes[0].start_s - dice(-0.05, 1.2)
            first = int(np.searchsorted(take.times, lead))
        else:
            first = round(dice(0, max(spare, 8)) * (spare > STEPS or dice.chance(0.6)))
        first = max(0, min(first, len(take.times) - 6))
        pace = dice.scale(0.85, 1.2) if dice.chance(0.3) else 1
        return np.arange(first, len(take.times), pace)[:STEPS].astype(np.intp)

    def _sequence(self, take: Observed, steps: NDArray[np.intp]) -> tuple[Any, ...]:
        """One row of each of a batch's fields, up to the patches."""
        index, names = np.arange(STEPS), self.labels.names
        present, repeated = index < len(steps), index.clip(max=len(steps) - 1)
        if take.label is None or take.label == self.labels.none:
            answers = targets.answers_for(take.times[steps], take.strokes, names)
        else:
            answers = targets.answers_for_clip(len(steps), names.index(take.label), len(names))
        now, so_far, due = (part[repeated] for part in answers)
        now[~present], so_far[~present], due[~present] = True, True, 0
        steps, turning = steps[repeated], np.zeros(STEPS, bool)
        geometry, times, truth = take.geometry[steps], take.times[steps], take.truth
        geometry[0, AMOUNT] = 0
        for stroke in take.strokes:
            if stroke.label in self._recipe.spotter.turning:
                turning |= (times > stroke.start_s) & (times < stroke.end_s) & present
        kinds = [truth is not None], [take.tracked], [take.patches is not None]
        hands = NO_TRUTH if truth is None else truth[steps]
        return geometry, hands, present, *kinds, turning, now, so_far, due

    def _patches(
        self, takes: Sequence[Observed], cuts: Sequence[NDArray[np.intp]]
    ) -> tuple[NDArray[np.uint8], NDArray[np.intp]]:
        # As in a stream, nothing is known to have moved at the first step.
        wanted = [
            (number, take.patches, take.patch_at[steps[1:]])
            for number, (take, steps) in enumerate(zip(takes, cuts, strict=True))
            if take.patches is not None
        ]
        total = sum(int((at >= 0).sum()) for _, _, at in wanted)
        total += -total % PATCH_MULTIPLE if total else PATCH_MULTIPLE
        patches = np.empty((total, *self._recipe.input.frame_shape), np.uint8)
        rows, done = np.full(total, len(takes) * STEPS), 0
        for number, own, at in wanted:
            moved = np.flatnonzero(at >= 0)
            part = slice(done, done := done + len(moved))
            patches[part], rows[part] = own[at[moved]], number * STEPS + 1 + moved
        patches[done:] = STILL
        return patches, rows
