"""Live streams held: every frame decided, within a limit on the 99th percentile."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache

import numpy as np

from gestured.sizing.fleet import Target, drive, most
from loadtests import footage
from loadtests.bench import Figure, materials
from loadtests.bench.clips import start_peer
from loadtests.bench.materials import PAPER
from loadtests.processes import Gateway

SHIPPED_LIMIT_MS, PAPER_LIMIT_MS = 100, 400
AGREEMENT = 0.04


def waving() -> list[bytes]:
    """A hand that never stops: a wave, forwards and backwards."""
    scene = footage.drive(("wave",))
    _, start, end = scene.gestures[0]
    jpegs = scene.jpegs[round(start * footage.FPS) + 1 : round(end * footage.FPS)]
    return jpegs + jpegs[-2:0:-1]


def still() -> list[bytes]:
    """Nobody moving, but sensor noise that makes every frame different."""
    picture, rng = footage.drive(("wave",)).pictures[0], np.random.default_rng(0)
    return [
        footage.jpeg(np.clip(rng.normal(picture, 3), 0, 255).astype(np.uint8)) for _ in range(12)
    ]


def _shipped(model: str, guesses: tuple[int, int]) -> Iterator[Figure]:
    work = f"{model} streams, 320x240 JPEG at 12 fps, p99 under {SHIPPED_LIMIT_MS} ms"
    with Gateway("--max-streams", 2000) as gateway:
        scenes = {"hand always moving": waving(), "nothing moving": still()}

        @cache
        def p99(scene: str, count: int) -> float:
            return drive(Target(gateway.grpc), model, scenes[scene], count, footage.FPS).p99_ms

        for scene, guess in zip(scenes, guesses, strict=True):
            held = most(lambda count: p99(scene, count) < SHIPPED_LIMIT_MS, guess)  # noqa: B023
            half = f"p99 {p99(scene, held // 2):.0f} ms at half as many"
            yield Figure(work, scene, held, "streams", half)


def _paper() -> Iterator[Figure]:
    jpegs = waving()
    with ExitStack() as stack:
        ours = {
            precision: stack.enter_context(Gateway("--models", materials.models(precision))).grpc
            for precision in ("int8", "fp32")
        }
        peer = f"127.0.0.1:{start_peer(stack, 'sliding_window', graph=materials.WHOLE_GRAPH).port}"

        def holds(address: str, count: int, fps: float) -> bool:
            return (
                drive(Target(address), PAPER, jpegs, count, fps, seconds=6).p99_ms < PAPER_LIMIT_MS
            )

        drive(Target(peer), PAPER, jpegs, 2, 2, seconds=1)
        fps = most(lambda tenths: tenths <= 120 and holds(peer, 2, tenths / 10), 60) / 10
        work = f"Paper-size streams at {fps:g} fps, p99 under {PAPER_LIMIT_MS} ms"
        yield Figure(work, "sliding window on ONNX Runtime", 2, "streams")
        expected = drive(Target(peer), PAPER, jpegs, 1, fps, seconds=2).last_answer

        def difference(address: str, frames: list[bytes]) -> float:
            found = drive(Target(address), PAPER, frames, 1, fps, seconds=2).last_answer
            return float(np.abs(np.subtract(found, expected)).max())

        if difference(peer, still()) < 2 * AGREEMENT:
            raise AssertionError("Another video gets the same answer, so agreement shows nothing.")
        for precision, address in ours.items():
            if (gap := difference(address, jpegs)) > AGREEMENT:
                raise AssertionError(
                    f"In {precision}, a probability differs from the peer's by {gap:.2f}."
                )
            held = most(lambda count: holds(address, count, fps), 14)  # noqa: B023
            yield Figure(
                work,
                f"gestured, {precision}",
                held,
                "streams",
                f"{held / 2:.1f}x; answers within {gap:.3f}",
            )


def run() -> Iterator[Figure]:
    yield from _shipped("hands", (9, 80))
    yield from _shipped("cabin", (70, 130))
    yield from _paper()
