"""What a deployment holds, and how to size it."""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import grpc
import httpx
import uvloop
from prometheus_client.parser import text_string_to_metric_families

from gestured.cards import InputSpec
from gestured.client.sources import file_pictures
from gestured.errors import UnavailableError
from gestured.inputs.pictures import View
from gestured.inputs.steps import Stepper
from gestured.sizing.fleet import Target, Trial, drive, most
from gestured.v1 import gestured_pb2 as pb
from gestured.v1.gestured_pb2_grpc import GestureServiceStub

LIMIT_MS, HEADROOM, JPEG_QUALITY, MOST_FRAMES = 100, 2, 80, 240
MOST_CLIENTS, STILL_RISING = 256, 1.05
BUSY_CLIENT = 0.8
"""Cores. This process can use about one."""
Counts = dict[tuple[str, str], Counter[str]]
"""Triton's counters, for each model and device."""


async def _clip_rate(
    target: Target, request: pb.ClassifyRequest, clients: int, seconds: float
) -> float:
    async def client() -> float:
        async with target.connect() as channel:
            stub: Any = GestureServiceStub(channel)
            started, answered = time.monotonic(), 0
            while (elapsed := time.monotonic() - started) < seconds:
                try:
                    await stub.Classify(request, metadata=target.metadata, timeout=60)
                    answered += 1
                except grpc.aio.AioRpcError as error:
                    if error.code() != grpc.StatusCode.RESOURCE_EXHAUSTED:
                        raise UnavailableError(f"A clip failed: {error.details()}") from error
                    await asyncio.sleep(0.1)
            return answered / elapsed

    return sum(await asyncio.gather(*(client() for _ in range(clients))))


def clips_a_second(target: Target, model: str, clip: bytes, seconds: float) -> float:
    """With twice as many callers each round, until it stops rising."""
    request, best, clients = pb.ClassifyRequest(model=model, clip=clip), 0.0, 2
    while True:
        rate = uvloop.run(_clip_rate(target, request, clients, seconds))
        if rate <= STILL_RISING * best or clients >= MOST_CLIENTS:
            return max(best, rate)
        best, clients = rate, 2 * clients


def _endless_frames(clip: Path, fps: float) -> list[bytes]:
    """The clip forwards and backwards, without the pictures that a model would pass over."""
    spec = InputSpec(channels=("rgb",), width=320, height=240, frames=2, fps=fps, fit="shrink")
    stepper, jpegs = Stepper(fps), []
    for picture, time_s in file_pictures(clip, spec, View(), stepper.wants):
        if stepper.take(picture, time_s):
            _, jpeg = cv2.imencode(
                ".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
            )
            jpegs.append(jpeg.tobytes())
        if len(jpegs) == MOST_FRAMES:
            break
    return jpegs + jpegs[-2:0:-1]


def _triton_counts(url: str | None) -> Counts:
    counts: Counts = defaultdict(Counter)
    try:
        text = httpx.get(url, trust_env=False).raise_for_status().text if url else ""
    except httpx.HTTPError as error:
        raise UnavailableError(f"Triton's metrics cannot be read at {url}: {error}") from error
    for family in text_string_to_metric_families(text):
        for name, labels, value, *_ in family.samples:
            if name.startswith("nv_inference") and "model" in labels:
                where = labels["model"], labels.get("gpu_uuid", "the CPU")
                counts[where][name.removesuffix("_total")] += int(value)
    return counts


def _batches(before: Counts, after: Counts, seconds: float) -> Iterator[str]:
    busy = Counter[str]()
    for (model, device), counters in sorted(after.items()):
        change = counters - before[model, device]
        if calls := change["nv_inference_exec_count"]:
            size = change["nv_inference_count"] / calls
            yield f"  {model} on {device}: {calls / seconds:.0f} batches a second, of {size:.1f}"
            busy[device] += change["nv_inference_compute_infer_duration_us"]
    for device, microseconds in busy.items():
        yield f"  Calls spent {microseconds / seconds / 1e6:.2f} s a second computing on {device}."


def measure(
    target: Target, model: pb.Model, clip: Path, triton_url: str | None, seconds: float, limit: int
) -> Iterator[str]:
    """Lines to print, as each is known. At most `limit` streams are opened."""
    _triton_counts(triton_url)
    rate = clips_a_second(target, model.name, clip.read_bytes(), seconds)
    yield f"Clips: {rate:.1f} a second, of {clip.name} with {model.name}."
    jpegs, own_cores = _endless_frames(clip, model.fps), [0.0]

    @cache
    def attempt(count: int) -> Trial:
        cpu, started = time.process_time(), time.monotonic()
        trial = drive(target, model.name, jpegs, count, model.fps, seconds)
        own_cores.append((time.process_time() - cpu) / (time.monotonic() - started))
        return trial

    held = most(lambda count: count <= limit and attempt(count).p99_ms < LIMIT_MS, 1, growth=2)
    yield f"Streams: {held} at {model.fps:g} fps, with 99% of frames decided within {LIMIT_MS} ms."
    if held and triton_url:
        before, started = _triton_counts(triton_url), time.monotonic()
        drive(target, model.name, jpegs, held, model.fps, seconds)
        yield "At that load, counting any padding:"
        yield from _batches(before, _triton_counts(triton_url), time.monotonic() - started)
    if held >= 0.96 * limit:
        yield "It may hold more: raise --most-streams."
    elif refusal := attempt(math.ceil(held * 1.05) + 1).refusal:
        yield f"More were refused, so a limit is the bound: {refusal}"
    elif max(own_cores) > BUSY_CLIENT:
        yield "It may hold more: this command was itself busy. Run several, and add them up."
    if held:
        planned = max(1, held // HEADROOM)
        yield (
            f"Plan on {planned} streams or {rate / HEADROOM:.1f} clips a second, which is half. "
            f"A thousand streams then need {math.ceil(1000 / planned)} of these."
        )
        yield f"Set --max-streams to {held} divided by the number of gateway processes."
