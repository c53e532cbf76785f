"""Answers for a whole clip."""

import math
from collections.abc import Callable, Collection, Sequence
from itertools import islice, takewhile

import numpy as np

from gestured.cards import Card
from gestured.engines import Tensor
from gestured.inputs.clips import Clip
from gestured.inputs.sampling import Indices, fits_one_window
from gestured.inputs.steps import Stepper
from gestured.recognition.decisions import Decision, Detection, Options
from gestured.recognition.jobs import Call, Job, encode
from gestured.recognition.people import People
from gestured.recognition.stream import open_recogniser
from gestured.stages import HEAD, summary_frames

SCAN_CHUNK = 8
"""Frames decided on at once. It bounds memory, however long the clip."""
LEAST_STEPS = 8
Stretch = tuple[float, float]
"""Its start and end."""


def _scan(card: Card, clip: Clip, options: Options, take: Callable[[Decision], None]) -> Job[None]:
    recogniser = open_recogniser(card, options)
    for count, (picture, time) in enumerate(clip.as_stream(recogniser.wants), 1):
        recogniser.add(picture, time, clip.aspect)
        if count % SCAN_CHUNK == 0:
            for decision in (yield from recogniser.decide()):
                take(decision)
    for decision in (yield from recogniser.decide()):
        take(decision)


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


def _likeliest(card: Card, people: People, parts: Collection[tuple[Tensor, ...]]) -> Job[Tensor]:
    """Judge each person's part, and answer for the likeliest gesture."""
    # One that was soon merged into another, or cut off, shows only a fragment.
    least = min(LEAST_STEPS, max(map(len, parts), default=0))
    whole = [rows for rows in parts if len(rows) >= least]
    answers = yield Call(card, "summary", np.array([people.window(r) for r in whole or [()]]))
    probabilities: Tensor = answers[answers[:, 0].argmin()]
    return probabilities


def _summarise(card: Card, clip: Clip, stretches: Sequence[Stretch]) -> Job[list[Tensor]]:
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
                    answers[index] = yield from _likeliest(card, people, parts.pop(index).values())
                    continue
                count = math.ceil((moment.time - start) * card.input.fps) + 2
                parts[index] |= {(scene, one.person): rows[-count:] for one, rows in moment.people}
    for index, unfinished in parts.items():
        answers[index] = yield from _likeliest(card, people, unfinished.values())
    return [answers[index] for index in range(len(stretches))]


def classify_stretches(card: Card, clip: Clip, stretches: Sequence[Stretch]) -> Job[list[Tensor]]:
    """Each as if it were a short clip. They come in order of their starts."""
    if card.input.patch:
        return (yield from _summarise(card, clip, stretches))
    answers = []
    for window in clip.windows(stretches):
        answers.append((yield from classify_window(card, *window)))
    return answers


def classify(card: Card, clip: Clip) -> Job[Tensor]:
    """Class probabilities. A long clip is scanned for its strongest gesture, never squeezed."""
    if card.input.patch:
        is_short = clip.duration * card.input.fps <= summary_frames(card) - 2
    else:
        is_short = fits_one_window(clip.duration, card.input)
    if is_short:
        return (yield from classify_stretches(card, clip, [(0, clip.duration)]))[0]
    strongest = _Strongest(card)
    yield from _scan(card, clip, Options(), strongest.take)
    return strongest.probabilities()


def classify_window(card: Card, frames: Tensor, order: Indices) -> Job[Tensor]:
    features = yield from encode(card, frames)
    probabilities: Tensor = (yield Call(card, HEAD, features[order][None]))[0]
    return probabilities
