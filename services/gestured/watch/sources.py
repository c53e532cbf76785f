"""What is watched: files, and cameras that come and go."""

import math
import re
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import av
import cv2

from gestured.backoff import pauses
from gestured.cards import InputSpec
from gestured.errors import BadMediaError, GesturedError, InvalidRequestError, NotFoundError
from gestured.inputs.cameras import local_camera, local_frames
from gestured.inputs.clips import open_clip
from gestured.inputs.limits import OWN_FILES
from gestured.inputs.live import Wanted
from gestured.inputs.pictures import Picture, Scaler, View
from gestured.store import MAX_NAME
from gestured.watch import urls
from gestured.watch.network import SCHEMES, network_frames
from gestured.watch.remarks import Remarks

Frames = Iterable[tuple[av.VideoFrame, float]]
WAITING_FRAMES = 16
STALE_S = 1.0
"""An older frame is not used."""
HOPELESS_S = 3.0
"""After this long with only stale frames, the camera is opened again."""
DRIFT = 1e-3
"""How much slower than ours a camera's clock may run."""
BREAK_S = 10.0
"""At least this is added to a camera's clock at a break, so that the recogniser sees one."""


class File:
    live = False

    def __init__(self, name: str, path: Path, realtime: bool) -> None:
        self.name, self._path, self._realtime = name, path, realtime

    def wait_until_up(self) -> None:
        """A file always is."""

    def pictures(
        self, spec: InputSpec, view: View, wanted: Wanted
    ) -> Iterator[tuple[Picture, float]]:
        with open_clip(self._path, spec, view, OWN_FILES) as clip:
            started = time.monotonic()
            for picture, time_s in clip.as_stream(wanted):
                if self._realtime:
                    time.sleep(max(0, started + time_s - time.monotonic()))
                yield picture, time_s

    def age(self, time_s: float) -> float:
        return 0


class Camera:
    """Reads on a thread of its own, for ever, so that nothing downstream makes it fall behind."""

    live = True

    def __init__(self, name: str, connect: Callable[[], Frames]) -> None:
        self.name, self._connect = name, connect
        self._waiting: deque[tuple[av.VideoFrame, float]] = deque(maxlen=WAITING_FRAMES)
        self._changed = threading.Condition()
        self._up, self._reader = False, 0
        self._newest_s = self._arrived = -math.inf
        self._offset = 0.0
        """The least that our clock has been ahead of the frames' on arrival."""
        self._thread = threading.Thread(target=self._read_for_ever, daemon=True)

    def wait_until_up(self) -> None:
        with self._changed:
            if self._thread.ident is None:
                self._thread.start()
            self._changed.wait_for(lambda: self._up)

    def age(self, time_s: float) -> float:
        """How long ago the frame with this time was captured, network delay aside."""
        return time.monotonic() - self._offset - time_s

    def pictures(
        self, spec: InputSpec, view: View, wanted: Wanted
    ) -> Iterator[tuple[Picture, float]]:
        """Until the camera is lost, or this is called again."""
        scale = Scaler(spec, view)
        with self._changed:
            self._reader = reader = self._reader + 1
            self._changed.notify_all()
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._waiting or self._reader != reader or not self._up
                )
                if self._reader != reader or not self._waiting:
                    return
                frame, time_s = self._waiting.popleft()
            if self.age(time_s) < STALE_S and wanted(time_s):
                yield scale(frame), time_s

    def _read_for_ever(self) -> None:
        waits, remarks = pauses(), Remarks(self.name)
        while True:
            try:
                self._read(self._connect(), remarks)
                remarks.fault("the camera ended its stream")
            except av.FFmpegError as error:  # its text has the URL in it
                timed_out = isinstance(error, av.ExitError)
                remarks.fault(f"no video ({'timed out' if timed_out else error.strerror})")
            except GesturedError as error:
                remarks.fault(error.detail.rstrip("."))
            except Exception as error:
                remarks.fault(f"no video ({type(error).__name__})")
            with self._changed:
                waits, self._up = pauses() if self._up else waits, False
                self._changed.notify_all()
            time.sleep(next(waits))

    def _read(self, frames: Frames, remarks: Remarks) -> None:
        shift = stale_since = None
        for frame, own_s in frames:
            now = time.monotonic()
            step, waited = own_s + (shift or 0) - self._newest_s, now - self._arrived
            if shift is None or not -STALE_S < step < waited + STALE_S:
                start = 0 if math.isinf(waited) else self._newest_s + max(BREAK_S, waited)
                shift, self._offset = start - own_s, now - start
            else:
                self._offset = min(self._offset + DRIFT * waited, now - own_s - shift)
            self._newest_s, self._arrived = own_s + shift, now
            if self.age(self._newest_s) < STALE_S:
                stale_since = None
            elif now - (stale_since := stale_since or now) > HOPELESS_S:
                raise BadMediaError("the video is falling behind")
            remarks.well("receiving video")
            with self._changed:
                self._waiting.append((frame, self._newest_s))
                self._up = True
                self._changed.notify_all()


Source = File | Camera


def _source(name: str | None, text: str, realtime: bool) -> Source:
    if "://" in text:
        if text.partition("://")[0].lower() not in SCHEMES:
            raise InvalidRequestError(f"A camera's URL starts with one of {', '.join(SCHEMES)}.")
        return Camera(name or urls.name_for(text), partial(network_frames, text))
    if (device := local_camera(text)) is not None:
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # or it warns at each try
        return Camera(name or f"camera {Path(text).name}", partial(local_frames, device))
    if not (path := Path(text)).exists():
        shown = text.rpartition("@")[2].partition("?")[0]  # it may be a mistyped URL
        raise NotFoundError(f"{shown} is not a file, a camera or a URL.")
    return File(name or path.name, path, realtime)


def parse_sources(texts: Sequence[str], realtime: bool) -> list[Source]:
    sources, used = [], Counter[str]()
    for text in texts:
        named = re.fullmatch(r"([^=:/]+)=(.+)", text)
        if named and ("://" in text or not Path(text).exists()):
            source = _source(named[1], named[2], realtime)
        else:
            source = _source(None, text, realtime)
        source.name = source.name[-(MAX_NAME - 8) :]
        used[name := source.name] += 1
        if used[name] > 1:
            source.name = f"{name} ({used[name]})"
        sources.append(source)
    return sources
