"""Train both ultrasound networks on simulated echoes, then score them with frames shuffled.

python training/experiments/ultrasound.py OUT
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from gestured.repository import is_run
from gestured_training.data.discover import find_recordings
from gestured_training.data.recordings import Recording
from gestured_training.echoes import write_recordings
from gestured_training.evaluate import evaluate, open_model
from gestured_training.fit import Hardware
from gestured_training.recipe import load_recipe
from gestured_training.report import headline
from gestured_training.train import Plan, train

PEOPLE, TAKES, TEST_PEOPLE = 14, 2, ("10", "11", "12", "13")
# The CNN's published rate needs many more epochs than a CPU has time for.
CHANGES = {
    "ultrasound-lstm": [],
    "ultrasound-cnn": ["optimiser.rate=0.0003", "optimiser.epochs=5"],
}


def shuffled(recording: Recording, folder: Path, rng: np.random.Generator) -> Recording:
    folder.mkdir(exist_ok=True)
    np.save(path := folder / recording.path.name, rng.permutation(np.load(recording.path)))
    return replace(recording, path=path)


def main(out: Path) -> None:
    if not (data := out / "echoes").exists():
        write_recordings(data, load_recipe("ultrasound-lstm").input, PEOPLE, TAKES)
    unseen = [r for r in find_recordings(data, out) if r.person in TEST_PEOPLE]
    rng = np.random.default_rng(0)
    sets = {"in order": unseen, "shuffled": [shuffled(r, out / "shuffled", rng) for r in unseen]}
    for name, changes in CHANGES.items():
        recipe = load_recipe(name, ["validation=0.1", *changes])
        if not is_run(str(out / name)):
            train(Plan(recipe, out / name, Hardware(1), data, None, out / "cache", TEST_PEOPLE))
        _, engine, card = open_model(str(out / name), None, None)
        for kind, recordings in sets.items():
            scores = evaluate(name, engine, card, recordings, frozenset()).clips
            assert scores is not None
            print(f"{name}, {kind}: {headline(scores)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
