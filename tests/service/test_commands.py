"""`gestured classify` and `gestured detect`, in this process and through a gateway."""

import csv
import json

import pytest

from loadtests import footage
from tests.helpers import SAMPLE, cli, ffmpeg

FORMULA = '=HYPERLINK("a";"b"),.mp4'


@pytest.fixture(params=["in process", "through a gateway"])
def where(request):
    return ["--server", request.getfixturevalue("gateway").url] * (request.param != "in process")


@pytest.fixture
def folder(tmp_path):
    jpegs = footage.drive(("wave",)).jpegs
    files = {
        "2.mp4": footage.clip("swipe_left"),
        "10.video": footage.clip("swipe_right"),
        FORMULA: b"not a video",
        **dict.fromkeys(("2.jpg", "10.jpg", "2.THM", "thumbs/2.jpg", "thumbs/2.mp4.jpg"), jpegs[0]),
        **dict.fromkeys(("2.AAE", "2.eaf", "._2.mp4", "notes.txt"), b"<?xml version='1.0'?>"),
        **{f"frames/{n}.jpg": jpeg for n, jpeg in enumerate(jpegs)},
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    return tmp_path


def test_a_folder_gives_a_row_for_every_clip(folder, where):
    result = cli("classify", ".", "gone.mp4", "--csv", *where, cwd=folder, ok=False)
    rows = list(csv.DictReader(result.stdout.splitlines()))
    assert [(row["file"], row["label"], row["error"][:12]) for row in rows] == [
        ("2.mp4", "swipe_left", ""),
        ("10.video", "swipe_right", ""),
        (f"'{FORMULA}", "", "This is not "),
        ("frames", "wave", ""),
        ("gone.mp4", "", "No such file"),
    ]
    assert f"{FORMULA}: This is not a video" in result.stderr


def test_detect_gives_a_line_for_every_event(tmp_path, where):
    (tmp_path / "a.mp4").write_bytes(footage.h264(footage.drive().pictures, 12, (320, 240)))
    ffmpeg("-i", tmp_path / "a.mp4", "-vf", "pad=640:240,transpose=cclock", tmp_path / "b.mp4")
    view = "--rotate", 90, "--crop", 0, 0, 0.5, 1, "--label", "wave", "--label", "swipe_left"
    printed = cli("detect", "b.mp4", "--json", *view, *where, cwd=tmp_path).stdout
    events = list(map(json.loads, printed.splitlines()))
    assert [(e["file"], e["sequence"], e["label"]) for e in events] == [
        ("b.mp4", 1, "swipe_left"),
        ("b.mp4", 2, "wave"),
    ]
    assert events[1]["hand"]["x"] < 0.5


def test_plain_lines_and_a_mistake_that_concerns_every_file(where):
    assert cli("classify", SAMPLE, *where).stdout.startswith(f"{SAMPLE}: swipe_left (")
    result = cli("detect", SAMPLE, SAMPLE, "--model", "x", *where, ok=False)
    assert (result.stdout, result.stderr.count("There is no model x")) == ("", 1)
