"""One gateway against two that share its ports."""

from collections.abc import Iterator
from contextlib import ExitStack

from gestured.sizing.fleet import Target, drive, most
from loadtests import footage
from loadtests.bench import Figure, materials
from loadtests.bench.measuring import over_http, side_by_side
from loadtests.bench.streams import SHIPPED_LIMIT_MS, waving
from loadtests.processes import Gateway, Redis, wait_for


def run() -> Iterator[Figure]:
    jpegs = waving()
    with ExitStack() as stack:
        flags = "--redis", stack.enter_context(Redis()).url, "--default-model", "cabin"
        gateways = {
            f"--processes {n}": stack.enter_context(Gateway(*flags, "--processes", n))
            for n in (1, 2)
        }
        wait_for(lambda: gateways["--processes 2"].log.count("Serving on") == 2)
        asks = {name: over_http(gateway.port, "/v1/classify") for name, gateway in gateways.items()}
        for name, rate in side_by_side(asks, materials.clips(), clients=8).items():
            yield Figure("cabin clips, with Redis", name, rate, "clips/s")
        for name, gateway in gateways.items():

            def holds(count: int, address: str = gateway.grpc) -> bool:
                return (
                    drive(Target(address), "cabin", jpegs, count, footage.FPS).p99_ms
                    < SHIPPED_LIMIT_MS
                )

            yield Figure("cabin streams, with Redis", name, most(holds, 64), "streams")
