"""Finding the recordings that a `--data` path means."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

from gestured.errors import InvalidRequestError, NotFoundError
from gestured.inputs.stills import IMAGE_SUFFIXES, frame_names, is_hidden
from gestured_training.data.public import read_public, six_classes
from gestured_training.data.recordings import Recording, tidy
from gestured_training.data.sheets import read_sheet

NOT_CLIPS = {".txt", ".md", ".csv", ".tsv", ".json", ".ini", ".db", ".xlsx"} | IMAGE_SUFFIXES


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not is_hidden(path.name))


def _clips_in(folder: Path) -> Iterator[Path]:
    for path in _visible(folder):
        if not path.is_dir():
            if path.suffix.lower() not in NOT_CLIPS:
                yield path
        elif len(frame_names(child.name for child in path.iterdir())) > 1:
            yield path
        else:
            yield from _clips_in(path)


def _in_folder(folder: Path) -> list[Recording]:
    entries = _visible(folder)
    sheets = [path for path in entries if path.suffix.lower() in (".csv", ".tsv")]
    if len(sheets) > 1:
        names = ", ".join(sheet.name for sheet in sheets)
        raise InvalidRequestError(f"{folder} has several sheets ({names}): name the one to use.")
    if sheets:
        return read_sheet(sheets[0])
    return [
        Recording(clip, tidy(entry.name))
        for entry in entries
        if entry.is_dir()
        for clip in _clips_in(entry)
    ]


def find_recordings(data: Path, scratch: Path, protocol: str | None = None) -> list[Recording]:
    """Read a sheet, a public data set, a folder with a sheet or a folder per class, or its zip."""
    if not data.exists():
        raise NotFoundError(f"{data} does not exist.")
    if data.is_dir():
        recordings = read_public(data, scratch) or _in_folder(data)
    elif data.suffix.lower() == ".zip":
        folder = scratch / f"unpacked-{Recording(data).fingerprint}"
        try:
            with zipfile.ZipFile(data) as archive:
                archive.extractall(folder)
        except zipfile.BadZipFile as error:
            raise InvalidRequestError(f"{data} cannot be unpacked: {error}.") from error
        top = _visible(folder)
        wrapped = len(top) == 1 and top[0].is_dir() and _in_folder(top[0])
        recordings = wrapped or _in_folder(folder)
    else:
        recordings = read_sheet(data)
    if not recordings:
        raise InvalidRequestError(
            f"{data} holds no clips. Give a folder per class, or a sheet with path and label."
        )
    return six_classes(recordings) if protocol else recordings
