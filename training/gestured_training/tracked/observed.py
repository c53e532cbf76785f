"""Video as the observer saw it, kept on disk in shards so that it is tracked only once."""

import hashlib
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from gestured.cards import Card, InputSpec
from gestured.engines import Tensor
from gestured.engines.embedded import shared_graph
from gestured.errors import GesturedError
from gestured.inputs.clips import open_clip
from gestured.inputs.pictures import Picture
from gestured.inputs.steps import Stepper
from gestured.recognition.jobs import Job, run, run_together
from gestured.repository import Release
from gestured.stages import GEOMETRY
from gestured.tracking.observer import EXTENT, Observer
from gestured_training import render
from gestured_training.data.cache import BACKDROP, Cache
from gestured_training.data.recordings import Recording, open_recording
from gestured_training.data.sheets import refuse
from gestured_training.data.takes import CachedClip
from gestured_training.render.gestures import GESTURES
from gestured_training.render.performer import Stroke
from gestured_training.render.scene import Scene, lingering_scene, training_script
from gestured_training.render.stage import Dice

REVISION = 3
"""Raise this when the observer changes, so that shards are made again."""
SHARD = 100
MAX_BACKDROPS = 10
LINGERING_SEEDS = range(900_000, 1_000_000)
STROKE = np.dtype([("take", "i4"), ("label", "U32"), ("times", "f4", 3)])


@dataclass(frozen=True)
class Observed:
    """One person, with a row for each of the model's steps."""

    times: NDArray[np.float32]
    geometry: NDArray[np.float16]
    patch_at: NDArray[np.int32]
    """An index into `patches`, or -1 where nothing moved."""
    patches: Picture | None
    """None for a scene that was performed but never drawn."""
    tracked: bool
    """Whether the hand in `geometry` is the real tracker's. Otherwise there is none yet."""
    strokes: tuple[Stroke, ...] = ()
    truth: NDArray[np.float16] | None = None
    """A rendered scene's two hands, in the units of `geometry`."""
    label: str | None = None
    """Of a real clip that shows this gesture at some unknown time."""


@dataclass(frozen=True)
class _TrackerEngine:
    device: str | None = None
    """Where PyTorch runs the networks. Without one, ONNX Runtime does."""

    def list_releases(self) -> dict[Release, Card | str]:
        return {}

    def run(self, card: Card, stage: str, batch: Tensor) -> Tensor:
        if self.device is None:
            return shared_graph(stage)(batch)
        from gestured_training.tracked.graphs import graph_on  # PyTorch is slow to import

        return graph_on(self.device, stage)(batch)

    def close(self) -> None:
        """The graphs are shared."""


def _observe(
    samples: Iterable[tuple[Picture, float]], spec: InputSpec, track: bool
) -> Job[Observed]:
    card = Card(name="run", version=1, family="", labels=("", ""), input=spec, feature_shape=(1,))
    stepper, observer = Stepper(spec.fps), Observer(card, most_regions=1, track=track)
    patches: list[Picture] = []
    rows = []
    for picture, time in samples:
        if step := stepper.take(picture, time):
            (seen,) = yield from observer.observe(step)
            rows += [(time, seen.geometry, -1 if seen.patch is None else len(patches))] * step.count
            patches += [] if seen.patch is None else [seen.patch]
    times, geometry, patch_at = zip(*rows, strict=True)
    stack = np.array(patches, np.uint8).reshape(-1, *spec.frame_shape)
    return Observed(
        np.array(times, np.float32), np.array(geometry), np.array(patch_at, np.int32), stack, track
    )


class _Framing:
    """What happens to some pictures on their way: made small in a wider view, or sent as a client
    would send them for a model of another size."""

    def __init__(self, dice: Dice, size: tuple[int, int]) -> None:
        self._given, chance = np.array(size), dice(0, 1)
        self._grey = chance < 0.05
        self.size = np.array((96, 72) if self._grey else (160, 120) if chance < 0.08 else size)
        shrunk = dice(0.35, 0.6) if chance > 0.92 and size[1] <= 120 else 1
        self._inner = (self.size * shrunk).round().astype(int)
        self._corner = ((self.size - self._inner) * dice.rng.random(2)).astype(int)
        self._border = dice.pick((cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE)), [dice(0, 200)] * 3

    def picture(self, picture: Picture) -> Picture:
        small = cv2.resize(picture, self._inner.tolist(), interpolation=cv2.INTER_AREA)
        if self._grey:
            small = cv2.merge([cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)] * 3)
        (left, top), (right, bottom) = self._corner, self.size - self._inner - self._corner
        kind, colour = self._border
        return np.asarray(cv2.copyMakeBorder(small, top, bottom, left, right, kind, value=colour))

    def points(self, pixels: NDArray[np.float64]) -> NDArray[np.float16]:
        scale = (self._inner / self._given)[[0, 1, 0]]
        placed = pixels * scale + (*self._corner - self.size / 2, 0)
        return np.asarray(placed / self.size.min(), np.float16)


def _scene(
    seed: int, spec: InputSpec, footage: Sequence[Picture] | None, share: float
) -> Job[Observed]:
    """Without `footage`, the scene is only performed."""
    if seed in LINGERING_SEEDS:
        scene = lingering_scene(seed)
    else:
        scene = Scene(seed, training_script(seed, list(GESTURES)), footage=footage or ())
    dice = Dice(seed, 5)
    framing = _Framing(dice, (scene.stage.width, scene.stage.height))
    if footage is None:
        steps = np.arange(0, scene.times[-1], 1 / spec.fps)
        times = scene.times[np.searchsorted(scene.times, steps - 0.45 / spec.fps)]
        geometry = np.zeros((len(times), GEOMETRY), np.float16)
        geometry[:, EXTENT] = framing.size / framing.size.min() / 2
        seen = Observed(times.astype("f4"), geometry, np.full(len(times), -1, "i4"), None, False)
    else:
        scene.write(video := io.BytesIO())
        with open_clip(video, spec) as clip:
            samples = ((framing.picture(p), t) for p, t in clip.samples(np.arange(len(clip.times))))
            seen = yield from _observe(samples, spec, track=dice.chance(share))
    truth = framing.points(scene.hands[np.round(seen.times * scene.fps).astype(int)])
    return replace(seen, strokes=tuple(scene.strokes), truth=truth)


