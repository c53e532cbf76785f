"""Training a model that tracks hands."""

import shutil

import httpx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gestured.inputs.clips import open_clip
from gestured.recognition import clips, jobs
from gestured.repository import shipped_repository
from gestured.stages import GEOMETRY
from gestured.tracking.observer import AMOUNT, EXTENT, FOCUS, POINTS, SEEN
from gestured_export.release import export
from gestured_training.data.labels import Labels
from gestured_training.evaluate import open_model
from gestured_training.fit import Hardware
from gestured_training.models import build_any
from gestured_training.recipe import load_recipe
from gestured_training.render.performer import Stroke
from gestured_training.tracked.batches import STEPS, Batches
from gestured_training.tracked.chance import BatchDice
from gestured_training.tracked.observed import Observed, Shards
from gestured_training.tracked.targets import PULSE_S, answers_for
from gestured_training.tracked.variation import vary_batch
from gestured_training.train import Plan, train
from loadtests import footage
from loadtests.processes import ROOT, Gateway, wait_for
from tests.helpers import assert_config_matches_graph, cli, triton_with_gpu_configs

SAMPLE = ROOT / "samples" / "swipe_left.mp4"
TINY = ["render.scenes=16", "render.skeletons=200", "render.per_epoch=16", "optimiser.epochs=2"]


@torch.inference_mode()
def test_serving_computes_what_training_does():
    """It works out fewer steps, and pads a clip with as many empty rows as it likes."""
    torch.manual_seed(0)
    recipe = load_recipe("hands")
    network, frames = build_any(recipe, 5).eval(), recipe.input.frames
    features = network.encode(torch.zeros(1, *recipe.input.frame_shape, dtype=torch.uint8)).shape[1]
    rows = torch.nn.functional.pad(torch.rand(2, 70, features + GEOMETRY), (0, 0, 2, 0))
    now, heading, so_far = network.every_step(rows[..., :-GEOMETRY], rows[..., -GEOMETRY:])
    for end in (5, 40, 72):
        padded = torch.nn.functional.pad(rows[:, :end], (0, 0, 80, 0))
        expected = torch.cat([now[:, end - 2].softmax(-1), heading[:, end - 2]], 1)
        assert torch.allclose(network.latest(padded[:, -frames:]), expected, atol=1e-4)
        assert torch.allclose(network.summary(padded), so_far[:, end - 2].softmax(-1), atol=1e-4)


@given(st.floats(0, 3), st.floats(0.2, 1), st.floats(0.7, 2), st.floats(0, 4))
def test_some_answer_is_always_right_and_a_repeated_stroke_is_two_pulses(start, length, gap, first):
    times = (first + np.arange(120) / 12).astype(np.float32)
    starts = start, start + length + gap
    strokes = [Stroke("swipe", at, at + length, at + length) for at in starts]
    now, so_far, due = answers_for(times, strokes, ["none", "swipe", "other"])
    assert now.any(axis=1).all()
    assert so_far.any(axis=1).all()
    assert not now[:, 2].any()
    for time in times[~now[:, 0]]:
        assert any(PULSE_S[0] - 1e-3 <= time - s.end_s <= PULSE_S[1] + 1e-3 for s in strokes)
    if first <= start:
        assert (np.diff(now[:, 0].astype(int)) < 0).sum() == 2
        assert due.any(axis=0).sum() == 2
        assert now[due.any(axis=1), 1].all()
        assert so_far[-1].tolist() == [False, True, False]


def crossing(steps, filmed):
    """A hand that goes to the picture's right, with a mark on the right of its patches."""
    times, shape = np.arange(steps, dtype=np.float32) / 12, np.random.default_rng(0).random((21, 3))
    truth = np.full((steps, 2, 21, 3), 9, np.float16)
    truth[:, 0] = 0.15 * shape + np.outer(np.linspace(-0.4, 0.4, steps), [1, 0, 0])[:, None]
    geometry = np.zeros((steps, GEOMETRY), np.float16)
    geometry[:, EXTENT], geometry[:, AMOUNT], geometry[:, SEEN] = (0.8, 0.5), 0.2, 1
    geometry[:, FOCUS] = truth[:, 0, 0] * (1, 1, 0) + (0, 0, 0.6)
    geometry[:, POINTS] = truth[:, 0].reshape(steps, -1)
    patches = np.full((steps, 48, 48, 3), 128, np.uint8)
    patches[:, 20:28, 32:38] = 255
    at = np.arange(steps) if filmed else np.full(steps, -1)
    strokes = (Stroke("swipe_left", 0.8, 1.4, 1.4),)
    return Observed(times, geometry, at, patches if filmed else None, filmed, strokes, truth)


