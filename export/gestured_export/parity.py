"""Checking exported graphs against PyTorch."""

from collections.abc import Mapping

import numpy as np
import torch

from gestured.cards import Card
from gestured.engines import Engine, Tensor
from gestured.errors import GesturedError
from gestured.recognition.jobs import Call, Job, encode, run
from gestured.stages import HEAD, MOST_WINDOWS

BATCH_SIZES = (1, 3, MOST_WINDOWS)
TOLERANCE = 2e-3
"""On probabilities. Features cross between the parts in FP16, which accounts for most of it."""


class ParityError(GesturedError):
    code = "parity"


@torch.inference_mode()
def expected_probabilities(network: torch.nn.Module, windows: Tensor) -> Tensor:
    return np.concatenate([network(torch.tensor(window[None])).numpy() for window in windows])


def served_probabilities(engine: Engine, card: Card, windows: Tensor, batch_size: int) -> Tensor:
    def job(batch: Tensor) -> Job[Tensor]:
        features = yield from encode(card, batch.reshape(-1, *batch.shape[2:]))
        return (yield Call(card, HEAD, features.reshape(*batch.shape[:2], *features.shape[1:])))

    starts = range(0, len(windows), batch_size)
    return np.concatenate([run(engine, job(windows[at : at + batch_size])) for at in starts])


def check_parity(engine: Engine, card: Card, windows: Tensor, expected: Tensor) -> float:
    """The largest difference in any probability, at any batch size."""
    worst = 0.0
    for size in BATCH_SIZES:
        # Every window runs alone; larger batches take a share, repeated if there are too few.
        rows = np.arange(len(windows) if size == 1 else size + 2) % len(windows)
        gap = np.abs(served_probabilities(engine, card, windows[rows], size) - expected[rows]).max()
        worst = max(worst, _within_tolerance(gap, size, "model"))
    return worst


def check_stages(engine: Engine, source: Engine, card: Card, inputs: Mapping[str, Tensor]) -> float:
    """The same for stages that do not feed one another directly, each on inputs of its own."""
    worst = 0.0
    for stage, given in inputs.items():
        expected = source.run(card, stage, given).astype(np.float32)
        for size in BATCH_SIZES:
            rows = [
                engine.run(card, stage, given[at : at + size]) for at in range(0, len(given), size)
            ]
            gap = np.abs(np.concatenate(rows) - expected) / np.maximum(1, np.abs(expected))
            worst = max(worst, _within_tolerance(gap.max(), size, stage))
    return worst


def _within_tolerance(gap: float, batch_size: int, what: str) -> float:
    if not gap <= TOLERANCE:
        raise ParityError(
            f"Nothing was published: at batch size {batch_size} the exported {what} differs from "
            f"PyTorch by {gap:.2g}, over the limit of {TOLERANCE:g}."
        )
    return float(gap)
