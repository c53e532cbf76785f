"""MediaPipe's squares around a hand, and cutting them out of a picture. All in pixels."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from gestured.inputs.pictures import Picture

Points = NDArray[np.float32]
"""21 x (x, y, z) in MediaPipe's order: the wrist, then each finger outward, from the thumb."""

PALM = [0, 5, 9, 13, 17]
_STEADY_POINTS = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]


class Square(NamedTuple):
    x: float
    y: float
    side: float
    angle: float = 0
    """Radians clockwise, from the picture's up to the square's."""

    def matrix(self, size: int, origin: float = 0) -> NDArray[np.float64]:
        """From a cut-out of this size to the picture, both counted from `origin` pixels in."""
        scale, half = self.side / size, size / 2 - origin
        cos, sin = scale * math.cos(self.angle), scale * math.sin(self.angle)
        x, y = self.x - origin - (cos - sin) * half, self.y - origin - (sin + cos) * half
        return np.array([[cos, -sin, x], [sin, cos, y]])

    def cut(self, picture: Picture, size: int, border: int = cv2.BORDER_REPLICATE) -> Picture:
        matrix = self.matrix(size, 0.5)  # OpenCV counts from pixels' centres
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cut = cv2.warpAffine(picture, matrix, (size, size), flags=flags, borderMode=border)
        return np.asarray(cut, np.uint8)

    def place(self, points: Points, size: int) -> Points:
        """Points of a cut-out, in the picture. A third coordinate is only scaled."""
        matrix = self.matrix(size)
        placed = points * np.float32(self.side / size)
        placed[:, :2] = points[:, :2] @ matrix[:, :2].T + matrix[:, 2]
        return placed


def _angle(wrist: Points, knuckle: Points) -> float:
    return math.atan2(knuckle[0] - wrist[0], wrist[1] - knuckle[1])


def around_palm(row: Points, searched: Square, size: int) -> Square:
    """The whole hand, from a row that the palm detector gave for a cut-out of `searched`."""
    centre, wrist, knuckle = searched.place(row[[1, 2, 5, 6, 9, 10]].reshape(3, 2), size)
    box, angle = float(row[3:5].max()) * searched.side / size, _angle(wrist, knuckle)
    x, y = float(centre[0]), float(centre[1])
    return Square(x + math.sin(angle) * box / 2, y - math.cos(angle) * box / 2, 2.6 * box, angle)


def around_hand(points: Points) -> Square:
    """Where to look for this hand in the next picture."""
    angle = _angle(points[0], (points[5] + points[13]) / 4 + points[9] / 2)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    upright = points[_STEADY_POINTS, :2] @ turn
    low, high = upright.min(axis=0), upright.max(axis=0)
    x, y = (turn @ ((low + high) / 2 - (0, 0.1 * (high[1] - low[1])))).tolist()
    return Square(x, y, 2 * float((high - low).max()), angle)
