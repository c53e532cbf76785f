"""The networks that a card calls for, and what each takes and gives.

Engines, Triton's configuration and export all work from this list, and know no stage by name.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from gestured.cards import Card

HEAD = "head"
"""Every release has this stage. Its folder holds the card."""
TRACKER_VERSION = 1
PALM_SIDE, LANDMARK_SIDE, PALM_CANDIDATES = 128, 224, 24
GEOMETRY = 70
"""Numbers that describe a person's movement and hand at one step."""
MOST_WINDOWS = 16
SMALL_CALL_BYTES = 2**20
"""Padding a call up to this size costs little."""


class Port(NamedTuple):
    """One row of a stage's input or output."""

    dtype: Literal["uint8", "float16", "float32"]
    shape: tuple[int, ...]


class Stage(NamedTuple):
    takes: Port
    gives: Port
    max_batch: int
    shared: bool = False
    """One copy serves every release, from the tracker's own repository."""
    labelled: bool = False
    """It gives a number for each label, and nothing else."""
    usual_batches: tuple[int, ...] = (1,)

    @property
    def gpu_batches(self) -> list[int]:
        """The only batch sizes that a GPU is given. cuDNN chooses its algorithms again whenever the
        shape changes, so they are few, and the smallest holds the usual call."""
        row_bytes = math.prod(self.takes.shape) * np.dtype(self.takes.dtype).itemsize
        sizes = [self.max_batch, max(1, self.max_batch // 4)]
        while sizes[-1] > 1 and sizes[-1] * row_bytes > SMALL_CALL_BYTES:
            sizes.append(max(1, sizes[-1] // 4))
        return sorted(set(sizes))


TRACKER = {
    "palms": Stage(
        Port("uint8", (PALM_SIDE, PALM_SIDE, 3)), Port("float32", (PALM_CANDIDATES, 19)), 16, True
    ),
    "landmarks": Stage(
        Port("uint8", (LANDMARK_SIDE, LANDMARK_SIDE, 3)), Port("float32", (64,)), 32, True
    ),
}


def summary_frames(card: Card) -> int:
    """The steps in the longest clip that is judged whole."""
    return card.input.frames * 3 // 2


def stages_of(card: Card) -> dict[str, Stage]:
    """In the order in which a picture meets them."""
    spec, classes = card.input, len(card.labels)
    frame, scores = Port("uint8", spec.frame_shape), Port("float32", (classes,))
    if card.feature_shape is None:
        return {
            HEAD: Stage(
                Port("uint8", (spec.frames, *spec.frame_shape)), scores, MOST_WINDOWS, labelled=True
            )
        }
    # It batches frames, so clips of any length and live streams share its batches.
    encoder = Stage(frame, Port("float16", card.feature_shape), 128, usual_batches=(1, spec.frames))
    if spec.patch is None:
        window = Port("float16", (spec.frames, *card.feature_shape))
        return {"encoder": encoder, HEAD: Stage(window, scores, MOST_WINDOWS, labelled=True)}
    row = card.feature_shape[0] + GEOMETRY
    # The head also gives the direction in which a circling hand is heading, as x and y.
    with_heading = Port("float32", (classes + 2,))
    return TRACKER | {
        "encoder": encoder,
        "summary": Stage(Port("float16", (summary_frames(card), row)), scores, MOST_WINDOWS),
        HEAD: Stage(Port("float16", (spec.frames, row)), with_heading, MOST_WINDOWS),
    }


def has_ensemble(card: Card) -> bool:
    """Whether Triton alone can answer for a window. Tracking is state that it does not hold."""
    return card.input.patch is None


def own_stages(card: Card) -> dict[str, Stage]:
    """Those that are part of the release itself."""
    return {name: stage for name, stage in stages_of(card).items() if not stage.shared}
