"""Scores for classified clips."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from pydantic import BaseModel


class ClassScores(BaseModel):
    """A score is null where the data gives it no meaning."""

    clips: int
    f1: float | None
    sensitivity: float | None
    specificity: float | None


class ClipScores(ClassScores):
    """F1, sensitivity and specificity are means over the classes that have clips."""

    accuracy: float
    accuracy_interval: tuple[float, float]
    labels: list[str]
    per_class: dict[str, ClassScores]
    confusion: list[list[int]]
    """Rows are true labels, columns are answers."""


def wilson_interval(right: int, total: int) -> tuple[float, float]:
    """95% confidence."""
    z = 1.96
    centre = (right + z**2 / 2) / (total + z**2)
    half = z * math.sqrt(right * (total - right) / total + z**2 / 4) / (total + z**2)
    return max(0, centre - half), min(1, centre + half)


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def score_clips(labels: Sequence[str], pairs: Sequence[tuple[str, str]]) -> ClipScores:
    """Score (true label, answer) pairs."""
    confusion = np.zeros((len(labels), len(labels)), int)
    for truth, answer in pairs:
        confusion[labels.index(truth), labels.index(answer)] += 1
    total, right = len(pairs), int(confusion.trace())
    per_class = {
        label: ClassScores(
            clips=int(true),
            f1=_ratio(2 * hits, true + said),
            sensitivity=_ratio(hits, true),
            specificity=_ratio(total - true - said + hits, total - true),
        )
        for label, hits, true, said in zip(
            labels, confusion.diagonal(), confusion.sum(1), confusion.sum(0), strict=True
        )
    }

    def mean(name: str) -> float | None:
        values = [getattr(scores, name) for scores in per_class.values() if scores.clips]
        known = [value for value in values if value is not None]
        return _ratio(sum(known), len(known))

    return ClipScores(
        clips=total,
        accuracy=right / total,
        accuracy_interval=wilson_interval(right, total),
        f1=mean("f1"),
        sensitivity=mean("sensitivity"),
        specificity=mean("specificity"),
        labels=list(labels),
        per_class=per_class,
        confusion=confusion.tolist(),
    )


def pool_scores(parts: Iterable[ClipScores]) -> ClipScores:
    pairs = [
        (truth, answer)
        for part in parts
        for truth, row in zip(part.labels, part.confusion, strict=True)
        for answer, count in zip(part.labels, row, strict=True)
        for _ in range(count)
    ]
    return score_clips(sorted({label for pair in pairs for label in pair}), pairs)
