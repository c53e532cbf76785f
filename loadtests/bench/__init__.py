"""Benchmarks. docs/performance.md gives the method."""

from dataclasses import dataclass
from pathlib import Path

HOME = Path(__file__).parents[2] / ".cache" / "bench"


@dataclass(frozen=True)
class Figure:
    work: str
    subject: str
    value: float
    unit: str
    note: str = ""
