"""Label sheets, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path, PureWindowsPath

from gestured.cards import Source
from gestured.errors import InvalidRequestError
from gestured.recognition.decisions import Degrees
from gestured_training.credits import NO_LICENCE
from gestured_training.data.recordings import Recording, Span, Split, tidy, tidy_person

COLUMNS = ("path", "label", "person", "start_s", "end_s", "fps", "mirrored", "rotate", "split")
SPLITS: dict[str, Split | None] = {
    "": None,
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_TIME_COLUMN = re.compile(
    r"(?:t_|time_)?(?:(start|begin|onset)|end|stop|offset)(?:_?time)?"
    r"(?:_(s|sec|secs|seconds)|_(ms|msec|milliseconds)|_?(frame))?"
)
TRUTH = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0", ""), False)
MAX_FAULTS_SHOWN = 20


def refuse(heading: str, faults: list[str]) -> None:
    """Raise one error that names every fault, so that they can be mended in one go."""
    if faults:
        lines = [heading, *faults[:MAX_FAULTS_SHOWN]]
        if len(faults) > MAX_FAULTS_SHOWN:
            lines.append(f"and {len(faults) - MAX_FAULTS_SHOWN} more")
        raise InvalidRequestError("\n  ".join(lines))


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidRequestError(f"{path} is not UTF-8 text: save it as CSV UTF-8.") from error


def _time_column(name: str) -> str:
    """Times go by many names. They become `start` or `end`, then `_s`, `_ms` or `_frame`."""
    if not (time := _TIME_COLUMN.fullmatch(name)):
        return name
    return f"{'start' if time[1] else 'end'}_{time[4] or ('ms' if time[3] else 's')}"


def _columns(headings: list[str]) -> list[str]:
    names = [re.sub(r"[\W_]+", "_", tidy(heading)).strip("_") for heading in headings]
    return names if "start_s" in names else list(map(_time_column, names))


def read_rows(path: Path, required: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Line numbers and rows under the first line that has the required headings."""
    text = read_text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            headings = map(_columns, reader)
            header = next((row for row in headings if set(required) <= set(row)), None)
        except csv.Error:
            continue
        if header is None:
            continue
        if twice := [name for name in COLUMNS if header.count(name) > 1]:
            raise InvalidRequestError(f"{path} has two columns named {twice[0]}.")
        if "start_frame" in header and not {"start_s", "start_ms"} & set(header):
            raise InvalidRequestError(
                f"{path} counts frames, perhaps from 0 or 1. Give start_s and end_s in seconds."
            )
        for row in reader:
            if any(cell.strip() for cell in row[len(header) :]):
                raise InvalidRequestError(
                    f"{path}, line {reader.line_num}: more cells than headings. "
                    f"Quote any cell that holds a '{delimiter}'."
                )
            if any(cell.strip() for cell in row) and _columns(row) != header:
                yield reader.line_num, dict(zip(header, map(str.strip, row), strict=False))
        return
    raise InvalidRequestError(f"{path} has no heading row with {' and '.join(required)}.")


def _number(row: dict[str, str], column: str) -> float | None:
    """A decimal with a point or a comma, or a time such as 1:02.5."""
    if not (text := row.get(column, "")):
        return None
    if not re.fullmatch(r"(\d+:){0,2}(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d\d?)?", text):
        raise ValueError(f"{column} is '{text}'; write a number such as 12.5")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"{column} '{text}' could be thousands or a decimal; use a decimal point")
    parts = reversed(text.replace(",", ".").split(":"))
    return float(sum(float(part) * 60**place for place, part in enumerate(parts)))


class _Locator:
    """Finds files named as on the machine that wrote the sheet."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listing = cache(lambda path: {tidy(p.name): p for p in path.glob("*")})

    def __call__(self, text: str) -> Path:
        if (path := self._folder / text.replace("\\", "/")).exists():
            return path
        foreign = PureWindowsPath(text)
        for first in range(1, len(foreign.parts)) if foreign.anchor else (0,):
            path = self._folder
            for part in foreign.parts[first:]:
                path = self._listing(path).get(tidy(part), path / part)
            if path.exists():
                return path
        raise ValueError(f"{text} does not exist")


def _seconds(row: dict[str, str], side: str) -> float | None:
    if row.get(f"{side}_s"):
        return _number(row, f"{side}_s")
    milliseconds = _number(row, f"{side}_ms")
    return None if milliseconds is None else milliseconds / 1000


def _recording(row: dict[str, str], locate: _Locator) -> Recording:
    if not row.get("path") or not (label := tidy(row.get("label", ""))):
        raise ValueError("a row needs both a path and a label")
    start, end, fps = _seconds(row, "start"), _seconds(row, "end"), _number(row, "fps")
    if (rotate := _number(row, "rotate") or 0) not in list(Degrees):
        raise ValueError(f"rotate is {rotate:g}; write 0, 90, 180 or 270")
    spans: tuple[Span, ...] = ()
    if start is not None or end is not None:
        if start is None or end is None or end <= start:
            raise ValueError("start_s and end_s go together, with the end after the start")
        spans = (Span(label, start, end),)
    mirrored, split = tidy(row.get("mirrored", "")), tidy(row.get("split", ""))
    if mirrored not in TRUTH:
        raise ValueError(f"mirrored is '{mirrored}'; write true or false")
    if split not in SPLITS:
        raise ValueError(f"split is '{split}'; write train, validation or test")
    if fps == 0:
        raise ValueError("fps is 0")
    person = tidy_person(row.get("person", "")) or None
    path = locate(row["path"]).resolve()
    whole = None if spans else label
    licence = row.get("licence") or row.get("license") or NO_LICENCE
    source = Source(name=row["credit"], licence=licence) if row.get("credit") else None
    known = path, whole, spans, person, fps, TRUTH[mirrored], SPLITS[split]
    return Recording(*known, rotate=int(rotate), source=source)


def read_sheet(path: Path) -> list[Recording]:
    locate = _Locator(path.parent)
    found: dict[Path, Recording] = {}
    spans: dict[Path, set[Span]] = {}
    faults = []
    for line, row in read_rows(path, ("path", "label")):
        try:
            recording = _recording(row, locate)
        except (ValueError, OSError) as error:
            faults.append(f"line {line}: {error}")
            continue
        bare = replace(recording, spans=())
        if found.setdefault(bare.path, bare) != bare:
            faults.append(f"line {line}: an earlier row says something else of {row['path']}")
        spans.setdefault(bare.path, set()).update(recording.spans)
    recordings = [
        replace(found[key], spans=tuple(sorted(spans[key], key=lambda span: span.start_s)))
        for key in sorted(found)
    ]
    faults += [
        f"{recording.path.name}: {a.label} and {b.label} overlap at {b.start_s:g} s"
        for recording in recordings
        for a, b in pairwise(recording.spans)
        if b.start_s < a.end_s - 1e-6
    ]
    refuse(f"{path} has rows that cannot be used:", faults)
    return recordings
