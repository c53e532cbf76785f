"""Overload, an hour of frames, and cancelled streams."""

import asyncio
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import uvloop

from gestured.client import Client, pb
from gestured.sizing.fleet import Target, drive
from loadtests import footage
from loadtests.bench import Figure, materials
from loadtests.bench.measuring import median_ms, over_http, throughput
from loadtests.bench.streams import waving
from loadtests.processes import Gateway, wait_for

CABIN = "--default-model", "cabin"
FLOODS, FLOOD_S, CANCELLED, LIVE = 7, 10, 1000, 20


async def _flood(port: int, clips: list[bytes], rate: float) -> tuple[float, Counter[int]]:
    """Clips at a fixed rate, each sent whole, whatever the answers. Returns successes a second."""
    statuses: Counter[int] = Counter()
    start, in_time = time.monotonic(), 0

    async def post(turn: int) -> None:
        nonlocal in_time
        await asyncio.sleep(start + turn / rate - time.monotonic())
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        clip = clips[turn % len(clips)]
        head = (
            f"POST /v1/classify HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(clip)}\r\n\r\n"
        )
        writer.writelines([head.encode(), clip])
        statuses[status := int((await reader.readline()).split()[1])] += 1
        in_time += status == 200 and 1 <= time.monotonic() - start < FLOOD_S
        writer.close()

    await asyncio.gather(*map(post, range(int(rate * FLOOD_S))))
    return in_time / (FLOOD_S - 1), statuses


def _overload() -> Iterator[Figure]:
    """Each flood is compared with the peak just before it, since the machine's speed drifts."""
    work, clips = "Five times capacity, cabin", materials.clips()
    with Gateway(*CABIN) as gateway, ThreadPoolExecutor() as pool, httpx.Client() as prober:
        ask = over_http(gateway.port, "/v1/classify")
        labels, shares, probes, memory = list(map(ask, clips)), [], [], []
        for _ in range(FLOODS):
            peak = throughput(ask, clips, labels)
            flood = pool.submit(uvloop.run, _flood(gateway.port, clips, 5 * peak))
            while not flood.done():
                probes.append(
                    median_ms(lambda: prober.get(f"{gateway.url}/readyz").raise_for_status(), 1)
                )
                memory.append(gateway.megabytes)
                time.sleep(0.25)
            rate, statuses = flood.result()
            shares.append(100 * rate / peak)
        note = f"{min(shares):.0f}% to {max(shares):.0f}%; the last had {dict(statuses)}"
        yield Figure(work, "successful clips", statistics.median(shares), "% of peak", note)
        yield Figure(work, "slowest probe", max(probes), "ms")
        yield Figure(work, "most memory", max(memory), "MB")
        jpegs = waving()
        flood = pool.submit(uvloop.run, _flood(gateway.port, clips, 5 * peak))
        trial = drive(Target(gateway.grpc), "cabin", jpegs, LIVE, footage.FPS, FLOOD_S - 3)
        flood.result()
        yield Figure(work, f"p99 of {LIVE} live streams meanwhile", trial.p99_ms, "ms")


def _memory() -> Iterator[Figure]:
    jpegs, work = footage.drive().jpegs, "Memory"
    with Gateway(*CABIN) as gateway, Client(gateway.grpc) as client:
        marks = []

        def hour() -> Iterator[pb.Frame]:
            for index in range(3600 * footage.FPS):
                if index % (300 * footage.FPS) == 0:
                    marks.append(gateway.megabytes)
                yield pb.Frame(time_us=index * 10**6 // footage.FPS, data=jpegs[index % len(jpegs)])

        events = sum(1 for _ in client.events(hour(), pb.Configuration(replay=True)))
        yield Figure(
            work,
            "growth from minute 5 to 55 of one stream",
            marks[-1] - marks[1],
            "MB",
            f"{events} events",
        )

        def cancel(count: int) -> tuple[float, int]:
            for _ in range(count):
                frames = (
                    pb.Frame(time_us=i * 10**6 // footage.FPS, data=d) for i, d in enumerate(jpegs)
                )
                messages = client.recognize(
                    frames, pb.Configuration(probabilities=True, replay=True)
                )
                next(message for message in messages if message.HasField("probabilities"))
                del messages
            wait_for(lambda: gateway.metric("gestured_streams{") == 0)
            process = psutil.Process(gateway.process.pid)
            return gateway.megabytes, process.num_fds() + process.num_threads()

        before, after = cancel(200), cancel(CANCELLED)
        note = f"{after[1] - before[1]} more threads and files"
        yield Figure(
            work, f"growth over {CANCELLED:,} cancelled streams", after[0] - before[0], "MB", note
        )


def run() -> Iterator[Figure]:
    yield from _overload()
    yield from _memory()
