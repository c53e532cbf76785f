"""Scores for events spotted in continuous video."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field
from rapidfuzz.distance import Levenshtein

from gestured.recognition.decisions import Detection
from gestured_training.data.recordings import Span

LATEST_S = 1.0
"""An event belongs to a gesture from its start until this long after its end."""


class Watched(NamedTuple):
    gestures: Sequence[Span]
    events: Sequence[Detection]
    seconds: float


class Mistake(NamedTuple):
    kind: Literal["missed", "false"]
    label: str
    time_s: float
    """A missed gesture's start, or a false event's time."""


class StreamScores(BaseModel):
    recordings: int
    seconds: float
    gestures: int
    events: int
    missed: int
    false_events: int
    false_events_an_hour: float
    levenshtein_accuracy: float | None
    median_delay_ms: float | None = Field(description="From a stroke's end; negative if before it.")
    p90_delay_ms: float | None


def _matches(event: Detection, span: Span) -> bool:
    return event.label == span.label and span.start_s <= event.end_s <= span.end_s + LATEST_S


def without_further_turns(
    events: Sequence[Detection], gestures: Sequence[Span], turning: Collection[str]
) -> list[Detection]:
    """A circle is marked once, and rightly fires at each half turn."""
    kept, seen = [], set()
    for event in events:
        begun = (s for s in reversed(gestures) if s.label in turning and _matches(event, s))
        if (circle := next(begun, None)) is None or circle not in seen:
            kept.append(event)
        seen.add(circle)
    return kept


def _match(watched: Watched) -> tuple[list[float], list[Mistake]]:
    """The delay of each gesture that was spotted, and what went wrong."""
    unused, delays, missed = list(watched.events), [], []
    for span in watched.gestures:
        if event := next((event for event in unused if _matches(event, span)), None):
            unused.remove(event)
            delays.append(event.end_s - span.end_s)
        else:
            missed.append(Mistake("missed", span.label, span.start_s))
    return delays, missed + [Mistake("false", event.label, event.end_s) for event in unused]


def mistakes_in(watched: Watched) -> list[Mistake]:
    return sorted(_match(watched)[1], key=lambda mistake: mistake.time_s)


def score_streams(results: Sequence[Watched]) -> StreamScores:
    gestures = sum(len(result.gestures) for result in results)
    events = sum(len(result.events) for result in results)
    edits = sum(
        Levenshtein.distance([s.label for s in r.gestures], [e.label for e in r.events])
        for r in results
    )
    delays = [1000 * delay for result in results for delay in _match(result)[0]]
    seconds = sum(result.seconds for result in results)
    return StreamScores(
        recordings=len(results),
        seconds=seconds,
        gestures=gestures,
        events=events,
        missed=gestures - len(delays),
        false_events=events - len(delays),
        false_events_an_hour=(events - len(delays)) / seconds * 3600,
        levenshtein_accuracy=1 - edits / gestures if gestures else None,
        median_delay_ms=float(np.median(delays)) if delays else None,
        p90_delay_ms=float(np.percentile(delays, 90)) if delays else None,
    )
