"""A performer's movements, as key poses on a timeline."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gestured_training.render.stage import HAND_M, Dice, Floats, Stage


class Hand(NamedTuple):
    """The wrist's place in the picture, its depth, and angles in degrees."""

    u: float
    v: float
    z: float
    roll: float = 0
    """0 points the fingers up and 90 to the picture's right."""
    pitch: float = 0
    """90 points them at the camera."""
    twist: float = 0
    """0 shows the palm and 90 its edge."""
    curl: float = 0.1
    """Of the first two fingers: 1 is a fist."""
    tuck: float = 0.1
    """Of the others."""
    spread: float = 0.5
    holds: float = 0
    """Above one half, a phone or a cup."""


class Body(NamedTuple):
    """Metres from the seat, then radians."""

    x: float = 0
    y: float = 0
    z: float = 0
    tilt: float = 0
    turn: float = 0
    nod: float = 0


@dataclass(frozen=True)
class Stroke:
    """The part of a gesture that carries its meaning."""

    label: str
    start_s: float
    end_s: float


class Track:
    """Key poses, joined by the minimum-jerk curves that limbs follow."""

    def __init__(self, first: tuple[float, ...]) -> None:
        self._times, self._poses, self._arcs = [0.0], [first], [np.zeros(len(first))]

    def add(self, start: float, end: float, pose: tuple[float, ...], arc: Floats | None) -> None:
        start = max(start, self._times[-1] + 1e-4)
        flat = self._arcs[0]
        self._times += [start, max(end, start + 1e-4)]
        self._poses += [self._poses[-1], pose]
        self._arcs += [flat, flat if arc is None else arc]

    def at(self, times: Floats, ease: float) -> Floats:
        keys, poses = np.array([*self._times, np.inf]), np.array([*self._poses, self._poses[-1]])
        after = np.searchsorted(keys, np.maximum(times, 0), side="right")
        t = np.clip((times - keys[after - 1]) / (keys[after] - keys[after - 1]), 0, 1)[:, None]
        t = ease * t**3 * (10 - 15 * t + 6 * t**2) + (1 - ease) * t
        arcs = np.array([*self._arcs, self._arcs[0]])[after]
        return np.asarray(poses[after - 1] * (1 - t) + poses[after] * t + arcs * 4 * t * (1 - t))


class Performer:
    """Records what one person does. A side is -1 on the picture's left and 1 on its right."""

    def __init__(self, stage: Stage, dice: Dice) -> None:
        self.stage, self.dice = stage, dice
        self.now = 0.0
        self.side = dice.sign()
        self.tempo = dice.scale(0.8, 1.25)
        self.strokes: list[Stroke] = []
        self.passers: list[tuple[float, float]] = []
        self.jolts: list[tuple[str, float]] = []
        self._rests = {side: self._rest(side) for side in (-1, 1)}
        self._hands = dict(self._rests)
        self.arms = {side: Track(pose) for side, pose in self._rests.items()}
        self.body = Track(Body())

    @property
    def hand(self) -> Hand:
        return self._hands[self.side]

    @property
    def resting(self) -> bool:
        return self.hand == self._rests[self.side]

    def _rest(self, side: int) -> Hand:
        stage, dice = self.stage, self.dice
        depth = (stage.reach + stage.distance) / 2
        lap = stage.neck[1] + stage.span(dice(0.45, 0.6), depth)[1]
        hidden = 1.03 + stage.span(HAND_M * dice(0.6, 1.1), depth)[1]
        u = stage.neck[0] + side * stage.span(dice(0.02, 0.22), depth)[0] * (not stage.close_up)
        v = hidden if stage.close_up else min(lap, hidden + 0.45)
        return Hand(u, v, depth, -side * dice(10, 60), dice(30, 70), dice(20, 80), 0.4, 0.5, 0.2)

    def palm_at(self, u: float, v: float, **pose: float) -> Hand:
        """A raised hand whose palm, not its wrist, is at this place."""
        hand = Hand(u, v, self.stage.reach)._replace(**pose)
        across, down = self.stage.span(HAND_M / 2 * np.cos(np.radians(hand.pitch)), hand.z)
        roll = np.radians(hand.roll)
        return hand._replace(u=u - across * np.sin(roll), v=v + down * np.cos(roll))

    def move(self, to: Hand, seconds: float, **arc: float) -> None:
        """Move the working hand. `arc` is how far the path's middle bows from a straight line."""
        end = self.now + seconds * self.tempo
        bow = np.array([arc.get(name, 0) for name in Hand._fields], float)
        self.arms[self.side].add(self.now, end, to, bow)
        self._hands[self.side], self.now = to, end

    def stroke(self, label: str, to: Hand, seconds: float, **arc: float) -> None:
        start = self.now
        self.move(to, seconds, **arc)
        self.strokes.append(Stroke(label, start, self.now))

    def shift(self, to: Body, seconds: float) -> None:
        """Move the body, while the hands go on with whatever follows."""
        self.body.add(self.now, self.now + seconds * self.tempo, to, None)

    def wait(self, low: float, high: float) -> None:
        self.now += self.dice(low, high)

    def lower(self, low: float = 0.35, high: float = 0.8) -> None:
        """Drop the hand, straight down or back to its own side."""
        rest, dice = self._rests[self.side], self.dice
        if dice.chance(0.45) and rest.v > 1:
            self.move(rest._replace(u=self.hand.u + dice.around(0.12)), dice(low, high))
            self.move(rest, 0.15)
        else:
            self.move(rest, dice(low, high), v=dice(-0.03, 0.12), z=dice(0, 0.06))
