"""What should be said at each step of a sequence. Where either of two answers is right, both are
allowed, and training only asks that one of them be given."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gestured.tracking.observer import EXTENT, FOCUS
from gestured_training.render.performer import Stroke
from gestured_training.tracked.imitation import Hands, palm_of

Allowed = NDArray[np.bool_]
"""Steps x labels. The first label is `none`."""

PULSE_S = 0.15, 0.4
"""A stroke must be named from this long after its end until this long. The answer then goes back to
`none`, so that the same stroke made again is a new event."""
EARLY_SHARE, LINGER_S = 0.65, 0.25
"""It may be named from this share of the way through, and for this long after the pulse."""
SHORTEST_CLIP_S = 1.0
FOLLOWED_X = [0, 3, 5]
"""Which of `hand_in_patch`'s numbers a mirror turns round."""


def allowed_answers(
    times: NDArray[np.float32], strokes: Sequence[Stroke], labels: Sequence[str]
) -> tuple[Allowed, Allowed]:
    """At each step: what is happening, and what a clip that ended there would show."""
    now = np.zeros((len(times), len(labels)), bool)
    now[:, 0] = True
    so_far, settled = now.copy(), times - times[0] >= SHORTEST_CLIP_S
    for number, stroke in enumerate(strokes):
        label, start, known, end = labels.index(stroke.label), *_moments(stroke)
        goes_on = known < end
        early = start + (0.5 if goes_on else EARLY_SHARE) * (known - start)
        first, last = (known, end) if goes_on else (end + PULSE_S[0], end + PULSE_S[1])
        now[(times >= early) & (times <= last + LINGER_S), label] = True
        if end < times[0]:
            continue
        so_far[times >= start, label] = True
        missed = max(0, times[0] - start)
        if not goes_on and missed > 0.25 * (end - start):
            continue
        now[(times >= first + missed * goes_on) & (times <= last), 0] = False
        if known + missed * goes_on <= end:
            so_far[times >= known + missed * goes_on, 0] = False
        if number == 0:  # nobody cuts a clip short while the hand is on its way
            settled &= times >= known
    so_far[~settled] = True
    return now, so_far


def _moments(stroke: Stroke) -> tuple[float, float, float]:
    return stroke.start_s, stroke.known_s, stroke.end_s


def headings(
    times: NDArray[np.float32], hands: Hands, strokes: Sequence[Stroke]
) -> NDArray[np.float32]:
    """The direction in which the forefinger's tip is moving during these strokes; otherwise NaN."""
    velocity = np.gradient(hands[:, 8, :2], axis=0)
    length = np.linalg.norm(velocity, axis=1, keepdims=True)
    during = np.zeros(len(times), bool)
    for stroke in strokes:
        during |= (times > stroke.start_s) & (times < stroke.end_s)
    return np.where(during[:, None] & (length > 0), velocity / (length + 1e-6), np.nan)


def hand_in_patch(hands: Hands, geometry: NDArray[np.float32]) -> NDArray[np.float32]:
    """Where the hand is in each patch and how it changed, then 1; or zeros if it is not there.

    A label says one thing about a whole sequence. This teaches the encoder something on every step.
    """
    focus, side = geometry[:, FOCUS][:, :2], np.maximum(geometry[:, FOCUS][:, 2:], 0.05)
    flat, (_, radius) = hands[..., :2], palm_of(hands)
    centre, fingers = flat.mean(axis=1), (flat[:, 12] - flat[:, 0]) / radius[:, 0] / 4
    openness = np.linalg.norm(flat[:, 8] - flat[:, 4], axis=1, keepdims=True) / radius[:, 0] / 3
    state = np.hstack([centre, fingers, np.log(radius[:, 0]), openness])
    change = np.diff(state, axis=0, prepend=state[:1]) * np.array([12, 12, 4, 4, 10, 5], np.float32)
    change[:, :2] /= side
    place = np.hstack([5 * (centre - focus) / side, np.log(12 * radius[:, 0] / side)])
    there = (np.abs(place[:, :2]) < 2.5).all(axis=1, keepdims=True)
    there &= np.all(np.abs(flat) < geometry[:, None, EXTENT], axis=2).any(axis=1, keepdims=True)
    return np.asarray(np.hstack([place, 2 * np.tanh(change), there]) * there, np.float32)
