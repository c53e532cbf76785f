"""Files and cameras as frames for a model, no larger or more frequent than it can use."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from gestured.cards import InputSpec
from gestured.inputs.cameras import local_frames
from gestured.inputs.clips import open_clip
from gestured.inputs.limits import OWN_FILES
from gestured.inputs.live import Wanted
from gestured.inputs.pictures import Picture, Scaler, View
from gestured.inputs.sampling import Resampler
from gestured.inputs.steps import Stepper
from gestured.inputs.ultrasound import Echoes
from gestured.recognition.decisions import Options
from gestured.v1 import gestured_pb2 as pb

JPEG_QUALITY = 90
Pictures = Callable[[InputSpec, View, Wanted], Iterable[tuple[Picture, float]]]
"""A source: given how pictures should look and which are wanted, each of those and its time."""


def encoding_for(model: pb.Model) -> pb.Encoding.ValueType:
    """Raw pictures at the model's own size, so that the server sees what an upload would give.
    A tracker's pictures are too large for that."""
    if model.ultrasound:
        return pb.ENCODING_TENSOR
    if model.tracks_hands:
        return pb.ENCODING_JPEG
    return pb.ENCODING_RGB if model.colour else pb.ENCODING_GREY


def _spec(model: pb.Model, crop: pb.Crop) -> InputSpec:
    trimmed = model.cover and not crop.width
    return InputSpec(
        channels=("rgb" if model.colour else "grey",),
        width=round(model.width / (crop.width or 1)),
        height=round(model.height / (crop.height or 1)),
        frames=model.frames,
        fps=model.fps,
        fit="shrink" if model.tracks_hands else "cover" if trimmed else "stretch",
    )


def _frame(model: pb.Model, picture: Picture, time_s: float) -> pb.Frame:
    if encoding_for(model) == pb.ENCODING_JPEG:
        _, jpeg = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
        return pb.Frame(time_us=round(time_s * 1e6), data=jpeg.tobytes())
    height, width = picture.shape[:2]
    return pb.Frame(time_us=round(time_s * 1e6), data=picture.tobytes(), width=width, height=height)


def from_pictures(
    pictures: Pictures, model: pb.Model, crop: pb.Crop, rotate: int = 0
) -> Iterator[pb.Frame]:
    """`rotate` turns the pictures here, so the configuration must not ask for it as well."""
    spec, view = _spec(model, crop), View(rotate=rotate)
    if model.tracks_hands:  # it would pass over unlit and repeated pictures, so others are sent
        stepper = Stepper(spec.fps)
        for picture, time_s in pictures(spec, view, stepper.wants):
            if stepper.take(picture, time_s):
                yield _frame(model, picture, time_s)
    else:
        resampler = Resampler(spec.fps)
        for picture, time_s in pictures(spec, view, lambda at: resampler.steps(at) > 0):
            yield _frame(model, picture, time_s)


def file_pictures(
    path: Path, spec: InputSpec, view: View, wanted: Wanted
) -> Iterator[tuple[Picture, float]]:
    with open_clip(path, spec, view, OWN_FILES) as clip:
        yield from clip.as_stream(wanted)


def from_file(path: Path, model: pb.Model, crop: pb.Crop, rotate: int = 0) -> Iterator[pb.Frame]:
    if not model.ultrasound:
        yield from from_pictures(partial(file_pictures, path), model, crop, rotate)
        return
    with path.open("rb") as file:
        echoes = Echoes(file, _spec(model, crop), OWN_FILES, model.fps)
    frames = echoes.frames(np.arange(len(echoes.times)))
    for frame, time_s in zip(frames, echoes.times, strict=True):
        yield pb.Frame(time_us=round(time_s * 1e6), data=frame.astype("<f4").tobytes())


def from_camera(
    device: int | str, model: pb.Model, crop: pb.Crop, rotate: int = 0
) -> Iterator[pb.Frame]:
    def pictures(spec: InputSpec, view: View, wanted: Wanted) -> Iterator[tuple[Picture, float]]:
        scale = Scaler(spec, view)
        return ((scale(frame), time_s) for frame, time_s in local_frames(device, wanted))

    return from_pictures(pictures, model, crop, rotate)


def paced(frames: Iterable[pb.Frame]) -> Iterator[pb.Frame]:
    """Hold each frame until its time, as a camera would."""
    origin = None
    for frame in frames:
        origin = origin or time.monotonic() - frame.time_us / 1e6
        time.sleep(max(0, origin + frame.time_us / 1e6 - time.monotonic()))
        yield frame


def configuration(model: pb.Model, options: Options) -> pb.Configuration:
    """For the frames that this module makes, which it has already turned upright."""
    return pb.Configuration(
        model=model.name,
        version=model.version,
        encoding=encoding_for(model),
        mirrored=options.mirrored,
        crop=pb.Crop(**options.crop.model_dump()) if options.crop else None,
        threshold=options.threshold or 0,
        labels=options.labels,
    )
