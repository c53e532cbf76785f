"""A performer's movements, as key poses on a timeline."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gestured_training.render import shapes
from gestured_training.render.stage import HAND_M, Dice, Floats, Stage

TRACE_RATE = 24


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
    """0 shows the palm, 90 turns it toward the body's middle, and 180 shows the back."""
    fore: float = 0.1
    """How far the forefinger is curled: 1 is a fist."""
    middle: float = 0.1
    ring: float = 0.1
    little: float = 0.1
    knuckles: float = 0
    """1 folds straight fingers forward, like a beak."""
    thumb: float = 0.35
    """0 sticks it out, a half lays it beside the forefinger, and 1 folds it over a fist."""
    oppose: float = 0.2
    """1 swings an outstretched thumb round in front of the palm."""
    pinch: float = 0
    """1 brings the thumb's tip to the forefinger's."""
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
    known_s: float
    """When there is no more doubt what it is. A wave, a circle or a pose goes on after that."""


class Track:
    """Key poses, joined by the minimum-jerk curves that limbs follow, or by straight lines."""

    def __init__(self, first: tuple[float, ...]) -> None:
        self._times, self._poses, self._arcs = [0.0], [first], [np.zeros(len(first))]
        self._eased = [False]

    def add(
        self,
        start: float,
        end: float,
        pose: tuple[float, ...],
        arc: Floats | None = None,
        eased: bool = True,
    ) -> None:
        start = max(start, self._times[-1] + 1e-5)
        flat = self._arcs[0]
        self._times += [start, max(end, start + 1e-5)]
        self._poses += [self._poses[-1], pose]
        self._arcs += [flat, flat if arc is None else arc]
        self._eased += [False, eased]

    def at(self, times: Floats, ease: float) -> Floats:
        keys, poses = np.array([*self._times, np.inf]), np.array([*self._poses, self._poses[-1]])
        after = np.searchsorted(keys, np.maximum(times, 0), side="right")
        t = np.clip((times - keys[after - 1]) / (keys[after] - keys[after - 1]), 0, 1)[..., None]
        eased = ease * np.array([*self._eased, False])[after, None]
        t = eased * t**3 * (10 - 15 * t + 6 * t**2) + (1 - eased) * t
        arcs = np.array([*self._arcs, self._arcs[0]])[after]
        return np.asarray(poses[after - 1] * (1 - t) + poses[after] * t + arcs * 4 * t * (1 - t))


