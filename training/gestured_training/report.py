"""Scores, for people to read."""

from collections.abc import Iterator, Sequence

from rich.table import Table

from gestured_training.compare import Comparison
from gestured_training.continuous import StreamScores
from gestured_training.evaluate import Report
from gestured_training.metrics import ClassScores, ClipScores
from gestured_training.thresholds import Cost

MOST_LISTED = 20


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


def threshold_table(costs: Sequence[Cost]) -> Table:
    table = Table("Threshold", "Gestures missed", "False events", "An hour", box=None)
    for cost in costs:
        table.add_row(
            "its own" if cost.threshold is None else f"{cost.threshold:g}",
            f"{sum(cost.missed.values())} of {cost.gestures}",
            str(sum(cost.false_events.values())),
            f"{cost.false_events_an_hour:.1f}",
        )
    return table


def mistake_lines(report: Report) -> Iterator[str]:
    lines = [f"{path}: {truth} was called {given}" for path, truth, given in report.mistakes]
    timed = [f"{m.path} at {m.time_s:.1f} s: {m.kind} {m.label}" for m in report.event_mistakes]
    for heading, found in (("Mistakes as clips", lines), ("Mistakes as streams", timed)):
        if found:
            yield f"{heading}:"
            yield from (f"  {line}" for line in found[:MOST_LISTED])
        if len(found) > MOST_LISTED:
            yield f"  and {len(found) - MOST_LISTED} more, in report.json"


def comparison_table(comparison: Comparison) -> Table:
    sides = comparison.first, comparison.second
    table = Table("", *(side.model for side in sides), box=None)
    if len(clips := [side.clips for side in sides if side.clips]) == len(sides):
        table.add_row("Clips right", *(f"{c.accuracy:.1%} of {c.clips}" for c in clips))
        for label, own in clips[0].per_class.items():
            if own.clips:
                shares = (c.per_class[label].sensitivity or 0 for c in clips)
                table.add_row(
                    f"  {label}", *(f"{s * own.clips:.0f} of {own.clips}" for s in shares)
                )
    if len(streams := [side.continuous for side in sides if side.continuous]) == len(sides):
        table.add_row("Gestures missed", *(f"{s.missed} of {s.gestures}" for s in streams))
        table.add_row("False events", *(f"{s.false_events} in {s.seconds:.0f} s" for s in streams))
    return table


def change_lines(comparison: Comparison) -> Iterator[str]:
    for side in (comparison.first, comparison.second):
        if side.own_labels:
            yield f"Only {side.model} has: {', '.join(side.own_labels)}."
    yield f"Answers that changed: {len(comparison.changed)}"
    for change in comparison.changed:
        how = {change.first: "worse", change.second: "better"}.get(change.label, "wrong")
        when = "" if change.start_s is None else f" at {change.start_s:.1f} s"
        yield f"  {how:6}  {change.path}{when} ({change.label}): {change.first} -> {change.second}"
