"""Finding the recordings that a `--data` path means."""

import zipfile
from itertools import combinations
from pathlib import Path

from gestured.errors import InvalidRequestError, NotFoundError
from gestured.inputs.folders import clips_in, visible
from gestured_training.data.public import read_public, six_classes
from gestured_training.data.recordings import Recording, tidy
from gestured_training.data.sheets import SPLITS, read_sheet, refuse


def _by_folder(root: Path, clips: list[Path]) -> list[Recording]:
    """`CLASS/`, `SPLIT/CLASS/` or `CLASS/SPLIT/`. A class may be called `train` or `test`."""
    folders = {clip: [tidy(part) for part in clip.relative_to(root).parts[:-1]] for clip in clips}
    classes = {
        top: {parts[1] for parts in folders.values() if parts[0] == top and parts[1:]}
        for top in {parts[0] for parts in folders.values()} & SPLITS.keys()
    }
    astray = [str(c) for c, parts in folders.items() if parts[0] not in SPLITS or not parts[1:]]
    if astray and not any(one & other for one, other in combinations(classes.values(), 2)):
        return [
            Recording(clip, parts[0], split=SPLITS.get(parts[1]) if parts[1:] else None)
            for clip, parts in folders.items()
        ]
    refuse(f"{root} is laid out as SPLIT/CLASS/CLIP, but these are not:", astray)
    return [Recording(clip, parts[1], split=SPLITS[parts[0]]) for clip, parts in folders.items()]


def _in_folder(folder: Path) -> list[Recording]:
    entries = visible(folder)
    sheets = [path for path in entries if path.suffix.lower() in (".csv", ".tsv")]
    if len(sheets) > 1:
        names = ", ".join(sheet.name for sheet in sheets)
        raise InvalidRequestError(f"{folder} has several sheets ({names}): name the one to use.")
    if sheets:
        return read_sheet(sheets[0])
    clips = [clip for entry in entries if entry.is_dir() for clip in clips_in(entry)]
    return _by_folder(folder, sorted(clip for clip in clips if clip.parent != folder))


def find_recordings(data: Path, scratch: Path, protocol: str | None = None) -> list[Recording]:
    """Read a sheet, a public data set, a folder with a sheet or a folder per class, or its zip."""
    if not data.exists():
        raise NotFoundError(f"{data} does not exist.")
    if data.is_dir():
        recordings = read_public(data, scratch) or _in_folder(data)
    elif data.suffix.lower() == ".zip":
        folder = scratch / f"unpacked-{Recording(data).fingerprint}"
        try:
            # macOS writes UTF-8 names without saying so.
            with zipfile.ZipFile(data, metadata_encoding="utf-8") as archive:
                archive.extractall(folder)
        except UnicodeDecodeError as error:
            raise InvalidRequestError(
                f"The names in {data} are not UTF-8. Unpack it, and give the folder."
            ) from error
        except zipfile.BadZipFile as error:
            raise InvalidRequestError(f"{data} cannot be unpacked: {error}.") from error
        top = visible(folder)
        wrapped = len(top) == 1 and top[0].is_dir() and _in_folder(top[0])
        recordings = wrapped or _in_folder(folder)
    else:
        recordings = read_sheet(data)
    if not recordings:
        raise InvalidRequestError(
            f"{data} holds no clips. Give a folder per class, or a sheet with path and label."
        )
    return six_classes(recordings) if protocol else recordings
