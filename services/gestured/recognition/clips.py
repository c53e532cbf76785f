"""Answers for a whole clip."""

from collections.abc import Callable

import numpy as np

from gestured.cards import Card
from gestured.engines import Tensor
from gestured.errors import InvalidRequestError
from gestured.inputs.clips import Clip
from gestured.inputs.sampling import Indices, fits_one_window, thin
from gestured.recognition.jobs import Call, Job, encode
from gestured.recognition.spotter import Detection
from gestured.recognition.stream import Decision, Options, Recogniser

SCAN_CHUNK = 8
"""Frames decided on at once. It bounds memory, however long the clip."""


def _scan(card: Card, clip: Clip, options: Options, take: Callable[[Decision], None]) -> Job[None]:
    recogniser = Recogniser(card, options)
    indices = thin(clip.times, card.input.fps)
    for count, (picture, time) in enumerate(clip.samples(indices), 1):
        recogniser.add(picture, time, clip.aspect)
        if count % SCAN_CHUNK == 0 or count == len(indices):
            for decision in (yield from recogniser.decide()):
                take(decision)


def detect(card: Card, clip: Clip, options: Options) -> Job[list[Detection]]:
    if card.none_label is None:
        raise InvalidRequestError(
            f"{card.name} has no label for no gesture, so it gives probabilities but no events.",
            "no_events",
        )
    found: list[Detection] = []
    yield from _scan(
        card, clip, options, lambda d: found.append(d.detection) if d.detection else None
    )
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
        if decision.detection:
            self._spotted = decision.detection.label
        if card.none_label:
            counts = card.labels[probabilities.argmax()] == self._spotted
        else:  # every window is some gesture, once it is full
            counts = decision.time_s >= card.input.window_s
        if counts and (self._best is None or probabilities.max() > self._best.max()):
            self._best = probabilities

    def probabilities(self) -> Tensor:
        """With no gesture anywhere, the mean over the clip."""
        return self._total / self._count if self._best is None else self._best


def classify(card: Card, clip: Clip) -> Job[Tensor]:
    """Class probabilities. A long clip is scanned for its strongest gesture, never squeezed."""
    if not fits_one_window(clip.duration, card.input):
        strongest = _Strongest(card)
        yield from _scan(card, clip, Options(), strongest.take)
        return strongest.probabilities()
    return (yield from classify_window(card, *clip.window()))


def classify_window(card: Card, frames: Tensor, order: Indices) -> Job[Tensor]:
    features = yield from encode(card, frames)
    probabilities: Tensor = (yield Call(card, "head", features[order][None]))[0]
    return probabilities
