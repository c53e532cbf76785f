"""Scoring a run or a release, through the code that serves it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch
from pydantic import BaseModel, Field
from rich.progress import track

from gestured.cards import Card
from gestured.console import console
from gestured.engines import Engine
from gestured.engines.catalog import Catalog, open_engine
from gestured.errors import BadMediaError, InvalidRequestError, TooLargeError, UnsupportedMediaError
from gestured.inputs.clips import Clip
from gestured.machine import usable_cores
from gestured.recognition import clips
from gestured.recognition.decisions import Detection, Options
from gestured.recognition.jobs import Job, run
from gestured.recognition.stream import open_judge
from gestured.repository import find_release, is_run, releases_among
from gestured_training.checkpoints import Checkpoint
from gestured_training.continuous import (
    StreamScores,
    Watched,
    mistakes_in,
    score_streams,
    without_further_turns,
)
from gestured_training.data.recordings import NONE, Recording, Span, open_recording
from gestured_training.data.sheets import refuse
from gestured_training.data.targets import in_context
from gestured_training.engine import TorchEngine, parts_of
from gestured_training.metrics import ClipScores, score_clips
from gestured_training.thresholds import TRIED, Cost, cost_of

MOST_CLIPS_WATCHED = 50
"""Of each gesture, whole clips that are also watched as streams."""


class EventMistake(BaseModel):
    path: str
    time_s: float
    kind: Literal["missed", "false"]
    label: str


class Report(BaseModel):
    model: str
    left_out: int = Field(description="Recordings that the model was trained on.")
    clips: ClipScores | None
    continuous: StreamScores | None
    mistakes: list[tuple[str, str, str]] = Field(description="Path, true label and answer.")
    event_mistakes: list[EventMistake]
    thresholds: list[Cost]


class Answer(NamedTuple):
    truth: str
    given: str
    start_s: float | None = None
    """Of a marked gesture."""


@dataclass
class Result:
    answers: list[Answer] = field(default_factory=list)
    watched: dict[float | None, Watched] = field(default_factory=dict)
    """By threshold; None is the model's own."""
    fault: str | None = None


def engine_for(checkpoint: Checkpoint) -> Engine:
    torch.set_num_threads(1)  # recordings run side by side instead
    network = checkpoint.network.to("cuda" if torch.cuda.is_available() else "cpu")
    return TorchEngine(checkpoint.card, parts_of(network))


def open_model(
    name: str, models: Path | None, triton: str | None
) -> tuple[Checkpoint, Engine, Card]:
    """A run in PyTorch, or a release as its exported graphs."""
    if is_run(name):
        checkpoint = Checkpoint.load(Path(name))
        return checkpoint, engine_for(checkpoint), checkpoint.card
    head = find_release(name, models)
    (release,) = releases_among([head.name])
    catalog = Catalog(open_engine(triton, head.parent, release.name))
    catalog.refresh()
    return Checkpoint.load(head), catalog.engine, catalog.find(*release)


def _around(span: Span, spans: Sequence[Span], card: Card, duration: float) -> clips.Stretch:
    start, end = in_context(span, spans, card.input.window_s, duration)
    if card.input.patch:  # it would name any gesture in the stretch, and not only the latest
        start = max([start, *(s.end_s for s in spans if s.start_s < span.start_s)])
    return start, end


def _gestures(card: Card, recording: Recording) -> list[Span]:
    return [span for span in recording.spans if span.label not in (NONE, *card.idle_labels)]


def _classify(card: Card, recording: Recording, clip: Clip) -> Job[list[Answer]]:
    if recording.label:
        return [
            Answer(recording.label, card.labels[(yield from clips.classify(card, clip)).argmax()])
        ]
    if not (gestures := _gestures(card, recording)):
        return []
    in_view = bool(card.none_label) and not recording.only_spans
    marked = sorted(
        (_around(s, gestures, card, clip.duration) if in_view else (s.start_s, s.end_s), n)
        for n, s in enumerate(gestures)
    )
    found = yield from clips.classify_stretches(card, clip, [stretch for stretch, _ in marked])
    return [
        Answer(gestures[n].label, card.labels[probabilities.argmax()], gestures[n].start_s)
        for probabilities, (_, n) in zip(found, marked, strict=True)
    ]


