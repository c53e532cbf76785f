"""Public data sets, as their publishers lay them out and split them."""

import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from gestured.cards import Source
from gestured.errors import InvalidRequestError
from gestured_training.data.recordings import NONE, Recording, Span, Split, tidy
from gestured_training.data.sheets import read_text

JESTER_FPS, NVGESTURE_FPS, IPN_FPS, CHALEARN_FPS = 12, 30, 30, 20
JESTER_LISTS: dict[str, Split] = {
    "train": "train",
    "validation": "validation",
    "test-answers": "test",
}
OFFICIAL: tuple[Split, ...] = ("train", "test")
IPN_LABELS = {
    "D0X": NONE,
    "B0A": "point_one_finger",
    "B0B": "point_two_fingers",
    "G01": "click_one_finger",
    "G02": "click_two_fingers",
    "G03": "throw_up",
    "G04": "throw_down",
    "G05": "throw_left",
    "G06": "throw_right",
    "G07": "open_twice",
    "G08": "double_click_one_finger",
    "G09": "double_click_two_fingers",
    "G10": "zoom_in",
    "G11": "zoom_out",
}


def _find(root: Path, pattern: str, depth: int = 2) -> Iterator[Path]:
    """Archives unpack with a folder or two around their contents."""
    return chain.from_iterable(
        sorted(root.glob("*/" * level + pattern)) for level in range(depth + 1)
    )


def _lines(path: Path, pattern: str) -> Iterator[re.Match[str]]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if line.strip() and not line.startswith("video,"):
            if not (match := re.match(pattern, line.strip())):
                raise InvalidRequestError(
                    f"{path}, line {number}, is not as its publisher wrote it."
                )
            yield match


def _frames(label: str, first: str | int, last: str | int, fps: float) -> Span:
    """Frames count from 1, and the last belongs to the gesture."""
    return Span(label, (int(first) - 1) / fps, int(last) / fps)


def jester(root: Path) -> list[Recording]:
    """`20bn-jester-v1/ID/00001.jpg`, and lists of `ID;Label`."""
    if not (frames := root / "20bn-jester-v1").is_dir():
        return []
    folders = root, root / "labels", root / "20bn-jester-download-package-labels" / "labels"
    recordings = []
    for name, split in JESTER_LISTS.items():
        lists = (
            folder / f"{prefix}{name}.csv" for folder in folders for prefix in ("jester-v1-", "")
        )
        if path := next(filter(Path.exists, lists), None):
            recordings += [
                Recording(frames / row[1], tidy(row[2]), fps=JESTER_FPS, split=split)
                for row in _lines(path, r"(\d+);(.+)")
            ]
    if not recordings:
        raise InvalidRequestError(f"{root} has Jester's frames but not its lists of labels.")
    return recordings


def nvgesture(root: Path) -> list[Recording]:
    """`Video_data/class_01/subject13_r0/sk_color.avi`, and lists that give each one's frames."""
    line = r"path:(\S+?(subject\d+)\S*) .*\bcolor:(\w+):(\d+):(\d+) .*label:(\d+)"
    return [
        Recording(
            path.parent / row[1] / f"{row[3]}.avi",
            spans=(
                Span(
                    f"class_{int(row[6]):02}",
                    int(row[4]) / NVGESTURE_FPS,
                    int(row[5]) / NVGESTURE_FPS,
                ),
            ),
            person=row[2],
            split=split,
            only_spans=True,
        )
        for split in OFFICIAL
        for name in [f"nvgesture_{split}_correct_cvpr2016"]
        for path in [*_find(root, f"{name}_v2.lst", 1), *_find(root, f"{name}.lst", 1)][:1]
        for row in _lines(path, line)
    ]


