"""Where a rendered hand is and how it moves, as a second target for the encoder.

A label says one thing about a whole window. This says ten things about every frame, and the encoder
learns to follow a hand from far fewer scenes.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from gestured.inputs.sampling import Times

TARGETS = 10


def hand_targets(
    track: NDArray[np.float32], times: Times, warp: cv2.typing.MatLike, size: tuple[int, int]
) -> NDArray[np.float32]:
    """Targets of about unit size for each sample, NaN where the pictures cannot show them.

    `track` is a scene's `hand_track` at these times, and `warp` what was done to the pictures.
    """
    pixels = track[:, :4].reshape(-1, 1, 2) * size
    wrist, tip = (cv2.perspectiveTransform(pixels, warp).reshape(-1, 2, 2) / size).swapaxes(0, 1)
    palm, fingers, nearness = (wrist + tip) / 2, tip - wrist, track[:, 4:]
    state = np.hstack([palm, fingers, nearness])
    speed = np.diff(state, axis=0, prepend=state[:1]) / np.diff(times, prepend=-1)[:, None]
    in_view = (np.abs(palm - 0.5) < 0.55).all(axis=1, keepdims=True)
    speed = np.tanh(speed * (1.2, 1, 2, 1.5, 2.5)) * 2 * in_view
    # A model that sees only motion cannot see a hand that is still.
    shows = np.abs(speed).max(axis=1, keepdims=True) > 0.25
    place = np.where(shows, (state - (0.5, 0.6, 0, -0.1, 0)) * (5, 5, 8, 6, 2.5), np.nan)
    return np.hstack([place, speed]).astype(np.float32)
