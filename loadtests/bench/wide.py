"""Every interface, on small input and on large."""

import io
import itertools
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import httpx
import numpy as np

import gestured
from gestured.client import Client, pb
from gestured.repository import shipped_repository
from gestured_export.release import export
from gestured_training.checkpoints import VALIDATION_WINDOWS, Checkpoint, card_for, network_for
from gestured_training.data.cache import Cache
from gestured_training.data.labels import Labels
from gestured_training.data.recordings import Recording
from gestured_training.data.windows import Windows, examples_in
from gestured_training.echoes import simulate
from gestured_training.recipe import load_recipe
from loadtests import footage
from loadtests.bench import HOME, Figure, materials
from loadtests.bench.measuring import median_ms, over_http
from loadtests.processes import Gateway, wait_for

UNTRAINED = ("mme-p3d-compact", "mme-p3d-chalearn", "ultrasound-lstm", "ultrasound-cnn")
USUAL = HOME / "swipe_left.mp4"


def _derived(name: str, before: str, after: str) -> Path:
    if not (path := HOME / name).exists():
        subprocess.run(
            ["ffmpeg", "-v", "error", *before.split(), "-i", USUAL, *after.split(), path],
            check=True,
        )
    return path


def _export_untrained(models: Path) -> Iterator[Figure]:
    for name in UNTRAINED:
        recipe, run = load_recipe(name), HOME / "untrained"
        labels = Labels.of(map(str, range(recipe.classes)), recipe)
        network = network_for(recipe, labels).eval()
        run.mkdir(exist_ok=True)
        np.save(
            run / VALIDATION_WINDOWS,
            np.zeros((1, recipe.input.frames, *recipe.input.frame_shape), np.uint8),
        )
        Checkpoint(network, recipe, card_for(recipe, labels, network), frozenset()).save(run)
        yield Figure(
            "Export, with its checks",
            name,
            median_ms(partial(export, run, name, models), 1) / 1000,
            "s",
        )


