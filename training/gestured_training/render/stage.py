"""Chance, and where the camera and the performer are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

HAND_M = 0.18
SHAPES = ((176, 100),) * 7 + ((132, 100),) * 4 + ((160, 120), (224, 168), (224, 168), (100, 176))
FAR_SHAPES = ((176, 100), (256, 144))
KINDS = ("desk",) * 13 + ("car",) * 4 + ("close",) * 2 + ("far",) * 2


class Dice:
    """Call it for a number in a range."""

    def __init__(self, *seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def __call__(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def around(self, spread: float) -> float:
        return self(-spread, spread)

    def scale(self, low: float, high: float) -> float:
        """As likely to be halved as doubled."""
        return math.exp(self(math.log(low), math.log(high)))

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick[T](self, options: Sequence[T]) -> T:
        return options[int(self.rng.integers(len(options)))]

    def sign(self) -> int:
        return self.pick((-1, 1))

    def drift(self, times: Floats, channels: int, hertz: float) -> Floats:
        """Smooth noise of about unit size: times x channels."""
        rates = self.rng.uniform(0.2, 1.6, (4, channels)) * hertz * 2 * np.pi
        phases = self.rng.uniform(0, 2 * np.pi, (4, channels))
        return np.asarray(np.sin(times[:, None, None] * rates + phases).sum(axis=1) / 1.5)


@dataclass(frozen=True)
class Stage:
    """A pinhole camera. Metres run right, down and away; (u, v) are fractions of the picture.

    Movements are laid out for a camera straight ahead, which then swings around the raised hand.
    """

    width: int
    height: int
    focal: float
    distance: float
    """To the chest."""
    neck: tuple[float, float]
    reach: float
    """To a raised hand."""
    close_up: bool = False
    """Only a hand is in view."""
    wheel: int = 0
    """In a car, the side of the picture that the steering wheel is on."""
    swing: tuple[float, float, float] = (0, 0, 0)
    """Degrees about the horizontal, the vertical and the line of sight."""

    @classmethod
    def draw(cls, dice: Dice, size: tuple[int, int] | None, plain: bool) -> Stage:
        kind = "desk" if plain else dice.pick(KINDS)
        portrait = kind == "close" and dice.chance(0.5)
        width, height = size or (
            (100, 176) if portrait else dice.pick(FAR_SHAPES if kind == "far" else SHAPES)
        )
        focal = max(width, height) / 2 / math.tan(math.radians(dice(54, 78)) / 2)
        swing = (0, 0, 0) if plain else (dice(-12, 18), dice.around(15), dice.around(6))
        if kind == "close":
            reach = focal * HAND_M / (dice(0.45, 1.05) * min(width, height))
            neck = dice(0.3, 0.7), 1.5
            return cls(width, height, focal, reach + 0.2, neck, reach, True, 0, swing)
        view_m = 0.75 if plain else dice.scale(1, 2.4) if kind == "far" else dice(0.42, 0.95)
        distance = max(0.5, focal * view_m / min(width, height))
        tall_m = distance * height / focal
        aside = dice.around(0.05 if plain else 0.3 if kind == "far" else 0.15)
        neck = 0.5 + aside, min(0.92, dice(0, 0.2) + 0.3 / tall_m)
        reach = distance - min(dice(0.12, 0.25 if plain else 0.42), 0.52 * distance)
        wheel = dice.sign() * (kind == "car")
        if wheel:
            neck = 0.5 + dice.around(0.2), neck[1] - dice(0, 0.3)
            swing = dice(-8, 30), wheel * dice(-10, 35), dice.around(10)
        return cls(width, height, focal, distance, neck, reach, False, wheel, swing)

    def span(self, metres: float, depth: float | None = None) -> tuple[float, float]:
        """A length as fractions of the picture's width and height; by default at the hand."""
        pixels = metres * self.focal / (depth or self.reach)
        return pixels / self.width, pixels / self.height

    def place(self, uvz: Floats) -> Floats:
        across = (uvz[..., :2] - 0.5) * (self.width, self.height) * uvz[..., 2:3] / self.focal
        return np.concatenate([across, uvz[..., 2:3]], axis=-1)

    def project(self, points: Floats) -> Floats:
        """Pixel x, pixel y, and pixels a metre."""
        pivot = np.array([0, 0, self.reach])
        points = (points - pivot) @ cv2.Rodrigues(np.radians(self.swing))[0] + pivot
        scale = self.focal / np.maximum(points[..., 2:], 0.08)
        centre = self.width / 2, self.height / 2
        return np.concatenate([points[..., :2] * scale + centre, scale], axis=-1)
