"""Answers for a whole clip."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice, takewhile
from typing import Any

import numpy as np

from gestured.cards import Card
from gestured.engines import Tensor
from gestured.inputs.clips import Clip
from gestured.inputs.sampling import Indices, longest_window_s
from gestured.inputs.steps import Stepper
from gestured.recognition.decisions import Decision, Detection, Options
from gestured.recognition.jobs import Call, Job, encode
from gestured.recognition.people import People
from gestured.recognition.stream import open_judge, open_watcher
from gestured.stages import HEAD, stages_of, summary_frames

SCAN_CHUNK = 8
"""Frames decided on at once. It bounds memory, however long the clip."""
LEAST_STEPS = 8
Stretch = tuple[float, float]
"""Its start and end."""
Parts = list[tuple[Tensor, ...]]
"""The rows of each person in a stretch."""


def watch(card: Card, clip: Clip, take: Callable[[list[Any]], Job[None]]) -> Job[None]:
    """Pass the watcher's steps to `take`, a few at a time."""
    watcher = open_watcher(card)
    for count, (picture, time) in enumerate(clip.as_stream(watcher.wants), 1):
        watcher.add(picture, time, clip.aspect)
        if count % SCAN_CHUNK == 0:
            yield from take((yield from watcher.look()))
    yield from take((yield from watcher.look()))


def _scan(card: Card, clip: Clip, options: Options, take: Callable[[Decision], None]) -> Job[None]:
    judge = open_judge(card, options)

    def decide(steps: list[Any]) -> Job[None]:
        for decision in (yield from judge.judge(steps)):
            take(decision)

    return watch(card, clip, decide)


def detect(card: Card, clip: Clip, options: Options) -> Job[list[Detection]]:
    options.check(card, for_events=True)
    found: list[Detection] = []
    yield from _scan(card, clip, options, lambda decision: found.extend(decision.detections))
    return found


class _Strongest:
    """The most confident window of any gesture in a long clip."""

    def __init__(self, card: Card) -> None:
        self._card = card
        self._spotted: str | None = None
        self._best: Tensor | None = None
        self._total, self._count = np.zeros(len(card.labels)), 0

    def take(self, decision: Decision) -> None:
        card, probabilities = self._card, decision.probabilities
        self._total += probabilities
        self._count += 1
        if decision.detections:
            self._spotted = decision.detections[-1].label
        if card.none_label:
            counts = card.labels[probabilities.argmax()] == self._spotted
        else:  # every window is some gesture, once it is full
            counts = decision.time_s >= card.input.window_s
        if counts and (self._best is None or probabilities.max() > self._best.max()):
            self._best = probabilities

    def probabilities(self) -> Tensor:
        """With no gesture anywhere, the mean over the clip."""
        return self._total / self._count if self._best is None else self._best


def _whole(parts: Mapping[Any, tuple[Tensor, ...]]) -> Parts:
    """One that was soon merged into another, or cut off, shows only a fragment."""
    least = min(LEAST_STEPS, max(map(len, parts.values()), default=0))
    return [rows for rows in parts.values() if len(rows) >= least]


def likeliest(card: Card, parts: Parts) -> Job[Tensor]:
    """Judge each person's part, and answer for the likeliest gesture."""
    port = stages_of(card)["summary"].takes
    windows = np.zeros((max(1, len(parts)), *port.shape), port.dtype)
    for window, rows in zip(windows, parts, strict=False):
        window[-len(rows) :] = rows
    answers = yield Call(card, "summary", windows)
    probabilities: Tensor = answers[answers[:, 0].argmin()]
    return probabilities


def follow_people[T](
    card: Card, clip: Clip, stretches: Sequence[Stretch], use: Callable[[Parts], Job[T]]
) -> Job[list[T]]:
    """For a model that tracks hands: what `use` makes of each stretch."""
    stepper, people = Stepper(card.input.fps), People(card, summary_frames(card))
    steps = (stepper.take(picture, time) for picture, time in clip.as_stream(stepper.wants))
    parts: dict[int, dict[tuple[int, int], tuple[Tensor, ...]]] = {
        index: {} for index in range(len(stretches))
    }
    answers, scene = {}, 0
    while some := list(islice(filter(None, steps), SCAN_CHUNK)):
        for moment in (yield from people.follow(some)):
            scene += moment.restarts
            for index in list(takewhile(lambda i: stretches[i][0] <= moment.time, parts)):  # noqa: B023
                start, end = stretches[index]
                if moment.time > end:
                    answers[index] = yield from use(_whole(parts.pop(index)))
                    continue
                count = math.ceil((moment.time - start) * card.input.fps) + 2
                parts[index] |= {(scene, one.person): rows[-count:] for one, rows in moment.people}
    for index, unfinished in parts.items():
        answers[index] = yield from use(_whole(unfinished))
    return [answers[index] for index in range(len(stretches))]


def classify_stretches(card: Card, clip: Clip, stretches: Sequence[Stretch]) -> Job[list[Tensor]]:
    """Each as if it were a short clip. They come in order of their starts."""
    if card.input.patch:
        return (yield from follow_people(card, clip, stretches, partial(likeliest, card)))
    answers = []
    for window in clip.windows(stretches):
        answers.append((yield from classify_window(card, *window)))
    return answers


def longest_whole_s(card: Card) -> float:
    """The longest clip that is judged whole."""
    if card.input.patch:
        return (summary_frames(card) - 2) / card.input.fps
    return longest_window_s(card.input)


def classify(card: Card, clip: Clip) -> Job[Tensor]:
    """Class probabilities. A long clip is scanned for its strongest gesture, never squeezed."""
    if clip.duration <= longest_whole_s(card):
        return (yield from classify_stretches(card, clip, [(0, clip.duration)]))[0]
    strongest = _Strongest(card)
    yield from _scan(card, clip, Options(), strongest.take)
    return strongest.probabilities()


def classify_window(card: Card, frames: Tensor, order: Indices) -> Job[Tensor]:
    features = yield from encode(card, frames)
    probabilities: Tensor = (yield Call(card, HEAD, features[order][None]))[0]
    return probabilities
