import io
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from gestured.errors import GesturedError
from gestured_training.data import targets
from gestured_training.data.cache import Cache
from gestured_training.data.discover import find_recordings
from gestured_training.data.labels import Labels
from gestured_training.data.public import six_classes
from gestured_training.data.recordings import Recording, Span
from gestured_training.data.sheets import read_sheet
from gestured_training.data.splits import assign_splits
from gestured_training.data.windows import Draws, Windows, examples_in
from gestured_training.evaluate import judge_all
from gestured_training.recipe import load_recipe
from gestured_training.render.gestures import GESTURES
from gestured_training.render.scene import Scene
from gestured_training.tracked.observed import Shards
from loadtests import footage
from tests.helpers import SAMPLE

CLEAN = "path,label,person,start_s,end_s\nclips/a.mp4,wave,7,1.5,62\nclips/b.mp4,push,ann,,\n"
FORMS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1.5", "1,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "exponents": CLEAN.replace("62", "6.2E+01"),
    "capitals": CLEAN.upper(),
    "title and blank rows": "Gestures; March,,\n\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
    "spaces": CLEAN.replace(",", " , ").replace("_s", " (s)"),
    "Windows paths": CLEAN.replace("clips/a", "clips\\a").replace(
        "clips/b", "C:\\Users\\x\\clips\\b"
    ),
    "start and end": CLEAN.replace("_s", ""),
    "begin time": CLEAN.replace("start_s", "Begin Time").replace("end_s", "End Time"),
    "milliseconds": CLEAN.replace("_s", " (ms)").replace("1.5,62", "1500,62000"),
    "leading zeros and clock times": CLEAN.replace(",7,", ",007,").replace("62", "1:02"),
}


def write(path, content=b""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def frame_folder(folder, name="{:05}.jpg"):
    for number, data in enumerate(footage.drive(("wave",)).jpegs[10:30], 1):
        write(folder / name.format(number), data)


@pytest.fixture
def sheet(tmp_path):
    for name in "ab":
        write(tmp_path / "clips" / f"{name}.mp4")
    return lambda text: read_sheet(write(tmp_path / "clips.csv", text))


@pytest.mark.parametrize("form", FORMS)
def test_a_sheet_from_a_spreadsheet_reads_like_a_clean_one(sheet, tmp_path, form):
    assert sheet(FORMS[form]) == [
        Recording(tmp_path / "clips/a.mp4", None, (Span("wave", 1.5, 62),), "7"),
        Recording(tmp_path / "clips/b.mp4", "push", person="ann"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("1.5", '"1,500"'), "line 2: start_s '1,500' could be thousands"),
        (CLEAN.replace("1.5", "1,5"), "line 2: more cells than headings"),
        (CLEAN.replace("b.mp4", "c.mp4"), "line 3: clips/c.mp4 does not exist"),
        (CLEAN.replace("62", "1"), "the end after the start"),
        (CLEAN + "clips/b.mp4,wave,ann,,\n", "line 4: an earlier row"),
        (CLEAN + "clips/a.mp4,push,7,3,4\n", "overlap at 3 s"),
        (CLEAN.replace("label", "class"), "no heading row"),
        (CLEAN.replace("_s", "_frame"), "counts frames"),
        ("path,label,rotate\nclips/a.mp4,wave,45", "write 0, 90"),
        (CLEAN.encode("utf-16"), "save it as CSV UTF-8"),
    ],
)
def test_an_ambiguous_sheet_names_the_cause(sheet, text, cause):
    with pytest.raises(GesturedError, match=cause):
        sheet(text)


