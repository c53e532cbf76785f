"""Start-up, idle memory, and what the gateway adds to a clip."""

import io
import statistics
import time
from collections.abc import Iterator

from gestured.engines.catalog import Catalog, open_engine
from gestured.inputs.clips import open_clip
from gestured.machine import reuse_freed_memory
from gestured.recognition import clips, jobs
from loadtests.bench import Figure, materials
from loadtests.bench.measuring import over_http
from loadtests.processes import Gateway

PASSES = 10


def run() -> Iterator[Figure]:
    ready = []
    for _ in range(3):
        started = time.perf_counter()
        with Gateway() as gateway:
            ready.append(time.perf_counter() - started)
            idle = gateway.megabytes
    yield Figure(
        "The service, with its shipped models", "start to ready", statistics.median(ready), "s"
    )
    yield Figure("The service, with its shipped models", "memory when idle", idle, "MB")

    reuse_freed_memory(16 * 2**20)
    catalog = Catalog(open_engine(None, None))
    catalog.refresh()
    card, bare, served = catalog.find("cabin"), 0.0, 0.0
    with Gateway() as gateway:
        ask = over_http(gateway.port, "/v1/classify?model=cabin")
        for turn in range(PASSES + 1):
            ours, theirs = time.process_time(), gateway.cpu_seconds
            for data in materials.clips():
                with open_clip(io.BytesIO(data), card.input) as clip:
                    jobs.run(catalog.engine, clips.classify(card, clip))
            ours = time.process_time() - ours
            for data in materials.clips():
                ask(data)
            if turn:  # the first pass warms up
                bare, served = bare + ours, served + gateway.cpu_seconds - theirs
    each = 1000 / PASSES / len(materials.clips())
    yield Figure("CPU time for a clip, cabin", "bare decoding and inference", bare * each, "ms")
    yield Figure(
        "CPU time for a clip, cabin", "through HTTP", served * each, "ms", f"{served / bare:.2f}x"
    )
