"""Draw the gestures shown in docs/models.md.

python training/experiments/animations.py docs/images
"""

import sys
from pathlib import Path

from PIL import Image

from gestured_training.render.scene import Scene
from gestured_training.render.sheets import UNSEEN_SEEDS

FPS = 12
SEEDS = {
    "swipe_left": 26,
    "swipe_right": 23,
    "swipe_up": 14,
    "swipe_down": 22,
    "wave": 11,
    "push": 6,
}

for gesture, seed in SEEDS.items():
    scene = Scene(UNSEEN_SEEDS + seed, [gesture], size=(160, 120), fps=FPS, plain=True)
    first, *rest = (Image.fromarray(picture).resize((128, 96)) for picture in scene.frames())
    palette = rest[round(scene.strokes[0].start_s * FPS)].quantize(32)
    first, *rest = (p.quantize(palette=palette, dither=Image.Dither.NONE) for p in (first, *rest))
    path = Path(sys.argv[1]) / f"{gesture}.gif"
    first.save(path, save_all=True, append_images=rest, duration=1000 // FPS, loop=0)
