import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from gestured.engines.embedded import EmbeddedEngine
from gestured.errors import GesturedError
from gestured.inputs.clips import open_clip
from gestured.reference import pattern
from gestured.repository import find_release, shipped_repository
from gestured_export import graphs, int8
from gestured_export.release import export
from gestured_training.checkpoints import VALIDATION_WINDOWS, Checkpoint
from gestured_training.data.recordings import Recording
from tests.helpers import publish_again, real_data


@pytest.fixture
def models(tmp_path):
    return shutil.copytree(shipped_repository(), tmp_path / "repository" / "models")


def run_of(name, folder, windows=None):
    """A run that holds a shipped model's weights, which also shows that format 1 opens."""
    checkpoint = Checkpoint.load(find_release(name, None))
    checkpoint.save(folder)
    np.save(
        folder / VALIDATION_WINDOWS,
        pattern(checkpoint.card.input)[None] if windows is None else windows,
    )
    return folder


def contents(models):
    return {path: path.is_file() and path.read_bytes() for path in models.parent.rglob("*")}


def test_a_graph_that_is_wrong_in_a_batch_is_not_published(models, tmp_path, monkeypatch):
    class Leaky(torch.nn.Module):
        def __init__(self, inner):
            super().__init__()
            self.inner = inner

        def forward(self, rows):
            return self.inner(rows).cumsum(0) if rows.dtype == torch.float16 else self.inner(rows)

    write = graphs.write_torchscript
    monkeypatch.setattr(
        graphs, "write_torchscript", lambda module, *rest: write(Leaky(module), *rest)
    )
    before = contents(models)
    with pytest.raises(GesturedError, match="at batch size 3"):
        export(run_of("cabin", tmp_path), "cabin", models, "torchscript", force=True)
    assert contents(models) == before


def test_a_graph_that_overflows_in_fp16_is_not_given_to_gpus(models, tmp_path, capsys):
    """Each weight fits in FP16, and in FP32 the two changes cancel."""
    checkpoint = Checkpoint.find("cabin")
    with torch.no_grad():
        for name in checkpoint.network.output_names():
            checkpoint.network.get_parameter(name).mul_(30_000)
        checkpoint.network.temperature.mul_(30_000)
    checkpoint.save(tmp_path)
    export(tmp_path, "large", models)
    assert "In FP16 the head overflows" in capsys.readouterr().err
    configs = sorted(models.glob("large.*/configs/gpu.pbtxt"))
    assert ["fp16" in config.read_text() for config in configs] == [True, False]


def test_a_release_that_is_clearly_worse_is_refused_unless_forced(models, tmp_path):
    checkpoint = Checkpoint.find("cabin")
    with torch.no_grad():
        next(checkpoint.network.encoder.parameters()).mul_(0.01)
    checkpoint.save(tmp_path)
    before = contents(models)
    with pytest.raises(GesturedError, match=r"Beside cabin.1, it gets \d+ of 45 checks right"):
        export(tmp_path, "cabin", models, share=5)
    with pytest.raises(GesturedError, match="--share needs a release of other"):
        export(tmp_path, "other", models, share=5)
    assert contents(models) == before
    card, _ = export(tmp_path, "cabin", models, "torchscript", share=5, force=True)
    assert (card.version, card.trial.share) == (2, 5)


@pytest.mark.parametrize("moves", range(5))
def test_an_interrupted_publication_leaves_the_repository_as_it_was(models, monkeypatch, moves):
    steps = iter(range(99))

    def interrupting(original):
        def move(source, target):
            result = original(source, target)
            if next(steps) == moves:
                raise KeyboardInterrupt
            return result

        return move

    for name in ("rename", "replace"):
        monkeypatch.setattr(Path, name, interrupting(getattr(Path, name)))
    before = contents(models)
    with pytest.raises(KeyboardInterrupt):
        publish_again("cabin", models, 1)
    assert contents(models) == before


def test_what_a_killed_export_left_is_cleared_by_the_next(models):
    shutil.copytree(models / "cabin.1.encoder", models / "cabin.2.encoder")
    (models.parent / ".models.staging" / "cabin.2.head").mkdir(parents=True)
    assert publish_again("cabin", models, 1)[1].version == 2
    assert "cabin.2.encoder" in (models / "cabin.2.encoder" / "config.pbtxt").read_text()
    assert list(models.parent.iterdir()) == [models]


@pytest.mark.parametrize("name", ["../x", "a.b", ""])
def test_a_name_cannot_be_a_path(models, tmp_path, name):
    with pytest.raises(GesturedError, match="name"):
        export(tmp_path, name, models)


def test_int8_is_checked_on_real_clips_and_loads_no_telemetry(models):
    engine = EmbeddedEngine(models, int8=False)
    card = next(card for card in engine.list_releases().values() if card.name == "signs")
    clips = [
        Recording(path, path.parent.name) for path in sorted(real_data("signs").glob("*/00[13]_*"))
    ]
    windows = []
    for recording in clips[::2]:
        with open_clip(recording.path, card.input) as clip:
            frames, order = clip.window()
        windows.append(frames[order])
    int8.write_int8(models, card, engine, np.array(windows))
    assert int8.check_int8(models, card, clips).agreement == 1
    with pytest.raises(GesturedError, match="needs 30 clips"):
        int8.check_int8(models, card, clips[:2])

    code = f"""
import sys, pathlib
sys.addaudithook(lambda event, _: event.startswith(("socket.", "os.fork")) and print(event))
from gestured.engines.embedded import EmbeddedEngine
EmbeddedEngine(pathlib.Path({str(models)!r})).list_releases()
loaded = [name for name, module in sys.modules.items() if module]
print("openvino" in loaded, [name for name in loaded if name.startswith("openvino_telemetry")])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True []\n"

    int8.write_int8(models, card, engine, np.full_like(windows, 128))
    with pytest.raises(GesturedError, match="Export without --int8"):
        int8.check_int8(models, card, clips)
