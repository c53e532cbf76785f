"""Checking exported graphs against PyTorch."""

import numpy as np
import torch

from gestured.cards import Card
from gestured.engines import Engine, Tensor
from gestured.errors import GesturedError
from gestured.recognition.jobs import Call, Job, encode, run
from gestured.repository import MAX_BATCH
from gestured_training.models.network import Network

BATCH_SIZES = (1, 3, MAX_BATCH["head"])
TOLERANCE = 2e-3
"""On probabilities. Features cross between the parts in FP16, which accounts for most of it."""


class ParityError(GesturedError):
    code = "parity"


@torch.inference_mode()
def expected_probabilities(network: Network, windows: Tensor) -> Tensor:
    return np.concatenate([network(torch.tensor(window[None])).numpy() for window in windows])


def served_probabilities(engine: Engine, card: Card, windows: Tensor, batch_size: int) -> Tensor:
    def job(batch: Tensor) -> Job[Tensor]:
        features = yield from encode(card, batch.reshape(-1, *batch.shape[2:]))
        return (yield Call(card, "head", features.reshape(*batch.shape[:2], *features.shape[1:])))

    starts = range(0, len(windows), batch_size)
    return np.concatenate([run(engine, job(windows[at : at + batch_size])) for at in starts])


def check_parity(engine: Engine, card: Card, windows: Tensor, expected: Tensor) -> float:
    """The largest difference in any probability, at any batch size."""
    worst = 0.0
    for size in BATCH_SIZES:
        # Every window runs alone; larger batches take a share, repeated if there are too few.
        rows = np.arange(len(windows) if size == 1 else size + 2) % len(windows)
        gap = np.abs(served_probabilities(engine, card, windows[rows], size) - expected[rows]).max()
        if not gap <= TOLERANCE:
            raise ParityError(
                f"Nothing was published: at batch size {size} the exported model differs from "
                f"PyTorch by {gap:.2g}, over the limit of {TOLERANCE:g}."
            )
        worst = max(worst, float(gap))
    return worst
