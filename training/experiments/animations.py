"""Draw the gestures shown in docs/models.md.

python training/experiments/animations.py docs/images
"""

import sys
from pathlib import Path

from PIL import Image

from gestured_training.render.gestures import GESTURES
from gestured_training.render.scene import Scene
from gestured_training.render.sheets import UNSEEN_SEEDS

FPS, USUAL_SEED = 12, 101
SEEDS = {
    "swipe_left": 102,
    "swipe_up": 102,
    "push": 102,
    "zoom_in": 105,
    "zoom_out": 105,
    "thumb_up": 105,
    "thumb_down": 102,
    "circle_clockwise": 1,
    "circle_counterclockwise": 1,
}
"""Performers who make a gesture in its plainest way."""

for gesture in GESTURES:
    seed = UNSEEN_SEEDS + SEEDS.get(gesture, USUAL_SEED)
    scene = Scene(seed, [gesture], size=(256, 192), fps=FPS, plain=True)
    first, *rest = (Image.fromarray(picture).resize((128, 96)) for picture in scene.frames())
    palette = rest[round(scene.strokes[0].start_s * FPS)].quantize(32)
    first, *rest = (p.quantize(palette=palette, dither=Image.Dither.NONE) for p in (first, *rest))
    path = Path(sys.argv[1]) / f"{gesture}.gif"
    first.save(path, save_all=True, append_images=rest, duration=1000 // FPS, loop=0)
