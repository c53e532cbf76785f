"""Labelled clips as a model's encoder and tracker gave them: numbers, and never pictures.

A model keeps some. Teaching rehearses them, and export checks the next release on them.
"""

import io
import zipfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gestured.cards import Card
from gestured.engines import Tensor
from gestured.errors import InvalidRequestError
from gestured.stages import GEOMETRY
from gestured_training.files import write_whole

EXAMPLES_FILE, FORMAT_VERSION = "examples.npz", 1
FEATURE_STEPS, GEOMETRY_STEP = 24, 1 / 1024
"""Rows are rounded, which makes them compress: features to this many steps across their range."""


class Example(NamedTuple):
    label: str
    parts: tuple[Tensor, ...]
    """Each person's rows, the busiest person's first."""
    clip: str = ""
    """Its recording's fingerprint; empty if it was rendered."""
    group: str = ""
    """Examples with the same are held out together."""
    name: str = ""
    """For messages. It is not stored."""


def save_examples(path: Path, examples: Sequence[Example], card: Card) -> None:
    parts = [part for example in examples for part in example.parts]
    rows = np.concatenate(parts).astype(np.float32)
    rows = rows.reshape(len(rows), -1)
    # Powers of two, so that saving rows again seldom rounds them further.
    steps = 2 ** np.floor(np.log2(np.ptp(rows, axis=0) / FEATURE_STEPS + 1e-3))
    if card.input.patch:
        steps[-GEOMETRY:] = GEOMETRY_STEP
    counts = np.round(rows / steps).astype("<i2").T
    if card.input.patch:  # a hand moves little from one step to the next
        counts[-GEOMETRY:] = np.diff(counts[-GEOMETRY:], prepend=0)
    np.savez_compressed(
        file := io.BytesIO(),
        format_version=FORMAT_VERSION,
        # Low bytes apart from high ones, which are nearly all alike.
        planes=np.ascontiguousarray(counts).view(np.uint8).reshape(-1, 2).T.copy(),
        steps=steps,
        lengths=[len(part) for part in parts],
        parts=[len(example.parts) for example in examples],
        about=[(example.label, example.clip, example.group) for example in examples],
    )
    write_whole(path, file.getvalue())


def load_examples(path: Path, card: Card) -> tuple[Example, ...]:
    if not path.exists():
        return ()
    try:
        with np.load(path) as file:
            stored = dict(file)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InvalidRequestError(f"{path} is damaged: {error}") from error
    if (version := stored["format_version"]) > FORMAT_VERSION:
        raise InvalidRequestError(
            f"{path} has format {version}; this gestured reads up to {FORMAT_VERSION}."
        )
    counts = stored["planes"].T.copy().view("<i2").reshape(len(stored["steps"]), -1)
    if card.input.patch:
        counts[-GEOMETRY:] = counts[-GEOMETRY:].cumsum(axis=1)
    rows = (counts.T * stored["steps"]).astype(np.float16)
    if not card.input.patch:
        rows = rows.reshape(len(rows), *card.feature_shape or ())
    parts = iter(np.split(rows, stored["lengths"].cumsum()[:-1]))
    return tuple(
        Example(label, tuple(islice(parts, count)), clip, group)
        for (label, clip, group), count in zip(
            stored["about"].tolist(), stored["parts"].tolist(), strict=True
        )
    )
