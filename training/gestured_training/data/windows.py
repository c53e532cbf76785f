"""Windows drawn from decoded recordings, through the service's own sampling and preparation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch.utils.data import Dataset, Sampler

from gestured.inputs.pictures import Picture
from gestured.inputs.prepare import prepare_all
from gestured.inputs.sampling import (
    Indices,
    Times,
    duration_of,
    fits_one_window,
    nearest,
    window_times,
)
from gestured_training.data import targets
from gestured_training.data.augment import augment
from gestured_training.data.hands import TARGETS, hand_targets
from gestured_training.data.labels import Labels
from gestured_training.data.recordings import NONE, Span
from gestured_training.data.takes import CachedClip
from gestured_training.recipe import Recipe


@dataclass(frozen=True)
class Example:
    """A gesture in a take, or a stretch without one."""

    take: CachedClip
    span: Span
    whole: bool
    """The span is a whole clip, as it would be uploaded."""


def examples_in(take: CachedClip, recipe: Recipe, with_none: bool) -> list[Example]:
    window_s, duration = recipe.input.window_s, duration_of(take.load()[0])
    if take.label and (
        take.label != NONE or take.rendered or fits_one_window(duration, recipe.input)
    ):
        return [Example(take, Span(take.label, 0, duration), whole=True)]
    spans = [span for span in take.spans if span.label != NONE]
    if with_none and not take.rendered and not take.only_spans:
        edges = [0.0, *(t for span in spans for t in (span.start_s, span.end_s)), duration]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            cuts = np.linspace(start, end, int(max(0, end - start) / window_s + 0.6) + 1)
            spans += [Span(NONE, a, b) for a, b in pairwise(cuts.tolist())]
    return [Example(take, span, whole=False) for span in spans]


def leaves_gaps(take: CachedClip, window_s: float) -> bool:
    """Whether an annotated recording has an unlabelled stretch long enough to learn `none` from."""
    edges = [0.0, *(t for s in take.spans for t in (s.start_s, s.end_s)), take.load()[0][-1]]
    return (
        bool(take.spans)
        and not take.only_spans
        and bool(np.diff(edges)[::2].max() >= 0.4 * window_s)
    )


class Draw(NamedTuple):
    frames: Picture
    """Prepared, for one or more overlapping windows."""
    allowed: NDArray[np.bool_]
    """Each window's acceptable labels."""
    hands: NDArray[np.float32]
    """For each frame, `hand_targets`."""


