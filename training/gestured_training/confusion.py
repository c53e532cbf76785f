"""A picture of which labels are taken for which."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure

from gestured.console import console
from gestured_training.metrics import ClipScores

USUAL_FONT = "DejaVu Sans"


def _fonts_for(labels: Sequence[str]) -> tuple[list[str], set[str]]:
    """Installed families that between them have these labels' letters, and the letters left."""
    families, missing = [], set("".join(labels))
    plain = (f for f in font_manager.fontManager.ttflist if (f.style, f.weight) == ("normal", 400))
    for font in sorted(plain, key=lambda font: (font.name != USUAL_FONT, font.name)):
        if missing and not font.name.startswith(("Last Resort", "cm")):
            letters = font_manager.get_font(font.fname).get_charmap()
            if found := {letter for letter in missing if ord(letter) in letters}:
                families.append(font.name)
                missing -= found
    return families, missing


def draw_confusion(scores: ClipScores, path: Path) -> None:
    families, missing = _fonts_for([*scores.labels, "#0123456789"])
    names = [f"#{n}" if missing & set(label) else label for n, label in enumerate(scores.labels, 1)]
    if missing:
        pairs = zip(names, scores.labels, strict=True)
        key = ", ".join(f"{name} is {label}" for name, label in pairs if name != label)
        console.print(f"No installed font has some labels' letters, so in {path.name} {key}.")
    counts, side = np.array(scores.confusion), 2.5 + 0.45 * len(names)
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    figure = Figure((side, side), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    ticks = range(len(names))
    axes.set_xticks(ticks, names, rotation=45, ha="right", parse_math=False, family=families)
    axes.set_yticks(ticks, names, parse_math=False, family=families)
    axes.set(xlabel="Answer", ylabel="True label", title=f"Accuracy {scores.accuracy:.1%}")
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
    figure.savefig(path, dpi=120)
