"""Recognition in the caller's own process, by the code that the gateway runs."""

import io
import math
import os
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from av import VideoFrame
from numpy.typing import NDArray

from gestured.answers import Classification
from gestured.cards import Card
from gestured.engines import Engine
from gestured.engines.catalog import DEFAULT_MODEL, Catalog, open_engine
from gestured.errors import InvalidRequestError, NotFoundError
from gestured.inputs.clips import Clip, open_clip
from gestured.inputs.limits import OWN_FILES, check_fps
from gestured.inputs.pictures import Scaler
from gestured.recognition import clips, stream
from gestured.recognition.clock import ClockCheck
from gestured.recognition.decisions import Options, TrackedHand
from gestured.recognition.jobs import run
from gestured.recognition.outages import Outages, PictureState
from gestured.store import Event, numbered

Place = str | os.PathLike[str]
Source = Place | bytes | BinaryIO
"""A video, a zip or folder of frames, or an ultrasound recording."""
_FORMATS = {
    ("uint8", 1): "gray",
    ("uint8", 3): "bgr24",
    ("uint8", 4): "bgra",
    ("uint16", 1): "gray16le",
}


@cache
def _catalog(repository: Path | None, model: str) -> Catalog:
    return Catalog(open_engine(None, repository, model))


def load_model(model: str | None, models: Place | None = None) -> tuple[Engine, Card]:
    """`NAME.VERSION`, or a model's serving release. Everything in this process shares graphs."""
    repository = models or os.environ.get("GESTURED_MODELS")
    name, _, version = (model or "").partition(".")
    if version and not version.isdecimal():
        raise NotFoundError(f"There is no model {model}.", "unknown_model")
    catalog = _catalog(Path(repository).resolve() if repository else None, name or DEFAULT_MODEL)
    catalog.refresh()
    return catalog.engine, catalog.find(name, int(version) if version else None)


def load_camera_model(model: str | None, models: Place | None) -> tuple[Engine, Card]:
    engine, card = load_model(model, models)
    if card.input.probe:
        raise InvalidRequestError(f"{model} takes ultrasound, not pictures.", "wrong_encoding")
    return engine, card


def _as_frame(array: NDArray[Any]) -> VideoFrame:
    if not isinstance(array, np.ndarray):
        raise InvalidRequestError(
            f"The frame is {type(array).__name__}, not an array. Did the camera's read() fail?"
        )
    channels = array.shape[2] if array.ndim == 3 else 1
    pixel_format = _FORMATS.get((array.dtype.name, channels))
    if not pixel_format or array.ndim not in (2, 3) or not array.size:
        raise InvalidRequestError(
            f"The frame is {array.dtype} of shape {array.shape}. Give it as OpenCV does: uint8, "
            "height x width x BGR or BGRA, or height x width of grey."
        )
    pixels = np.ascontiguousarray(array.reshape(array.shape[:2]) if channels == 1 else array)
    return VideoFrame.from_numpy_buffer(pixels, pixel_format)


class Recogniser:
    """Turns one camera's frames into events. Use each from one thread at a time.

    `rotate` is the degrees clockwise that turn the picture upright. `crop` is left, top, width and
    height, as fractions of the upright picture. `labels` are the gestures to report, and `models`
    is a model repository other than the usual ones.
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        mirrored: bool = False,
        rotate: int = 0,
        crop: Sequence[float] | None = None,
        threshold: float | None = None,
        labels: Sequence[str] = (),
        models: Place | None = None,
    ) -> None:
        options = Options.of(
            crop, mirrored=mirrored, rotate=rotate, threshold=threshold, labels=labels
        )
        self._engine, self.card = load_camera_model(model, models)
        self._recogniser = stream.Recogniser(self.card, options)
        self._scale = Scaler(self.card.input, options.view)
        self._clock, self._outages = ClockCheck(self.card.input.fps, "seconds"), Outages()
        self._events, self._warned = 0, False
        self.probabilities: dict[str, float] = {}
        """At the latest step."""
        self.hands: tuple[TrackedHand, ...] = ()
        """Those tracked at the latest step."""

    @property
    def picture(self) -> PictureState:
        """Whether the camera has been black or frozen for a while."""
        return self._outages.state

    def feed(self, frame: NDArray[Any], time_s: float | None = None) -> list[Event]:
        """The gestures that this frame completes. Give it every frame: it skips what it can.

        `time_s` is when it was captured, on any steady clock. The default, now, suits a live camera
        but not a file.
        """
        time_s = time.monotonic() if time_s is None else float(time_s)
        if not math.isfinite(time_s):
            raise InvalidRequestError(f"time_s is {time_s}.")
        if (fault := self._clock.fault(time_s)) and not self._warned:
            self._warned = True
            warnings.warn(fault, RuntimeWarning, stacklevel=2)
        if not self._recogniser.wants(time_s):
            return []
        picture = self._scale(_as_frame(frame))
        self._outages.see(picture, time_s)
        self._recogniser.add(picture, time_s, self._scale.aspect)
        events: list[Event] = []
        for decision in run(self._engine, self._recogniser.decide()):
            values = decision.probabilities.tolist()
            self.probabilities = dict(zip(self.card.labels, values, strict=True))
            self.hands = decision.hands
            events += numbered(decision.detections, self._events + len(events))
        self._events += len(events)
        return events


@contextmanager
def open_source(source: Source, card: Card, options: Options, fps: float | None) -> Iterator[Clip]:
    options.check(card)
    check_fps(fps)
    if isinstance(source, str | os.PathLike):
        readable: Path | BinaryIO = Path(source)
    else:
        readable = io.BytesIO(source) if isinstance(source, bytes) else source
    with open_clip(readable, card.input, options.view, OWN_FILES, fps) as clip:
        yield clip


def classify(
    source: Source,
    model: str | None = None,
    *,
    mirrored: bool = False,
    rotate: int = 0,
    crop: Sequence[float] | None = None,
    fps: float | None = None,
    models: Place | None = None,
) -> Classification:
    """Name the gesture in a clip. `fps` is the rate it was captured at, whatever the file says."""
    engine, card = load_model(model, models)
    started = time.perf_counter()
    with open_source(source, card, Options.of(crop, mirrored=mirrored, rotate=rotate), fps) as clip:
        probabilities = run(engine, clips.classify(card, clip))
    return Classification.of(card, probabilities, {"total": time.perf_counter() - started})


def detect(
    source: Source,
    model: str | None = None,
    *,
    mirrored: bool = False,
    rotate: int = 0,
    crop: Sequence[float] | None = None,
    fps: float | None = None,
    threshold: float | None = None,
    labels: Sequence[str] = (),
    models: Place | None = None,
) -> list[Event]:
    """Every gesture in a clip, as a live stream would report them."""
    engine, card = load_model(model, models)
    options = Options.of(crop, mirrored=mirrored, rotate=rotate, threshold=threshold, labels=labels)
    with open_source(source, card, options, fps) as clip:
        return numbered(run(engine, clips.detect(card, clip, options)))
