"""Rendered video on disk, with the sheet that labels it."""

import csv
from collections.abc import Collection, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

from rich.progress import track

from gestured.console import console
from gestured.errors import InvalidRequestError
from gestured.machine import usable_cores
from gestured_training.data.recordings import Recording
from gestured_training.render.gestures import GESTURES
from gestured_training.render.scene import NONE, Scene
from gestured_training.render.stage import Dice

UNSEEN_SEEDS = 2_000_000
"""No recipe trains or validates on a seed from here up."""


def write_scenes(
    out: Path,
    seeds: range,
    script: Sequence[str],
    actions: int,
    size: tuple[int, int] | None,
    fps: int | None,
    plain: bool,
) -> Path:
    """With no `script`, each video has `actions` at random, a third of them everyday movement."""
    if unknown := set(script) - {*GESTURES, NONE}:
        raise InvalidRequestError(
            f"Cannot draw {', '.join(unknown)}. There are: {', '.join(GESTURES)}, none."
        )
    out.mkdir(parents=True, exist_ok=True)
    with (sheet := out / "clips.csv").open("x", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", "start_s", "end_s"])
        for seed in seeds:
            dice = Dice(seed, 3)
            steps = script or [dice.pick([*GESTURES, NONE, NONE, NONE]) for _ in range(actions)]
            scene = Scene(seed, steps, size=size, fps=fps, plain=plain, pause_s=(0.5, 2))
            scene.write(out / (name := f"{seed}.mp4"))
            if len(steps) == 1 or not scene.strokes:
                writer.writerow([name, steps[0], "", ""])
            else:
                writer.writerows(
                    [name, s.label, f"{s.start_s:.2f}", f"{s.end_s:.2f}"] for s in scene.strokes
                )
    return sheet


def _write_clip(out: Path, plain: bool, seed: int, label: str) -> Recording:
    size = (160, 120) if plain else None
    Scene(seed, [label], size=size, plain=plain).write(path := out / f"{seed}.mp4")
    return Recording(path, label)


def render_clips(
    out: Path, labels: Collection[str], each: int, first_seed: int, plain: bool
) -> list[Recording]:
    """`each` clips of those of the labels that can be drawn, and three times as many of `none`."""
    script = [label for label in GESTURES if label in labels] * each + [NONE] * 3 * each
    with ProcessPoolExecutor(usable_cores()) as pool:
        clips = pool.map(partial(_write_clip, out, plain), count(first_seed), script)
        return list(track(clips, "Rendering", len(script), console=console, transient=True))
