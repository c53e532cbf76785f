"""Where an arm's and a hand's joints are, for a run of poses."""

import numpy as np

from gestured_training.render.performer import Hand
from gestured_training.render.stage import Dice, Floats, Stage

UPPER_ARM_M, FOREARM_M, THUMB_M = 0.31, 0.27, 0.099
SHOULDER, ELBOW, WRIST, HEEL = 0, 1, 2, 23
LANDMARKS = slice(WRIST, HEEL)
"""The hand's joints are the tracker's 21 points, in its order."""

# In the hand's frame, x runs toward the little finger, y along the fingers and z out of the palm.
KNUCKLES = np.array([[-0.029, 0.089, 0], [-0.007, 0.093, 0], [0.013, 0.087, 0], [0.032, 0.076, 0]])
LENGTHS = np.array([0.082, 0.092, 0.085, 0.068])
SPLAY = np.array([-0.24, -0.03, 0.17, 0.45])
BONES = np.array([0.47, 0.29, 0.24])
THUMB_ROOT, HEEL_PLACE = np.array([-0.024, 0.018, 0.008]), np.array([0.026, 0.012, 0])
THUMB_BESIDE, THUMB_FOLDED = np.array([-0.052, 0.112, 0.028]), np.array([-0.004, 0.08, 0.047])


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9))


def _between(one: Floats, other: Floats, share: Floats) -> Floats:
    return np.asarray(one + (other - one) * share.clip(0, 1)[:, None])


class Anatomy:
    """One person's proportions and habits."""

    def __init__(self, dice: Dice) -> None:
        self._size = dice(0.88, 1.08)
        self._knuckles = KNUCKLES * (dice(0.88, 1.15), dice(0.94, 1.08), 1)
        self._lengths = LENGTHS * dice(0.88, 1.08) * dice.rng.uniform(0.96, 1.04, 4)
        self._joints = np.array([dice(1.15, 1.6), dice(1.55, 1.9), dice(0.7, 1.2)])
        self._thumb_out = dice(0.85, 1.3)
        self._flare = dice(0.1, 0.8)

    def _fingers(self, pose: dict[str, Floats]) -> Floats:
        """Times x 4 fingers x 4 joints x 3."""
        curls = np.stack([pose[name] for name in ("fore", "middle", "ring", "little")], 1)
        bends = curls.clip(-0.08, 1)[..., None] * self._joints
        bends[..., 0] = np.minimum(1.6, bends[..., 0] + 1.3 * pose["knuckles"][:, None])
        bend = bends.cumsum(axis=2)
        splay = (SPLAY * (1.2 * pose["spread"][:, None] - 0.15) * (1 - curls.clip(0, 1)))[..., None]
        inward = (
            -self._knuckles[:, :1]
            * 5
            * np.sin(bends[..., :1])
            * (1 - pose["spread"][:, None, None])
        )
        bones = unit(np.stack([np.sin(splay) + inward + 0 * bend, np.cos(bend), np.sin(bend)], -1))
        reach = (bones * (self._lengths[:, None] * BONES)[..., None]).cumsum(axis=2)
        joints = np.concatenate([0 * reach[:, :, :1], reach], axis=2)
        return np.asarray(joints + self._knuckles[:, None])

    def _thumb(self, pose: dict[str, Floats], fingertip: Floats) -> Floats:
        """Times x 4 joints x 3. The tip is placed, and the joints bow outward to reach it."""
        swing, out = pose["oppose"] * 1.4, self._thumb_out
        away = [-np.sin(out) * np.cos(swing), np.cos(out) + 0 * swing, np.sin(out) * np.sin(swing)]
        tip = _between(THUMB_ROOT + THUMB_M * np.stack(away, 1), THUMB_BESIDE, 2 * pose["thumb"])
        tip = _between(tip, THUMB_FOLDED, 2 * pose["thumb"] - 1)
        line = (
            _between(tip, fingertip + np.array([0.004, -0.01, 0.003]), pose["pinch"]) - THUMB_ROOT
        )
        along, length = unit(line), np.linalg.norm(line, axis=1, keepdims=True)
        outward = np.array([-1, -0.2, 0.15])
        bow = unit(outward - along * (along @ outward)[:, None])
        bow *= 0.42 * np.sqrt(np.maximum(0, 0.9 * THUMB_M**2 - length**2))
        line = along * np.minimum(length, 1.18 * THUMB_M)
        shares, bows = np.array([[0, 0.38, 0.72, 1], [0, 0.95, 0.8, 0]])[..., None]
        return np.asarray(THUMB_ROOT + line[:, None] * shares + bow[:, None] * bows)

    def joints(self, hands: Floats, shoulders: Floats, side: int, stage: Stage) -> Floats:
        """In metres (times x 24 x 3), for a run of `Hand` poses."""
        pose = dict(zip(Hand._fields, hands.T, strict=True))
        wrists = stage.place(hands[:, :3])
        line = wrists - shoulders
        along = unit(line)
        half = np.linalg.norm(line, axis=1, keepdims=True) * UPPER_ARM_M / (UPPER_ARM_M + FOREARM_M)
        # The elbow comes out when the hand lies across the body with its thumb down.
        out = (-side * pose["roll"] / 45 - 1).clip(0, 1) * (1 - pose["twist"] / 90).clip(0, 1)
        hang = np.stack([side * (self._flare + 1.5 * out), 1 - 0.9 * out, 0.1 + 0 * out], 1)
        hang = unit(hang - along * (along * hang).sum(axis=1, keepdims=True))
        drop = np.sqrt(np.maximum(UPPER_ARM_M**2 - half**2, 1e-4))
        arm = np.stack([shoulders, shoulders + along * half + hang * drop, wrists], axis=1)

        roll, pitch, twist = np.radians(hands[:, 3:6]).T
        level = np.cos(pitch)
        up = np.stack([np.sin(roll) * level, -np.cos(roll) * level, -np.sin(pitch)], 1)
        flat = np.stack([np.cos(roll), np.sin(roll), 0 * roll], 1)
        facing = np.cross(flat, up)
        cos, sin = np.cos(twist)[:, None], np.sin(twist)[:, None]
        axes = np.stack([side * flat * cos + facing * sin, up, facing * cos - side * flat * sin], 1)

        fingers = self._fingers(pose)
        heel = np.broadcast_to(HEEL_PLACE, (len(hands), 1, 3))
        hand = np.hstack([self._thumb(pose, fingers[:, 0, 3]), fingers.reshape(-1, 16, 3), heel])
        return np.hstack([arm, wrists[:, None] + self._size * hand @ axes])
