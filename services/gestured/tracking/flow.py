"""Where a hand has gone, by optical flow. It costs a twentieth of a call to the network."""

import cv2
import numpy as np

from gestured.inputs.pictures import Picture
from gestured.tracking.geometry import Points, Square

SIDE, MARGIN = 96, 1.25
"""Flow is solved in a cut-out of this many pixels, this much wider than the hand's square."""
_SOLVER = {
    "winSize": (11, 11),
    "maxLevel": 2,
    "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05),
}


def follow(points: Points, square: Square, before: Picture, now: Picture) -> Square:
    """The square, moved as most of the points in it have."""
    wide = square._replace(side=MARGIN * max(1, square.side))
    inward = np.asarray(cv2.invertAffineTransform(wide.matrix(SIDE)), np.float32)
    start = points[:, :2] @ inward[:, :2].T + inward[:, 2]
    cuts = wide.cut(before, SIDE), wide.cut(now, SIDE)
    end, _, _ = cv2.calcOpticalFlowPyrLK(*cuts, start, None, **_SOLVER)  # type: ignore[call-overload]
    x, y = np.median(wide.place(end, SIDE) - points[:, :2], axis=0).tolist()
    return square._replace(x=square.x + x, y=square.y + y)
