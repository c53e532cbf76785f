"""What a lesson is fitted to: described stretches of the examples, and what each should score."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gestured.cards import Card
from gestured_training.data.labels import Labels
from gestured_training.data.recordings import NONE
from gestured_training.examples import Example
from gestured_training.models.lesson import Kernel
from gestured_training.models.taught import Study, Taught
from gestured_training.render.stage import Dice
from gestured_training.teaching.variations import hide_hand, mirrored, varied

VARIATIONS, BATCH = 5, 32
CORE, FRINGE, CORE_STEPS = 0.75, 0.4, 3
"""A step with this share of its take's most activity shows the gesture, and one with less than
that does not. So many of the first kind are used."""
LIKE_CORE = 0.8
"""Nearness. A pose that is held from the start looks the same at its fringe."""
STEP_CARE, STRIDE = 0.04, 2
"""The weight of a step that shows no taught gesture, and how many steps apart those are taken."""
FELLOW = 0.3
"""What is somewhat like several taught gestures is probably one of them, so each take scores this
for the others."""
SPEAKING = 0.4
"""The probability at which the frozen network may be about to fire."""


class Sample(NamedTuple):
    """One person's rows in an example, or a variation of them."""

    example: int
    label: str
    rows: np.ndarray
    is_main: bool = True
    is_real: bool = True
    share: float = 1
    """Of its example's weight."""
    for_streams: bool = True


class Rows(NamedTuple):
    points: Tensor
    evidence: Tensor
    answers: Tensor
    """The frozen network's."""
    targets: Tensor
    """For each taught label, and last for the hush."""
    care: Tensor
    is_centre: Tensor
    is_whole: Tensor
    samples: Tensor

    @classmethod
    def join(cls, parts: Sequence[Rows]) -> Rows:
        return cls(*map(torch.cat, zip(*parts, strict=True)))


def samples_of(examples: Sequence[Example], card: Card, labels: Labels) -> Iterator[Sample]:
    for number, (label, parts, clip, *_) in enumerate(examples):
        views = [(label, parts[0])]
        if clip and label in labels.mirrors:
            views.append((labels.mirrors[label], mirrored(card, parts[0])))
        copies = 1 + VARIATIONS if clip and label != NONE else 1
        for view, (name, rows) in enumerate(views):
            yield Sample(number, name, rows, is_real=not view, share=1 / copies)
            for copy in range(1, copies):
                other = varied(Dice(number, copy), card, rows)
                # In a stream, movement with no hand is too weak a sign to fire on.
                blind = copy == 1 and hide_hand(card, other)
                yield Sample(number, name, other, True, False, 1 / copies, not blind)
        for rows in parts[1:]:
            yield Sample(number, label, rows, is_main=False)


def study_all(network: Taught, card: Card, samples: Sequence[Sample]) -> list[Study]:
    """One for each sample, with no batch dimension."""
    order = sorted(range(len(samples)), key=lambda index: len(samples[index].rows))
    studies: dict[int, Study] = {}
    for at in range(0, len(order), BATCH):
        some = [samples[index].rows for index in order[at : at + BATCH]]
        length = len(some[-1]) + (2 if card.input.patch else 0)
        batch = np.zeros((len(some), length, *some[0].shape[1:]), np.float32)
        for padded, rows in zip(batch, some, strict=True):
            padded[-len(rows) :] = rows
        together = network.study(torch.from_numpy(batch))
        for index, whole, answer, *steps in zip(order[at:], *together, strict=False):
            studies[index] = Study(whole, answer, *(part[steps[-1] > 0] for part in steps))
    return [studies[index] for index in range(len(samples))]


class Targets:
    def __init__(
        self, taught: Sequence[str], frozen: Sequence[str], kernel: Kernel, hush_takes: bool
    ) -> None:
        """The hush learns from `none` clips. With `hush_takes` it also learns to silence a built-in
        gesture that a taught one begins like, which a model of motion alone cannot do safely."""
        self._hush_takes = hush_takes
        self._taught, self._frozen, self._kernel = taught, frozen, kernel

    def _wrong(self, label: str, answers: Tensor) -> Tensor:
        """Where the frozen network gives some other gesture."""
        others = torch.tensor([name not in (NONE, label) for name in self._frozen])
        return (answers * others).amax(1) > SPEAKING

    def _rows(
        self, number: int, sample: Sample, is_own: bool, seen: Sequence[Tensor], care: Tensor
    ) -> Rows:
        """As for no taught gesture. `seen` is the points, the evidence and the answers."""
        points, evidence, answers = seen
        targets = torch.zeros(len(points), len(self._taught) + 1)
        cares = care[:, None].repeat(1, targets.shape[1])
        is_centre = torch.zeros(len(points), dtype=torch.bool)
        if is_own:
            hushes = self._hush_takes or sample.label == NONE
            wrong = self._wrong(sample.label, answers) & hushes
            targets[:, -1], cares[:, -1] = wrong, wrong * sample.share
            is_centre = wrong & (wrong.cumsum(0) % 3 == 1) & sample.is_real
        elif sample.label in self._taught:  # a built-in gesture that is also being taught
            cares[:, self._taught.index(sample.label)] = 0
        numbers = torch.full((len(points),), number)
        return Rows(
            points,
            evidence,
            answers,
            targets,
            cares,
            is_centre,
            torch.zeros_like(is_centre),
            numbers,
        )

    def of_clip(self, number: int, sample: Sample, study: Study, is_own: bool) -> Rows:
        seen = study.whole[None], study.answer[None], study.answer[None]
        rows = self._rows(number, sample, is_own, seen, torch.tensor([float(sample.share)]))
        if is_own and sample.label != NONE:
            rows.targets[:, -1] = rows.care[:, -1] = 0
            if sample.is_main:
                rows.targets[:, :-1] = FELLOW
                rows.targets[:, self._taught.index(sample.label)] = 1
        rows.is_centre[:], rows.is_whole[:] = is_own, True
        return rows

    def of_steps(self, number: int, sample: Sample, study: Study, is_own: bool) -> Rows:
        seen = study.steps, study.evidence, study.now
        if not is_own or sample.label == NONE:
            seen = study.steps[::STRIDE], study.evidence[::STRIDE], study.now[::STRIDE]
            return self._rows(number, sample, is_own, seen, torch.full([len(seen[0])], STEP_CARE))
        shares = study.activity / study.activity.max()
        core = (shares >= CORE).nonzero()[:, 0]
        core = torch.unique(core[torch.linspace(0, len(core) - 1, CORE_STEPS).round().long()])
        unlike = self._kernel(study.steps, study.steps[core]).amax(1) < LIKE_CORE
        care = ((shares < FRINGE) & unlike & sample.is_main) * STEP_CARE * sample.share / STRIDE
        rows = self._rows(number, sample, is_own, seen, care)
        if not sample.for_streams:
            rows.care[:] = 0
        elif sample.is_main:
            rows.targets[core, :-1] = FELLOW
            rows.targets[core, self._taught.index(sample.label)] = 1
            rows.care[core, :-1] = sample.share / len(core)
            rows.is_centre[core if sample.is_real else core[len(core) // 2]] = True
        # A real take's other steps are only scored.
        return rows if sample.is_real else Rows(*(part[rows.care.any(1)] for part in rows))
