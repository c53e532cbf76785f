"""Teaching a model gestures, without changing what it knows."""

import io
import re
import shutil
from dataclasses import replace
from functools import cache

import httpx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gestured.errors import GesturedError
from gestured.inputs.clips import open_clip
from gestured.recognition import clips, jobs
from gestured.recognition.decisions import Options
from gestured.repository import shipped_repository
from gestured.stages import GEOMETRY
from gestured_export.gate import check_against
from gestured_training.checkpoints import Checkpoint
from gestured_training.data.recordings import Recording
from gestured_training.evaluate import evaluate, open_model
from gestured_training.examples import Example, load_examples, save_examples
from gestured_training.models.lesson import Kernel
from gestured_training.render.shapes import FINGERS
from gestured_training.teaching.regression import regress
from gestured_training.teaching.report import describe
from gestured_training.teaching.teach import Request, teach
from loadtests import footage
from loadtests.processes import Gateway, wait_for
from tests.helpers import SAMPLE, cli, real_data, triton_with_gpu_configs

TAKES = 6
ROCK = "rock, paper"


def horns(performer, seconds=1.5):
    """A pose: the forefinger and the little finger."""
    shape = dict(zip(FINGERS, (0, 1, 1, 0), strict=True)) | {"thumb": 1}
    performer.move(performer.palm_at(*performer.spot(), **shape), 0.5)
    performer.wait(seconds, seconds)


def horns_for_long(performer):
    horns(performer, 8)


def rock(performer):
    """A movement: a fist, shaken up and down."""
    fist = dict.fromkeys(FINGERS, 1) | {"thumb": 1, "twist": 90}
    performer.move(performer.palm_at(*performer.spot(), **fist), 0.5)
    for beat in range(6):
        performer.move(performer.nudged(down=0.07 * (-1) ** beat), 0.18)


def right_handed(action):
    def act(performer):
        performer.use(-1)
        action(performer)

    return act


@cache
def film(seed, *script):
    actions = [step if isinstance(step, str) else right_handed(step) for step in script]
    return footage.h264(footage.scene(actions, seed).frames(), footage.FPS, (256, 192), crf="18")


def record(folder, label, action, seeds):
    (folder / label).mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        (folder / label / f"{seed}.mp4").write_bytes(film(seed, action))
    return folder


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teaching")
    record(folder / "mine", "horns", horns, range(TAKES))
    record(folder / "mine", ROCK, rock, range(TAKES))
    (folder / "said").write_text(
        cli("train", "--from", "hands", "--data", "mine", cwd=folder).stdout
    )
    return folder


opened = cache(open_model)


def ask(run, video):
    """The answer as a clip, and the events as a stream."""
    _, engine, card = opened(str(run), None, None)
    with open_clip(io.BytesIO(video), card.input) as clip:
        answer = card.labels[jobs.run(engine, clips.classify(card, clip)).argmax()]
        return answer, [e.label for e in jobs.run(engine, clips.detect(card, clip, Options()))]


def test_it_adds_a_pose_and_a_movement_and_keeps_its_own(home, hands):
    run = home / "runs" / "mine"
    card = Checkpoint.load(run).card
    assert set(card.labels) == {*hands.labels, "horns", ROCK}
    assert card.trained_on[:-1] == hands.trained_on
    change = re.search(r"Built-in gestures: .*\((\S+) points\)", (home / "said").read_text())
    assert float(change[1]) >= -2
    found = [
        (label, ask(run, film(seed, action)))
        for label, action in (("horns", horns), (ROCK, rock))
        for seed in range(20, 25)
    ]
    assert sum(answer == label for label, (answer, _) in found) >= 9, found
    assert sum(events == [label] for label, (_, events) in found) >= 8, found
    for label in ("swipe_left", "wave", "none"):
        assert ask(run, footage.clip(label)) == ask("hands", footage.clip(label))
    black = footage.h264(np.zeros((24, 48, 64, 3), np.uint8), 12, (64, 48))
    assert ask(run, black) == ("none", [])


def test_a_taught_gesture_fires_once_however_long_and_whatever_came_before(home):
    found = [
        ask(home / "runs" / "mine", film(seed, rock, "wave", horns_for_long, rock))[1]
        for seed in range(20, 23)
    ]
    assert all(events.count("horns") <= 1 for events in found), found
    assert found.count([ROCK, "wave", "horns", ROCK]) >= 2, found


def test_training_again_names_a_mislabelled_take_and_keeps_the_earlier_run(home, tmp_path):
    shutil.copytree(home, tmp_path, dirs_exist_ok=True)
    record(tmp_path / "mine", "horns", rock, [9])
    flags = "--from", "hands", "--data", "mine", "--drop", "Push", "--set", "spotter.threshold=0.8"
    said = cli("train", *flags, cwd=tmp_path).stdout
    assert f"9.mp4: labelled horns, but looks like {ROCK}" in said
    again, earlier = (Checkpoint.load(tmp_path / "runs/mine" / at).card for at in ("", "earlier/1"))
    assert set(earlier.labels) - set(again.labels) == {"push"}
    assert again.spotter.threshold == 0.8
    assert ask(tmp_path / "runs" / "mine", footage.clip("push")) == ("none", [])


def test_a_taught_model_can_be_taught_more_without_its_clips(home, tmp_path):
    data = record(tmp_path / "more", "hello", "wave", range(TAKES))
    base = Checkpoint.load(home / "runs" / "mine")
    result = teach(Request(base, data, run := tmp_path / "run", 1))
    assert any("hello is much like the built-in wave" in line for line in describe(result))
    assert [ask(run, film(0, action))[0] for action in (horns, rock, "wave")] == [
        "horns",
        ROCK,
        "hello",
    ]


