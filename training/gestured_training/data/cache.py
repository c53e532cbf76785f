"""Recordings decoded once, and kept on disk as small timed pictures."""

import hashlib
import io
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import track

from gestured.cards import InputSpec
from gestured.console import console
from gestured.errors import GesturedError
from gestured.inputs.clips import Clip, open_clip
from gestured.inputs.sampling import Indices, Times, thin
from gestured_training import render
from gestured_training.data.recordings import NONE, Recording, Span, open_recording
from gestured_training.data.sheets import refuse
from gestured_training.data.takes import JPEG_SUFFIX, CachedClip
from gestured_training.render.gestures import MOTIONS
from gestured_training.render.scene import Scene, training_script

MARGIN_S = 0.2
BACKDROP = InputSpec(channels=("rgb",), width=176, height=120, frames=2, fps=6)
MAX_BACKDROPS = 32


def _file(folder: Path, spec: InputSpec, *identity: object) -> Path:
    key = spec.model_dump_json(exclude={"frames", "channels"}, exclude_none=True), spec.colour
    return (
        folder / f"{hashlib.blake2b(repr((key, identity)).encode(), digest_size=12).hexdigest()}.1"
    )


def _kept(times: Times, spec: InputSpec) -> Indices:
    """Twice the model's rate leaves room to vary where the samples fall."""
    return np.union1d(thin(times, 2 * spec.fps), [len(times) - 1])


def _store(clip: Clip, take: CachedClip) -> None:
    indices = _kept(clip.times, clip.spec)
    if take.only_spans:
        times = clip.times[indices]
        inside = [(times > s.start_s - MARGIN_S) & (times < s.end_s + MARGIN_S) for s in take.spans]
        indices = np.union1d(indices[np.any(inside, axis=0)], indices[[0, -1]])
    take.write(clip.samples(indices))


def _decode(
    recording: Recording, folder: Path, spec: InputSpec, compress: bool
) -> CachedClip | str:
    """A take, or why there is none."""
    try:
        kept = recording.spans if recording.only_spans else None
        file = _file(folder, spec, *recording.identity, *kept or ())
        file = file.with_suffix(JPEG_SUFFIX) if compress else file
        take = CachedClip(
            file, spec.picture_shape, recording.label, recording.spans, recording.only_spans
        )
        if not file.exists():
            with open_recording(recording, spec) as clip:
                _store(clip, take)
        if take.spans:
            recording.check_spans(take.load()[0][-1])
    except (GesturedError, OSError) as error:
        return f"{recording.path}: {error}"
    return take


def _render(
    seed: int, gestures: bool, backdrops: list[CachedClip], folder: Path, spec: InputSpec
) -> CachedClip:
    script = training_script(seed, list(MOTIONS) if gestures else ())
    scene = Scene(seed, script, footage=[take.mapped() for take in backdrops])
    file = _file(folder, spec, render.REVISION, seed, gestures, [t.file.name for t in backdrops])
    spans = tuple(Span(s.label, s.start_s, s.end_s) for s in scene.strokes)
    hand = scene.hand_track()[_kept(scene.times, spec)].astype(np.float32)
    take = CachedClip(file, spec.picture_shape, None if spans else NONE, spans, hand=hand)
    if not file.exists():
        scene.write(video := io.BytesIO())
        with open_clip(video, spec) as clip:
            _store(clip, take)
    return take


class Cache:
    def __init__(
        self, folder: Path, spec: InputSpec, processes: int, compress: bool = False
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._spec, self._processes = folder, spec, processes
        self._compress = compress

    def _map[T](
        self, job: Callable[[Any], T], items: Sequence[object], doing: str, chunk: int = 4
    ) -> list[T]:
        def follow(results: Iterable[T]) -> list[T]:
            return list(track(results, doing, len(items), console=console, disable=not items))

        if self._processes == 1:
            return follow(map(job, items))
        with ProcessPoolExecutor(self._processes) as pool:
            return follow(pool.map(job, items, chunksize=chunk))

    def decode(
        self, recordings: Sequence[Recording], spec: InputSpec | None = None
    ) -> list[CachedClip]:
        job = partial(
            _decode,
            folder=self._folder,
            spec=spec or self._spec,
            compress=self._compress and not spec,
        )
        results = self._map(job, recordings, "Decoding")
        refuse("These clips cannot be used:", [r for r in results if isinstance(r, str)])
        return [result for result in results if isinstance(result, CachedClip)]

    def render(self, seeds: range, gestures: bool, behind: Sequence[Recording]) -> list[CachedClip]:
        """Render scenes, some of them in front of these recordings."""
        backdrops = self.decode(behind[:MAX_BACKDROPS] if seeds else (), BACKDROP)
        job = partial(
            _render, gestures=gestures, backdrops=backdrops, folder=self._folder, spec=self._spec
        )
        return self._map(job, seeds, "Rendering")
