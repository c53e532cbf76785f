import errno
import json
import os
import shutil
import subprocess

import httpx
import pytest
import torch
from safetensors.torch import load_file

from gestured.cards import Source
from gestured.repository import shipped_repository
from gestured_training.checkpoints import Checkpoint
from gestured_training.credits import OWN_CLIPS
from gestured_training.fit import Hardware
from gestured_training.recipe import load_recipe
from gestured_training.train import Plan, train
from loadtests import footage
from loadtests.processes import Gateway, wait_for
from tests.helpers import cli, command

TINY = ["input.width=32", "input.height=32", "model.depths=[1,1,1,1]", "optimiser.batch_size=4"]


def settings(*more):
    return [part for setting in (*TINY, *more) for part in ("--set", setting)]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("data"), ["path,label,person"]
    for person in range(3):
        for label in ("swipe_left", "wave"):
            (folder / f"{person}{label}.mp4").write_bytes(footage.clip(label, person))
            rows.append(f"{person}{label}.mp4,{label},{person}")
    (folder / "clips.csv").write_text("\n".join(rows))
    return folder


def test_a_killed_run_resumes_to_the_same_weights(data, tmp_path):
    def arguments(run, epochs=30):
        changes = settings(f"optimiser.epochs={epochs}", "windows.repeats=2")
        return (
            "train",
            "handformer-compact",
            "--data",
            data,
            "--out",
            tmp_path / run,
            "--cores",
            1,
            *changes,
        )

    with subprocess.Popen(command(*arguments("whole"))) as whole:
        with subprocess.Popen(
            command(*arguments("broken")), stderr=subprocess.PIPE, text=True
        ) as broken:
            next(line for line in broken.stderr if line.startswith("Epoch 3/"))
            broken.kill()
        assert not (tmp_path / "broken" / "model.safetensors").exists()
        resumed = cli(*arguments("broken")).stderr
    assert whole.returncode == 0
    assert "Resuming" in resumed
    assert "Epoch 1/" not in resumed
    one, other = (load_file(tmp_path / run / "model.safetensors") for run in ("whole", "broken"))
    assert all(torch.equal(one[name], other[name]) for name in one)
    assert "Moved the earlier run" in cli(*arguments("whole", 1)).stderr
    kept = load_file(tmp_path / "whole" / "earlier" / "1" / "model.safetensors")
    assert all(torch.equal(one[name], kept[name]) for name in one)


def test_a_checkpoint_that_cannot_be_written_leaves_the_last(data, tmp_path, monkeypatch):
    recipe = load_recipe("handformer-compact", [*TINY, "optimiser.epochs=3"])
    plan, written = Plan(recipe, tmp_path, Hardware(1, devices=1), data), []

    def fill_disk(descriptor):
        written.append(descriptor)
        if len(written) == 2:
            os.ftruncate(descriptor, 100)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_disk)
        with pytest.raises(OSError, match="No space"):
            train(plan)
    assert torch.load(tmp_path / "resume.ckpt", weights_only=True)["epoch"] == 0
    assert not list(tmp_path.glob("*.partial"))
    assert train(plan)


def test_a_card_credits_the_data_that_was_given(data, tmp_path):
    def credited(recipe, sheet, base=None):
        chosen = load_recipe(recipe, ["optimiser.epochs=1", "render.scenes=0"])
        train(Plan(chosen, tmp_path / recipe, Hardware(1, devices=1), sheet, base))
        return Checkpoint.load(tmp_path / recipe).card.trained_on

    assert credited("signs", data) == (OWN_CLIPS,)
    heading, *rows = (data / "clips.csv").read_text().splitlines()
    rows = [f"{data}/{row},Our lab,CC0" for row in rows]
    (sheet := tmp_path / "credited.csv").write_text("\n".join([f"{heading},Credit,License", *rows]))
    cabin = Checkpoint.find("cabin")
    ours = Source(name="Our lab", licence="CC0")
    assert credited("cabin", sheet, cabin) == (*cabin.card.trained_on, ours)


def test_unreadable_clips_are_all_named_before_training(data, tmp_path):
    broken = shutil.copytree(data, tmp_path / "data")
    (broken / "0wave.mp4").write_bytes(b"")
    (broken / "2wave.mp4").write_bytes(footage.clip("wave")[:5000])
    said = cli(
        "train", "handformer-compact", "--data", broken, "--out", tmp_path / "run", ok=False
    ).stderr
    assert "0wave.mp4: The clip is empty" in said
    assert "2wave.mp4: The MP4" in said
    assert "Epoch" not in said


def test_two_processes_share_the_training(data, tmp_path):
    changes = settings("optimiser.epochs=2", "windows.repeats=4")
    said = cli(
        "train", "handformer-compact", "--data", data, "--out", tmp_path, "--devices", 2, *changes
    ).stdout
    assert said.count("Held-out accuracy") == 1
    # 16 draws an epoch, in two batches of four on each process.
    assert torch.load(tmp_path / "resume.ckpt", weights_only=True)["global_step"] == 4


def test_leave_one_person_out(data, tmp_path):
    changes = settings("optimiser.epochs=1")
    folds = json.loads(
        cli(
            "crossvalidate",
            "handformer-compact",
            "--data",
            data,
            "--out",
            tmp_path,
            "--json",
            *changes,
        ).stdout
    )
    assert (list(folds["people"]), folds["pooled"]["clips"]) == (["0", "1", "2"], 6)
    assert len(Checkpoint.load(tmp_path / "fold-1").trained_clips) == 2


def test_a_fine_tuned_model_reaches_a_running_service(tmp_path):
    for label, gesture in (("Next", "swipe_left"), ("hello", "wave")):
        (tmp_path / "mine" / label).mkdir(parents=True)
        for seed in range(5):
            (tmp_path / "mine" / label / f"{seed}.mp4").write_bytes(footage.clip(gesture, seed))
    quick = "--replace", "--set", "render.scenes=20", "--set", "optimiser.epochs=14"
    assert (
        "Held-out accuracy"
        in cli("train", "--from", "cabin", "--data", "mine", *quick, cwd=tmp_path).stdout
    )
    models = shutil.copytree(shipped_repository(), tmp_path / "models")
    refused = cli("export", "runs/mine", "--name", "cabin", "--to", models, ok=False, cwd=tmp_path)
    assert "loses the labels push, swipe_down" in refused.stderr
    with Gateway("--models", models) as gateway:
        cli("export", tmp_path / "runs" / "mine", "--name", "mine", "--to", models)

        def answer(gesture):
            return (
                httpx.post(
                    f"{gateway.url}/v1/classify?model=mine", content=footage.clip(gesture, 9)
                )
                .json()
                .get("label")
            )

        assert wait_for(lambda: answer("wave")) == "hello"
        assert (answer("swipe_left"), answer("none")) == ("next", "none")
    scored = cli(
        "evaluate", "mine", "--models", models, "--data", "mine", "--json", cwd=tmp_path
    ).stdout
    assert (json.loads(scored)["left_out"], json.loads(scored)["clips"]["clips"]) == (8, 2)
