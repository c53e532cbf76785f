"""Score a model on the real video that it was not trained on, and show its mistakes.

    python training/experiments/real_video.py MODEL DATA OUT [--test]

MODEL is a run or a release. DATA holds the folders that docs/models.md describes. Each recording is
classified as a clip and watched as a stream. OUT gets a picture of the mistakes in each set.
Choose between models without --test, which adds the recordings that nothing is chosen on.
"""

import argparse
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import shipped_data
from rapidfuzz.distance import Levenshtein

from gestured.cards import Card
from gestured.engines import Engine
from gestured.inputs.clips import open_clip
from gestured.inputs.pictures import View
from gestured.machine import usable_cores
from gestured.recognition import clips
from gestured.recognition.decisions import Options
from gestured.recognition.jobs import run
from gestured_training import cameras
from gestured_training.cameras import Video
from gestured_training.data.recordings import NONE
from gestured_training.data.sheets import read_sheet
from gestured_training.evaluate import open_model
from gestured_training.render.gestures import MOTIONS

# These data sets have names of their own, and what each means here is model-labelled. `distant`
# names its circles as the picture shows them, so it is read as mirrored.
DISTANT = {
    "arm_circle_cw": "circle_clockwise",
    "arm_circle_ccw": "circle_counterclockwise",
    "idle": NONE,
}
OTHER_AIR = {"grab": "zoom_out", "finger_heart": NONE}
ORDERS = 5
"""Of the joined clips. One order alone gives a figure that swings by several gestures."""


class Case(NamedTuple):
    group: str
    path: Path
    labels: tuple[str, ...]
    mirrored: bool = False


class Outcome(NamedTuple):
    case: Case
    answer: str | None
    """As a clip, if it shows at most one gesture."""
    events: list[str]

    @property
    def clip_is_right(self) -> bool:
        return self.answer == (self.case.labels or (NONE,))[0]

    @property
    def edits(self) -> int:
        return Levenshtein.distance(self.case.labels, self.events)


def _case(group: str, path: Path, label: object, mirrored: bool = False) -> Case:
    return Case(group, path, () if label == NONE else (str(label),), mirrored)


def _derived(originals: Sequence[Case], folder: Path) -> Iterator[Case]:
    """The webcam clips through worse cameras, and joined into streams."""
    (folder / "made").mkdir(parents=True, exist_ok=True)
    for name, fault in cameras.FAULTS.items():
        for case in originals:
            if not (path := folder / "made" / f"{name}-{case.path.name}").exists():
                fault(Video.read(case.path)).write(path, crf="20", preset="veryfast")
            yield case._replace(group=f"ipn, {name.replace('_', ' ')}", path=path)
    motions = [case for case in originals if set(case.labels) <= MOTIONS.keys()]
    for name, cases in (("joined", originals), ("joined without zooms", motions)):
        for seed in range(ORDERS):
            order = [cases[at] for at in np.random.default_rng(seed).permutation(len(cases))]
            if not (path := folder / "made" / f"{name}-{seed}.mp4").exists():
                pictures = [one for case in order for one in Video.read(case.path, fps=15).pictures]
                Video(pictures, 15).write(path, crf="20", preset="veryfast")
            yield Case(f"ipn, {name}", path, sum((case.labels for case in order), ()))


def find_cases(data: Path, out: Path, test: bool) -> list[Case]:
    webcam = [
        _case("ipn", clip.path, clip.label) for clip in read_sheet(data / "ipn" / "clips.csv")
    ]
    cases = [*webcam, *_derived(webcam, out)]
    for name, label in DISTANT.items():
        cases += [
            _case("distant", path, label, True) for path in sorted(data.glob(f"distant/{name}_*"))
        ]
    air = shipped_data.air(data)
    for row in air:
        if label := OTHER_AIR.get(str(row["label"]), ""):
            cases.append(_case("air, other gestures", Path(str(row["path"])), label, True))
    sets = {
        "air": [row for row in air if row["label"] not in OTHER_AIR],
        "everyday": shipped_data.everyday(data, out / "made"),
        "signs": shipped_data.idle_hands(shipped_data.signs(data)),
    }
    for split in ("validation", "test") if test else ("validation",):
        for name, rows in sets.items():
            cases += [
                _case(f"{name}, {split}", Path(str(row["path"])), row["label"], "mirrored" in row)
                for row in rows
                if row["split"] == split
            ]
    return cases


def judge(engine: Engine, card: Card, case: Case) -> Outcome:
    answer = None
    with open_clip(case.path, card.input, View(case.mirrored)) as clip:
        if len(case.labels) < 2:
            answer = card.labels[run(engine, clips.classify(card, clip)).argmax()]
        events = [event.label for event in run(engine, clips.detect(card, clip, Options()))]
    if set(case.labels) & set(card.spotter.turning):  # one event for each half turn
        events = [label for label, _ in groupby(events)]
    return Outcome(case, answer, events)


def _strip(outcome: Outcome) -> np.ndarray:
    pictures = Video.read(outcome.case.path, outcome.case.mirrored, 6).resized(128, 96).pictures
    strip = np.hstack([pictures[int(at)] for at in np.linspace(0, len(pictures) - 1, 14)])
    text = f"{outcome.case.path.name}: {outcome.answer}; events {outcome.events}"
    return np.asarray(cv2.putText(strip[..., ::-1].copy(), text, (4, 12), 0, 0.45, (0, 255, 255)))


def report(outcomes: Sequence[Outcome], out: Path | None) -> None:
    table = ["| Set | Clips right | Exactly the right events | Gestures found | False events |"]
    table.append("|---" * 5 + "|")
    for group, grouped in groupby(outcomes, lambda outcome: outcome.case.group):
        found = list(grouped)
        wrong = [o for o in found if o.edits or (o.answer and not o.clip_is_right)]
        for o in wrong:
            print(f"{group}: {o.case.path.parent.name}/{o.case.path.name} -> {o.answer} {o.events}")
        if wrong and out:
            cv2.imwrite(str(out / f"{group}.jpg"), np.vstack(list(map(_strip, wrong))))
        hits = sum(
            min(o.case.labels.count(label), o.events.count(label))
            for o in found
            for label in set(o.events)
        )
        gestures = sum(len(o.case.labels) for o in found)
        as_clips = f"{sum(o.clip_is_right for o in found)} of {len(found)}"
        exactly = f"{sum(not o.edits for o in found)} of {len(found)}"
        if not found[0].answer:
            as_clips, exactly = "", f"Levenshtein {1 - sum(o.edits for o in found) / gestures:.0%}"
        false = sum(len(o.events) for o in found) - hits
        table.append(f"| {group} | {as_clips} | {exactly} | {hits} of {gestures} | {false} |")
    print("", *table, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--test", action="store_true")
    args = parser.parse_args()
    _, engine, card = open_model(args.model, None, None)
    cases = find_cases(args.data.resolve(), args.out.resolve(), args.test)
    for stale in args.out.glob("*.jpg"):
        stale.unlink()
    with ThreadPoolExecutor(usable_cores()) as pool:
        report(list(pool.map(partial(judge, engine, card), cases)), args.out)


if __name__ == "__main__":
    main()
