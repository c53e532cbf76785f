"""Scores, for people to read."""

from pathlib import Path

import numpy as np
from rich.table import Table

from gestured_training.continuous import StreamScores
from gestured_training.metrics import ClassScores, ClipScores


def _percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def headline(scores: ClipScores) -> str:
    low, high = scores.accuracy_interval
    right = round(scores.accuracy * scores.clips)
    return (
        f"{scores.accuracy:.1%}, {right} of {scores.clips} (95% interval {low:.1%} to {high:.1%})"
    )


def clip_table(scores: ClipScores) -> Table:
    table = Table("Label", "Clips", "F1", "Sensitivity", "Specificity", box=None)
    rows: list[tuple[str, ClassScores]] = [*scores.per_class.items(), ("(mean)", scores)]
    for label, row in rows:
        table.add_row(
            label, str(row.clips), *map(_percent, (row.f1, row.sensitivity, row.specificity))
        )
    return table


def stream_table(scores: StreamScores) -> Table:
    table = Table("Continuous video", f"{scores.seconds:.0f} s", box=None)
    table.add_row("Levenshtein accuracy", _percent(scores.levenshtein_accuracy))
    table.add_row("Gestures missed", f"{scores.missed} of {scores.gestures}")
    table.add_row(
        "False events", f"{scores.false_events} ({scores.false_events_an_hour:.1f} an hour)"
    )
    if scores.median_delay_ms is not None:
        delays = (
            f"median {scores.median_delay_ms:.0f} ms, 90th percentile {scores.p90_delay_ms:.0f} ms"
        )
        table.add_row("Delay from the stroke's end", delays)
    return table


def draw_confusion(scores: ClipScores, path: Path) -> None:
    from matplotlib.figure import Figure

    counts, side = np.array(scores.confusion), 2.5 + 0.45 * len(scores.labels)
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    figure = Figure((side, side), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    ticks = range(len(scores.labels))
    axes.set_xticks(ticks, scores.labels, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(ticks, scores.labels, parse_math=False)
    axes.set(xlabel="Answer", ylabel="True label", title=f"Accuracy {scores.accuracy:.1%}")
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
    figure.savefig(path, dpi=120)
