"""The observer's view of a rendered hand, imitated: its errors, its gaps and its mistakes.

It costs a thousandth of drawing and tracking, and is different at every draw.
"""

import numpy as np
from numpy.typing import NDArray

from gestured.tracking.geometry import PALM
from gestured.tracking.regions import LARGEST, SMALLEST
from gestured.tracking.tracker import RESTING_STEPS
from gestured_training.render.stage import Dice

Hands = NDArray[np.float32]
"""Steps x 21 x 3."""
Flags = NDArray[np.bool_]
LOOSENESS = np.array([0.8, *[0.6, 0.7, 1, 1.4] * 5], np.float32)[:, None]
"""Fingertips are placed less well than knuckles."""


def palm_of(hands: Hands) -> tuple[Hands, Hands]:
    """The centre, and the palm's radius, in shapes that broadcast over the points."""
    centre = hands[:, PALM].mean(axis=1, keepdims=True)
    radius = np.sqrt(np.square(hands[:, PALM] - centre).sum(axis=2).mean(axis=1))
    return centre, radius[:, None, None] + np.float32(1e-4)


def _found(dice: Dice, hands: Hands, extent: Hands, clarity: float) -> tuple[Flags, Hands]:
    """When the hand is tracked, and its speed in palm radii a step."""
    _, radius = palm_of(hands)
    speed = np.abs(np.diff(hands[..., :2], axis=0, prepend=hands[:1, :, :2])).mean(axis=(1, 2))
    speed = speed * 2 / radius[:, 0, 0]
    inside = (np.abs(hands[..., :2]) < extent).all(axis=2).mean(axis=1)
    sharp = 1 / (1 + (speed / (dice.scale(0.7, 2) * (0.5 + 2 * clarity**2))) ** 3)
    mood = np.exp(dice.drift(np.arange(len(hands)) / 12, 1, 0.5)[:, 0] * (1 - clarity) * 2)
    keeps = sharp * (1 - 0.25 * (1 - clarity) ** 2 * mood) * (inside > dice(0.2, 0.6))
    finds = sharp * (0.08 + 0.85 * clarity**2) / mood * (inside > dice(0.5, 0.8))
    seen, now = np.zeros(len(hands), bool), False
    for step, (keep, find, luck) in enumerate(
        zip(keeps.tolist(), finds.tolist(), dice.rng.random(len(hands)).tolist(), strict=True)
    ):
        seen[step] = now = luck < (keep if now else find)
    return seen, speed


