"""Chance, and where the camera and the performer are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
T = TypeVar("T")

HAND_M = 0.18
SHAPES = ((176, 100),) * 5 + ((160, 120),) * 3 + ((100, 176), (132, 132))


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

    def pick(self, options: Sequence[T]) -> T:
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
    """A pinhole camera. Metres run right, down and away; (u, v) are fractions of the picture."""

    width: int
    height: int
    focal: float
    distance: float
    """To the chest."""
    neck: tuple[float, float]
    reach: float
    """To a raised hand."""
    close_up: bool
    """Only a hand is in view."""

    @classmethod
    def draw(cls, dice: Dice, size: tuple[int, int] | None, plain: bool) -> "Stage":
        close_up = not plain and dice.chance(0.17)
        portrait = close_up and dice.chance(0.5)
        width, height = size or ((100, 176) if portrait else dice.pick(SHAPES))
        focal = max(width, height) / 2 / math.tan(math.radians(dice(54, 78)) / 2)
        if close_up:
            reach = focal * HAND_M / (dice(0.45, 1.05) * min(width, height))
            return cls(width, height, focal, reach + 0.2, (dice(0.3, 0.7), 1.5), reach, True)
        far = not plain and dice.chance(0.12)
        view_m = 0.75 if plain else dice(0.95, 1.4) if far else dice(0.47, 0.95)
        distance = max(0.5, focal * view_m / min(width, height))
        tall_m = distance * height / focal
        neck = 0.5 + dice.around(0.05 if plain else 0.15), min(0.92, dice(0, 0.2) + 0.3 / tall_m)
        reach = distance - min(dice(0.12, 0.35), 0.42 * distance)
        return cls(width, height, focal, distance, neck, reach, False)

    def span(self, metres: float, depth: float | None = None) -> tuple[float, float]:
        """A length as fractions of the picture's width and height; by default at the hand."""
        pixels = metres * self.focal / (depth or self.reach)
        return pixels / self.width, pixels / self.height

    def place(self, uvz: Floats) -> Floats:
        across = (uvz[..., :2] - 0.5) * (self.width, self.height) * uvz[..., 2:3] / self.focal
        return np.concatenate([across, uvz[..., 2:3]], axis=-1)

    def project(self, points: Floats) -> Floats:
        """Pixel x, pixel y, and pixels a metre."""
        scale = self.focal / np.maximum(points[..., 2:], 0.08)
        centre = self.width / 2, self.height / 2
        return np.concatenate([points[..., :2] * scale + centre, scale], axis=-1)
