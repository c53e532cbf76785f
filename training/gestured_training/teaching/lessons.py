"""Fitting a model's lessons, and finding out how they do on what they were not fitted to."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor

from gestured.cards import Card
from gestured.stages import HEAD
from gestured_training.data.labels import Labels
from gestured_training.data.recordings import NONE
from gestured_training.examples import Example
from gestured_training.models import AnyNetwork
from gestured_training.models.lesson import POOLS, SHARPNESS, Kernel, Lesson, sureness
from gestured_training.models.taught import Study, Taught, with_lessons
from gestured_training.teaching.regression import choose_centres, regress
from gestured_training.teaching.rows import Rows, Sample, Targets, samples_of, study_all

FOLDS, LEAST_PEOPLE = 5, 3
PENALTY, USUAL_SHARE = 0.6, 0.25
"""There is none for a built-in gesture that this share of a label's takes are taken for."""


class Caution(NamedTuple):
    """How a lesson's level is chosen from held-out scores."""

    least: float
    most: float
    share: float
    """Of the score that nine in ten takes reach."""
    gestures_lost: float
    others_lost: float
    """The most of the rehearsed gestures, and of the rehearsed `none`, that may be overruled."""


CLIPS = Caution(0.28, 0.5, 0.7, 0.01, 0.08)
STEPS = Caution(0.3, 0.55, 0.9, 0.01, 0.016)
REAL_HAND_MARGIN = 0.05
"""Added to the level for events. Any real hand is nearer to the takes than the rendered ones that
the level is chosen on."""


class Outcome(NamedTuple):
    """What becomes of one example, under lessons that were fitted without it."""

    example: Example
    before: str
    after: str
    fires: bool
    """Whether a stream would report a taught gesture; for a take, its own."""


class _Course(NamedTuple):
    examples: Sequence[Example]
    samples: Sequence[Sample]
    taught: Sequence[str]
    folds: Tensor
    to_labels: Tensor
    before: Sequence[str] = ()
    """The frozen network's answer for each example."""


def assign_folds(examples: Sequence[Example]) -> Tensor:
    """A person stays in one fold, if there are enough people. Labels are spread over them all."""
    people = sorted({example.group for example in examples if example.group})
    turns = Counter[tuple[str, bool]]()
    folds = []
    for example in examples:
        turns[kind := (example.label, bool(example.clip))] += 1
        by_person = example.group and len(people) >= LEAST_PEOPLE
        folds.append(people.index(example.group) if by_person else turns[kind])
    return torch.tensor(folds) % FOLDS


class _Space(NamedTuple):
    """Where descriptions are compared."""

    kernel: Kernel
    middle: Tensor
    scale: Tensor

    @classmethod
    def of(cls, kernel: Kernel, points: Tensor) -> _Space:
        """Each pool of each kind counts alike, and unrelated points are about 1 apart."""
        scales = [
            (1 / POOLS / (2 * part.var(0).sum(1, keepdim=True) + 1e-3)).sqrt().expand_as(part[0])
            for part in kernel.split(points)
        ]
        return cls(kernel, points.mean(0), torch.cat(scales, 1).flatten())

    def place(self, study: Study) -> Study:
        whole, steps = (
            (points - self.middle) * self.scale for points in (study.whole, study.steps)
        )
        return study._replace(whole=whole, steps=steps)


def _by_example(values: Tensor, rows: Rows, course: _Course) -> Tensor:
    """The most of each column, over the rows that come from an example as it was."""
    owners = torch.tensor([sample.example for sample in course.samples])[rows.samples]
    real = torch.tensor([sample.is_real for sample in course.samples])[rows.samples]
    most = torch.full((len(course.examples), values.shape[1]), -1.0)
    return most.scatter_reduce(
        0, owners[real, None].expand(-1, most.shape[1]), values[real], "amax"
    )


def _level(scores: Tensor, usual: Tensor, course: _Course, caution: Caution) -> float:
    """As high as the takes allow, but high enough to spare the rehearsed examples.

    `scores` is each example's highest, and `usual` what it scores where it is to be recognised.
    """
    takes, gestures, others = list[float](), list[float](), list[float]()
    each = course.examples, course.before, scores.tolist(), usual.tolist()
    for example, before, own, reached in zip(*each, strict=True):
        by_label = dict(zip(course.taught, own, strict=True))
        if example.clip and by_label.get(example.label) == max(own):
            takes.append(max(reached))
        elif example.label == NONE or not example.clip:
            by_label.pop(example.label, None)
            # What was wrong already cannot be lost.
            rival = max(by_label.values(), default=0) if before == example.label else 0
            (others if example.label == NONE else gestures).append(rival)

    def passed_by(found: list[float], share: float) -> float:
        return sorted(found, reverse=True)[int(share * len(found))] if found else 0

    wanted = min(caution.most, caution.share * passed_by(takes, 0.9))
    needed = passed_by(gestures, caution.gestures_lost), passed_by(others, caution.others_lost)
    return max(caution.least, wanted, max(needed) + 0.01)


