"""What a window of a recording should be called."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from gestured.inputs.pictures import Picture
from gestured.inputs.sampling import Times
from gestured_training.data.recordings import NONE, Span

COMPLETE, BEGUN = 0.85, 0.4
"""Shares of a stroke in view. Above, it must be named; below, not; between, either is right."""
SETTLE_S = 0.08
"""Until just after a stroke ends it could still be the start of something else."""
SUSTAINED_S = 1.1
"""This much of a sustained gesture is a whole one."""


@dataclass(frozen=True)
class Stroke:
    label: str
    start_s: float
    end_s: float
    needed_s: float
    """How much of it counts as all of it."""
    sustained: bool = False


def annotated(span: Span, sustained: Collection[str], window_s: float) -> Stroke:
    goes_on = span.label in sustained
    needed = min(span.end_s - span.start_s, SUSTAINED_S if goes_on else 0.9 * window_s)
    return Stroke(span.label, span.start_s, span.end_s, needed, goes_on)


def middle(label: str, duration: float, window_s: float) -> Stroke:
    """The stroke of a trimmed clip that shows its gesture throughout."""
    return Stroke(
        label, 0.15 * duration, 0.85 * duration, min(0.7 * duration, 0.9 * window_s), True
    )


def by_motion(label: str, times: Times, pictures: Picture, window_s: float) -> Stroke:
    """The stroke of a trimmed clip: where most of its motion is."""
    change = np.array([cv2.norm(a, b, cv2.NORM_L2SQR) for a, b in pairwise(pictures)])
    so_far = np.cumsum([0, *(change - 0.9 * change.min() + 1e-6)])
    start, end = np.interp([0.12, 0.85], so_far / so_far[-1], times)
    return Stroke(label, start, end, min(end - start, 0.9 * window_s))


def in_context(
    span: Span, spans: Sequence[Span], window_s: float, duration: float
) -> tuple[float, float]:
    """A marked gesture with as much around it as fills a window, stopping short of the next."""
    if span.label == NONE:
        return span.start_s, span.end_s
    following = [s.start_s for s in spans if s.start_s > span.start_s and s.label != NONE]
    spare = max(0.4, window_s - (span.end_s - span.start_s))
    return max(0, span.start_s - 0.6 * spare), min(span.end_s + 0.4 * spare, duration, *following)


def acceptable(strokes: Sequence[Stroke], start: float, end: float) -> set[str]:
    """The right answers for a window: the latest complete stroke in it, or else `none`."""
    answers: set[str] = set()
    for stroke in reversed(strokes):
        seen = (min(end, stroke.end_s) - max(start, stroke.start_s)) / stroke.needed_s
        if seen >= COMPLETE and (
            stroke.sustained
            or end >= min(stroke.end_s, stroke.start_s + stroke.needed_s) + SETTLE_S
        ):
            return answers | {stroke.label}
        if seen > (0 if stroke.sustained else BEGUN):
            answers |= {stroke.label, NONE}
    return answers | {NONE}
