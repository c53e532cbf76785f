"""Other ways that a take might have gone, made from its rows."""

import numpy as np
import torch

from gestured.cards import Card
from gestured.engines import Tensor
from gestured.stages import GEOMETRY, summary_frames
from gestured.tracking.observer import AMOUNT, FOCUS, POINTS, SEEN
from gestured_training.render.stage import Dice
from gestured_training.tracked.chance import BatchDice
from gestured_training.tracked.imitation import vary

CLEAR_MOVEMENT = 0.1


def varied(dice: Dice, card: Card, rows: Tensor) -> Tensor:
    """At another pace and, if hands are tracked, with another hand in another place."""
    pace, length = dice.scale(0.75, 1.3), len(rows)
    if not card.input.patch:
        moments = (np.arange(length) - length / 2) * pace + length * dice(0.35, 0.65)
        return rows.take(moments.astype(int), axis=0, mode="clip")
    steps = np.arange(dice(0, 0.1) * length, length, pace).astype(int).clip(max=length - 1)
    rows = np.array(rows[steps[: summary_frames(card) - 2]], np.float32)
    geometry, scale = rows[:, -GEOMETRY:], dice.scale(0.75, 1.25)
    shift = np.array([*dice.rng.normal(0, 0.1, 2), 0])
    hands = torch.from_numpy(geometry[:, POINTS].reshape(1, -1, 21, 3))
    points = vary(BatchDice(1, hands.device, round(dice(0, 2**32))), hands).numpy() * scale + shift
    known, focused = (geometry[:, part].any(axis=1, keepdims=True) for part in (POINTS, FOCUS))
    geometry[:, POINTS] = points.reshape(len(rows), -1) * known
    geometry[:, FOCUS] = (geometry[:, FOCUS] * scale + shift) * focused
    return rows


def hide_hand(card: Card, rows: Tensor) -> bool:
    """As if the tracker had missed it, unless that leaves nothing to go by. Says whether it did."""
    geometry = rows[:, -GEOMETRY:]
    if not card.input.patch or geometry[:, AMOUNT].max() < CLEAR_MOVEMENT:
        return False
    geometry[:, SEEN] = geometry[:, POINTS] = 0
    return True


def mirrored(card: Card, rows: Tensor) -> Tensor:
    """For a model that encodes each frame's mirror image too."""
    assert card.feature_shape
    size, rows = card.feature_shape[0], rows.copy()
    rows[:, :size] = np.roll(rows[:, :size], size // 2, axis=1)
    if card.input.patch:
        geometry = rows[:, -GEOMETRY:]
        geometry[:, FOCUS.start] *= -1
        geometry[:, POINTS.start :: 3] *= -1
    return rows