def ipn_hand(root: Path) -> list[Recording]:
    """Continuous recordings, as folders of frames or as `.avi`, with `Annot_TrainList.txt`."""
    spans: defaultdict[tuple[str, Split], list[Span]] = defaultdict(list)
    for split in OFFICIAL:
        for path in list(_find(root, f"Annot_{split.title()}List.txt"))[:1]:
            for row in _lines(path, rf"([^,]+),({'|'.join(IPN_LABELS)}),\d+,(\d+),(\d+)"):
                # Some downloads spell the "#" in these names as "_".
                video = spans[row[1].replace("#", "_"), split]
                video.append(_frames(IPN_LABELS[row[2]], row[3], row[4], IPN_FPS))
    if not spans:
        return []
    # Frames win over videos: the labels count them, and a few videos have extra ones.
    media = chain(_find(root, "*_*_*_*.avi"), filter(Path.is_dir, _find(root, "*_*_*_*")))
    paths = {path.name.removesuffix(".avi").replace("#", "_"): path for path in media}
    return [
        Recording(
            paths.get(name, root / name),
            spans=tuple(span for span in found if span.label != NONE),
            person="_".join(name.split("_")[:2]).lower(),
            fps=IPN_FPS,
            split=split,
        )
        for (name, split), found in spans.items()
    ]


def chalearn(root: Path, scratch: Path) -> list[Recording]:
    """`Sample00001_color.mp4` and `_data.mat`, zipped or not, in folders named by split."""
    files = {path: path for path in _find(root, "Sample*_data.mat")}
    for path in _find(root, "Sample*.zip", 1):
        if not path.with_suffix("").is_dir():
            with zipfile.ZipFile(path) as archive:
                wanted = [n for n in archive.namelist() if n.endswith(("_color.mp4", "_data.mat"))]
                unpacked = [Path(archive.extract(name, scratch / "chalearn")) for name in wanted]
            files |= {file: path for file in unpacked if file.suffix == ".mat"}
    recordings = []
    for file, origin in files.items():
        from scipy.io import loadmat

        video = loadmat(file, simplify_cells=True)["Video"]
        fps = float(video.get("FrameRate", CHALEARN_FPS))
        marks = [m for m in np.atleast_1d(video.get("Labels", [])) if len(m.get("Name", ""))]
        spans = sorted(
            (_frames(tidy(m["Name"]), m["Begin"], m["End"], fps) for m in marks),
            key=lambda s: s.start_s,
        )
        folder = str(origin.relative_to(root)).lower()
        split: Split = (
            "test" if "test" in folder else "validation" if "valid" in folder else "train"
        )
        if spans:  # the challenge's test samples were published without labels
            colour = file.with_name(file.name.replace("_data.mat", "_color.mp4"))
            recordings.append(Recording(colour, spans=tuple(spans), split=split, only_spans=True))
    return recordings


def read_public(root: Path, scratch: Path) -> list[Recording]:
    """Empty if the folder is none of these."""
    readers: dict[str, Callable[[Path], list[Recording]]] = {
        "Jester (20BN-Jester V1), Materzynska et al., 2019": jester,
        "NVGesture, Molchanov et al., 2016": nvgesture,
        "IPN Hand, Benitez-Garcia et al., 2020": ipn_hand,
        "ChaLearn Multi-modal Gesture 2013, Escalera et al.": partial(chalearn, scratch=scratch),
    }
    for name, read in readers.items():
        if recordings := read(root):
            source = Source(name=name, licence="Its publishers' terms")
            return [replace(recording, source=source) for recording in recordings]
    return []


def six_classes(recordings: list[Recording], per_class: int = 200) -> list[Recording]:
    """MME-P3D's protocol: 200 gestures of six random classes from the training set, split 4:1.

    The paper shuffles gestures. This shuffles recordings, so that none is on both sides.
    """
    rng = np.random.default_rng(0)
    pool = [recording for recording in recordings if recording.split in (None, "train")]
    names = sorted({span.label for recording in pool for span in recording.spans})
    if len(names) < 6:
        raise InvalidRequestError("The six-class protocol needs marked gestures of six classes.")
    room = Counter(dict.fromkeys(rng.choice(names, 6, replace=False).tolist(), per_class))
    chosen: list[Recording] = []
    for index in rng.permutation(len(pool)):
        spans = []
        for span in pool[index].spans:
            room[span.label] -= 1
            if room[span.label] >= 0:
                spans.append(span)
        if spans:
            split: Split = "test" if len(chosen) % 5 == 4 else "train"
            chosen.append(replace(pool[index], spans=tuple(spans), split=split, only_spans=True))
    return chosen
