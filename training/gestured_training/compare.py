"""Two models on the same data, on the labels that they share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic import BaseModel, Field

from gestured.cards import Card
from gestured.engines import Engine
from gestured.errors import InvalidRequestError
from gestured_training.continuous import StreamScores
from gestured_training.data.recordings import Recording
from gestured_training.evaluate import judge_all, not_trained_on, score
from gestured_training.metrics import ClipScores


class Contender(NamedTuple):
    name: str
    engine: Engine
    card: Card


class Side(BaseModel):
    model: str
    own_labels: list[str] = Field(description="Those that the other lacks.")
    clips: ClipScores | None
    continuous: StreamScores | None


class Change(BaseModel):
    path: str
    start_s: float | None = Field(description="Of a marked gesture.")
    label: str
    first: str
    second: str


class Comparison(BaseModel):
    first: Side
    second: Side
    trained_on: int = Field(description="Recordings left out because either was trained on them.")
    unshared: int = Field(description="Recordings left out because either lacks their labels.")
    changed: list[Change]


def _within(recording: Recording, labels: set[str]) -> Recording | None:
    """With some marks taken away, what lies between the rest is no longer known."""
    if recording.labels <= labels:
        return recording
    spans = tuple(span for span in recording.spans if span.label in labels)
    return replace(recording, spans=spans, only_spans=True) if spans else None


def compare(
    first: Contender, second: Contender, recordings: Sequence[Recording], trained: frozenset[str]
) -> Comparison:
    """An answer that only one of them can give is a wrong answer."""
    shared = set(first.card.labels) & set(second.card.labels)
    known = list(filter(None, (_within(recording, shared) for recording in recordings)))
    if not known:
        have = ", ".join(sorted(shared)) or "none"
        raise InvalidRequestError(f"No clip has a label that both models know. They share: {have}.")
    if not (fresh := not_trained_on(known, trained)):
        raise InvalidRequestError(
            "One of the models was trained on each of these clips. --all scores them anyway."
        )
    sides, answers = [], []
    for name, engine, card in (first, second):
        results = judge_all(engine, card, fresh)
        clips, continuous = score(card, fresh, results)
        own = sorted(set(card.labels) - shared)
        sides.append(Side(model=name, own_labels=own, clips=clips, continuous=continuous))
        answers.append([sorted(r.answers, key=lambda a: a.start_s or 0) for r in results])
    return Comparison(
        first=sides[0],
        second=sides[1],
        trained_on=len(known) - len(fresh),
        unshared=len(recordings) - len(known),
        changed=[
            Change(
                path=str(recording.path),
                start_s=one.start_s,
                label=one.truth,
                first=one.given,
                second=other.given,
            )
            for recording, ones, others in zip(fresh, *answers, strict=True)
            for one, other in zip(ones, others, strict=True)
            if one.given != other.given
        ],
    )
