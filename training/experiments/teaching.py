"""Measure teaching on real video.

    python training/experiments/teaching.py MODEL DATA OUT [--test]

DATA holds the folders that docs/models.md describes. Each taught model is scored on takes that it
was not taught, and then on other real video, to see what it has lost. --test scores the signers
whom nothing was chosen on.
"""

import argparse
import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import shipped_data

from gestured.machine import usable_cores
from gestured_training.checkpoints import Checkpoint
from gestured_training.data.recordings import NONE, Recording
from gestured_training.data.sheets import read_sheet
from gestured_training.evaluate import judge_all, open_model
from gestured_training.teaching.teach import Request, teach

SIGNERS, DRAWS = 5, 3
Fold = tuple[list[Recording], list[Recording]]


def air_folds(sheets: Path) -> Iterator[Fold]:
    """Five takes of each, and the other five."""
    takes = read_sheet(sheets / "teach.csv")
    yield from ((takes[half::2], takes[1 - half :: 2]) for half in (0, 1))


def sign_folds(sheets: Path, test: bool) -> Iterator[Fold]:
    """Two takes of each word by each of five signers."""
    words = [take for take in read_sheet(sheets / "signs.csv") if take.label != NONE]
    people = sorted({take.person or "" for take in words if take.split != "test"})
    for draw in range(DRAWS):
        chosen = set(np.random.default_rng(draw).permutation(people)[:SIGNERS])
        others = [t for t in words if t.person not in chosen and (t.split == "test") == test]
        yield [take for take in words if take.person in chosen], others


def watch(model: str, recordings: Sequence[Recording]) -> list[tuple[str, list[str]]]:
    """Each recording's answer as a clip, and its events."""
    _, engine, card = open_model(model, None, None)
    return [
        (result.answers[0].given, [event.label for event in result.watched[None].events])
        for result in judge_all(engine, card, recordings, sweep=True)
    ]


def measure(name: str, base: str, folds: Iterator[Fold], sheets: Path, data: Path) -> None:
    right = once = again = silent = total = 0
    for number, (taught, others) in enumerate(folds):
        with (sheet := sheets / "taught.csv").open("w", newline="") as file:
            rows = [(t.path, t.label, t.person, t.mirrored) for t in taught]
            csv.writer(file).writerows([("path", "label", "person", "mirrored"), *rows])
        run = sheets / f"{base}-{name}-{number}"
        teach(Request(Checkpoint.find(base), sheet, run, usable_cores()))
        for take, (answer, events) in zip(others, watch(str(run), others), strict=True):
            right, once = right + (answer == take.label), once + (events == [take.label])
            silent, again = silent + (not events), again + (events.count(str(take.label)) > 1)
        total += len(others)
    print(
        f"{name}: {right} of {total} right as clips; {once} fire exactly once, "
        f"{again} more than once, and {silent} fire nothing"
    )

    known = Checkpoint.find(base).card.labels
    everyday = read_sheet(sheets / "everyday.csv")
    fired = sum(label not in known for _, events in watch(str(run), everyday) for label in events)
    print(f"  {len(everyday)} everyday recordings: {fired} taught events")
    real = [
        r for s in ("air", "everyday") for r in read_sheet(sheets / f"{s}.csv") if r.split == "test"
    ]
    real += [clip for clip in read_sheet(data / "ipn" / "clips.csv") if clip.label in known]
    for model in (base, str(run)):
        pairs = list(zip(real, watch(model, real), strict=True))
        for kind in ("built-in gestures", NONE):
            some = [pair for pair in pairs if (pair[0].label == NONE) == (kind == NONE)]
            right = sum(answer == clip.label for clip, (answer, _) in some)
            fired = sum(label not in known for _, (_, events) in some for label in events)
            print(f"  {Path(model).name}, {kind}: {right} of {len(some)}; {fired} taught events")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--test", action="store_true")
    args = parser.parse_args()
    data, out = args.data.resolve(), args.out.resolve()
    shipped_data.main(data, out)
    measure("air", args.model, air_folds(out), out, data)
    measure("signs", args.model, sign_folds(out, args.test), out, data)


if __name__ == "__main__":
    main()
