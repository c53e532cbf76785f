"""Train the compact models alike on one split by person, and print the table in docs/papers.md.

    python training/experiments/ablations.py SIGNS OUT

Finished runs in OUT are reused. Latency is the exported graph's, for one window on one thread.
"""

import sys
import time
from pathlib import Path

import numpy as np

from gestured.recognition.clips import classify_window
from gestured.recognition.jobs import run
from gestured.reference import pattern
from gestured.repository import is_run
from gestured_export.release import export
from gestured_training.data.discover import find_recordings
from gestured_training.describe import describe
from gestured_training.evaluate import evaluate, open_model
from gestured_training.fit import Hardware
from gestured_training.recipe import load_recipe
from gestured_training.report import headline
from gestured_training.train import Plan, train

NO_SPATIAL, NO_TEMPORAL = "model.spatial_attention=false", "model.temporal_attention=false"
VARIANTS = {
    "mme-p3d": ("mme-p3d-compact", []),
    "handformer": ("handformer-compact", []),
    "no-spatial-attention": ("handformer-compact", [NO_SPATIAL]),
    "no-temporal-attention": ("handformer-compact", [NO_TEMPORAL]),
    "no-attention": ("handformer-compact", [NO_SPATIAL, NO_TEMPORAL]),
    "poolformer": ("handformer-compact", ["model.mixers=[pool, pool, pool, pool]"]),
    "p3d": ("mme-p3d-compact", ["model.motion_excitation=false"]),
}


def main(data: Path, out: Path) -> None:
    recordings = find_recordings(data, out)
    test_people = sorted({r.person for r in recordings if r.person}, key=int)[1::3]
    unseen = [recording for recording in recordings if recording.person in test_people]
    print("| Model | Accuracy | Parameters | Multiply-adds | Latency |\n|---|---|---|---|---|")
    for name, (base, changes) in VARIANTS.items():
        recipe = load_recipe(base, ["validation=0.05", *changes])
        if not is_run(str(out / name)):
            train(Plan(recipe, out / name, Hardware(1), data, None, out / "cache", test_people))
        if not (out / "models" / name).exists():
            export(out / name, name, out / "models")
        _, engine, card = open_model(name, out / "models", None)
        scores = evaluate(name, engine, card, unseen, frozenset()).clips
        assert scores is not None

        frames, seconds = pattern(card.input), []
        for _ in range(100):
            started = time.thread_time()
            run(engine, classify_window(card, frames, np.arange(len(frames))))
            seconds.append(time.thread_time() - started)
        size = describe(recipe)
        cost = f"{size.parameters / 1e6:.2f} M | {size.macs / 1e6:.0f} M"
        print(
            f"| {name} | {headline(scores)} | {cost} | {np.median(seconds) * 1e3:.1f} ms |",
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