def test_a_folder_per_class(tmp_path):
    frame_folder(tmp_path / "Wave" / "take1")
    for name in ("Wave/day2/a.mp4", "Wave/.DS_Store", "Wave/Thumbs.db", "push/b.mov", "README.md"):
        write(tmp_path / name)
    found = {(r.label, r.path.name) for r in find_recordings(tmp_path, tmp_path)}
    assert found == {("wave", "take1"), ("wave", "a.mp4"), ("push", "b.mov")}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("train/a/1 train/b/1 Val/a/1", [("validation", "a"), ("train", "a"), ("train", "b")]),
        ("a/train/1 a/test/1 b/train/1", [("test", "a"), ("train", "a"), ("train", "b")]),
        ("bus/1 test/1 train/1", [(None, "bus"), (None, "test"), (None, "train")]),
        ("bus/ann/1 train/ann/1", [(None, "bus"), (None, "train")]),
        ("train/a/1 val/a/1 test/1", "but these are not:.*test"),
    ],
)
def test_folders_named_for_splits(tmp_path, names, expected):
    for name in names.split():
        write(tmp_path / f"{name}.mp4")
    if isinstance(expected, str):
        with pytest.raises(GesturedError, match=f"(?s){expected}"):
            find_recordings(tmp_path, tmp_path)
    else:
        assert [(r.split, r.label) for r in find_recordings(tmp_path, tmp_path)] == expected


def test_a_zip_from_a_mac_keeps_its_labels_and_skips_sidecars(tmp_path):
    class Unflagged(zipfile.ZipInfo):
        def _encodeFilenameFlags(self):
            return self.filename.encode(), 0

    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        for label in ("cœur", "握る", "e\u0301lan"):
            for name in ("1.MOV", "1.AAE", "1.eaf", "1.jpg", "1.png"):
                archive.writestr(Unflagged(f"clips/{label}/{name}"), "<?xml version='1.0'?>")
    found = [(r.label, r.path.name) for r in find_recordings(path, tmp_path)]
    assert found == [("cœur", "1.MOV"), ("élan", "1.MOV"), ("握る", "1.MOV")]


def test_training_and_evaluation_both_refuse_times_past_the_end(tmp_path, catalog, cabin, hands):
    late = [Recording(SAMPLE, spans=(Span("swipe_left", 900, 1500),))]
    for attempt in (
        lambda: Cache(tmp_path, cabin.input, 1).decode(late),
        lambda: Shards(tmp_path, hands.input, 1).recordings(late),
        lambda: judge_all(catalog.engine, cabin, late),
    ):
        with pytest.raises(GesturedError, match="before its last label starts, at 900 s"):
            attempt()


def test_a_sheets_rotation_is_applied_and_cached_apart(sheet, tmp_path, cabin):
    rows = "path,label,rotate\nclips/a.mp4,wave,180\nclips/b.mp4,wave,\n"
    for name in "ab":
        write(tmp_path / f"clips/{name}.mp4", SAMPLE.read_bytes())
    turned, upright = (t.mapped() for t in Cache(tmp_path, cabin.input, 1).decode(sheet(rows)))
    assert np.array_equal(turned, upright[:, ::-1, ::-1])


@given(
    st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from("xy")), min_size=2),
    st.integers(0, 9),
)
def test_no_person_is_on_two_sides(clips, seed):
    recordings = [
        Recording(Path(str(n)), label, person=person) for n, (person, label) in enumerate(clips)
    ]
    sides = {(r.person, r.split) for r in assign_splits(recordings, 0.2, seed)}
    if len(people := {person for person, _ in clips}) > 1:
        assert len(sides) == len(people)
        assert {split for _, split in sides} == {"train", "validation"}


def test_only_labels_known_to_have_a_mirror_image_are_flipped():
    names = ["none", "swiping left", "swiping right", "point_left", "next", "leftover"]
    swaps = {"none": "none", "swiping left": "swiping right", "swiping right": "swiping left"}
    assert Labels.of(names, load_recipe("handformer-compact")).mirrors == swaps
    assert Labels.of(names, load_recipe("handformer-jester")).mirrors == swaps | {
        "next": "next",
        "leftover": "leftover",
    }


def test_a_window_is_named_for_its_latest_complete_stroke():
    strokes = [targets.annotated(span, (), 2.5) for span in (Span("a", 1, 1.5), Span("b", 3, 3.5))]
    answers = {
        end: targets.acceptable(strokes, end - 2.5, end) for end in (1.1, 1.4, 1.7, 3.1, 3.7, 6)
    }
    assert answers == {
        1.1: {"none"},
        1.4: {"none", "a"},
        1.7: {"a"},
        3.1: {"a"},
        3.7: {"b"},
        6: {"none"},
    }