def imitate(dice: Dice, truth: Hands, extent: Hands, clarity: float) -> tuple[Flags, Hands]:
    """When a hand is seen, and its points. `truth` holds the working hand and the other.
    `clarity` runs from 0, a dim and blurred picture, to 1."""
    rng, steps = dice.rng, len(truth)
    hands = truth[:, 0]
    seen, speed = _found(dice, hands, extent, clarity)
    if (np.abs(truth[:, 1, 9, :2]) < extent).all(axis=1).any() and dice.chance(0.7):
        instead = _found(dice, truth[:, 1], extent, clarity)[0] & ~seen
        hands, seen = np.where(instead[:, None, None], truth[:, 1], hands), seen | instead
    centre, radius = palm_of(hands)
    shape = (hands - centre) / radius
    shape[..., 2] *= dice(0.2, 0.6)  # the network understates depth
    # In a blur or a bad light the network falls back on a more ordinary hand.
    doubt = (1.15 - clarity) * (1 + np.minimum(speed, 2))[:, None, None].astype(np.float32)
    noise = rng.standard_normal((steps + 1, 21, 3), np.float32)
    fingers = rng.standard_normal((steps // 6 + 1, 5, 3), np.float32).repeat(6, 0)[:steps]
    error = (noise[1:] + noise[:-1]) * dice.scale(0.025, 0.13)
    error[:, 1:] += fingers.repeat(4, axis=1) * dice.scale(0.03, 0.35)
    shape += error * doubt * LOOSENESS
    wobble = rng.standard_normal((steps, 1, 4), np.float32) * doubt * dice.scale(0.015, 0.07)
    shape = shape * (1 + wobble[..., :1]) + wobble[..., 1:]
    for step in np.flatnonzero(rng.random(steps) < 0.04 * doubt[:, 0, 0] ** 2):
        angle = dice.around(dice.pick((0.5, 3)))
        cos, sin = np.cos(angle), np.sin(angle)
        wrong = shape[rng.integers(steps)] @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        shape[step : step + dice.pick((1, 1, 2, 3, 5))] = wrong * dice(0.6, 1.1) + dice.around(0.5)
    points = np.asarray(centre + shape * radius, np.float32)
    if dice.chance(0.2 * (1 - clarity)):  # while it has no hand, it locks onto a face or a collar
        place = np.append(dice.rng.uniform(-0.7, 0.7, 2) * extent, 0)
        phantom = shape[rng.integers(steps)] + 2 * error
        first = rng.integers(steps)
        fooled = ~seen & (np.abs(np.arange(steps) - first) < dice.scale(1, 30))
        points[fooled] = (place + phantom * radius.mean() * dice(0.5, 1.4))[fooled]
        seen = seen | fooled
    # The tracker leaves a resting hand alone.
    index = np.arange(steps)
    looked = (speed > dice(0, 0.1)) | (index % RESTING_STEPS == 0)
    return seen, points[np.maximum.accumulate(index * looked)]


def vary(dice: Dice, hands: Hands) -> Hands:
    """Another person's hand, turned a little, with an error in each point that lasts."""
    centre, radius = palm_of(hands)
    angle, stretch = dice.around(0.17), dice.scale(0.88, 1.14)
    cos, sin = np.cos(angle), np.sin(angle)
    turn = np.array(
        [[cos * stretch, sin, 0], [-sin * stretch, cos, 0], [0, 0, dice.scale(0.6, 1.4)]]
    )
    bias = (
        dice.rng.standard_normal((21, 3), np.float32) * LOOSENESS * dice(0.02, 0.17) * (1, 1, 0.6)
    )
    return np.asarray(centre + (hands - centre) @ turn.astype(np.float32) + bias * radius)


def imitate_focus(dice: Dice, hands: Hands, extent: Hands) -> tuple[Hands, Hands]:
    """Where the observer would focus on this hand and its arm, and how much it would see move.
    The ranges are those measured on drawn scenes."""
    steps, flat, (_, radius) = len(hands), hands[..., :2], palm_of(hands)
    radius, centre = radius[:, 0], flat.mean(axis=1)
    inside = (np.abs(flat) < extent).all(axis=2).mean(axis=1, keepdims=True)
    travel = np.linalg.norm(np.diff(flat, axis=0, prepend=flat[:1]), axis=2)
    speed = travel.mean(axis=1, keepdims=True) / radius
    activity = speed / (speed + 0.25) * np.sqrt(inside)
    drift = dice.drift(np.arange(steps) / 12, 4, 1) * dice(0.4, 1.2)
    noise = dice.rng.standard_normal((steps, 4))
    # The forearm draws the focus down. When the hand is still, the body's movement takes over.
    offset = (dice.around(0.9), dice(-0.3, 2)) + drift[:, :2] * (0.6 + 2.5 * (1 - activity) ** 3)
    behind = np.diff(centre, axis=0, prepend=centre[:1]) * dice(0.3, 0.8)
    place = (centre - behind + radius * (offset + 0.3 * noise[:, :2])).clip(
        -0.9 * extent, 0.9 * extent
    )
    side = radius * dice.scale(6, 15) * (1 + 0.25 * np.minimum(speed, 2))
    side = (side * np.exp(0.25 * drift[:, 2:3] + 0.08 * noise[:, 2:3])).clip(SMALLEST, LARGEST)
    amount = (0.03 + dice(0.22, 0.42) * activity) * np.exp(0.3 * drift[:, 3] + 0.2 * noise[:, 3])[
        :, None
    ]
    moved = dice.rng.random(steps) < dice(0.3, 1) + 3 * activity[:, 0]
    focus = np.hstack([place, side])[np.maximum.accumulate(np.arange(steps) * moved)]
    return focus.astype(np.float32), (amount[:, 0] * moved).astype(np.float32)