def test_cabin_keeps_its_own_even_with_no_examples(home, tmp_path, cabin, monkeypatch):
    """As a release of the first format has none."""
    monkeypatch.setattr("gestured_training.teaching.teach.RENDERED_EACH", 4)
    base = replace(Checkpoint.find("cabin"), examples=())
    shutil.copytree(home / "mine" / ROCK, tmp_path / "mine" / ROCK)
    teach(Request(base, tmp_path / "mine", run := tmp_path / "run", 1))
    assert set(Checkpoint.load(run).card.labels) == {*cabin.labels, ROCK}
    assert ask(run, SAMPLE.read_bytes()) == ("swipe_left", ["swipe_left"])
    assert ask(run, film(0, rock)) == (ROCK, [ROCK])


@pytest.mark.parametrize(
    ("takes", "options", "cause"),
    [
        ({"horns": 1}, {}, "only one take of horns"),
        ({"none": 2}, {}, "no gesture to teach"),
        ({"horns": 2}, {"drop": ["pusj"]}, "--drop names pusj"),
        ({"push": 2}, {"drop": ["push"]}, "push is dropped, but has clips"),
    ],
)
def test_what_cannot_be_taught_is_named(tmp_path, takes, options, cause):
    for label, count in takes.items():
        record(tmp_path / "mine", label, horns, range(count))
    with pytest.raises(GesturedError, match=cause):
        teach(Request(Checkpoint.find("hands"), tmp_path / "mine", tmp_path / "run", 1, **options))


def test_it_is_served_by_both_engines_and_guards_its_name(home, tmp_path):
    others = shutil.ignore_patterns("cabin*", "signs*")
    models = shutil.copytree(shipped_repository(), tmp_path / "models", ignore=others)
    said = cli("export", home / "runs" / "mine", "--name", "hands", "--to", models)
    assert "FP32" not in said.stderr
    with (
        triton_with_gpu_configs(models) as triton,
        Gateway("--models", models) as embedded,
        Gateway("--triton", triton.grpc) as remote,
    ):
        for gateway in (embedded, remote):
            wait_for(lambda: "2" in httpx.get(f"{gateway.url}/v1/models").text)  # noqa: B023
            for wanted, fired in ((ROCK, [ROCK]), ("horns,wave", [])):
                asked = {"params": {"labels": wanted}, "content": film(0, rock), "timeout": 60}
                events = httpx.post(f"{gateway.url}/v1/detect", **asked).json()["events"]
                assert [event["label"] for event in events] == fired
    stored = b"".join(path.read_bytes() for path in (models / "hands.2.head").glob("*.*"))
    assert str(home).encode() not in stored

    for label, action in (("horns", rock), (ROCK, horns)):
        record(tmp_path / "swapped", label, action, range(TAKES))
    teach(Request(Checkpoint.find("hands"), tmp_path / "swapped", tmp_path / "run", 1))
    with pytest.raises(GesturedError, match="for horns it gets 0 of 6 checks right, down from 6"):
        check_against(models / "hands.2.head", Checkpoint.load(tmp_path / "run"))


def test_real_gestures_from_few_clips(tmp_path):
    air, held_out = real_data("air"), []
    for label in ("grab", "finger_heart"):
        takes = sorted((air / label).iterdir())
        (tmp_path / "mine" / label).mkdir(parents=True)
        for take in takes[::2]:
            shutil.copy(take, tmp_path / "mine" / label)
        held_out += [Recording(take, label) for take in takes[1::2]]
    teach(Request(Checkpoint.find("hands"), tmp_path / "mine", run := tmp_path / "run", 1))
    _, engine, card = open_model(str(run), None, None)
    assert evaluate("", engine, card, held_out, frozenset(), sweep=False).clips.accuracy >= 0.9
    for name in ("classroom.mp4", "signing-please.mkv", "signing-sorry.mkv", "signing-thanks.mkv"):
        assert ask(run, real_data(f"everyday/{name}").read_bytes())[1] == [], name


@given(st.integers(0, 2**32), st.lists(st.integers(1, 70), min_size=1, max_size=5))
def test_stored_examples_are_close_and_name_no_file(tmp_path_factory, hands, seed, lengths):
    rng, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "examples.npz"
    size = hands.feature_shape[0] + GEOMETRY
    parts = tuple(rng.normal(size=(length, size)).astype(np.float16) for length in lengths)
    save_examples(
        path, [Example("ж", parts, "a", "b", "secret"), Example("none", parts[:1])], hands
    )
    first, _ = load_examples(path, hands)
    assert (first.label, first.clip, first.group, first.name) == ("ж", "a", "b", "")
    errors = np.abs(np.concatenate(first.parts) - np.concatenate(parts))
    assert errors[:, -GEOMETRY:].max() < 3e-3
    assert errors.max() < 0.2


@given(st.integers(0, 2**32))
def test_held_out_scores_are_those_of_a_fit_without_the_fold(seed):
    generator = torch.Generator().manual_seed(seed)
    points, targets, care = (torch.rand(30, size, generator=generator) for size in (6, 2, 2))
    kernel, folds = Kernel([1, 1], [0.5, 0.5]), torch.arange(30) % 3
    held_out = regress(kernel, points, targets, care, folds, torch.arange(30)).held_out
    rest = [tensor[folds != 1] for tensor in (points, targets, care, folds)]
    without = regress(kernel, *rest, torch.arange(20))
    expected = kernel(points[folds == 1], without.centres) @ without.weights
    assert torch.allclose(held_out[folds == 1], expected, atol=1e-3)
