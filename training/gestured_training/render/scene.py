"""A whole video: a script, performed and filmed."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np

from gestured_training.cameras import Video
from gestured_training.render import everyday, lookalikes
from gestured_training.render.camera import Backdrop, Camera, Footage, Image
from gestured_training.render.figure import OVERSAMPLE, Canvas, Figure
from gestured_training.render.gestures import GESTURES, retract
from gestured_training.render.performer import Hand, Performer
from gestured_training.render.skeleton import LANDMARKS, WRIST, Anatomy
from gestured_training.render.stage import Dice, Floats, Stage

NONE = "none"
MAX_EXPOSURES = 6
"""A moving arm is drawn up to this many times in one frame, which blurs it."""
RATES = (12,) * 14 + (12, 12, 15, 15, 15, 10, 10, 8, 6, 5)
IN_VIEW, ATTEMPTS = 0.6, 20
"""A script is performed again until this share of every stroke is in the picture."""
THUMB_TIP, MIDDLE_TIP = 4, 12
TREMOR = Hand(0, 0, 0.003, 2, 2, 3, 0.015, 0.015, 0.015, 0.015, 0.015, 0.02, 0.02, 0, 0.03)

Action = str | Callable[[Performer], None]


def _perform(performer: Performer, script: Sequence[Action], pause_s: tuple[float, float]) -> None:
    dice = performer.dice
    performer.wait(0.2, 0.6)
    actions: list[Action] = [*script, NONE]
    for action, following in pairwise(actions):
        if callable(action):
            action(performer)
            performer.lower()
        elif action == NONE:
            everyday.anything(performer)
        else:
            GESTURES[action](performer)
            brief = performer.strokes[-1].known_s == performer.strokes[-1].end_s
            if brief and following != NONE and dice.chance(0.4):
                performer.wait(0.15, 0.6)  # the hand stays up for the next gesture
                continue
            retract(performer)
        performer.wait(*pause_s)
        if dice.chance(0.25):
            performer.use(-performer.side)


def _over(image: Image, layer: Image) -> Image:
    """Lay a premultiplied RGBA layer over an RGB image."""
    clear = cv2.merge([1 - cv2.extractChannel(layer, 3) / 255] * 3)
    return np.asarray(image * clear + cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB), np.float32)


class Scene:
    """The same arguments always give the same video.

    `script` lists gestures in order, with "none" for an everyday movement. A `plain` scene is well
    lit, steady and framed like a portrait.
    """

    def __init__(
        self,
        seed: int,
        script: Sequence[Action],
        *,
        size: tuple[int, int] | None = None,
        fps: int | None = None,
        footage: Sequence[Footage] = (),
        plain: bool = False,
        pause_s: tuple[float, float] = (0.3, 0.9),
        lingers: float = 1,
    ) -> None:
        dice = Dice(seed)
        self._seed, self._footage, self._plain = seed, footage, plain
        self.stage = Stage.draw(dice, size, plain)
        self.fps = fps or dice.pick(RATES)
        self._quality = 18 if plain else round(dice(17, 31))
        for _ in range(ATTEMPTS):
            self._performer = Performer(self.stage, dice, plain, lingers)
            _perform(self._performer, script, pause_s)
            self.strokes = self._performer.strokes
            self.times = np.arange(round(self._performer.now * self.fps) + 1) / self.fps
            self.hands = self._hands()
            """For each of `times`, the working hand's 21 points and then the other's, in pixels."""
            if self._strokes_are_in_view():
                break

    def _hands(self) -> Floats:
        _, _, arms = self._pose(self.times)
        hands = np.stack([joints[:, LANDMARKS] for joints, _ in arms], axis=1)
        scale = hands[:, :, :1, 2]
        hands[..., 2] = (self.stage.focal / hands[..., 2] - self.stage.focal / scale) * scale
        starts, sides = np.array(self._performer.turns).T
        right = sides[np.searchsorted(starts, self.times, side="right") - 1] > 0
        return np.where(right[:, None, None, None], hands[:, ::-1], hands)

    def _strokes_are_in_view(self) -> bool:
        places = self.hands[:, 0, :, :2] / (self.stage.width, self.stage.height)
        shown, least = np.all(np.abs(places - 0.5) < 0.5, axis=2), 0.9 if self._plain else IN_VIEW
        for stroke in self.strokes:
            during = shown[int(stroke.start_s * self.fps) : int(stroke.end_s * self.fps) + 2]
            if during.mean() < least:
                return False
            if stroke.label.startswith(("thumb", "zoom")) and during[:, THUMB_TIP].mean() < least:
                return False
        return True

    def frames(self) -> Iterator[Canvas]:
        """RGB pictures, one for each of `times`."""
        dice, stage, plain = Dice(self._seed, 1), self.stage, self._plain
        figure, stranger = Figure(dice), Figure(dice)
        backdrop = Backdrop(dice, stage, self._footage, plain)
        camera = Camera(dice, stage, self.times, self._performer.jolts, backdrop.in_car, plain)
        shutter = min(dice.scale(0.012, 0.1), 0.02 if plain else 1 / self.fps)
        moments = (self.times[:, None] + np.linspace(-shutter, 0, MAX_EXPOSURES)).ravel()
        necks, bodies, arms = self._pose(moments)
        # Over real footage the people in it often stand in for the body.
        has_body = not stage.close_up and not (backdrop.is_real and dice.chance(0.6))
        glow = dice(0, 0.8) * dice.chance(0.5)  # a screen or an infrared lamp lights what is near
        shadow = dice(0.1, 0.4) * dice.chance(0.45), dice.rng.uniform(-0.09, 0.09, 2) * stage.width
        stutters = dice(0.1, 0.35) * (dice.chance(0.06) and not plain)
        walk = dice.sign(), dice(0.5, 2), dice(-0.1, 0.4)
        canvas: Canvas = np.zeros(
            (stage.height * OVERSAMPLE, stage.width * OVERSAMPLE, 4), np.uint8
        )

        def lift() -> Image:
            layer = cv2.resize(canvas, (stage.width, stage.height), interpolation=cv2.INTER_AREA)
            canvas.fill(0)
            return np.asarray(layer, np.float32)

        frame = None
        for index, time in enumerate(self.times):
            if frame is not None and dice.chance(stutters):
                yield frame
                continue
            first, last = index * MAX_EXPOSURES, (index + 1) * MAX_EXPOSURES - 1
            for start, end in self._performer.passers:
                if start < time < end:
                    u = 0.5 + walk[0] * 1.6 * ((time - start) / (end - start) - 0.5)
                    v = walk[2] + 0.01 * np.sin(time * 12)
                    neck = stage.place(np.array([u, v, stage.distance + walk[1]]))
                    stranger.draw_body(canvas, stage.project(neck), 0, walk[0], 0)
            if has_body:
                figure.draw_body(canvas, necks[last], *bodies[last, 3:])
            image = _over(backdrop.at(time), lift())

            shown = [arm for arm in arms if arm[0][last, 1 - has_body :, 1].min() < stage.height]
            travel = max((np.abs(j[last] - j[first])[:, :2].max() for j, _ in shown), default=0)
            exposures = min(MAX_EXPOSURES, 1 + int(travel / 2.5))
            layer: Image = np.zeros((stage.height, stage.width, 4), np.float32)
            for moment in np.linspace(last, first, exposures).round().astype(int):
                for joints, holds in sorted(shown, key=lambda arm: arm[0][last, WRIST, 2]):
                    light = (joints[moment, WRIST, 2] * stage.distance / stage.focal) ** glow
                    figure.draw_arm(canvas, joints[moment], float(holds[moment]) > 0.5, light)
                layer += lift()
            layer /= exposures
            if shadow[0]:
                cast = cv2.warpAffine(
                    layer[..., 3], np.c_[np.eye(2), shadow[1]], layer.shape[1::-1]
                )
                image *= cv2.merge([1 - cv2.blur(cast, (9, 9)) * (shadow[0] / 255)] * 3)
            frame = camera.shoot(_over(image, layer), index)
            yield frame

    def _pose(self, times: Floats) -> tuple[Floats, Floats, list[tuple[Floats, Floats]]]:
        """The projected neck, the `Body` and each projected arm at these times."""
        stage, performer, dice = self.stage, self._performer, Dice(self._seed, 4)
        anatomy, ease, restless = Anatomy(dice), dice(0.6, 1), dice.scale(0.15, 1.8)
        sway = dice.drift(times, 6, 0.3) * (0.005, 0.002, 0.006, 0.012, 0.08, 0.06) * restless
        bodies = performer.body.at(times, 1) + sway
        seat = stage.place(np.array([*stage.neck, stage.distance]))
        # One movement blends into the next, and the hand's shape trails or leads its place.
        blend, trail = dice(0, 0.06), dice(-0.03, 0.07)
        moments = times + np.array([[-blend], [blend], [-trail]])
        hands = {}
        for side, track in performer.arms.items():
            early, late, shape = track.at(moments, ease)
            hands[side] = np.hstack([(early + late)[:, :3] / 2, shape[:, 3:]])
        for hand in hands.values():  # the trunk follows a moving arm a little
            pull = (hand[:, :2] - hand[0, :2]) * (dice(0, 0.035), dice(0, 0.015))
            bodies[:, :2] += pull
            bodies[:, 3] += pull[:, 0] * 2
        arms = []
        for side, hand in hands.items():
            tremor = (*stage.span(0.002), *TREMOR[2:])
            hand += dice.drift(times, len(tremor), 0.8) * tremor * dice.scale(0.2, 1.5)
            shoulders = seat + bodies[:, :3] + (side * 0.18, 0.08, 0)
            shoulders[:, 1] += side * 0.18 * bodies[:, 3]
            if stage.close_up:
                shoulders += (-side * dice(0.05, 0.18), 0.2, 0)
            arms.append((stage.project(anatomy.joints(hand, shoulders, side, stage)), hand[:, -1]))
        return stage.project(seat + bodies[:, :3]), bodies, arms

    def hand_track(self) -> Floats:
        """For each of `times`, the raised hand: u and v of its wrist, the same of its middle
        fingertip, and the logarithm of its size."""
        stage, hand = self.stage, self.hands[:, 0]
        places = hand[:, [0, MIDDLE_TIP], :2] / (stage.width, stage.height)
        size = np.linalg.norm(hand[:, 9] - hand[:, 0], axis=1, keepdims=True) * 4
        return np.hstack([places.reshape(-1, 4), np.log(size / min(stage.width, stage.height))])

    def write(self, target: Path | BinaryIO) -> None:
        """Compress to H.264 in MP4."""
        options = {"crf": str(self._quality), "preset": "superfast", "threads": "1"}
        Video(list(self.frames()), self.fps).write(target, **options)


def training_script(seed: int, gestures: Sequence[str]) -> list[str]:
    """One action or two; the second is often the first again. Two in five are no gesture."""
    dice = Dice(seed, 2)
    labels = [*gestures, *[NONE] * max(1, len(gestures) * 3 // 5)]
    script = [dice.pick(labels)]
    if dice.chance(0.3):
        script.append(script[0] if dice.chance(0.4) else dice.pick(labels))
    return script


def lingering_scene(seed: int) -> Scene:
    """One action that goes on for longer than a model remembers."""
    lasting: list[Action] = ["wave", "stop", "thumb_up", "thumb_down", *[lookalikes.point] * 5]
    lasting += ["circle_clockwise", "circle_counterclockwise"] * 2
    return Scene(seed, [Dice(seed, 2).pick(lasting)], lingers=2.7)