def _fit(rows: Rows, space: _Space, course: _Course, caution: Caution) -> tuple[Lesson, Tensor]:
    """The lesson, and its held-out scores for the rows."""
    owners = torch.tensor([sample.example for sample in course.samples])[rows.samples]
    rehearsed = torch.tensor([not example.clip for example in course.examples])[owners]
    centres = choose_centres(space.kernel, rows.points, rows.is_centre, rehearsed)
    fit = regress(space.kernel, rows.points, rows.targets, rows.care, course.folds[owners], centres)
    shown = ((rows.targets == 1) * rows.care)[:, :-1]
    taken_for = sureness(rows.evidence).T @ shown / shown.sum(0).clamp(min=1e-6)
    penalties = PENALTY * (1 - taken_for / USUAL_SHARE).clamp(min=0)
    penalties[0] = 0
    lesson = Lesson(
        {
            "sizes": torch.tensor(space.kernel.sizes),
            "shares": torch.tensor(space.kernel.shares),
            "middle": space.middle,
            "scale": space.scale,
            "centres": fit.centres,
            "weights": fit.weights,
            "penalties": penalties,
            "levels": torch.zeros(len(course.taught)),
            "to_labels": course.to_labels,
        }
    )
    margins = lesson.margins(fit.held_out, rows.evidence)
    wholes = margins.where(rows.is_whole[:, None] | ~rows.is_whole.any(), -1)
    scores, usual = (_by_example(part, rows, course) for part in (margins, wholes))
    lesson.levels += _level(scores, usual, course, caution)
    return lesson, fit.held_out


def _answers(probabilities: Tensor, course: _Course, card: Card) -> list[str]:
    """From a row for each sample, as the service would: for the likeliest to be gesturing."""
    best: dict[int, Tensor] = {}
    for sample, answer in zip(course.samples, probabilities, strict=True):
        if sample.is_real and (sample.example not in best or answer[0] < best[sample.example][0]):
            best[sample.example] = answer
    return [card.labels[best[number].argmax()] for number in range(len(course.examples))]


@torch.no_grad()
def fit_lessons(
    frozen: AnyNetwork,
    frozen_labels: Sequence[str],
    card: Card,
    labels: Labels,
    examples: Sequence[Example],
) -> tuple[Taught, list[Outcome]]:
    """`card` is the taught model's. Examples that name a clip are taught; the rest rehearsed."""
    samples = list(samples_of(examples, card, labels))
    own = [bool(examples[sample.example].clip) for sample in samples]
    taught = sorted({s.label for s, is_own in zip(samples, own, strict=True) if is_own} - {NONE})
    places = [card.labels.index(n) if n in card.labels else 0 for n in (*frozen_labels, *taught)]
    to_labels = torch.eye(len(card.labels))[places]
    course = _Course(examples, samples, taught, assign_folds(examples), to_labels)
    network = with_lessons(frozen, {})
    studies = study_all(network, card, samples)
    answers = torch.stack([study.answer for study in studies]) @ to_labels[: len(frozen_labels)]
    course = course._replace(before=_answers(answers, course, card))
    real = [study for study, sample in zip(studies, samples, strict=True) if sample.is_real]

    wholes = torch.stack([study.whole for study in real])
    kernel = network.kernel(wholes.shape[1])
    targets = Targets(taught, frozen_labels, kernel, hush_takes=bool(card.input.patch))

    def rows_of(make: Callable[[int, Sample, Study, bool], Rows], space: _Space) -> Rows:
        return Rows.join(list(map(make, count(), samples, map(space.place, studies), own)))

    space = _Space.of(kernel, wholes)
    clip_rows = rows_of(targets.of_clip, space)
    if card.input.patch:
        summary, clip_scores = _fit(clip_rows, space, course, CLIPS)
        space = _Space.of(kernel, torch.cat([study.steps[::4] for study in real]))
        step_rows = rows_of(targets.of_steps, space)
        head, step_scores = _fit(step_rows, space, course, STEPS)
        head.levels += REAL_HAND_MARGIN
        # An event needs more than an even chance, so that is what the level should give.
        sure = min(0.99, card.spotter.threshold)
        offset = math.log(sure / (1 - sure)) / SHARPNESS
        lessons = {HEAD: head, "summary": summary}
    else:  # one head answers clips and streams
        step_rows = rows_of(targets.of_steps, space)
        head, scores = _fit(Rows.join([clip_rows, step_rows]), space, course, STEPS)
        clip_scores, step_scores = scores[: len(samples)], scores[len(samples) :]
        summary, offset, lessons = head, 0, {HEAD: head}
    margins = _by_example(head.margins(step_scores, step_rows.evidence), step_rows, course)
    head.levels -= offset

    after = _answers(
        summary.combine(clip_scores, clip_rows.evidence, clip_rows.answers), course, card
    )
    outcomes = []
    for example, was, now, own_margins in zip(examples, course.before, after, margins, strict=True):
        fired = {label for label, margin in zip(taught, own_margins, strict=True) if margin > 0}
        is_take = example.clip and example.label != NONE
        fires = example.label in fired if is_take else bool(fired - {example.label})
        outcomes.append(Outcome(example, was, now, fires))
    return with_lessons(frozen, lessons), outcomes
