"""What is known about a recording before it is decoded."""

import hashlib
import re
import unicodedata
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from gestured.cards import InputSpec, Source
from gestured.errors import BadMediaError
from gestured.inputs.clips import Clip, open_clip
from gestured.inputs.limits import OWN_FILES
from gestured.inputs.pictures import View

NONE = "none"
Split = Literal["train", "validation", "test"]
FINGERPRINT_BYTES = 2**16


@dataclass(frozen=True)
class Span:
    label: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Recording:
    """A clip with one `label`, or a longer recording with `spans` and nothing between them."""

    path: Path
    label: str | None = None
    spans: tuple[Span, ...] = ()
    person: str | None = None
    fps: float | None = None
    mirrored: bool = False
    split: Split | None = None
    only_spans: bool = False
    """What lies between the spans is unknown, rather than no gesture."""
    rotate: int = 0
    source: Source | None = None
    """Whom a card credits for it."""

    @property
    def identity(self) -> tuple[object, ...]:
        """Everything that decides its pictures and their times."""
        turned = (self.rotate,) if self.rotate else ()
        return self.fingerprint, self.mirrored, self.fps, *turned

    def check_spans(self, last_s: float) -> None:
        """`last_s` is the time of its last frame."""
        if self.spans and (start := self.spans[-1].start_s) > last_s:
            raise BadMediaError(
                f"it ends at {last_s:.1f} s, before its last label starts, at {start:g} s. "
                "Times are in seconds."
            )

    @property
    def labels(self) -> set[str]:
        return {self.label} if self.label else {span.label for span in self.spans}

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the content, wherever it is moved, without reading all of it."""
        files = sorted(self.path.iterdir()) if self.path.is_dir() else [self.path]
        files = [file for file in files if file.is_file()]
        digest = hashlib.blake2b(str([f.stat().st_size for f in files]).encode(), digest_size=8)
        for path in files[:: max(1, len(files) // 2)]:
            with path.open("rb") as file:
                digest.update(file.read(FINGERPRINT_BYTES))
                file.seek(max(0, path.stat().st_size - FINGERPRINT_BYTES))
                digest.update(file.read())
        return digest.hexdigest()


def tidy(text: str) -> str:
    """A name without the differences of case, spacing and Unicode form that nobody means."""
    words = " ".join(unicodedata.normalize("NFKC", text).split()).lower()
    return "".join(letter for letter in words if unicodedata.category(letter) != "Cc")


def tidy_person(text: str) -> str:
    """A spreadsheet turns 007 into 7 or 7.0, and that is still the same person."""
    return re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", tidy(text))


def open_recording(recording: Recording, spec: InputSpec) -> AbstractContextManager[Clip]:
    view = View(recording.mirrored, rotate=recording.rotate)
    return open_clip(recording.path, spec, view, OWN_FILES, recording.fps)
