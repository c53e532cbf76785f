"""An articulated arm and hand, and the body behind them."""

import cv2
import numpy as np
from numpy.typing import NDArray

from gestured_training.render.stage import Dice, Floats, Stage

Canvas = NDArray[np.uint8]
OVERSAMPLE = 2
SUBPIXEL_BITS = 3
UPPER_ARM_M, FOREARM_M = 0.31, 0.27

# Thumb first: where each finger leaves the palm (across, along), its length, and its splay.
ROOTS = np.array([[-0.03, 0.02], [-0.031, 0.09], [-0.01, 0.096], [0.011, 0.092], [0.031, 0.083]])
LENGTHS = np.array([0.09, 0.076, 0.084, 0.077, 0.061])
SPLAY = np.array([-0.55, -0.22, -0.03, 0.17, 0.42])
BONES = np.array([0.45, 0.3, 0.25])
SHOULDER, ELBOW, WRIST, PALM, FINGERS = 0, 1, 2, slice(3, 9), slice(9, 29)
MIDDLE_TIP = 20
PALM_OUTLINE = np.array(
    [[-0.022, 0], [-0.036, 0.035], [-0.034, 0.088], [0, 0.096], [0.035, 0.082], [0.03, 0.01]]
)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9))


def arm_joints(hands: Floats, shoulders: Floats, side: int, stage: Stage, flare: float) -> Floats:
    """Joints in metres (times x 29 x 3) for a run of `Hand` poses."""
    wrists = stage.place(hands[:, :3])
    line = wrists - shoulders
    along = _unit(line)
    half = np.linalg.norm(line, axis=1, keepdims=True) * UPPER_ARM_M / (UPPER_ARM_M + FOREARM_M)
    hang = np.array([side * flare, 1, 0.1])
    hang = _unit(hang - along * (along @ hang)[:, None])
    elbows = shoulders + along * half + hang * np.sqrt(np.maximum(UPPER_ARM_M**2 - half**2, 1e-4))

    roll, pitch, twist = np.radians(hands[:, 3:6]).T
    up = np.stack([np.sin(roll) * np.cos(pitch), -np.cos(roll) * np.cos(pitch), -np.sin(pitch)], 1)
    flat = np.stack([np.cos(roll), np.sin(roll), 0 * roll], 1)
    facing = np.cross(flat, up)
    cos, sin = np.cos(twist)[:, None], np.sin(twist)[:, None]
    axes = np.stack([side * flat * cos - facing * sin, up, facing * cos + side * flat * sin], 1)

    curl = hands[:, [7, 6, 6, 7, 7]] * (0.6, 1, 1, 1, 1)
    bend = curl[..., None] * (1.3, 2.9, 3.8)
    splay = (SPLAY * (0.25 + hands[:, 8:9]) + (-0.3, 0, 0, 0, 0))[..., None]
    bones = np.stack([np.sin(splay) * np.cos(bend), np.cos(splay) * np.cos(bend), np.sin(bend)], -1)
    bones = np.pad(bones * (LENGTHS[:, None] * BONES)[..., None], ((0, 0), (0, 0), (1, 0), (0, 0)))
    fingers = bones.cumsum(axis=2) + np.pad(ROOTS, ((0, 0), (0, 1)))[:, None]
    hand = np.concatenate([PALM_OUTLINE @ axes[:, :2], fingers.reshape(-1, 20, 3) @ axes], axis=1)
    arm = np.stack([shoulders, elbows, wrists], axis=1)
    return np.concatenate([arm, wrists[:, None] + hand], axis=1)


def _fixed(pixels: Floats) -> NDArray[np.int32]:
    return np.asarray(pixels[..., :2] * (OVERSAMPLE << SUBPIXEL_BITS), np.int32)


def _paint(colour: Floats, light: float = 1) -> list[float]:
    return [*(colour * light).tolist(), 255]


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
        self.shade = dice(0.7, 0.95)
        self.lamp = _unit(rng.normal(size=2))
        self.thing = (
            rng.uniform(0.7, 1, 3) * dice.scale(15, 240),
            dice(0.05, 0.08),
            dice(0.03, 0.12),
        )
        count = dice.pick((3, 6, 14))
        self.creases = rng.uniform((-0.17, 0.04), (0.17, 0.5), (count, 1, 2))
        self.creases = self.creases + rng.normal(0, 0.035, (count, 2, 2))
        self.crease_light = rng.normal(1, dice(0.1, 0.45), count).clip(0.2, 2)

    def _limb(self, canvas: Canvas, joints: Floats, metres: float, colour: Floats) -> None:
        """A dark capsule with a lit core, so that a limb has something for flow to hold on to."""
        pixels = metres * self.build * joints[-1, 2]
        _capsule(canvas, _fixed(joints), pixels, _paint(colour, self.shade))
        core = _fixed(joints[:, :2] + self.lamp * pixels * 0.15)
        _capsule(canvas, core, pixels * 0.58, _paint(colour))

    def draw_arm(self, canvas: Canvas, joints: Floats, holds: bool, light: float) -> None:
        """`joints` are projected: pixel x, pixel y and pixels a metre."""
        skin, shirt = self.skin * light, self.shirt * 1.1
        self._limb(canvas, joints[[SHOULDER, ELBOW]], 0.09, shirt if self.sleeves else self.skin)
        cuff = joints[ELBOW] * 0.3 + joints[WRIST] * 0.7
        self._limb(canvas, np.array([cuff, joints[WRIST]]), 0.052, skin * 0.95)
        forearm = shirt if self.sleeves == 2 else (skin + self.skin) * 0.46
        self._limb(canvas, np.array([joints[ELBOW], cuff]), 0.068, forearm)
        palm = joints[PALM]
        scale = palm[3, 2]
        cv2.fillConvexPoly(canvas, _fixed(palm), _paint(skin, 0.96), shift=SUBPIXEL_BITS)
        _capsule(canvas, _fixed(palm[[2, 1, 0, 5, 4]]), 0.02 * scale, _paint(skin, 0.88))
        crease = (palm[[1, 3, 4]] + palm[[3, 0, 2]]) / 2
        _capsule(canvas, _fixed(crease), 0.006 * scale, _paint(skin, self.shade))
        if holds:
            colour, width, length = self.thing
            along = _unit(palm[3] - joints[WRIST]) * length * scale / 2
            ends = np.array([palm[3] - along, palm[3] + along])
            _capsule(canvas, _fixed(ends), width * scale, _paint(colour))
        for finger in sorted(joints[FINGERS].reshape(5, 4, 3), key=lambda f: float(f[2, 2])):
            self._limb(canvas, finger, 0.019, skin)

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
