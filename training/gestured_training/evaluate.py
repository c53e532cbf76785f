"""Scoring a run or a release, through the code that serves it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch
from pydantic import BaseModel, Field
from rich.progress import track

from gestured.cards import Card
from gestured.console import console
from gestured.engines import Engine
from gestured.engines.catalog import Catalog, open_engine
from gestured.errors import BadMediaError, InvalidRequestError, TooLargeError, UnsupportedMediaError
from gestured.machine import usable_cores
from gestured.recognition import clips
from gestured.recognition.decisions import Options
from gestured.recognition.jobs import run
from gestured.repository import find_release, releases_among
from gestured_training.checkpoints import Checkpoint, is_run
from gestured_training.continuous import StreamScores, Watched, score_streams, without_further_turns
from gestured_training.data.recordings import NONE, Recording, Span, open_recording
from gestured_training.data.sheets import refuse
from gestured_training.data.targets import in_context
from gestured_training.engine import TorchEngine, parts_of
from gestured_training.metrics import ClipScores, score_clips


class Report(BaseModel):
    model: str
    left_out: int = Field(description="Recordings that the model was trained on.")
    clips: ClipScores | None
    continuous: StreamScores | None
    mistakes: list[tuple[str, str, str]] = Field(description="Path, true label and answer.")


@dataclass
class Result:
    answers: list[tuple[str, str]] = field(default_factory=list)
    watched: Watched | None = None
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


def _judge(engine: Engine, card: Card, recording: Recording) -> Result:
    result, continuous = Result(), bool(card.none_label) and not recording.only_spans
    gestures = [span for span in recording.spans if span.label not in (NONE, *card.idle_labels)]
    try:
        with open_recording(recording, card.input) as clip:
            recording.check_spans(clip.times[-1])
            if recording.label:
                answer = run(engine, clips.classify(card, clip)).argmax()
                result.answers.append((recording.label, card.labels[answer]))
            elif gestures:
                marked = sorted(
                    (
                        _around(s, gestures, card, clip.duration)
                        if continuous
                        else (s.start_s, s.end_s),
                        s.label,
                    )
                    for s in gestures
                )
                job = clips.classify_stretches(card, clip, [stretch for stretch, _ in marked])
                for found, (_, label) in zip(run(engine, job), marked, strict=True):
                    result.answers.append((label, card.labels[found.argmax()]))
            if continuous and recording.label in (None, *card.idle_labels):
                events = run(engine, clips.detect(card, clip, Options()))
                events = without_further_turns(events, gestures, card.spotter.turning)
                result.watched = Watched(gestures, events, clip.duration)
    except (BadMediaError, UnsupportedMediaError, TooLargeError, OSError) as error:
        result.fault = f"{recording.path}: {error}"
    return result


def judge_all(engine: Engine, card: Card, recordings: Sequence[Recording]) -> list[Result]:
    if unknown := {label for r in recordings for label in r.labels} - set(card.labels):
        raise InvalidRequestError(
            f"The model has no label {', '.join(sorted(unknown))}. "
            f"It has: {', '.join(card.labels)}."
        )
    with ThreadPoolExecutor(usable_cores()) as pool:
        judged = pool.map(partial(_judge, engine, card), recordings)
        results = list(
            track(judged, "Evaluating", len(recordings), console=console, transient=True)
        )
    refuse("These clips cannot be read:", [result.fault for result in results if result.fault])
    return results


def not_trained_on(recordings: Sequence[Recording], trained: frozenset[str]) -> list[Recording]:
    return [r for r in recordings if not (trained and r.path.exists() and r.fingerprint in trained)]


def evaluate(
    name: str, engine: Engine, card: Card, recordings: Sequence[Recording], trained: frozenset[str]
) -> Report:
    """Score the recordings whose fingerprints are not among `trained`."""
    if not (fresh := not_trained_on(recordings, trained)):
        raise InvalidRequestError(
            "The model was trained on all these clips. --all scores them anyway."
        )
    results = judge_all(engine, card, fresh)
    answers = [answer for result in results for answer in result.answers]
    watched = [result.watched for result in results if result.watched]
    return Report(
        model=name,
        left_out=len(recordings) - len(fresh),
        clips=score_clips(card.labels, answers) if answers else None,
        continuous=score_streams(watched) if watched else None,
        mistakes=[
            (str(recording.path), truth, answer)
            for recording, result in zip(fresh, results, strict=True)
            for truth, answer in result.answers
            if truth != answer
        ],
    )
