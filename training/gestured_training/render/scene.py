"""A whole video: a script, performed and filmed."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import av
import cv2
import numpy as np

from gestured_training.render import everyday
from gestured_training.render.camera import Backdrop, Camera, Footage, Image
from gestured_training.render.figure import (
    MIDDLE_TIP,
    OVERSAMPLE,
    WRIST,
    Canvas,
    Figure,
    arm_joints,
)
from gestured_training.render.gestures import GESTURES, retract
from gestured_training.render.performer import Performer
from gestured_training.render.stage import HAND_M, Dice, Floats, Stage

NONE = "none"
MAX_EXPOSURES = 6
"""A moving arm is drawn up to this many times in one frame, which blurs it."""


def _perform(performer: Performer, script: Sequence[str], pause_s: tuple[float, float]) -> None:
    dice = performer.dice
    performer.wait(0.2, 0.8)
    for label, following in zip(script, [*script[1:], NONE], strict=True):
        if label == NONE:
            dice.pick(everyday.CLOSE_UP if performer.stage.close_up else everyday.SEATED)(performer)
        else:
            GESTURES[label](performer)
            if following not in (NONE, "wave") and dice.chance(0.4):
                performer.wait(0.15, 0.6)  # the hand stays up for the next gesture
                continue
            retract(performer)
        performer.wait(*pause_s)
        if dice.chance(0.25):
            performer.side = -performer.side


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
        script: Sequence[str],
        *,
        size: tuple[int, int] | None = None,
        fps: int | None = None,
        footage: Sequence[Footage] = (),
        plain: bool = False,
        pause_s: tuple[float, float] = (0.3, 0.9),
    ) -> None:
        dice = Dice(seed)
        self._seed, self._footage, self._plain = seed, footage, plain
        self.stage = Stage.draw(dice, size, plain)
        self.fps = fps or dice.pick((10, 12, 12, 12, 15, 15))
        self._performer = Performer(self.stage, dice)
        _perform(self._performer, script, pause_s)
        self.strokes = self._performer.strokes
        self.times = np.arange(round(self._performer.now * self.fps) + 1) / self.fps
        self._quality = 18 if plain else round(dice(17, 32))

    def frames(self) -> Iterator[Canvas]:
        """RGB pictures, one for each of `times`."""
        dice, stage, plain = Dice(self._seed, 1), self.stage, self._plain
        figure, stranger = Figure(dice), Figure(dice)
        backdrop = Backdrop(dice, stage, self._footage, plain)
        camera = Camera(dice, stage, self.times, self._performer.jolts, backdrop.in_car, plain)
        shutter = min(dice.scale(0.008, 0.1), 0.02 if plain else 1 / self.fps)
        moments = (self.times[:, None] + np.linspace(-shutter, 0, MAX_EXPOSURES)).ravel()
        necks, bodies, arms = self._pose(dice, moments)
        # Over real footage the people in it often stand in for the body.
        has_body = not stage.close_up and not (backdrop.is_real and dice.chance(0.6))
        glow = dice(0, 0.8) * dice.chance(0.5)  # a screen or an infrared lamp lights what is near
        shadow = dice(0.1, 0.4) * dice.chance(0.45), dice.rng.uniform(-0.09, 0.09, 2) * stage.width
        stutters = dice(0.1, 0.35) * (dice.chance(0.1) and not plain)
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

            travel = max(np.abs(joints[last] - joints[first])[:, :2].max() for joints, _ in arms)
            exposures = min(MAX_EXPOSURES, 1 + int(travel / 2.2))
            layer: Image = np.zeros((stage.height, stage.width, 4), np.float32)
            for moment in np.linspace(last, first, exposures).round().astype(int):
                for joints, holds in arms:
                    nearness = joints[moment, WRIST, 2] * stage.distance / stage.focal
                    if has_body or joints[moment, WRIST:, 1].min() < stage.height * 1.1:
                        figure.draw_arm(
                            canvas, joints[moment], float(holds[moment]) > 0.5, nearness**glow
                        )
                layer += lift()
            layer /= exposures
            if shadow[0]:
                cast = cv2.warpAffine(
                    layer[..., 3], np.c_[np.eye(2), shadow[1]], layer.shape[1::-1]
                )
                image *= cv2.merge([1 - cv2.blur(cast, (9, 9)) * (shadow[0] / 255)] * 3)
            frame = camera.shoot(_over(image, layer), index)
            yield frame

    def _pose(
        self, dice: Dice, times: Floats
    ) -> tuple[Floats, Floats, list[tuple[Floats, Floats]]]:
        """The projected neck, the `Body` and each projected arm at these times."""
        stage, performer = self.stage, self._performer
        ease, restless = dice(0.6, 1), dice.scale(0.15, 1.6)
        sway = dice.drift(times, 6, 0.3) * (0.005, 0.002, 0.006, 0.012, 0.08, 0.06) * restless
        bodies = performer.body.at(times, 1) + sway
        seat = stage.place(np.array([*stage.neck, stage.distance]))
        hands = {side: track.at(times, ease) for side, track in performer.arms.items()}
        for hand in hands.values():  # the trunk follows a moving arm a little
            pull = (hand[:, :2] - hand[0, :2]) * (dice(0, 0.03), dice(0, 0.012))
            bodies[:, :2] += pull
            bodies[:, 3] += pull[:, 0] * 2
        arms = []
        for side, hand in hands.items():
            hand[:, 3:9] = performer.arms[side].at(times - dice(0, 0.07), ease)[:, 3:9]  # it trails
            tremor = (*stage.span(0.0025), 0.003, 2, 2, 3, 0.02, 0.02, 0.04, 0)
            hand += dice.drift(times, 10, 0.9) * tremor * dice(0.3, 1.5)
            shoulders = seat + bodies[:, :3] + (side * 0.18, 0.08, 0)
            shoulders[:, 1] += side * 0.18 * bodies[:, 3]
            if stage.close_up:
                shoulders += (-side * dice(0.05, 0.18), 0.2, 0)
            joints = arm_joints(hand, shoulders, side, stage, dice(0.1, 0.8))
            arms.append((stage.project(joints), hand[:, 9]))
        return stage.project(seat + bodies[:, :3]), bodies, arms

    def hand_track(self) -> Floats:
        """For each of `times`, the raised hand: u and v of its wrist, the same of its middle
        fingertip, and the logarithm of its size."""
        stage, (_, _, arms) = self.stage, self._pose(Dice(self._seed, 4), self.times)
        left, right = (joints[:, [WRIST, MIDDLE_TIP]] for joints, _ in arms)
        joints = np.where(left[:, :1, 1:2] < right[:, :1, 1:2], left, right)
        places = joints[..., :2] / (stage.width, stage.height)
        size = joints[:, 0, 2:] * 2 * HAND_M / min(stage.width, stage.height)
        return np.hstack([places.reshape(-1, 4), np.log(size)])

    def write(self, target: Path | BinaryIO) -> None:
        """Compress to H.264 in MP4."""
        with av.open(target, "w", format="mp4") as container:
            options = {"crf": str(self._quality), "preset": "superfast", "threads": "1"}
            stream = container.add_stream("libx264", Fraction(self.fps), options)
            assert isinstance(stream, av.VideoStream)
            stream.width, stream.height = self.stage.width, self.stage.height
            for picture in self.frames():
                frame = av.VideoFrame.from_ndarray(picture, "rgb24")
                container.mux(stream.encode(frame.reformat(format="yuv420p", threads=1)))
            container.mux(stream.encode())


def training_script(seed: int, gestures: bool) -> list[str]:
    """One action or two; the second is often the first again."""
    dice = Dice(seed, 2)
    labels = [*GESTURES, NONE, NONE, NONE] if gestures else [NONE]
    script = [dice.pick(labels)]
    if dice.chance(0.3):
        script.append(script[0] if dice.chance(0.4) else dice.pick(labels))
    return script
