"""Closed-loop load, and comparing several servers fairly."""

import http.client
import itertools
import json
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

Ask = Callable[[bytes], str]
"""A clip's label."""
CLIENTS, ROUNDS, ROUND_S = 4, 3, 4.0


def over_http(port: int, path: str) -> Ask:
    """http.client costs the shared cores less than a full client library would."""

    def ask(clip: bytes) -> str:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        try:
            connection.request("POST", path, clip, {"Content-Type": "application/octet-stream"})
            response = connection.getresponse()
            if response.status != 200:
                raise ConnectionError(f"{path} answered {response.status}: {response.read()!r}")
            return str(json.loads(response.read()).get("label"))
        finally:
            connection.close()

    return ask


def throughput(
    ask: Ask, clips: Sequence[bytes], expected: Sequence[str], clients: int = CLIENTS
) -> float:
    """Clips a second, over whole passes through the clips. Every answer is checked."""
    turns, started = itertools.count(), time.perf_counter()
    stop = 10**6

    def client(_: int) -> None:
        nonlocal stop
        while (turn := next(turns)) < stop:
            if time.perf_counter() - started > ROUND_S:
                stop = min(stop, (turn // len(clips) + 1) * len(clips))
            if (label := ask(clips[turn % len(clips)])) != expected[turn % len(clips)]:
                raise AssertionError(f"{label} is not {expected[turn % len(clips)]}")

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(client, range(clients)))
    return stop / (time.perf_counter() - started)


def side_by_side(
    contenders: Mapping[str, Ask], clips: Sequence[bytes], clients: int = CLIENTS
) -> dict[str, float]:
    """Each one's median over rounds in alternating order. All must answer as the first does."""
    expected = [next(iter(contenders.values()))(clip) for clip in clips]
    if len(set(expected)) < len(clips) / 2:
        raise AssertionError(f"The answers {expected} are too alike to show agreement.")
    for ask in contenders.values():
        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(ask, clips))
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for turn in range(ROUNDS):
        for name in list(contenders)[:: -1 if turn % 2 else 1]:
            rates[name].append(throughput(contenders[name], clips, expected, clients))
    return {name: statistics.median(found) for name, found in rates.items()}


def median_ms(action: Callable[[], object], times: int = 5) -> float:
    spent = []
    for _ in range(times):
        started = time.perf_counter()
        action()
        spent.append(time.perf_counter() - started)
    return 1000 * statistics.median(spent)
