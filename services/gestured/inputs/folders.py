"""The clips in a folder that also holds thumbnails, notes and other programs' files."""

from collections.abc import Iterator
from pathlib import Path

from gestured.errors import GesturedError
from gestured.inputs import names
from gestured.inputs.limits import OWN_FILES
from gestured.inputs.video import open_video

PREVIEW_SUFFIXES = names.IMAGE_SUFFIXES | {".thm", ".lrv", ".lrf", ".heic", ".avif"}
"""Cameras keep these beside a video. The last ones would open as videos."""
_VIDEO_SUFFIXES = names.CLIP_SUFFIXES | {suffix.upper() for suffix in names.CLIP_SUFFIXES}


def visible(folder: Path) -> list[Path]:
    found = (path.name for path in folder.iterdir() if not names.is_hidden(path.name))
    return [folder / name for name in names.in_order(found)]


def _is_clip(path: Path) -> bool:
    """A file with a clip's suffix is one even if it is damaged, so that it will be reported."""
    if (suffix := names.suffix_of(path.name)) in names.CLIP_SUFFIXES:
        return True
    if suffix in PREVIEW_SUFFIXES or not path.is_file():
        return False
    try:
        with path.open("rb") as file, open_video(file, OWN_FILES):
            return True
    except GesturedError as error:
        return error.code not in ("unsupported_format", "no_video")
    except OSError:
        return True


def clips_in(folder: Path, outer: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Videos, and folders of frames, at any depth. `outer` holds the folders that led here."""
    entries = visible(folder)
    files = [path for path in entries if not path.is_dir()]
    if names.are_frames([path.name for path in files]):
        beside = (folder.parent / path.stem for path in files)
        are_thumbnails = outer and all(
            any(Path(f"{stem}{suffix}").is_file() for suffix in ("", *_VIDEO_SUFFIXES))
            for stem in beside
        )
        if not are_thumbnails:
            yield folder
        return
    for path in entries:
        if not path.is_dir():
            if _is_clip(path):
                yield path
        elif path.resolve() not in outer:
            yield from clips_in(path, (*outer, folder.resolve()))
