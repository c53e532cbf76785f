"""Files and cameras as frames for a model, no larger or more frequent than it can use."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import cv2
import numpy as np

from gestured.cards import InputSpec
from gestured.errors import BadMediaError, NotFoundError
from gestured.inputs.clips import open_clip
from gestured.inputs.limits import OWN_FILES
from gestured.inputs.pictures import Picture, Scaler, View
from gestured.inputs.sampling import Resampler, thin
from gestured.inputs.ultrasound import Echoes
from gestured.v1 import gestured_pb2 as pb

JPEG_QUALITY = 90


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


def from_file(path: Path, model: pb.Model, crop: pb.Crop) -> Iterator[pb.Frame]:
    spec = _spec(model, crop)
    if model.ultrasound:
        with path.open("rb") as file:
            echoes = Echoes(file, spec, OWN_FILES, spec.fps)
        for frame, time_s in zip(
            echoes.frames(np.arange(len(echoes.times))), echoes.times, strict=True
        ):
            yield pb.Frame(time_us=round(time_s * 1e6), data=frame.astype("<f4").tobytes())
        return
    with open_clip(path, spec, limits=OWN_FILES) as clip:
        for picture, time_s in clip.samples(thin(clip.times, spec.fps)):
            yield _frame(model, picture, time_s)


def from_camera(device: int | str, model: pb.Model, crop: pb.Crop) -> Iterator[pb.Frame]:
    spec, camera = _spec(model, crop), cv2.VideoCapture(device)
    try:
        if not camera.isOpened():
            raise NotFoundError(f"The camera {device} cannot be opened.")
        resampler, started = Resampler(spec.fps), time.monotonic()
        scale = Scaler(spec, View())
        while camera.grab():
            if resampler.steps(now := time.monotonic() - started):
                pixels = np.asarray(camera.retrieve()[1], np.uint8)
                yield _frame(model, scale(av.VideoFrame.from_ndarray(pixels, "bgr24")), now)
        raise BadMediaError(f"The camera {device} stopped giving pictures.")
    finally:
        camera.release()


def paced(frames: Iterable[pb.Frame]) -> Iterator[pb.Frame]:
    """Hold each frame until its time, as a camera would."""
    origin = None
    for frame in frames:
        origin = origin or time.monotonic() - frame.time_us / 1e6
        time.sleep(max(0, origin + frame.time_us / 1e6 - time.monotonic()))
        yield frame
