"""Rendered input with known answers."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from gestured.inputs.pictures import Picture
from gestured_training.cameras import Video
from gestured_training.render.scene import Action, Scene
from gestured_training.render.sheets import UNSEEN_SEEDS

SCRIPT = ("swipe_left", "wave", "swipe_right")
FPS = 12
SEED = UNSEEN_SEEDS + 3
"""A performer whom `hands` and `cabin` read clearly, so a wrong answer points at the service."""


def scene(script: Iterable[Action], seed: int = 0, fps: int = FPS) -> Scene:
    return Scene(SEED + seed, list(script), size=(320, 240), fps=fps, plain=True)


def jpeg(picture: Picture, size: tuple[int, int] = (320, 240)) -> bytes:
    return cv2.imencode(
        ".jpg", cv2.resize(picture[..., ::-1], size), [cv2.IMWRITE_JPEG_QUALITY, 80]
    )[1].tobytes()


@dataclass(frozen=True)
class Drive:
    """What one head unit's camera sees: 320x240 at 12 frames a second."""

    pictures: list[Picture]
    jpegs: list[bytes]
    gestures: list[tuple[str, float, float]]

    @property
    def labels(self) -> list[str]:
        return [label for label, _, _ in self.gestures]


@cache
def drive(script: tuple[Action, ...] = SCRIPT, seed: int = 0) -> Drive:
    filmed = scene(script, seed)
    pictures = list(filmed.frames())
    strokes = [(stroke.label, stroke.start_s, stroke.end_s) for stroke in filmed.strokes]
    return Drive(pictures, list(map(jpeg, pictures)), strokes)


def h264(pictures: Iterable[Picture], fps: int, size: tuple[int, int], **options: str) -> bytes:
    """An MP4 of these pictures."""
    scaled = [np.asarray(cv2.resize(picture, size), np.uint8) for picture in pictures]
    Video(scaled, fps).write(file := io.BytesIO(), **{"preset": "veryfast"} | options)
    return file.getvalue()


@cache
def clip(label: Action, seed: int = 0) -> bytes:
    """One gesture, or one everyday movement, in at most four seconds."""
    filmed = drive((label,), seed)
    middle = sum(filmed.gestures[0][1:]) / 2 if filmed.gestures else 0
    first = max(0, round((middle - 2) * FPS))
    return h264(filmed.pictures[first : first + 4 * FPS], FPS, (320, 240), crf="18")