def _requests(gateway: Gateway) -> Iterator[Figure]:
    small, usual = footage.clip("wave"), USUAL.read_bytes()
    large = _derived("4k.mp4", "", "-s 3840x2160 -preset ultrafast -b:v 40M").read_bytes()
    long = _derived("long.mp4", "-stream_loop 199", "-c copy").read_bytes()
    np.save(echoes := io.BytesIO(), simulate(3, 0, 0, load_recipe("ultrasound-lstm").input))
    for subject, path, data, times in (
        ("cabin, 320x240", "classify", small, 15),
        ("cabin, 640x480", "classify", usual, 15),
        ("cabin, 4K", "classify", large, 3),
        ("hands, 320x240", "classify?model=hands", small, 15),
        ("hands, 640x480", "classify?model=hands", usual, 15),
        ("hands, 4K", "classify?model=hands", large, 3),
        ("hands, /v1/detect, 3 s", "detect?model=hands", usual, 15),
        ("hands, /v1/detect, 10 minutes", "detect?model=hands", long, 1),
        ("signs, 640x480", "classify?model=signs", usual, 15),
        ("mme-p3d-compact, 640x480", "classify?model=mme-p3d-compact", usual, 9),
        ("mme-p3d-chalearn, 640x480", "classify?model=mme-p3d-chalearn", usual, 3),
        ("ultrasound-lstm", "classify?model=ultrasound-lstm", echoes.getvalue(), 15),
        ("ultrasound-cnn", "classify?model=ultrasound-cnn", echoes.getvalue(), 15),
        ("/v1/detect, 3 s", "detect", usual, 15),
        ("/v1/detect, 10 minutes", "detect", long, 1),
    ):
        ask = over_http(gateway.port, f"/v1/{path}")
        yield Figure("One request over REST", subject, median_ms(partial(ask, data), times), "ms")
    with Client(gateway.grpc) as client:
        for subject, data, times in (
            ("320x240", small, 15),
            ("640x480", usual, 15),
            ("4K", large, 3),
        ):
            yield Figure(
                "One request over gRPC",
                f"cabin, {subject}",
                median_ms(partial(client.classify, data), times),
                "ms",
            )
        for size in ((320, 240), (3840, 2160)):
            jpegs = [footage.jpeg(picture, size) for picture in footage.drive(("wave",)).pictures]
            frames = [
                pb.Frame(time_us=i * 10**6 // footage.FPS, data=d) for i, d in enumerate(jpegs)
            ]
            for model in ("cabin", "hands"):
                config = pb.Configuration(model=model, replay=True)
                spent = median_ms(lambda: list(client.events(frames, config)), 3)  # noqa: B023
                subject = "{}, gRPC, a {}x{} JPEG frame".format(model, *size)
                yield Figure("One stream", subject, spent / len(frames), "ms")


def _rtp(gateway: Gateway) -> Iterator[Figure]:
    sizes = ("640x480", USUAL), ("4K", HOME / "4k.mp4")
    for model, (subject, path) in itertools.product(("cabin", "hands"), sizes):
        opened = httpx.post(
            f"{gateway.url}/v1/streams", json={"model": model, "rtp": {"codec": "h264"}}
        ).json()
        before, url = gateway.cpu_seconds, f"{gateway.url}/v1/streams/{opened['id']}"
        target = f"rtp://127.0.0.1:{opened['rtp']['port']}"
        sending = ["-c", "copy", "-bsf:v", "h264_mp4toannexb", "-f", "rtp", target]
        subprocess.run(
            ["ffmpeg", "-v", "error", "-re", "-i", path, *sending],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        time.sleep(0.3)
        share = (gateway.cpu_seconds - before) / 3
        counters = httpx.get(url).json()["counters"]
        note = f"{counters['dropped']} of {counters['frames']} frames dropped"
        yield Figure(
            "One stream", f"{model}, RTP, {subject} H.264 at 30 fps", 100 * share, "% core", note
        )
        httpx.delete(url)
        wait_for(lambda: gateway.metric("gestured_streams{") == 0)


def _library() -> Iterator[Figure]:
    pictures = footage.drive(("wave",)).pictures
    for size in ((320, 240), (1920, 1080)):
        frames = [cv2.resize(picture[..., ::-1], size) for picture in pictures]

        def feed(frames: list[Any] = frames) -> None:
            recogniser = gestured.Recogniser()
            for index, frame in enumerate(frames):
                recogniser.feed(frame, index / footage.FPS)

        subject = "Recogniser.feed, {}x{}".format(*size)
        yield Figure("The library, hands", subject, median_ms(feed, 3) / len(frames), "ms")
    for subject, path in (("640x480", USUAL), ("4K", HOME / "4k.mp4")):
        spent = median_ms(partial(gestured.classify, path), 3)
        yield Figure("The library, hands", f"classify, {subject}", spent, "ms")


def _loader() -> Iterator[Figure]:
    for name in ("cabin", "signs", materials.PAPER):
        recipe = load_recipe(name)
        cache = Cache(HOME / "cache", recipe.input, 1, recipe.compress_cache)
        (take,) = cache.decode([Recording(USUAL, "wave")])
        windows = Windows(
            examples_in(take, recipe, True), recipe, Labels.of(["none", "wave"], recipe)
        )
        spent = median_ms(lambda: [windows[0, seed] for seed in range(1, 21)], 3) / 20  # noqa: B023
        yield Figure("Training loader, one core", name, 1000 / spent, "draws/s")


def run() -> Iterator[Figure]:
    materials.clips()
    shutil.rmtree(models := HOME / "models-wide", ignore_errors=True)
    shutil.copytree(shipped_repository(), models)
    yield from _export_untrained(models)
    with Gateway("--models", models, "--default-model", "cabin") as gateway:
        yield from _requests(gateway)
        yield from _rtp(gateway)
        for subject, arguments in (
            ("--help", ["--help"]),
            ("classify", ["classify", USUAL]),
            ("classify --server", ["classify", USUAL, "--server", gateway.url]),
            ("classify, 20 clips", ["classify", *[USUAL] * 20]),
            ("detect", ["detect", USUAL]),
            ("explain", ["explain", USUAL, "--out", HOME / "explained.mp4"]),
            ("watch, a file", ["watch", USUAL]),
            ("stream", ["stream", USUAL, "--server", gateway.grpc]),
        ):
            command = [sys.executable, "-m", "gestured", *map(str, arguments)]
            spent = median_ms(partial(subprocess.run, command, check=True, capture_output=True), 3)
            yield Figure("The command line, start to end", subject, spent, "ms")
    yield from _library()
    yield from _loader()
