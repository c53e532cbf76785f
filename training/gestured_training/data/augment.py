"""One random change of viewpoint and light, applied alike to every picture of a window."""

import cv2
import numpy as np

from gestured.inputs.pictures import Picture
from gestured_training.recipe import Augmentation


def _homography(
    settings: Augmentation, width: int, height: int, rng: np.random.Generator
) -> cv2.typing.MatLike:
    """Scale on each axis, zoom, rotate, shift, and nudge each corner for perspective."""
    size = np.array([width, height])
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size
    angle = np.radians(rng.uniform(-1, 1) * settings.degrees)
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    scale = (1 + rng.uniform(-1, 1, 2) * settings.stretch) * (
        1 + rng.uniform(-1, 1) * settings.zoom
    )
    shift = (
        rng.uniform(-1, 1, 2) * settings.shift + rng.uniform(-1, 1, (4, 2)) * settings.perspective
    )
    moved = (corners - size / 2) * scale @ rotation + size * (0.5 + shift)
    return cv2.getPerspectiveTransform(corners.astype(np.float32), moved.astype(np.float32))


def augment(
    pictures: Picture, settings: Augmentation, flip: bool, rng: np.random.Generator
) -> tuple[Picture, cv2.typing.MatLike]:
    """Change samples x height x width x channels. Also returns where their pixels went."""
    count, height, width, depth = pictures.shape
    warp: cv2.typing.MatLike = np.eye(3)
    if rng.random() < settings.probability:
        warp = _homography(settings, width, height, rng)
        size, border = (width, height), cv2.BORDER_REPLICATE
        pictures = np.stack(
            [cv2.warpPerspective(p, warp, size, borderMode=border) for p in pictures]
        )
    sheet: cv2.typing.MatLike = pictures.reshape(count * height, width, depth)
    if flip:
        sheet, warp = cv2.flip(sheet, 1), np.array([[-1, 0, width], [0, 1, 0], [0, 0, 1]]) @ warp
    gamma, gain = np.exp(rng.uniform(-1, 1, 2) * settings.gamma)
    curve = np.minimum(255, 255 * gain * np.linspace(0, 1, 256) ** gamma + 0.5)
    sheet = cv2.LUT(sheet, curve.astype(np.uint8))
    if settings.noise and rng.random() < 0.3:
        noise = np.frombuffer(rng.bytes(sheet.size), np.uint8).reshape(sheet.shape)
        weight = rng.uniform(0, settings.noise) / 74  # the standard deviation of random bytes
        sheet = cv2.addWeighted(sheet, 1, noise, weight, -127.5 * weight)
    return np.asarray(sheet, np.uint8).reshape(count, height, width, depth), warp
