"""The losses of a model that tracks hands."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Sampler

from gestured_training.fit import Learner, missed
from gestured_training.models.hands import DROPOUT, HandsNetwork, normalise
from gestured_training.recipe import Recipe
from gestured_training.tracked.batches import Batch, Batches
from gestured_training.tracked.chance import BatchDice
from gestured_training.tracked.variation import vary_batch

BEST_STEP_WEIGHT, WORST_STEP_WEIGHT = 0.2, 0.08
"""One right step is an event, and one wrong step is a false one, whatever surrounds them."""
SUMMARY_WEIGHT, HEADING_WEIGHT = 0.3, 0.25


def _known_error(found: Tensor, wanted: Tensor) -> Tensor:
    """The mean error where `wanted` is not NaN."""
    errors = functional.smooth_l1_loss(
        found.float(), wanted.nan_to_num(), reduction="none", beta=0.5
    )
    known = wanted.isfinite()
    return (errors * known).sum() / known.sum().clamp(min=100)


class _Share(Sampler[tuple[int, int]]):
    """The epoch and index of one process's batches. Lightning calls `set_epoch`."""

    def __init__(self, batches: int, rank: int, processes: int) -> None:
        self._indices = range(rank, max(1, batches // processes) * processes, processes)

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return ((self._epoch, index) for index in self._indices)


class SequenceLearner(Learner):
    def __init__(
        self, network: HandsNetwork, recipe: Recipe, batches: Batches, loaders: int
    ) -> None:
        super().__init__(recipe, loaders)
        self.network, self._batches = network, batches

    def train_dataloader(self) -> DataLoader[Any]:
        own = _Share(len(self._batches), self.global_rank, self.trainer.world_size)
        own.set_epoch(self.current_epoch)
        return self.loader(self._batches, batch_size=None, sampler=own)

    def losses(self, batch: tuple[Tensor, ...]) -> tuple[Tensor, Tensor, Tensor]:
        batch = Batch(*batch)
        dice = BatchDice(len(batch.geometry), batch.geometry.device, torch.initial_seed() + 1)
        varied = vary_batch(dice, batch, self._batches.labels.permutation)
        geometry, imitated, now, so_far, due, heading, patches, gains, kept, followed = varied
        network, smoothing = self.network, self.recipe.optimiser.label_smoothing
        if torch.is_autocast_enabled(self.device.type):
            gains = gains.to(torch.get_autocast_dtype(self.device.type))
        free = network.encoder(normalise(patches, gains))
        found = network.follow(free)
        encoded = torch.cat([found.detach(), functional.dropout(free, DROPOUT) * kept], 1)
        rows = functional.pad(imitated.flatten(0, 1), (0, free.shape[1], 0, 1))
        rows = rows.index_copy(0, batch.patch_rows, encoded.float())
        features = rows[:-1].view(*imitated.shape[:2], -1)
        # Two empty rows come first, as before a stream's first picture. The first gives no answer.
        answers = network.every_step(
            *(functional.pad(x, (0, 0, 2, 0)) for x in (features, geometry))
        )
        steps, headed, summaries = (part[:, 1:] for part in answers)
        steps, summaries = steps.float().log_softmax(-1), summaries.float().log_softmax(-1)

        errors, needed = missed(steps, now), ~now[..., 0]
        weights = ~now.all(-1)
        loss = (torch.lerp(errors, -steps.mean(-1), smoothing) * weights).sum() / weights.sum()
        loss = loss + WORST_STEP_WEIGHT * (errors * ~needed).amax(1).mean()
        best = steps.gather(2, due).masked_fill(due == 0, -100).amax(1)
        loss = loss - BEST_STEP_WEIGHT * (best * due.any(1)).sum(1).mean()

        counted = ~so_far.all(-1)
        counted = counted / counted.sum(1, keepdim=True).clamp(min=1) / len(counted)
        errors = missed(summaries, so_far)
        smoothed = torch.lerp(errors, -summaries.mean(-1), smoothing)
        loss = loss + SUMMARY_WEIGHT * (smoothed * counted).sum()
        loss = loss + HEADING_WEIGHT * _known_error(headed, heading)
        loss = loss + self.recipe.render.hand_loss * _known_error(found, followed)
        right = so_far.gather(2, summaries.argmax(2, keepdim=True))[..., 0]
        return (
            loss,
            (errors * counted).sum(),
            (right * counted).sum() / counted.sum().clamp(min=1e-6),
        )