def _watch(
    card: Card, recording: Recording, clip: Clip, tried: Sequence[float | None]
) -> Job[dict[float | None, Watched]]:
    """The networks run once, for all the thresholds."""
    judges = {threshold: open_judge(card, Options(threshold=threshold)) for threshold in tried}
    events: dict[float | None, list[Detection]] = {threshold: [] for threshold in tried}

    def decide(steps: list[Any]) -> Job[None]:
        for threshold, judge in judges.items():
            for decision in (yield from judge.judge(steps)):
                events[threshold] += decision.detections

    yield from clips.watch(card, clip, decide)
    gestures = _gestures(card, recording)
    if _is_one_gesture(card, recording):
        gestures = [Span(recording.label or "", 0, clip.duration)]
    turning = card.spotter.turning
    return {
        threshold: Watched(gestures, without_further_turns(found, gestures, turning), clip.duration)
        for threshold, found in events.items()
    }


def _is_one_gesture(card: Card, recording: Recording) -> bool:
    return recording.label not in (None, *card.idle_labels)


def _judge(
    engine: Engine, card: Card, recording: Recording, tried: Sequence[float | None]
) -> Result:
    try:
        with open_recording(recording, card.input) as clip:
            recording.check_spans(clip.times[-1])
            answers = run(engine, _classify(card, recording, clip))
            return Result(
                answers, run(engine, _watch(card, recording, clip, tried)) if tried else {}
            )
    except (BadMediaError, UnsupportedMediaError, TooLargeError, OSError) as error:
        return Result(fault=f"{recording.path}: {error}")


def _thresholds_for(
    card: Card, recordings: Sequence[Recording], sweep: bool
) -> Iterator[Sequence[float | None]]:
    seen = Counter[str | None]()
    for recording in recordings:
        seen[recording.label] += 1
        enough = seen[recording.label] > (MOST_CLIPS_WATCHED if sweep else 0)
        if (
            not card.none_label
            or recording.only_spans
            or (enough and _is_one_gesture(card, recording))
        ):
            yield ()
        else:
            yield (None, *TRIED) if sweep else (None,)


def judge_all(
    engine: Engine, card: Card, recordings: Sequence[Recording], sweep: bool = False
) -> list[Result]:
    if unknown := {label for r in recordings for label in r.labels} - set(card.labels):
        raise InvalidRequestError(
            f"The model has no label {', '.join(sorted(unknown))}. "
            f"It has: {', '.join(card.labels)}."
        )
    with ThreadPoolExecutor(usable_cores()) as pool:
        tried = _thresholds_for(card, recordings, sweep)
        judged = pool.map(partial(_judge, engine, card), recordings, tried)
        results = list(
            track(judged, "Evaluating", len(recordings), console=console, transient=True)
        )
    refuse("These clips cannot be read:", [result.fault for result in results if result.fault])
    return results


def score(
    card: Card, recordings: Sequence[Recording], results: Sequence[Result]
) -> tuple[ClipScores | None, StreamScores | None]:
    """A clip of one gesture does not say when it is made, so it is no continuous video."""
    answers = [answer[:2] for result in results for answer in result.answers]
    watched = [
        result.watched[None]
        for recording, result in zip(recordings, results, strict=True)
        if result.watched and not _is_one_gesture(card, recording)
    ]
    return (
        score_clips(card.labels, answers) if answers else None,
        score_streams(watched) if watched else None,
    )


def not_trained_on(recordings: Sequence[Recording], trained: frozenset[str]) -> list[Recording]:
    return [r for r in recordings if not (trained and r.path.exists() and r.fingerprint in trained)]


def evaluate(
    name: str,
    engine: Engine,
    card: Card,
    recordings: Sequence[Recording],
    trained: frozenset[str],
    sweep: bool = True,
) -> Report:
    """Score the recordings whose fingerprints are not among `trained`. `sweep` tries thresholds."""
    if not (fresh := not_trained_on(recordings, trained)):
        raise InvalidRequestError(
            "The model was trained on all these clips. --all scores them anyway."
        )
    results = judge_all(engine, card, fresh, sweep)
    as_clips, continuous = score(card, fresh, results)
    paths = [str(recording.path) for recording in fresh]
    watched = {path: r.watched for path, r in zip(paths, results, strict=True) if r.watched}
    return Report(
        model=name,
        left_out=len(recordings) - len(fresh),
        clips=as_clips,
        continuous=continuous,
        mistakes=[
            (path, truth, given)
            for path, result in zip(paths, results, strict=True)
            for truth, given, _ in result.answers
            if truth != given
        ],
        event_mistakes=[
            EventMistake(path=path, **mistake._asdict())
            for path, found in watched.items()
            for mistake in mistakes_in(found[None])
        ],
        thresholds=[
            cost_of(threshold, [found[threshold] for found in watched.values()])
            for threshold in next(iter(watched.values()), ())
        ],
    )
