"""Teach `cabin` the labels in a sheet, and compare with the same training from scratch.

    python training/experiments/teaching.py SHEET OUT

Half of the clips are trained on and the other half scored; then the halves change places.
"""

import csv
import sys
from pathlib import Path

from gestured_training.checkpoints import Checkpoint
from gestured_training.data.sheets import read_sheet
from gestured_training.evaluate import evaluate, open_model
from gestured_training.fit import Hardware
from gestured_training.metrics import pool_scores
from gestured_training.recipe import load_recipe
from gestured_training.report import headline
from gestured_training.train import Plan, train


def main(sheet: Path, out: Path) -> None:
    cabin, clips = Checkpoint.find("cabin"), read_sheet(sheet)
    # As many draws as eight clips of a class get, which is what ten give after the hold-out.
    recipe = load_recipe("teach", ["windows.repeats=6"], cabin.recipe)
    out.mkdir(parents=True, exist_ok=True)
    for name, base in (("from-cabin", cabin), ("from-scratch", None)):
        scores = []
        for half in (0, 1):
            with (data := out / f"half-{half}.csv").open("w", newline="") as file:
                rows = [
                    (clip.path, clip.label, "train" if number % 2 == half else "validation")
                    for number, clip in enumerate(clips)
                ]
                csv.writer(file).writerows([("path", "label", "split"), *rows])
            train(
                Plan(recipe, run := out / f"{name}-{half}", Hardware(1), data, base, out / "cache")
            )
            checkpoint, engine, card = open_model(str(run), None, None)
            scores.append(
                evaluate(name, engine, card, read_sheet(data), checkpoint.trained_clips).clips
            )
        print(f"{name}: {headline(pool_scores(filter(None, scores)))}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
