"""A person's looks, and drawing them."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from gestured_training.render.skeleton import ELBOW, HEEL, SHOULDER, WRIST, unit
from gestured_training.render.stage import Dice, Floats

Canvas = NDArray[np.uint8]
OVERSAMPLE = 2
SUBPIXEL_BITS = 3

PALM = [WRIST, WRIST + 1, WRIST + 2, WRIST + 5, WRIST + 9, WRIST + 13, WRIST + 17, HEEL]
PHALANGES = [
    (slice(at + first, at + last), metres)
    for at, width in zip(range(WRIST + 1, HEEL, 4), (0.023, 0.02, 0.02, 0.019, 0.017), strict=True)
    for first, last, metres in ((0, 2, width * 1.08), (1, 4, width * 0.9))
]
"""Each finger is drawn in two parts, so that a curled one can hide itself."""


def _fixed(pixels: Floats) -> NDArray[np.int32]:
    return np.asarray(pixels[..., :2] * (OVERSAMPLE << SUBPIXEL_BITS), np.int32)


def _paint(colour: Floats, light: float = 1) -> list[float]:
    red, green, blue = colour.tolist()
    return [red * light, green * light, blue * light, 255]


def _capsule(canvas: Canvas, points: NDArray[np.int32], pixels: float, paint: list[float]) -> None:
    thickness = min(400, max(1, round(pixels * OVERSAMPLE)))
    cv2.polylines(canvas, [points], False, paint, thickness, shift=SUBPIXEL_BITS)


class Figure:
    """One person's looks, drawn on RGBA canvases at `OVERSAMPLE` times the picture's size."""

    def __init__(self, dice: Dice) -> None:
        rng = dice.rng
        self.skin = np.array([1, dice(0.7, 0.82), dice(0.55, 0.72)]) * dice(85, 240)
        self.shirt = rng.uniform(0.55, 1, 3) * dice.scale(35, 250)
        self.hair = np.array([1, 0.8, 0.6]) * dice.scale(15, 150)
        self.sleeves = dice.pick((0, 1, 1, 2, 2))  # none, short, long
        self.build = dice(0.88, 1.18)
        self.hair_drop = dice.pick((0, 0, 0.03, 0.1))
        self.shade = dice(0.62, 0.92)
        self.lamp = unit(rng.normal(size=2))
        self.thing = (
            rng.uniform(0.7, 1, 3) * dice.scale(15, 240),
            dice(0.05, 0.08),
            dice(0.03, 0.12),
        )
        count = dice.pick((3, 6, 14))
        self.creases = rng.uniform((-0.17, 0.04), (0.17, 0.5), (count, 1, 2))
        self.creases = self.creases + rng.normal(0, 0.035, (count, 2, 2))
        self.crease_light = rng.normal(1, dice(0.1, 0.45), count).clip(0.2, 2)

    def draw_arm(self, canvas: Canvas, joints: Floats, holds: bool, light: float) -> None:
        """`joints` are projected: pixel x, pixel y and pixels a metre."""
        cuff = joints[ELBOW] * 0.3 + joints[WRIST] * 0.7
        joints = np.vstack([joints, cuff])
        fixed, scales = _fixed(joints), joints[:, 2].tolist()

        def lit_side(pixels: float) -> NDArray[np.int32]:
            return _fixed(self.lamp * (0.14 * pixels))

        cores = fixed + lit_side(0.02 * scales[WRIST + 9])
        skin, shirt = self.skin * light, self.shirt * 1.1

        def limb(which: slice | list[int], pixels: float, colour: Floats, light: float = 1) -> None:
            """A dark capsule with a lit core, which gives flow something to hold on to."""
            pixels *= self.build
            _capsule(canvas, fixed[which], pixels, _paint(colour, self.shade * light))
            core = cores[which] if isinstance(which, slice) else fixed[which] + lit_side(pixels)
            _capsule(canvas, core, pixels * 0.6, _paint(colour, light))

        def palm() -> None:
            scale, hull = scales[WRIST + 9], np.asarray(cv2.convexHull(fixed[PALM]), np.int32)
            _capsule(canvas, np.vstack([hull, hull[:1]]), 0.021 * scale, _paint(skin, 0.86))
            cv2.fillConvexPoly(canvas, hull, _paint(skin, 0.95), shift=SUBPIXEL_BITS)
            limb([WRIST + 1, WRIST + 2], 0.03 * scale, skin)
            crease = (fixed[[WRIST + 5, WRIST + 9, WRIST + 17]] * 2 + fixed[WRIST]) // 3
            _capsule(canvas, crease, 0.004 * scale, _paint(skin, self.shade))
            if holds:
                colour, width, length = self.thing
                along = unit(joints[WRIST + 9] - joints[WRIST]) * length * scale / 2
                ends = joints[WRIST + 9] + np.array([-along, along])
                _capsule(canvas, _fixed(ends), width * scale, _paint(colour))

        limb([SHOULDER, ELBOW], 0.09 * scales[ELBOW], shirt if self.sleeves else self.skin)
        limb([-1, WRIST], 0.052 * scales[WRIST], skin * 0.95)
        forearm = shirt if self.sleeves == 2 else (skin + self.skin) * 0.46
        limb([ELBOW, -1], 0.068 * scales[-1], forearm)
        if joints[WRIST:, 1].min() * OVERSAMPLE > 1.1 * len(canvas):
            return
        nearest = [(scales[part.stop - 1], part, metres) for part, metres in PHALANGES]
        middle = (scales[WRIST + 5] + scales[WRIST + 17] + scales[WRIST + 9]) / 3 * 0.995
        for scale, part, metres in sorted([*nearest, (middle, slice(0), 0)], key=lambda p: p[0]):
            if metres:
                limb(part, metres * scale, skin, 0.97 + 0.12 * math.tanh(8 * (scale / middle - 1)))
            else:
                palm()

    def draw_body(self, canvas: Canvas, neck: Floats, tilt: float, turn: float, nod: float) -> None:
        """`neck` is projected; lengths below are metres from it."""
        scale = neck[2] * self.build
        spin = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]]) * scale

        def line(points: object, metres: float, colour: Floats, light: float = 1) -> None:
            placed = _fixed(np.asarray(points) @ spin + neck[:2])
            _capsule(canvas, placed, metres * scale, _paint(colour, light))

        x, y = 0.05 * np.sin(turn), 0.035 * np.sin(nod)
        head = np.array([x * 0.35, y * 0.4 - 0.14])
        face = head + np.array([x, y])
        line(head + np.array([[0, -0.045], [0, self.hair_drop - 0.03]]), 0.175, self.hair)
        line([[-0.15, 0.08], [0, 0.05], [0.15, 0.08]], 0.12, self.shirt)
        line([[-0.07, 0.15], [-0.06, 1.3], [0.06, 1.3], [0.07, 0.15]], 0.22, self.shirt)
        for crease, light in zip(self.creases, self.crease_light, strict=True):
            line(crease, 0.02, self.shirt, light)
        line([[0, -0.06], [0, 0]], 0.095, self.skin, 0.72)
        cheeks = (head + face) / 2 + np.array([[0, -0.015], [0, 0.035]])
        line(cheeks, 0.142, self.skin, self.shade)
        line(cheeks + self.lamp * 0.013, 0.108, self.skin, 0.95)
        for eye in (-0.031, 0.031):
            line(
                face + np.array([[eye - 0.008, -0.005], [eye + 0.008, -0.005]]),
                0.013,
                self.skin,
                0.35,
            )
            line(face + np.array([[eye - 0.013, -0.026], [eye + 0.013, -0.026]]), 0.007, self.hair)
        line(
            face + np.array([[x * 0.2 - 0.008, 0.034], [x * 0.2 + 0.008, 0.034]]),
            0.01,
            self.skin,
            0.65,
        )
        line(face + np.array([[-0.018, 0.062], [0.018, 0.062]]), 0.011, self.skin * (0.7, 0.5, 0.5))