class Performer:
    """Records what one person does. A side is -1 on the picture's left and 1 on its right."""

    def __init__(self, stage: Stage, dice: Dice, plain: bool, lingers: float = 1) -> None:
        """`lingers` multiplies how long waves, circles, poses and pointing go on."""
        self.stage, self.dice, self.plain, self.lingers = stage, dice, plain, lingers
        self.now = 0.0
        self.side = -stage.wheel or dice.sign()
        self.tempo = dice.scale(0.8, 1.25)
        self.strokes: list[Stroke] = []
        self.passers: list[tuple[float, float]] = []
        self.jolts: list[tuple[str, float]] = []
        self.turns = [(0.0, self.side)]
        """When each hand began to work."""
        self.hovers = not plain and not stage.wheel and dice.chance(0.2)
        """The working hand stays up between actions."""
        leans = not (plain or stage.wheel or stage.close_up) and dice.chance(0.1)
        self.one_handed = self.hovers or leans or bool(stage.wheel)
        self._rests = {s: self._on_wheel(s) if stage.wheel else self._in_lap(s) for s in (-1, 1)}
        if self.hovers:
            loose = shapes.loose_fist(dice) if dice.chance(0.7) else shapes.pointing(dice)
            turn = {"roll": -self.side * dice(-10, 45), "pitch": dice(0, 80), "twist": dice(0, 80)}
            self._rests[self.side] = self.palm_at(*self.spot(), **turn, **loose)
        if leans:
            turn = {"roll": self.side * dice(0, 60), "twist": dice(70, 180)}
            shape = shapes.loose_fist(dice) if dice.chance(0.6) else shapes.relaxed(dice)
            self._rests[-self.side] = self.by_head(-dice(0, 0.07), dice(0, 0.08), **turn, **shape)
        self._hands = dict(self._rests)
        self.arms = {side: Track(pose) for side, pose in self._rests.items()}
        self.body = Track(Body())

    @property
    def hand(self) -> Hand:
        return self._hands[self.side]

    @property
    def resting(self) -> bool:
        return self.hand == self._rests[self.side]

    def use(self, side: int) -> None:
        """Work with this hand from now on, if both are free."""
        if self.resting and not self.one_handed:
            self.side = side
            self.turns.append((self.now, side))

    @contextmanager
    def other_hand(self) -> Iterator[None]:
        """What is done inside happens at the same time as what follows."""
        now, self.side = self.now, -self.side
        yield
        self.now, self.side = now, -self.side

    def _in_lap(self, side: int) -> Hand:
        stage, dice = self.stage, self.dice
        depth = (stage.reach + stage.distance) / 2
        lap = stage.neck[1] + stage.span(dice(0.42, 0.75), depth)[1]
        hidden = 1.08 + stage.span(HAND_M * dice(0.6, 1.1), depth)[1]
        u = stage.neck[0] + side * stage.span(dice(0.02, 0.24), depth)[0] * (not stage.close_up)
        v = hidden if stage.close_up else min(lap, hidden + 0.45)
        pitch = dice(30, 70) if v > 0.95 else dice(70, 180)
        hand = Hand(u, v, depth, -side * dice(10, 60), pitch, dice(20, 100))
        return hand._replace(**shapes.relaxed(dice))

    def _on_wheel(self, side: int) -> Hand:
        stage, dice = self.stage, self.dice
        further = side == stage.wheel
        u = 0.5 + stage.wheel * (dice(0.22, 0.62) + 0.15 * further)
        turn = {"roll": stage.wheel * dice(20, 85), "pitch": dice(10, 60), "twist": dice(60, 180)}
        depth = stage.reach * dice(0.95, 1.3)
        return self.palm_at(u, dice(0.35, 0.95), z=depth, **turn, **shapes.loose_fist(dice))

    def spot(self) -> tuple[float, float]:
        """Somewhere comfortable to show a hand."""
        stage, dice = self.stage, self.dice
        if stage.close_up:
            return dice(0.35, 0.65), dice(0.42, 0.72)
        if stage.wheel:
            return 0.5 - stage.wheel * dice(-0.1, 0.22), dice(0.35, 0.75)
        u = stage.neck[0] + self.side * stage.span(dice(-0.05, 0.26))[0]
        v = stage.neck[1] + stage.span(dice(-0.14, 0.19))[1]
        return min(0.86, max(0.14, u)), min(dice(0.55, 0.85), max(0.25, v))

    def by_head(self, across: float, up: float, **pose: float) -> Hand:
        """A palm this many metres out from the neck and above it, touching the head."""
        stage, dice = self.stage, self.dice
        u = stage.neck[0] + self.side * stage.span(across, stage.distance)[0]
        v = stage.neck[1] - stage.span(up, stage.distance)[1]
        loose = {"twist": dice(70, 180), "roll": -self.side * dice(0, 55)} | shapes.anyhow(dice)
        return self.palm_at(u, v, z=stage.distance - dice(0.03, 0.12), **(loose | pose))

    def palm_at(self, u: float, v: float, /, **pose: float) -> Hand:
        """A raised hand whose palm, not its wrist, is at this place."""
        hand = Hand(u, v, self.stage.reach)._replace(**pose)
        across, down = self.stage.span(HAND_M / 2 * math.cos(math.radians(hand.pitch)), hand.z)
        roll = math.radians(hand.roll)
        return hand._replace(u=u - across * math.sin(roll), v=v + down * math.cos(roll))

    def nudged(self, right: float = 0, down: float = 0, away: float = 0, **pose: float) -> Hand:
        """The working hand, moved by these metres and changed in these ways."""
        hand = self.hand
        across, tall = self.stage.span(1, hand.z)
        z = max(0.6 * hand.z, hand.z + away)
        return hand._replace(u=hand.u + right * across, v=hand.v + down * tall, z=z, **pose)

    def move(self, to: Hand, seconds: float, **arc: float) -> None:
        """Move the working hand. `arc` is how far the path's middle bows from a straight line."""
        end = self.now + seconds * self.tempo
        bow = np.array([arc.get(name, 0) for name in Hand._fields], float) if arc else None
        self.arms[self.side].add(self.now, end, to, bow)
        self._hands[self.side], self.now = to, end

    def trace(self, seconds: float, offsets: Callable[[Floats], dict[str, Floats]]) -> None:
        """Move without stopping. `offsets` gives, for times from now, what is added to each field
        of the pose; `u` and `v` are in metres."""
        times = np.linspace(0, seconds, max(2, round(seconds * TRACE_RATE) + 1))
        poses = np.tile(np.array(self.hand, float), (len(times), 1))
        metres = dict(zip("uv", self.stage.span(1, self.hand.z), strict=True))
        for name, values in offsets(times).items():
            poses[:, Hand._fields.index(name)] += (values - values[0]) * metres.get(name, 1)
        for (start, end), pose in zip(pairwise(self.now + times), poses[1:].tolist(), strict=True):
            self.arms[self.side].add(start, end, pose, eased=False)
        self._hands[self.side], self.now = Hand(*poses[-1].tolist()), self.now + seconds

    def stroke(self, label: str, to: Hand, seconds: float, **arc: float) -> None:
        start = self.now
        self.move(to, seconds, **arc)
        self.strokes.append(Stroke(label, start, self.now, self.now))

    def shift(self, to: Body, seconds: float) -> None:
        """Move the body, while the hands go on with whatever follows."""
        self.body.add(self.now, self.now + seconds * self.tempo, to)

    def wait(self, low: float, high: float) -> None:
        self.now += self.dice(low, high)

    def lower(self, low: float = 0.3, high: float = 0.8) -> None:
        """Drop the hand, straight down or back to where it rests."""
        rest, dice = self._rests[self.side], self.dice
        if rest.v > 1 and not self.stage.wheel and dice.chance(0.45):
            self.move(rest._replace(u=self.hand.u + dice.around(0.12)), dice(low, high))
            self.move(rest, 0.15)
        elif self.hovers:
            self.move(rest, dice(low * 0.8, high))
        else:
            self.move(rest, dice(low, high), v=dice(-0.03, 0.12), z=dice(0, 0.06))