@pytest.mark.parametrize("compress", [False, True])
def test_a_flip_swaps_the_label_with_the_motion(tmp_path, compress):
    recipe = load_recipe(
        "cabin", ["windows.sliding=0", "windows.offsets=[0]", "augment.probability=0"]
    )
    stroke = [np.roll(footage.drive().pictures[0], 6 * step, axis=1) for step in range(12)]
    path = write(tmp_path / "a.mp4", footage.h264(stroke, 12, (160, 120)))
    (take,) = Cache(tmp_path, recipe.input, 1, compress).decode([Recording(path, "swipe_left")])
    windows = Windows(
        examples_in(take, recipe, False), recipe, Labels.of(["swipe_left", "swipe_right"], recipe)
    )
    draws = [windows[0, seed] for seed in range(1, 13)]
    seen = {(int(draw.allowed.argmax()), draw.frames[..., 0].mean() > 128) for draw in draws}
    assert seen == {(0, True), (1, False)}


def test_hand_targets_follow_the_flow_through_flips_and_warps(tmp_path):
    recipe = load_recipe("cabin")
    takes = Cache(tmp_path, recipe.input, 1).render(range(6), True, ())
    labels = Labels.of(
        ["none", "push", "wave", *(f"swipe_{way}" for way in ("left", "right", "up", "down"))],
        recipe,
    )
    windows = Windows(
        [e for take in takes for e in examples_in(take, recipe, True)], recipe, labels
    )
    draws = [windows[index, seed] for index in range(len(windows)) for seed in (1, 2, 3, 4)]
    flow = np.concatenate([draw.frames[..., :2].mean((1, 2)) for draw in draws])
    speed = np.nan_to_num(np.concatenate([draw.hands[:, 5:7] for draw in draws]))
    assert all(np.corrcoef(flow[:, axis], speed[:, axis])[0, 1] > 0.3 for axis in (0, 1))


def test_unlabelled_stretches_supply_none_and_processes_share_an_epoch(tmp_path):
    recipe = load_recipe("cabin")
    path = write(tmp_path / "a.mp4", footage.h264(footage.drive().pictures[:1] * 144, 12, (64, 48)))
    (take,) = Cache(tmp_path, recipe.input, 1).decode(
        [Recording(path, spans=(Span("wave", 5, 7),))]
    )
    examples = examples_in(take, recipe, True)
    assert sorted((e.span.start_s, e.span.label) for e in examples) == [
        (0, "none"),
        (2.5, "none"),
        (5, "wave"),
        (7, "none"),
        (9.5, "none"),
    ]
    halves = []
    for rank in (0, 1):
        (draws := Draws(examples, recipe)).share(rank, 2)
        halves.append(set(draws))
    assert len(halves[0] | halves[1]) == 2 * len(draws) == 14


@pytest.mark.parametrize("gesture", GESTURES)
def test_strokes_stay_in_the_picture(gesture):
    shown = []
    for seed in range(40):
        scene = Scene(seed, [gesture], fps=12)
        (stroke,) = scene.strokes
        during = scene.hands[round(stroke.start_s * 12) : round(stroke.end_s * 12) + 1, 0, :, :2]
        inside = (during > 0) & (during < (scene.stage.width, scene.stage.height))
        shown.append(inside.all(axis=2).mean() > 0.5)
    assert np.mean(shown) >= 0.95  # a few people sit where no attempt fits


@pytest.mark.parametrize(
    ("gesture", "axis", "way"),
    [("swipe_left", 0, 1), ("swipe_right", 0, -1), ("swipe_up", 1, -1), ("swipe_down", 1, 1)],
)
def test_swipes_go_the_performers_way(gesture, axis, way):
    def travel(scene):
        tips = scene.hands[:, 0, 8, axis]
        return tips[int(scene.strokes[0].end_s * 12) + 1] - tips[int(scene.strokes[0].start_s * 12)]

    assert np.mean([way * travel(Scene(seed, [gesture], fps=12)) > 0 for seed in range(100)]) > 0.95


def test_the_renderer_is_seeded():
    first, again, other = (
        np.array(list(Scene(seed, ["wave"], size=(64, 48)).frames())) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first[0], other[0])


