"""Write the label sheets that the shipped models are trained and measured on.

    python training/experiments/shipped_data.py DATA OUT

DATA holds the folders `signs`, `air` and `everyday` that docs/models.md describes. Needs ffmpeg.
"""

import csv
import subprocess
import sys
from pathlib import Path

from gestured_training.data.sheets import read_sheet

# By person. The long recording of a room is cut in two, and only its first part is trained on.
EVERYDAY = {
    "train": "head-turns-2 signing-again signing-help signing-no signing-yes signing-book",
    "validation": "signing-eat signing-want",
    "test": "head-turns-1 classroom signing-please signing-sorry signing-thanks",
}
ROOM = {"train": ("-t", "90"), "test": ("-ss", "90")}
TAUGHT = ("grab", "finger_heart")
"""Kept from `cabin` altogether, so that teaching them to it is a fair test."""
NOT_COMMANDS = ("accident", "doctor", "help", "pain", "thief")
"""The other signs are flicks of the wrist, too like a swipe to be called `none`."""
HELD_OUT_SIGNERS = {"validation": ("9",), "test": ("5", "16", "23")}
CREDITS = {
    "air": {"credit": "XUranus/AirGesture", "licence": "MIT, © 2026 XUranus"},
    "everyday": {"credit": "intel-iot-devkit/sample-videos", "licence": "CC BY 4.0"},
    "signs": {
        "credit": "Indian Sign Language emergency words, V. Adithya and R. Rajesh, Mendeley Data, "
        "DOI 10.17632/2vfdm42337.1",
        "licence": "CC BY 4.0, as other users of the data report",
    },
}

Row = dict[str, object]


def everyday(data: Path, out: Path) -> list[Row]:
    files = {path.stem: path for path in (data / "everyday").iterdir()}
    parts = [(files[name], split) for split, names in EVERYDAY.items() for name in names.split()]
    for split, cut in ROOM.items():
        if not (part := out / f"room-{split}.mp4").exists():
            command = ["ffmpeg", "-v", "error", "-i", str(files["room"]), *cut]
            subprocess.run([*command, "-preset", "veryfast", "-crf", "18", str(part)], check=True)
        parts.append((part, split))
    return [{"path": path, "label": "none", "split": split} for path, split in parts]


def air(data: Path) -> list[Row]:
    rows: list[Row] = []
    for clip in read_sheet(data / "air" / "clips.csv"):
        number = int(clip.path.stem)
        split = "test" if number % 3 == 0 else "validation" if number % 6 == 2 else "train"
        label = "none" if clip.label == "noise" else clip.label
        rows.append({"path": clip.path, "label": label, "mirrored": True, "split": split})
    return rows


def signs(data: Path) -> list[Row]:
    splits = {person: split for split, people in HELD_OUT_SIGNERS.items() for person in people}
    return [
        {
            "path": clip.path,
            "label": clip.label,
            "person": clip.person,
            "split": splits.get(clip.person or "", "train"),
        }
        for clip in read_sheet(data / "signs" / "clips.csv")
    ]


def idle_hands(words: list[Row]) -> list[Row]:
    """Signs that `hands` should ignore. `help` has a thumb up, and `pain` is much like a zoom."""
    idle = [row for row in words if row["label"] in set(NOT_COMMANDS) - {"help", "pain"}]
    return [row | {"label": "none"} for row in idle[::2]]


def main(data: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    sets = {"everyday": everyday(data, out), "air": air(data), "signs": signs(data)}
    rooms, hands, words = ([row | CREDITS[name] for row in rows] for name, rows in sets.items())
    commands = [row for row in hands if row["label"] not in TAUGHT]
    other_signs = [r for r in words if r["label"] in NOT_COMMANDS and r["split"] == "train"][::5]
    sheets = {
        "signs": words + rooms + [row | {"label": "none"} for row in commands[::3]],
        "cabin": rooms + commands + [row | {"label": "none"} for row in other_signs],
        "hands": rooms + commands + idle_hands(words),
        "teach": [row for row in hands if row["label"] in TAUGHT],
        "air": commands,
        "everyday": rooms,
    }
    for name, rows in sheets.items():
        with (out / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            columns = "path", "label", "person", "mirrored", "split", "credit", "licence"
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
