"""Knowing how good a model is: evaluate, compare and explain."""

import json
import shutil
from itertools import product

import av
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from gestured.errors import GesturedError
from gestured.repository import shipped_repository
from gestured_training.checkpoints import Checkpoint
from gestured_training.confusion import draw_confusion
from gestured_training.metrics import score_clips
from gestured_training.thresholds import Cost, choose
from loadtests import footage
from tests.helpers import SAMPLE, cli


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    flags = "--plain", "--count", 5, "--size", 192, 144, "--fps", 12
    cli("render", folder, "--script", "wave,swipe_right", *flags)
    return folder


@pytest.mark.parametrize("model", ["cabin", "hands"])
def test_evaluate_scores_continuous_video_at_each_threshold(video, tmp_path, model):
    printed = cli("evaluate", model, "--data", video, "--out", tmp_path).stdout
    report = json.loads((tmp_path / "report.json").read_text())
    continuous, (own, lowest, *_, highest) = report["continuous"], report["thresholds"]
    assert (continuous["gestures"], report["clips"]["clips"]) == (10, 10)
    assert min(continuous["levenshtein_accuracy"], report["clips"]["accuracy"]) >= 0.6
    assert sum(own["missed"].values()) == continuous["missed"]
    assert sum(lowest["missed"].values()) < sum(highest["missed"].values())
    assert "Specificity" in printed
    assert (tmp_path / "confusion.png").read_bytes().startswith(b"\x89PNG")


def test_chosen_thresholds_are_exported_and_mistakes_have_times(tmp_path):
    """The sheet calls a wave nothing, so that only silence would suit it."""
    drive = footage.drive(("swipe_left", "wave"))
    (tmp_path / "drive.mp4").write_bytes(footage.h264(drive.pictures, footage.FPS, (320, 240)))
    (_, start, end), (_, waved, lowered) = drive.gestures
    (tmp_path / "clips.csv").write_text(
        f"path,label,start_s,end_s\ndrive.mp4,swipe_left,{start},{end}"
    )

    def evaluate(model, *flags):
        done = cli("evaluate", model, "--data", "clips.csv", "--json", *flags, cwd=tmp_path)
        return json.loads(done.stdout), done.stderr

    (mistake,) = evaluate("cabin")[0]["event_mistakes"]
    assert (mistake["kind"], mistake["label"]) == ("false", "wave")
    assert waved < mistake["time_s"] < lowered + 1
    report, said = evaluate("cabin", "--false-per-hour", 1)
    assert report["event_mistakes"] == []
    assert "cannot show a rate below" in said
    cli("export", "evaluation/run", "--name", "quiet", "--to", "served/models", cwd=tmp_path)
    assert evaluate("quiet", "--models", "served/models")[0]["event_mistakes"] == []


def test_thresholds_edited_in_a_runs_recipe_count(tmp_path, capsys):
    Checkpoint.find("cabin").save(tmp_path)
    recipe = yaml.safe_load((file := tmp_path / "recipe.yaml").read_text())

    def edited(**changes):
        file.write_text(yaml.safe_dump(recipe | changes))
        return Checkpoint.load(tmp_path).card.spotter

    assert edited(spotter={"threshold": 0.93}).threshold == 0.93
    assert edited(seed=5) == Checkpoint.find("cabin").card.spotter
    assert "the change to seed has no effect" in capsys.readouterr().err
    for thresholds, cause in (({"wav": 0.9}, "names wav"), ({"wave": 90}, "at most 1")):
        with pytest.raises(GesturedError, match=cause):
            edited(spotter={"label_thresholds": thresholds})


_COUNTS = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=2, max_size=2)


@given(st.lists(_COUNTS, min_size=3, max_size=3), st.integers(0, 6))
def test_no_other_thresholds_miss_less_within_the_rate(cabin, table, rate):
    names, tried = ("push", "wave"), (None, 0.5, 0.9)
    costs = [
        Cost(
            threshold=threshold,
            gestures=9,
            seconds=3600,
            missed={name: missed for name, (missed, _) in zip(names, row, strict=True)},
            false_events={name: false for name, (_, false) in zip(names, row, strict=True)},
            false_events_an_hour=0,
        )
        for threshold, row in zip(tried, table, strict=True)
    ]

    def totals(rows):
        return [sum(table[row][label][kind] for label, row in enumerate(rows)) for kind in (0, 1)]

    chosen = choose(cabin, costs, rate).label_thresholds
    missed, false = totals([tried.index(chosen.get(name)) for name in names])
    every = list(map(totals, product(range(3), repeat=2)))
    allowed = max(rate, min(false for _, false in every))
    assert false <= allowed
    assert missed == min(missed for missed, false in every if false <= allowed)
    assert chosen["swipe_down"] == cabin.spotter.label_thresholds["swipe_down"]


def test_compare_keeps_to_shared_labels_and_lists_what_changed(tmp_path):
    for label, shown in (("wave", "wave"), ("thumb_up", "thumb_up"), ("none", "thumb_down")):
        (tmp_path / label).mkdir()
        (tmp_path / label / "1.mp4").write_bytes(footage.clip(shown))
    found = json.loads(cli("compare", "cabin.1", "hands", "--data", tmp_path, "--json").stdout)
    assert (found["unshared"], found["first"]["clips"]["clips"]) == (1, 2)
    assert "thumb_up" in found["second"]["own_labels"]
    (change,) = found["changed"]
    assert (change["path"], change["second"]) == (str(tmp_path / "none" / "1.mp4"), "thumb_down")
    run = shipped_repository() / "cabin.1.head"
    assert "Answers that changed: 0" in cli("compare", "cabin", run, "--data", tmp_path).stdout


def test_labels_in_any_script_are_drawn_or_numbered(tmp_path, capsys):
    """A missing letter would be a warning, and so an error."""
    labels = ["привет", "γειά", "挥手", "\U000e0100\U00013000"]
    draw_confusion(score_clips(labels, [(label, label) for label in labels]), tmp_path / "c.png")
    said = capsys.readouterr().err
    assert f"#4 is {labels[3]}" in said
    assert labels[0] not in said


@pytest.mark.parametrize("model", ["cabin", "hands"])
def test_explain_says_why_an_event_did_or_did_not_fire(tmp_path, model):
    def explain(*flags):
        return cli("explain", SAMPLE, "--model", model, "--out", tmp_path / "a.mp4", *flags).stdout

    (event,) = map(
        json.loads, cli("detect", SAMPLE, "--model", model, "--json").stdout.splitlines()
    )
    assert f"{event['end_s']:.2f} s  swipe_left {event['confidence']:.2f}" in explain()
    assert "(needs 1.00): below its threshold" in explain("--threshold", 1)
    assert "not among the labels asked for" in explain("--label", "wave")
    with av.open(tmp_path / "a.mp4") as written, av.open(SAMPLE) as given:
        assert written.duration == pytest.approx(given.duration, rel=0.1)
    before = (tmp_path / "a.mp4").read_bytes()
    assert (
        "Choose another"
        in cli("explain", *[tmp_path / "a.mp4", "--out"], tmp_path / "a.mp4", ok=False).stderr
    )
    cli("explain", __file__, "--out", tmp_path / "a.mp4", ok=False)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_run_of_the_first_release_opens_as_it_was(tmp_path, capsys, cabin):
    for name in ("model.safetensors", "recipe.yaml"):
        shutil.copy(shipped_repository() / "cabin.1.head" / name, tmp_path)
    assert Checkpoint.load(tmp_path).card.spotter == cabin.spotter
    assert capsys.readouterr().err == ""
