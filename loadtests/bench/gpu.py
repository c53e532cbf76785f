"""One decision on a GPU: FP16 encoder and head, against the eager whole-window model."""

from collections.abc import Callable, Iterator

import torch

from gestured_training.models import build
from gestured_training.recipe import load_recipe
from loadtests.bench import Figure
from loadtests.bench.measuring import median_ms

TOLERANCE = 0.02
"""On logits, as a share of their spread."""


@torch.no_grad()
def compare(
    device: str, recipe_name: str, batch_sizes: tuple[int, ...], times: int
) -> list[Figure]:
    recipe = load_recipe(recipe_name)
    torch.manual_seed(0)
    network = build(recipe, recipe.classes).to(device)
    shape = max(batch_sizes), recipe.input.frames, *recipe.input.frame_shape
    windows = torch.randint(256, shape, dtype=torch.uint8, device=device)
    windows //= torch.randint(1, 5, (*shape[:2], 1, 1, 1), dtype=torch.uint8, device=device)
    torch.optim.swa_utils.update_bn([windows[:4]], network)
    network.eval()

    def timed(action: Callable[[], torch.Tensor]) -> float:
        action()
        return median_ms(lambda: action().cpu(), times)

    figures, where = [], torch.cuda.get_device_name() if device == "cuda" else "the CPU"
    for size in batch_sizes:
        batch = windows[:size]
        with torch.autocast(device, torch.float16):
            ring = network.encode_windows(batch[:, :-1])

        def whole(batch: torch.Tensor = batch) -> torch.Tensor:
            return network.logits(network.encode_windows(batch))

        def split(batch: torch.Tensor = batch, ring: torch.Tensor = ring) -> torch.Tensor:
            with torch.autocast(device, torch.float16):
                return network.logits(torch.cat([ring, network.encode_windows(batch[:, -1:])], 1))

        expected = whole()
        if (
            not (gap := float((split() - expected).abs().max() / (expected.max() - expected.min())))
            < TOLERANCE
        ):
            raise AssertionError(f"At batch size {size}, FP16 differs by {gap:.1%}.")
        eager, ours, work = timed(whole), timed(split), f"Decisions for {size} streams on {where}"
        figures.append(Figure(work, "whole window, eager fp32", eager, "ms"))
        figures.append(
            Figure(
                work,
                "one frame and the head, FP16",
                ours,
                "ms",
                f"{eager / ours:.1f}x; within {gap:.2%}",
            )
        )
    return figures


def run() -> Iterator[Figure]:
    if not torch.cuda.is_available():
        raise SystemExit("This benchmark needs a CUDA GPU.")
    yield from compare("cuda", "handformer-jester", (1, 4, 16, 64), 20)
