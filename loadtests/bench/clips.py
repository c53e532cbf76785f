"""Clips a second, against other ways to serve the same weights."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from gestured.machine import usable_cores
from loadtests.bench import Figure, materials
from loadtests.bench.materials import PAPER
from loadtests.bench.measuring import Ask, over_http, side_by_side
from loadtests.processes import Gateway, Server, free_port

OURS = "gestured"
SAME_PARTS = "mosec + gestured's decoder and runtime"


def start_peer(stack: ExitStack, name: str, **settings: object) -> Server:
    port = free_port()
    environment = {f"PEER_{key.upper()}": str(value) for key, value in settings.items()}
    environment |= {
        "PEER_PORT": str(port),
        "PEER_WORKERS": str(usable_cores()),
        "OMP_NUM_THREADS": "1",
    }
    script = Path(__file__).parent / "peers" / f"{name}.py"
    return stack.enter_context(Server([materials.peer_python(), script], port, environment))


def _peer(stack: ExitStack, name: str, path: str, **settings: object) -> Ask:
    ask = over_http(start_peer(stack, name, **settings).port, path)
    for _ in range(60):  # the port opens before the workers have loaded
        try:
            ask(materials.clips()[0])
            break
        except OSError:
            time.sleep(1)
    return ask


def _ours(stack: ExitStack, model: str, precision: str) -> Ask:
    gateway = stack.enter_context(Gateway("--models", materials.models(precision)))
    return over_http(gateway.port, f"/v1/classify?model={model}")


def _compare(work: str, contenders: dict[str, Ask]) -> Iterator[Figure]:
    for kind, clips in (("rendered", materials.clips()), ("real", materials.real_clips())):
        if not clips:
            continue
        rates = side_by_side(contenders, clips)
        ours = next(iter(rates.values()))
        for name, rate in rates.items():
            note = "" if rate == ours else f"first row is {ours / rate:.2f}x"
            yield Figure(f"{work}, {kind}", name, rate, "clips/s", note)


def run() -> Iterator[Figure]:
    models = materials.models("int8")
    with ExitStack() as stack:
        yield from _compare(
            "Clips, paper size",
            {
                f"{OURS}, int8": _ours(stack, PAPER, "int8"),
                f"{OURS}, fp32": _ours(stack, PAPER, "fp32"),
                f"{SAME_PARTS}, int8": _peer(
                    stack, "on_mosec", "/inference", models=models, model=PAPER
                ),
                "mosec + PyAV + ONNX Runtime": _peer(
                    stack, "on_mosec", "/inference", graph=materials.WHOLE_GRAPH
                ),
                "LitServe + OpenCV + eager torch": _peer(
                    stack, "on_litserve", "/predict", run=materials.RUN
                ),
            },
        )
    with ExitStack() as stack:
        yield from _compare(
            "Clips, cabin",
            {
                OURS: _ours(stack, "cabin", "fp32"),
                SAME_PARTS: _peer(stack, "on_mosec", "/inference", models=models, model="cabin"),
            },
        )
