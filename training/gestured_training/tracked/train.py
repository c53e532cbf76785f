"""Gathering a tracking model's data, and scoring it on what was held out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from gestured.cards import Card
from gestured.engines import Tensor
from gestured.stages import summary_frames
from gestured.tracking.observer import SEEN
from gestured_training.data.recordings import NONE, Recording
from gestured_training.examples import Example
from gestured_training.metrics import ClipScores, score_clips
from gestured_training.models.hands import HandsNetwork
from gestured_training.recipe import Recipe
from gestured_training.tracked.batches import STEPS
from gestured_training.tracked.observed import LINGERING_SEEDS, Observed, Shards

SKELETON_SEEDS = 500_000
"""Skeletons are performed from this seed up, so that none repeats a drawn scene."""
REAL_SHARE = 0.05
"""Of the draws. There are few real clips, and most are `none`: drawn more often, they would teach
that whatever looks real is no gesture."""
SKELETON_SHARE = 2
LINGERING_SHARE = 0.08
"""Without long circles, a model learns that one is over after three seconds."""
BACKDROP_STEPS = 24
SAVED_CLIPS = 24


class Takes(NamedTuple):
    real: list[Observed]
    scenes: list[Observed]
    skeletons: list[Observed]
    validation: list[Observed]

    def labels(self) -> set[str]:
        takes = self.real + self.scenes + self.skeletons
        found = {take.label for take in takes} | {s.label for take in takes for s in take.strokes}
        return {label for label in found if label} | {NONE}

    def groups(self, recipe: Recipe) -> list[tuple[Sequence[Observed], float]]:
        """The takes of each kind, and how many go into a batch."""
        size = recipe.optimiser.batch_size
        # A long recording is drawn as often as the clips that it could be cut into.
        real = [take for take in self.real for _ in range(max(1, len(take.times) // STEPS))]
        share = max(REAL_SHARE, len(real) / max(1, len(real) + len(self.scenes)))
        return [(self.scenes, size), (real, size * share), (self.skeletons, size * SKELETON_SHARE)]


def _backdrops(recordings: Sequence[Recording], takes: Sequence[Observed]) -> list[Recording]:
    """The `none` recordings that are long without a hand: a real one hides the drawn one."""
    return [
        recording
        for recording, take in zip(recordings, takes, strict=True)
        if recording.label == NONE and (take.geometry[:, SEEN] == 0).sum() >= BACKDROP_STEPS
    ]


def gather(
    recipe: Recipe, recordings: Sequence[Recording], shards: Shards, held_out: range
) -> Takes:
    render = recipe.render
    training, validation = (
        [r for r in recordings if r.split == s] for s in ("train", "validation")
    )
    real = shards.recordings(training)
    behind, device = _backdrops(training, real), "cuda" if torch.cuda.is_available() else None
    return Takes(
        real,
        shards.scenes(range(render.scenes), behind, render.tracked, device),
        shards.skeletons(range(SKELETON_SEEDS, SKELETON_SEEDS + render.skeletons))
        + shards.skeletons(LINGERING_SEEDS[: round(LINGERING_SHARE * render.skeletons)]),
        shards.recordings(validation) + shards.scenes(held_out, behind, 1, device),
    )


@torch.inference_mode()
def _rows(network: HandsNetwork, take: Observed, length: int) -> Tensor:
    """A take's first steps, as the summary stage is given them."""
    assert take.patches is not None
    blank = np.zeros((1, *take.patches.shape[1:]), np.uint8)
    features = network.encode(torch.tensor(np.concatenate([take.patches, blank]))).numpy()
    features[-1] = 0
    rows = np.hstack([features[take.patch_at], take.geometry])[: length - 2]
    return np.pad(rows, ((length - len(rows), 0), (0, 0))).astype(np.float16)


@torch.inference_mode()
def validate(
    network: HandsNetwork, card: Card, takes: Sequence[Observed]
) -> tuple[dict[str, ClipScores], dict[str, Tensor], tuple[Example, ...]]:
    """Scores on the takes with at most one gesture; some of each stage's inputs, for export; and
    the rendered takes, for teaching."""
    length = summary_frames(card)
    pairs: dict[str, list[tuple[str, str]]] = {}
    clips, examples = [], []
    for take in takes:
        strokes = [s for s in take.strokes if s.start_s < take.times[: length - 2][-1]]
        if len({stroke.label for stroke in strokes}) > 1:
            continue
        clips.append(rows := _rows(network, take, length))
        answer = card.labels[int(network.summary(torch.tensor(rows[None]).float()).argmax())]
        kind = "validation clips" if take.truth is None else "rendered validation scenes"
        truth = take.label or (strokes[0].label if strokes else NONE)
        pairs.setdefault(kind, []).append((truth, answer))
        if take.truth is not None:
            examples.append(Example(truth, (rows[rows.any(axis=1)],)))
    patches = np.concatenate([t.patches[::4] for t in takes[:SAVED_CLIPS] if t.patches is not None])
    summaries = np.stack(clips[:SAVED_CLIPS])
    inputs = {
        "encoder": np.concatenate([patches, np.zeros((1, *patches.shape[1:]), np.uint8)]),
        "summary": summaries,
        "head": summaries[:, -card.input.frames - 8 : -8],
    }
    scores = {kind: score_clips(card.labels, found) for kind, found in pairs.items()}
    return scores, inputs, tuple(examples)