@pytest.mark.parametrize("seed", range(3))
def test_a_varied_sequence_is_mirrored_in_all_its_parts_or_in_none(seed):
    recipe = load_recipe("hands")
    labels = Labels.of({"none", "swipe_left", "swipe_right"}, recipe)
    groups = [([crossing(30, True)], 20), ([crossing(40, False)], 20)]
    batch = Batches(recipe, labels, groups)[seed, 0]
    varied = vary_batch(BatchDice(40, torch.device("cpu"), seed), batch, labels.permutation)

    way = torch.where(varied.due.amax((1, 2)) == labels.names.index("swipe_left"), 1, -1)
    assert set(way.tolist()) == {-1, 1}
    assert (varied.now[..., 1] & batch.present).any(1).tolist() == (way == 1).tolist()
    assert varied.geometry.isfinite().all()
    assert not varied.geometry[~batch.present].any()
    last = varied.geometry[range(40), batch.present.sum(1) - 1]
    assert ((last - varied.geometry[:, 0])[:20, FOCUS.start].sign() == way[:20]).all()
    assert (varied.imitated[20:, :, 3].sum(1).sign() == way[20:]).float().mean() > 0.9
    real = batch.patch_rows < 40 * STEPS
    of_patches = way[batch.patch_rows[real] // STEPS]
    marked = (varied.patches[real] == 255).sum((1, 3)).argmax(1)
    for sign in (varied.gains[real, 0], varied.followed[real, 3], marked - 24):
        moved = sign != 0  # a slowed sequence repeats some steps
        assert moved.float().mean() > 0.8
        assert (sign.sign() == of_patches)[moved].all()
    assert varied.followed[~real].isnan().all()


def test_scenes_tracked_in_pytorch_are_those_tracked_by_onnx_runtime(tmp_path):
    spec, device = load_recipe("hands").input, "cuda" if torch.cuda.is_available() else "cpu"
    ours, theirs = (
        Shards(tmp_path / str(where), spec, 1).scenes(range(2), (), 1, where)
        for where in (device, None)
    )
    ours, theirs = (np.vstack([take.geometry for take in takes]) for takes in (ours, theirs))
    seen = (ours[:, SEEN] > 0) & (theirs[:, SEEN] > 0)
    assert seen.sum() >= 0.9 * theirs[:, SEEN].sum() > 10
    assert np.median(np.abs(ours - theirs)[seen, POINTS]) < 0.005


def test_each_epoch_draws_other_batches(tmp_path, monkeypatch):
    drawn, draw = [], Batches.__getitem__
    monkeypatch.setattr(
        Batches, "__getitem__", lambda *given: drawn.append(draw(*given)) or drawn[-1]
    )
    recipe = load_recipe("hands", [*TINY, "render.scenes=2"])
    train(Plan(recipe, tmp_path, Hardware(1, devices=1)))
    assert len({batch[0].numpy().tobytes() for batch in drawn}) == recipe.optimiser.epochs


def test_from_training_to_serving_on_both_engines(tmp_path):
    train(Plan(load_recipe("hands", TINY), run := tmp_path / "run", Hardware(1, devices=1)))
    others = shutil.ignore_patterns("hands*", "signs*")
    models = shutil.copytree(shipped_repository(), tmp_path / "models", ignore=others)
    export(run, "cabin", models, force=True)
    export(run, "script", models, "torchscript")
    assert not (models / "cabin").exists(), "the ensemble would answer from the old release"
    for folder in models.glob("cabin.2.*"):
        assert_config_matches_graph(folder)
    _, engine, card = open_model(str(run), None, None)
    with open_clip(SAMPLE, card.input) as clip:
        expected = dict(zip(card.labels, jobs.run(engine, clips.classify(card, clip)), strict=True))

    with (
        triton_with_gpu_configs(models) as triton,
        Gateway("--models", models) as embedded,
        Gateway("--triton", triton.grpc) as remote,
    ):
        for gateway, name in ((embedded, "cabin"), (remote, "cabin"), (remote, "script")):
            url = f"{gateway.url}/v1/classify?model={name}"
            answer = httpx.post(url, content=SAMPLE.read_bytes(), timeout=60).json()
            assert answer["probabilities"] == pytest.approx(expected, abs=5e-3)
        assert "differ" not in cli("verify", "--triton", triton.grpc, ok=False).stdout
        cli("rollback", "cabin", "--to", models)
        wait_for(lambda: httpx.get(f"{remote.url}/v1/models").json()["models"][0]["version"] == 3)
    assert (models / "cabin" / "config.pbtxt").exists()


def test_fine_tuning_hands_keeps_its_labels(tmp_path, hands):
    (tmp_path / "mine" / "hello").mkdir(parents=True)
    for seed in range(3):
        (tmp_path / "mine" / "hello" / f"{seed}.mp4").write_bytes(footage.clip("wave", seed))
    quick = [part for setting in TINY for part in ("--set", setting)]
    cli("train", "--from", "hands", "--data", "mine", "--replace", *quick, cwd=tmp_path)
    _, engine, card = open_model(str(tmp_path / "runs" / "mine"), None, None)
    assert set(card.labels) == {*hands.labels, "hello"}
    with open_clip(SAMPLE, card.input) as clip:
        assert card.labels[jobs.run(engine, clips.classify(card, clip)).argmax()] == "swipe_left"