class Windows(Dataset[Draw]):
    def __init__(self, examples: Sequence[Example], recipe: Recipe, labels: Labels) -> None:
        self.examples, self._recipe, self._labels = examples, recipe, labels

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, key: int | tuple[int, int]) -> Draw:
        """An index gives the example as it is; an index and a seed, a random draw from it."""
        index, seed = (key, None) if isinstance(key, int) else key
        example, recipe, spec = self.examples[index], self._recipe, self._recipe.input
        times, read = example.take.load()
        duration = duration_of(times)
        rng = np.random.default_rng(seed or 0)
        strokes = self._strokes(example.take, times, read)

        offsets: tuple[int, ...] = (0,)
        speed = 1.0
        if seed is None:
            start, end = example.span.start_s, example.span.end_s
            if self._labels.none and not example.whole and not example.take.only_spans:
                start, end = targets.in_context(
                    example.span, example.take.spans, spec.window_s, duration
                )
        else:
            offsets = recipe.windows.offsets
            speed = float(np.exp(rng.uniform(-1, 1) * recipe.augment.speed))
            start, end = self._random_stretch(example, strokes, duration, speed, rng)
        wanted = window_times(start / speed, end / speed, spec, max(offsets)) * speed
        distinct, order = np.unique(nearest(times, wanted), return_inverse=True)
        pictures = read(distinct)

        mirrors = self._labels.mirrors
        shown = {stroke.label for stroke in strokes}
        flip = seed is not None and shown <= mirrors.keys() and rng.random() < 0.5
        hands = np.full((len(order), TARGETS), np.nan, np.float32)
        if seed is not None:
            pictures, warp = augment(pictures, recipe.augment, flip, rng)
            if (track := example.take.hand) is not None and recipe.render.hand_loss:
                size = spec.width, spec.height
                hands = hand_targets(track[distinct], times[distinct] / speed, warp, size)[order]
                hands[wanted > duration] = np.nan
        frames = prepare_all(spec, zip(pictures, times[distinct] / speed, strict=True))[order]
        frames[wanted > duration] = prepare_all(spec, [(pictures[-1], 0)])

        allowed = np.zeros((len(offsets), len(self._labels.names)), bool)
        for row, offset in zip(allowed, offsets, strict=True):
            later = offset * (end - start) / spec.frames
            answers = {example.span.label}
            if seed is not None and self._labels.none:
                answers = targets.acceptable(strokes, start + later, end + later - speed / spec.fps)
            row[[self._labels.names.index(mirrors[a] if flip else a) for a in answers]] = True
        return Draw(frames, allowed, hands)

    def _strokes(
        self, take: CachedClip, times: Times, read: Callable[[Indices], Picture]
    ) -> list[targets.Stroke]:
        sustained, window_s = self._recipe.spotter.sustained, self._recipe.input.window_s
        if take.label is None or take.label == NONE:
            return [
                targets.annotated(s, sustained, window_s) for s in take.spans if s.label != NONE
            ]
        # Without sliding windows a clip is only ever shown whole, so its motion is not needed.
        if take.label in sustained or not self._recipe.windows.sliding:
            return [targets.middle(take.label, times[-1], window_s)]
        return [targets.by_motion(take.label, times, read(np.arange(len(times))), window_s)]

    def _random_stretch(
        self,
        example: Example,
        strokes: list[targets.Stroke],
        duration: float,
        speed: float,
        rng: np.random.Generator,
    ) -> tuple[float, float]:
        recipe, span = self._recipe, example.span
        window_s = recipe.input.window_s * speed
        if self._labels.none and rng.random() < recipe.windows.sliding:
            if span.label == NONE:
                end = rng.uniform(span.start_s, span.end_s + 0.5)
            else:
                stroke = strokes[0] if example.whole else span
                # Half end around the moment of decision, and half anywhere until it is out of view.
                latest = stroke.end_s + rng.choice([0.1, 0.9 * window_s])
                end = rng.uniform(stroke.start_s - 0.3, latest)
            return end - window_s, end
        if not self._labels.none or (example.whole and not example.take.rendered):
            cut = rng.uniform(0, recipe.augment.trim, 2) * (span.end_s - span.start_s)
            return span.start_s + cut[0], min(span.end_s - cut[1], duration)
        inner = 0 if span.label == NONE else span.end_s - span.start_s
        length = max(inner + 0.5, min(duration, window_s * rng.triangular(0.4, 1.2, 2)))
        middle = rng.uniform(span.start_s, span.end_s) if span.label == NONE else span.start_s
        start = middle - rng.uniform(0.1, 0.9) * (length - inner)
        start = max(0, min(start, duration - length))
        return start, start + length


class Draws(Sampler[tuple[int, int]]):
    """An epoch's examples, each with a seed. They depend on nothing but the epoch's number."""

    def __init__(self, examples: Sequence[Example], recipe: Recipe) -> None:
        rendered = np.array([example.take.rendered for example in examples])
        self._real = np.flatnonzero(~rendered).repeat(recipe.windows.repeats)
        self._rendered = np.random.default_rng(recipe.seed).permutation(np.flatnonzero(rendered))
        self._per_epoch = min(len(self._rendered), recipe.render.per_epoch or len(self._rendered))
        self._seed, self._epoch = recipe.seed, 0
        self._rank, self._ranks = 0, 1

    def share(self, rank: int, ranks: int) -> None:
        """Keep only this process's part of each epoch."""
        self._rank, self._ranks = rank, ranks

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __len__(self) -> int:
        return (len(self._real) + self._per_epoch) // self._ranks

    def __iter__(self) -> Iterator[tuple[int, int]]:
        rng = np.random.default_rng([self._seed, self._epoch])
        turn = np.arange(self._per_epoch) + self._epoch * self._per_epoch
        indices = rng.permutation([*self._real, *self._rendered.take(turn, mode="wrap")])
        draws = list(
            zip(indices.tolist(), rng.integers(1, 2**62, len(indices)).tolist(), strict=True)
        )
        return iter(draws[self._rank :: self._ranks][: len(self)])
