"""What should be said at each step of a sequence. Where either of two answers is right, both are
allowed, and training only asks that one of them be given."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gestured_training.render.performer import Stroke
from gestured_training.tracked.imitation import change, in_picture, palm_of

Allowed = NDArray[np.bool_]
"""Steps x labels. The first label is `none`."""

EARLY_SHARE, LATEST_S, LINGER_S = 0.65, 0.5, 0.15
"""A stroke must be named at some step from this share of the way through until this long after its
end. Then, or this much later, the answer goes back to `none`, so that the next is a new event.
Asking for particular steps would make the model doubt a gesture because it doubts the timing."""
PULSE_S = 0.12, 0.35
"""It is nudged to name it all through this time after the end, which keeps the delay short."""
MOST_STROKES = 3
SHORTEST_CLIP_S = 1.0
FOLLOWED_X = 0, 3, 5
"""Which of `hand_in_patch`'s numbers a mirror turns round."""


class Answers(NamedTuple):
    now: Allowed
    """What is happening at each step."""
    so_far: Allowed
    """What a clip that ended there would show."""
    due: NDArray[np.int64]
    """Steps x `MOST_STROKES`: a label that one of the steps so marked must give, or else 0."""


def answers_for(
    times: NDArray[np.float32], strokes: Sequence[Stroke], labels: Sequence[str]
) -> Answers:
    now = np.zeros((len(times), len(labels)), bool)
    now[:, 0] = True
    so_far, settled = now.copy(), times - times[0] >= SHORTEST_CLIP_S
    due, slots = np.zeros((len(times), MOST_STROKES), np.int64), list(range(MOST_STROKES))
    asked = np.diff(times, append=np.inf) > 0  # a slow camera's repeated steps are asked once
    for number, stroke in enumerate(strokes):
        label, start, known = labels.index(stroke.label), stroke.start_s, stroke.known_s
        end, missed = stroke.end_s, max(0, times[0] - start)
        goes_on = known < end
        early = start + (0.5 if goes_on else EARLY_SHARE) * (known - start)
        latest = end + (LINGER_S if goes_on else LATEST_S)
        now[(times >= early) & (times <= latest + LINGER_S), label] = True
        if end < times[0]:
            continue
        so_far[times >= start, label] = True
        if not goes_on and missed > 0.25 * (end - start):
            continue
        known += missed * goes_on
        first, last = (known, end) if goes_on else (end + PULSE_S[0], end + PULSE_S[1])
        now[(times >= first) & (times <= last), 0] = False
        if known <= end:
            so_far[times >= known, 0] = False
        if slots and not goes_on and times[-1] >= first:
            due[(times >= early) & (times <= latest) & asked, slots.pop()] = label
        if number == 0:  # nobody cuts a clip short while the hand is on its way
            settled &= times >= known
    so_far[~settled] = True
    return Answers(now, so_far, due)


def answers_for_clip(steps: int, label: int, labels: int) -> Answers:
    """For a real clip that shows this gesture at some unknown time."""
    now, so_far = np.zeros((steps, labels), bool), np.ones((steps, labels), bool)
    now[:, [0, label]] = True
    so_far[-3:] = np.arange(labels) == label
    due = np.zeros((steps, MOST_STROKES), np.int64)
    due[:, 0] = label
    return Answers(now, so_far, due)


def headings(hands: Tensor, turning: Tensor) -> Tensor:
    """The direction in which the forefinger's tip is moving at these steps; otherwise NaN."""
    (velocity,) = torch.gradient(hands[:, :, 8, :2], dim=1)
    length = velocity.norm(dim=2, keepdim=True)
    return torch.where(turning[..., None] & (length > 0), velocity / (length + 1e-6), torch.nan)


def hand_in_patch(hands: Tensor, focus: Tensor, extent: Tensor) -> Tensor:
    """Where the hand is in each patch and how it changed, then 1; or zeros if it is not there.

    A label says one thing about a whole sequence. This teaches the encoder something on every step.
    """
    flat, radius = hands[..., :2], palm_of(hands)[1][..., None]
    centre, side = flat.mean(2), focus[..., 2:].clamp(min=0.05)
    fingers = (flat[:, :, 12] - flat[:, :, 0]) / radius
    openness = (flat[:, :, 8] - flat[:, :, 4]).norm(dim=2, keepdim=True) / radius
    shape = torch.cat([fingers, 10 * radius.log(), 5 / 3 * openness], 2)
    changed = torch.cat([12 * change(centre) / side, change(shape)], 2)
    place = torch.cat([5 * (centre - focus[..., :2]) / side, (12 * radius / side).log()], 2)
    there = ((place[..., :2].abs() < 2.5).all(2) & (in_picture(hands, extent) > 0))[..., None]
    return torch.cat([place, 2 * changed.tanh(), there.float()], 2) * there
