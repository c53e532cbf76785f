"""Draw the chart in docs/performance.md: python -m loadtests.bench.chart RESULTS PICTURE"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

PANELS = (("clips", "Clips, paper size"), ("streams", "Paper-size streams"))


def main(results: Path, picture: Path) -> None:
    chart = Figure((9, 4), layout="constrained")
    for axes, (name, start) in zip(chart.subplots(2, height_ratios=(5, 3)), PANELS, strict=True):
        figures = json.loads((results / f"{name}.json").read_text())["figures"]
        # The last is on real video, if there was any.
        *_, work = (f["work"] for f in figures if f["work"].startswith(start))
        rows = sorted((f for f in figures if f["work"] == work), key=lambda f: f["value"])
        colours = [
            "#2563eb" if row["subject"].startswith("gestured") else "#9ca3af" for row in rows
        ]
        bars = axes.barh(
            [row["subject"] for row in rows], [row["value"] for row in rows], color=colours
        )
        axes.bar_label(bars, fmt="%.3g", padding=3)
        axes.set(title=f"{work} ({rows[0]['unit']})", xticks=[], xmargin=0.1)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    chart.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
