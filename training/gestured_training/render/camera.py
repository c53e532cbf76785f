"""What is behind the performer, and what light and a cheap camera do to the picture."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from gestured_training.render.figure import Canvas
from gestured_training.render.stage import Dice, Floats, Stage

Image = NDArray[np.float32]
Footage = NDArray[np.uint8]
"""Real video to stand behind the performer: frames x height x width x RGB."""


def _blotches(dice: Dice, size: tuple[int, int], cells: int) -> Image:
    grid = dice.rng.normal(size=(cells, cells)).astype(np.float32)
    return np.asarray(cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC), np.float32)[..., None]


def _room(dice: Dice, size: tuple[int, int], clutter: int) -> Image:
    rng = dice.rng
    room: Image = np.empty((size[1], size[0], 3), np.float32)
    room[:] = rng.uniform(0.8, 1, 3) * dice(50, 235)
    for _ in range(clutter):
        corner = rng.uniform(-0.1, 1, 2) * size
        far = corner + np.array([dice.scale(0.01, 0.5), dice.scale(0.01, 0.8)]) * size
        colour = rng.uniform(0.6, 1, 3) * dice(10, 280)
        cv2.rectangle(
            room, corner.astype(int).tolist(), far.astype(int).tolist(), colour.tolist(), -1
        )
    grain = dice(0, 0.18) * _blotches(dice, size, 3) + dice(0, 0.04) * _blotches(dice, size, 30)
    return np.asarray(cv2.GaussianBlur(room * (1 + grain), (0, 0), 0.7))


class Backdrop:
    """A room, a car whose window shows the road going by, or real footage."""

    def __init__(self, dice: Dice, stage: Stage, footage: Sequence[Footage], plain: bool) -> None:
        self._size = size = stage.width, stage.height
        self._footage = dice.pick(footage) if footage and dice.chance(0.22) else None
        self.is_real = self._footage is not None
        self.in_car = bool(stage.wheel) and not self.is_real and dice.chance(0.6)
        self._room = _room(dice, size, dice.pick((0, 2, 5) if stage.close_up else (2, 8, 16, 30)))
        self._outside = _room(dice, size, 40) * 1.4
        left = round(dice.pick((0, dice(0.65, 0.8))) * stage.width)
        self._window = np.s_[: round(dice(0.3, 0.7) * size[1]), left : left + size[0] // 4]
        self._speed = dice.sign() * dice.scale(0.1, 2) * stage.width
        self._first, self._rate, self._flip = dice(0, 2000), dice.pick((0, 0, 3, 6)), dice.sign()

    def at(self, time: float) -> Image:
        if self._footage is not None:
            last = len(self._footage) - 1
            back_and_forth = abs(int(self._first + time * self._rate) % (2 * last) - last)
            frame = cv2.resize(self._footage[back_and_forth], self._size)
            return np.asarray(frame[:, :: self._flip], np.float32)
        room = self._room.copy()
        if self.in_car:
            room[self._window] = np.roll(self._outside, int(time * self._speed), 1)[self._window]
        return room


class Camera:
    """Exposure, moving light, shake, blur, infrared and noise."""

    def __init__(
        self,
        dice: Dice,
        stage: Stage,
        times: Floats,
        jolts: Sequence[tuple[str, float]],
        in_car: bool,
        plain: bool,
    ) -> None:
        def sometimes(probability: float) -> bool:
            return dice.chance(probability) and not plain

        self._dice, self._size = dice, (stage.width, stage.height)
        self._infrared = sometimes(0.4 if stage.wheel else 0.06)
        self._blur = dice(0.5, 1.2) if sometimes(0.35) else 0
        self._adapts, self._metered = (dice(0.05, 0.35) if sometimes(0.5) else 0), 0.0
        self._target = 0.0
        self._light = (dice.scale(0.25, 0.75) if sometimes(0.3) else dice(0.8, 1.25)) * (
            1 + dice.drift(times, 1, 2)[:, 0] * dice(0, 0.03) * sometimes(0.3)
        )
        shaky = sometimes(0.6 if stage.close_up or in_car else 0.1)
        self._shake = dice.drift(times, 2, dice.scale(0.4, 3)) * dice.scale(0.06, 1.2) * shaky
        for kind, start in jolts:
            if kind == "light":
                self._light[times > start] *= dice.scale(0.4, 1.8)
            else:
                fading = np.exp(-np.abs(times - start) * dice(1.5, 5))[:, None]
                self._shake += dice.drift(times, 2, dice.scale(0.4, 3)) * fading * dice(2, 9)
        self._shadows = _blotches(dice, self._size, dice.pick((3, 5))) * dice(0.05, 0.3)
        self._sweep = dice.sign() * dice.scale(0.2, 2) * stage.width * times if in_car else None
        noise = dice.rng.standard_normal((stage.height + 64, stage.width + 64, 1), np.float32)
        self._noise = (noise * (0.6 if plain else dice.scale(0.4, 4))).repeat(3, axis=2)
        self._bands = None
        if sometimes(0.05):  # mains light, through a rolling shutter
            phases = dice(1, 6) * np.linspace(0, 1, stage.height) + dice(0, 6) * times[:, None]
            self._bands = (1 + dice(0.03, 0.2) * np.sin(2 * np.pi * phases)).astype(np.float32)

    def shoot(self, image: Image, index: int) -> Canvas:
        width, height = self._size
        if self._sweep is not None:
            there_and_back = np.hstack([self._shadows, self._shadows[:, ::-1]])
            image = image * (1 + np.roll(there_and_back, int(self._sweep[index]), 1)[:, :width])
        if (shake := self._shake[index]).any():
            shift = np.array([[1, 0, shake[0]], [0, 1, shake[1]]])
            image = np.asarray(
                cv2.warpAffine(image, shift, self._size, None, 1, cv2.BORDER_REFLECT)
            )
        if self._bands is not None:
            image = image * self._bands[index, :, None, None]
        if self._blur:
            image = np.asarray(cv2.GaussianBlur(image, (5, 5), self._blur))
        brightness = cv2.mean(image)[1] + 1
        if not index:
            self._target = self._metered = brightness
        self._metered += self._adapts * (brightness - self._metered)
        gain = self._light[index] * self._target / self._metered
        y, x = self._dice.rng.integers(64, size=2)
        noise = self._noise[y : y + height, x : x + width]
        frame = cv2.addWeighted(image, gain, noise, 1, 0, dtype=cv2.CV_8U)
        return np.asarray(cv2.merge([frame[..., 0]] * 3) if self._infrared else frame, np.uint8)
