"""From recordings to examples, through the code that serves the model."""

import hashlib
import math
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from rich.progress import track

from gestured.cards import Card
from gestured.console import console
from gestured.engines import Engine, Tensor
from gestured.errors import GesturedError
from gestured.inputs.clips import Clip
from gestured.recognition import clips
from gestured.recognition.jobs import Job, encode, run
from gestured.stages import GEOMETRY
from gestured.tracking.observer import AMOUNT, SEEN
from gestured_training.data.recordings import NONE, Recording, Span, open_recording
from gestured_training.data.sheets import refuse
from gestured_training.examples import Example
from gestured_training.render.sheets import render_clips

CONTEXT_S = 0.5
"""Kept on each side of a marked gesture."""
REHEARSAL_SEEDS = 1_500_000


def _pieces(span: Span, longest_s: float, overlap: int = 1) -> list[Span]:
    count = math.ceil((span.end_s - span.start_s) / longest_s)
    edges = np.linspace(span.start_s, span.end_s, count * overlap + 1).tolist()
    return [Span(span.label, a, b) for a, b in zip(edges, edges[overlap:], strict=False)]


def _spans(recording: Recording, duration: float, longest_s: float) -> list[Span]:
    if recording.label:
        overlap = 1 if recording.label == NONE else 2
        return _pieces(Span(recording.label, 0, duration), longest_s, overlap)
    gestures = [span for span in recording.spans if span.label != NONE]
    ends = [Span(NONE, 0, 0), *gestures, Span(NONE, duration, duration)]
    spans = []
    for before, span, after in zip(ends, gestures, ends[2:], strict=False):
        start = max(before.end_s, span.start_s - CONTEXT_S)
        end = min(after.start_s, span.end_s + CONTEXT_S, start + longest_s)
        spans.append(Span(span.label, start, max(end, start + 0.1)))
    for before, after in () if recording.only_spans else pairwise(ends):
        gap = Span(NONE, before.end_s + 2 * CONTEXT_S, after.start_s - CONTEXT_S)
        spans += _pieces(gap, longest_s) if gap.end_s - gap.start_s > 1 else []
    return sorted(spans, key=lambda span: span.start_s)


def _busyness(card: Card, rows: Tensor) -> float:
    if not card.input.patch:
        return float(rows.astype(np.float32).std(axis=0).sum())
    geometry = rows[:, -GEOMETRY:].astype(np.float32)
    return float(geometry[:, SEEN].sum() + 3 * geometry[:, AMOUNT].sum())


def _keep(parts: clips.Parts) -> Job[list[Tensor]]:
    yield from ()
    return [np.array(rows) for rows in parts]


def _parts(card: Card, clip: Clip, spans: Sequence[Span]) -> Job[list[list[Tensor]]]:
    stretches = [(span.start_s, span.end_s) for span in spans]
    if card.input.patch:
        return (yield from clips.follow_people(card, clip, stretches, _keep))
    windows = []
    for frames, order in clip.windows(stretches):
        windows.append([(yield from encode(card, frames))[order]])
    return windows


def _read(engine: Engine, card: Card, recording: Recording) -> list[Example] | str:
    """Its examples, or why there are none."""
    try:
        with open_recording(recording, card.input) as clip:
            recording.check_spans(clip.times[-1])
            spans = _spans(recording, clip.duration, clips.longest_whole_s(card))
            found = run(engine, _parts(card, clip, spans)) if spans else []
    except (GesturedError, OSError) as error:
        return f"{recording.path}: {error}"
    busyness = partial(_busyness, card)
    # A stored example must not name its person.
    person = hashlib.blake2b((recording.person or "").encode(), digest_size=4).hexdigest()
    examples = [
        Example(
            span.label,
            tuple(sorted(parts, key=busyness, reverse=True)),
            recording.fingerprint,
            person if recording.person else "",
            str(recording.path) + ("" if len(spans) == 1 else f" at {span.start_s:.1f} s"),
        )
        for span, parts in zip(spans, found, strict=True)
        if parts
    ]
    if recording.label in (None, NONE):
        return examples
    if not examples:
        return f"{recording.path}: nothing moves in it, and no hand is seen."
    return [max(examples, key=lambda example: busyness(example.parts[0]))]


def _read_all(
    engine: Engine, card: Card, recordings: Sequence[Recording], cores: int
) -> list[list[Example] | str]:
    with ThreadPoolExecutor(cores) as pool:
        reading = pool.map(partial(_read, engine, card), recordings)
        return list(track(reading, "Watching", len(recordings), console=console, transient=True))


def read_takes(
    engine: Engine, card: Card, recordings: Sequence[Recording], cores: int
) -> list[Example]:
    """A long clip of one gesture gives its busiest stretch."""
    results = _read_all(engine, card, recordings, cores)
    refuse("These clips cannot be used:", [fault for fault in results if isinstance(fault, str)])
    return [example for found in results if isinstance(found, list) for example in found]


def render_examples(engine: Engine, card: Card, each: int, cores: int) -> list[Example]:
    """For a model that keeps none: those of its gestures that can be drawn, and `none`."""
    with tempfile.TemporaryDirectory() as folder:
        scenes = render_clips(Path(folder), card.labels, each, REHEARSAL_SEEDS, plain=False)
        results = _read_all(engine, card, scenes, cores)
    return [Example(*one[:2]) for found in results if isinstance(found, list) for one in found]