def summary(root, recipe):
    """What a reader found, once all of it has been decoded."""
    recordings, chosen = find_recordings(root, root / "scratch"), load_recipe(recipe)
    Cache(root / "scratch", chosen.input, 1, chosen.compress_cache).decode(recordings)
    return [
        (r.split, r.person, r.label or [(s.label, s.start_s, s.end_s) for s in r.spans])
        for r in recordings
    ]


@pytest.mark.parametrize("prefix", ["jester-v1-", "labels/"])
def test_jester(tmp_path, prefix):
    for number in (34870, 9223):
        frame_folder(tmp_path / "20bn-jester-v1" / str(number))
    lists = {
        "train": "34870;Drumming Fingers\n",
        "validation": "9223;Thumb Up\n",
        "test": "1\n",
        "labels": "Thumb Up\n",
    }
    for name, text in lists.items():
        write(tmp_path / f"{prefix}{name}.csv", text)
    assert summary(tmp_path, "handformer-jester") == [
        ("train", None, "drumming fingers"),
        ("validation", None, "thumb up"),
    ]


def test_nvgesture(tmp_path):
    for split, subject in (("train", 13), ("test", 2)):
        folder = f"./Video_data/class_03/subject{subject}_r0"
        write(tmp_path / folder / "sk_color.avi", footage.clip("wave"))
        line = f"path:{folder} depth:sk_depth:1:9 color:sk_color:15:60 duo_left:x:2:8 label:3\n"
        write(tmp_path / f"nvgesture_{split}_correct_cvpr2016_v2.lst", line)
    spans = [("class_03", 0.5, 2)]
    assert summary(tmp_path, "handformer-nvgesture") == [
        ("train", "subject13", spans),
        ("test", "subject2", spans),
    ]


def test_ipn_hand(tmp_path):
    frame_folder(tmp_path / "frames" / "1CM1_4_R_#229", "1CM1_4_R_#229_{:06}.jpg")
    write(tmp_path / "videos" / "1CV12_2_R__5.avi", footage.clip("wave"))
    write(
        tmp_path / "annotations/Annot_TrainList.txt",
        "1CM1_4_R_#229,D0X,1,1,3,3\n1CM1_4_R_#229,G05,8,4,15,12\n",
    )
    write(tmp_path / "annotations/Annot_TestList.txt", "1CV12_2_R_#5,G11,14,16,30,15\n")
    assert summary(tmp_path, "handformer-ipn") == [
        ("train", "1cm1_4", [("throw_left", 0.1, 0.5)]),
        ("test", "1cv12_2", [("zoom_out", 0.5, 1)]),
    ]


def test_chalearn(tmp_path):
    def marks(*rows):
        table = np.array(list(rows), [("Name", object), ("Begin", object), ("End", object)])
        savemat(
            file := io.BytesIO(), {"Video": {"NumFrames": 80, "FrameRate": 20, "Labels": table}}
        )
        return file.getvalue()

    write(tmp_path / "validationdata/Sample00410/Sample00410_color.mp4", footage.clip("wave"))
    write(tmp_path / "validationdata/Sample00410/Sample00410_data.mat", marks(("ok", 1, 20)))
    with zipfile.ZipFile(write(tmp_path / "training1" / "Sample00001.zip"), "w") as archive:
        archive.writestr("Sample00001_color.mp4", footage.clip("wave"))
        archive.writestr("Sample00001_data.mat", marks(("vieniqui", 1, 10), ("basta", 21, 40)))
    assert summary(tmp_path, "mme-p3d-chalearn") == [
        ("validation", None, [("ok", 0, 1)]),
        ("train", None, [("vieniqui", 0, 0.5), ("basta", 1, 2)]),
    ]


def test_the_six_class_protocol():
    spans = tuple(Span(f"sign{n}", n, n + 1) for n in range(20))
    chosen = six_classes([Recording(Path(str(n)), spans=spans, split="train") for n in range(300)])
    counts = Counter(
        (span.label, recording.split) for recording in chosen for span in recording.spans
    )
    assert Counter((split, count) for (_, split), count in counts.items()) == {
        ("train", 160): 6,
        ("test", 40): 6,
    }