def _write(path: Path, takes: Sequence[Observed]) -> None:
    """The patches go in a file of their own, which is mapped and never read whole."""
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(take, name) for take in takes])
        for name in ("times", "geometry", "patch_at", "truth")
        if getattr(takes[0], name) is not None
    }
    if patches := [take.patches for take in takes if take.patches is not None]:
        np.save(path.with_suffix(".npy"), np.concatenate(patches))
    arrays["sizes"] = [(len(t.times), 0 if t.patches is None else len(t.patches)) for t in takes]
    arrays["tracked"] = [take.tracked for take in takes]
    strokes = [
        (index, s.label, (s.start_s, s.end_s, s.known_s))
        for index, take in enumerate(takes)
        for s in take.strokes
    ]
    unfinished = path.with_suffix(f".{os.getpid()}.npz")
    np.savez(unfinished, strokes=np.array(strokes, STROKE), **arrays)
    unfinished.replace(path)


def read_shard(path: Path) -> Iterator[Observed]:
    with np.load(path) as file:
        arrays = dict(file)
    drawn = path.with_suffix(".npy")
    patches = np.asarray(np.load(drawn, mmap_mode="r")) if drawn.exists() else None
    strokes, ends = arrays["strokes"], arrays["sizes"].cumsum(axis=0)
    for index, (first, last) in enumerate(zip(ends - arrays["sizes"], ends, strict=True)):
        steps, own = slice(first[0], last[0]), strokes[strokes["take"] == index]
        yield Observed(
            arrays["times"][steps],
            arrays["geometry"][steps],
            arrays["patch_at"][steps],
            None if patches is None else patches[first[1] : last[1]],
            bool(arrays["tracked"][index]),
            tuple(Stroke(label, *times.tolist()) for _, label, times in own.tolist()),
            arrays["truth"][steps] if "truth" in arrays else None,
        )


def _path(folder: Path, spec: InputSpec, *identity: object) -> Path:
    key = repr((REVISION, spec.model_dump_json(exclude={"frames"}), identity))
    return folder / f"{hashlib.blake2b(key.encode(), digest_size=12).hexdigest()}.npz"


def _scenes(
    seeds: range,
    folder: Path,
    spec: InputSpec,
    backdrops: list[CachedClip] | None,
    share: float,
    device: str | None,
) -> Path:
    names = None if backdrops is None else [take.file.name for take in backdrops]
    if not (path := _path(folder, spec, render.REVISION, seeds, names, share)).exists():
        footage = None if backdrops is None else [take.mapped() for take in backdrops]
        takes = []
        jobs = [_scene(seed, spec, footage, share) for seed in seeds]
        for take in run_together(_TrackerEngine(device), jobs):
            if isinstance(take, Exception):
                raise take
            takes.append(take)
        _write(path, takes)
    return path


def _recording(recording: Recording, folder: Path, spec: InputSpec) -> Path | str:
    """A shard, or why there is none."""
    try:
        path = _path(folder, spec, *recording.identity)
        if not path.exists():
            with open_recording(recording, spec) as clip:
                job = _observe(clip.samples(np.arange(len(clip.times))), spec, True)
                _write(path, [run(_TrackerEngine(), job)])
        recording.check_spans(next(read_shard(path)).times[-1])
    except (GesturedError, OSError) as error:
        return f"{recording.path}: {error}"
    return path


class Shards(Cache):
    def recordings(self, recordings: Sequence[Recording]) -> list[Observed]:
        job = partial(_recording, folder=self._folder, spec=self._spec)
        paths = self._map(job, recordings, "Tracking")
        refuse("These clips cannot be used:", [path for path in paths if isinstance(path, str)])
        takes = []
        for recording, path in zip(recordings, paths, strict=True):
            (seen,) = read_shard(Path(path))
            strokes = tuple(Stroke(s.label, s.start_s, s.end_s, s.end_s) for s in recording.spans)
            takes.append(replace(seen, strokes=strokes, label=recording.label))
        return takes

    def scenes(
        self, seeds: range, behind: Sequence[Recording], tracked: float, device: str | None
    ) -> list[Observed]:
        """Rendered scenes, some in front of these recordings. This share of them is tracked,
        on `device` if there is one."""
        backdrops = self.decode(behind[:MAX_BACKDROPS] if seeds else (), BACKDROP)
        return self._shards(seeds, backdrops, tracked, device, "Rendering")

    def skeletons(self, seeds: range) -> list[Observed]:
        return self._shards(seeds, None, 0, None, "Performing")

    def _shards(
        self,
        seeds: range,
        backdrops: list[CachedClip] | None,
        share: float,
        device: str | None,
        doing: str,
    ) -> list[Observed]:
        job = partial(
            _scenes,
            folder=self._folder,
            spec=self._spec,
            backdrops=backdrops,
            share=share,
            device=device,
        )
        parts = [seeds[at : at + SHARD] for at in range(0, len(seeds), SHARD)]
        return [take for path in self._map(job, parts, doing, 1) for take in read_shard(path)]
