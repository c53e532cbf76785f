"""The clips, models and peers that the benchmarks use. Each is made once, and kept."""

import io
import os
import shutil
import subprocess
import sys
import sysconfig
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np

from gestured.inputs.clips import open_clip
from gestured.inputs.pictures import Picture
from gestured.repository import INT8_GRAPH, shipped_repository
from loadtests import footage
from loadtests.bench import HOME

PAPER = "handformer-jester"
GESTURES = ("swipe_left", "swipe_right", "swipe_up", "swipe_down", "wave", "push")
REAL_CLIPS = 6


def real_video() -> Path | None:
    """The folder of real video that docs/models.md describes."""
    return Path(folder) if (folder := os.environ.get("GESTURED_TEST_DATA")) else None


PAPER_HOME = HOME / ("paper-with-real" if real_video() else "paper")
RUN, WHOLE_GRAPH = PAPER_HOME / "run", PAPER_HOME / "whole.onnx"
MODELS = {"int8": PAPER_HOME / "models-int8", "fp32": PAPER_HOME / "models-fp32"}


@cache
def clips() -> list[bytes]:
    """Three seconds of 640x480 H.264 at 30 fps and 2 Mbit/s, with sensor noise.

    Half have B-frames, as encoders' defaults do. Half have none, as cameras' do.
    """
    HOME.mkdir(parents=True, exist_ok=True)
    for index, label in enumerate(GESTURES):
        if not (path := HOME / f"{label}.mp4").exists():
            scene, rng = footage.scene([label], 10 + index, fps=30), np.random.default_rng(index)
            pictures, stroke = list(scene.frames()), scene.strokes[0]
            chosen = np.arange(90) + max(0, round((stroke.start_s + stroke.end_s) * 15) - 45)
            large = (cv2.resize(pictures[i], (640, 480)) for i in chosen.clip(0, len(pictures) - 1))
            noisy = (
                np.asarray(cv2.add(p, rng.integers(0, 12, p.shape, np.uint8)), np.uint8)
                for p in large
            )
            path.write_bytes(footage.h264(noisy, 30, (640, 480), b="2M", bf=str(3 * (index % 2))))
    return [(HOME / f"{label}.mp4").read_bytes() for label in GESTURES]


@cache
def real_clips() -> list[bytes]:
    """The longest of the webcam clips, 640x480 at 30 fps. Each fills a window without repeats."""

    def frames(path: Path) -> int:
        with av.open(path) as container:
            return container.streams.video[0].frames

    paths = sorted(data.glob("ipn/*.mp4")) if (data := real_video()) else []
    return [path.read_bytes() for path in sorted(paths, key=frames)[-REAL_CLIPS:]]


def _fit_to_clips(run: Path) -> Picture:
    """Save a paper-size run with random weights, whose last layer tells the clips apart.

    Untrained, it would answer alike for every input, and agreement would prove nothing.
    """
    import torch

    from gestured_training.checkpoints import VALIDATION_WINDOWS, Checkpoint, card_for, network_for
    from gestured_training.data.labels import Labels
    from gestured_training.models.network import Network
    from gestured_training.recipe import load_recipe

    recipe, windows = load_recipe(PAPER), []
    for data in clips() + real_clips():
        with open_clip(io.BytesIO(data), recipe.input) as clip:
            frames, order = clip.window()
        windows.append(frames[order])
    torch.manual_seed(0)
    labels = Labels.of([f"class_{n:02}" for n in range(recipe.classes)], recipe)
    network, batch = network_for(recipe, labels), torch.tensor(np.array(windows))
    assert isinstance(network, Network)
    *body, last = network.head.children()
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([batch], network)
        features = torch.nn.Sequential(*body).eval()(network.eval().encode_windows(batch))
        assert isinstance(last, torch.nn.Linear)
        # Each clip is a class, and the answer is the nearest one, with some doubt.
        sharpness = 4 / torch.pdist(features).median() ** 2
        last.weight.zero_()[: len(batch)] = 2 * sharpness * features
        last.bias.fill_(-1000)[: len(batch)] = -sharpness * features.square().sum(1)
    run.mkdir(parents=True, exist_ok=True)
    np.save(run / VALIDATION_WINDOWS, batch[:2].numpy())
    Checkpoint(network, recipe, card_for(recipe, labels, network), frozenset()).save(run)
    return batch.numpy()


@cache
def models(precision: str) -> Path:
    """A repository with `cabin` and the paper-size model."""
    if not WHOLE_GRAPH.exists():
        import torch

        from gestured.engines.embedded import EmbeddedEngine
        from gestured_export import graphs, int8, release
        from gestured_training.checkpoints import Checkpoint

        windows = _fit_to_clips(RUN)
        for folder in MODELS.values():
            shutil.rmtree(folder, ignore_errors=True)
        card, _ = release.export(RUN, PAPER, MODELS["int8"])
        engine = EmbeddedEngine(MODELS["int8"])
        engine.list_releases()
        int8.write_int8(MODELS["int8"], card, engine, windows)
        shutil.copytree(MODELS["int8"], MODELS["fp32"], ignore=shutil.ignore_patterns(INT8_GRAPH))
        graphs.write_onnx(Checkpoint.load(RUN).network, torch.tensor(windows[:2]), WHOLE_GRAPH)
    ignore = shutil.ignore_patterns("signs*")
    shutil.copytree(shipped_repository(), MODELS[precision], ignore=ignore, dirs_exist_ok=True)
    return MODELS[precision]


@cache
def peer_python(requirements: str = "requirements.txt", version: str | None = None) -> Path:
    """A peer's own environment. Unless it needs another `version` of Python, it borrows ours for
    what they share, so that versions are equal."""
    wanted = Path(__file__).parent / "peers" / requirements
    home = HOME / wanted.stem
    installed, python = home / "installed.txt", home / "bin" / "python"
    if not installed.exists() or installed.read_text() != wanted.read_text():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        create = "venv", "--clear", "--no-project", "-p", version or sys.executable, home
        subprocess.run([*uv, *create], check=True)
        if not version:
            packages = Path(sysconfig.get_path("purelib", vars={"base": home}))
            (packages / "shared.pth").write_text(
                f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n"
            )
        pip = [sys.executable, "-m", "pip", "--python", str(python), "install", "--quiet"]
        subprocess.run([*pip, "-r", str(wanted)], check=True)
        shutil.copy(wanted, installed)
    return python
