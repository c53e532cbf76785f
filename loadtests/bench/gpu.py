"""Networks on a GPU, in eager PyTorch: a paper-size decision, and each stage of `hands`."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from gestured.cards import Card
from gestured.engines import Tensor
from gestured.engines.embedded import EmbeddedEngine
from gestured.inputs.clips import open_clip
from gestured.recognition import clips, jobs
from gestured.recognition.decisions import Options
from gestured.stages import TRACKER, stages_of
from gestured.tracking.weights import find_graph
from gestured_training.checkpoints import Checkpoint
from gestured_training.engine import parts_of
from gestured_training.models import build
from gestured_training.recipe import load_recipe
from gestured_training.tracked.graphs import TorchGraph
from loadtests import footage
from loadtests.bench import Figure
from loadtests.bench.measuring import median_ms

TOLERANCE = 0.02
"""As a share of the outputs' spread."""


def _checked(errors: Any, expected: Any, what: str) -> float:
    gap = float(abs(errors).max()) / float(expected.max() - expected.min())
    if not gap < TOLERANCE:
        raise AssertionError(f"{what} differs by {gap:.1%}.")
    return gap


def _where(device: str) -> str:
    return torch.cuda.get_device_name() if device == "cuda" else "the CPU"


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

    figures, where = [], _where(device)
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
        gap = _checked(split() - expected, expected, f"FP16 at size {size}")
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


def _hands_stages(device: str) -> dict[str, Callable[[torch.Tensor], torch.Tensor]]:
    """As a GPU serves them: the tracker in fp32, and the release's own networks in FP16."""
    parts = parts_of(Checkpoint.find("hands").network.to(device))
    half = torch.autocast(device, torch.float16)
    tracker = {name: TorchGraph(find_graph(name), device) for name in TRACKER}
    return tracker | {name: half(part.forward) for name, part in parts.items()}


class _Recorder(EmbeddedEngine):
    """Keeps what each stage was given and gave."""

    def __init__(self) -> None:
        super().__init__(int8=False)
        self.calls: defaultdict[str, list[tuple[Tensor, Tensor]]] = defaultdict(list)

    def run(self, card: Card, stage: str, batch: Tensor) -> Tensor:
        self.calls[stage].append((batch, output := super().run(card, stage, batch)))
        return output


@torch.no_grad()
def hands(device: str, times: int, most: int = 128) -> Iterator[Figure]:
    """Each stage at each size that a GPU is given, checked against ONNX Runtime on a CPU."""
    recorder = _Recorder()
    card = next(c for r, c in recorder.list_releases().items() if r.name == "hands")
    assert isinstance(card, Card)
    with open_clip(io.BytesIO(footage.clip("zoom_in")), card.input) as clip:
        jobs.run(recorder, clips.classify(card, clip))
        jobs.run(recorder, clips.detect(card, clip, Options()))
    for name, stage in _hands_stages(device).items():
        given, expected = (np.concatenate(part) for part in zip(*recorder.calls[name], strict=True))
        for size in [size for size in stages_of(card)[name].gpu_batches if size <= most]:
            rows = np.arange(-size, 0) % len(given)

            def call(stage: Any = stage, batch: Tensor = given[rows]) -> Any:
                return stage(torch.from_numpy(batch).to(device)).float().cpu().numpy()

            # Palms come best first, and those of nearly equal scores may change places.
            errors = (call() - expected[rows])[..., : 1 if name == "palms" else None]
            gap = _checked(errors, expected[..., : errors.shape[-1]], f"{name} at size {size}")
            work, note = f"`hands` on {_where(device)}", f"within {gap:.2%}"
            yield Figure(work, f"{name}, batch of {size}", median_ms(call, times), "ms", note)


def run() -> Iterator[Figure]:
    if not torch.cuda.is_available():
        raise SystemExit("This benchmark needs a CUDA GPU.")
    yield from compare("cuda", "handformer-jester", (1, 4, 16, 64), 20)
    yield from hands("cuda", 20)
