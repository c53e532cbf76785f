"""Gateways that share their ports. Any of them may be scraped, so each answers for them all."""

import asyncio
import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from prometheus_client import REGISTRY, CollectorRegistry, Metric

PATIENCE_S = 2


class Siblings(NamedTuple):
    folder: Path
    """Private to them. It holds a socket for each, named by its number."""
    number: int

    async def listen(self) -> asyncio.Server:
        return await asyncio.start_unix_server(_send_own, self.folder / str(self.number))

    async def metrics(self) -> CollectorRegistry:
        """Everyone's, with a `process` label. One that does not answer is left out."""
        paths = sorted(self.folder.iterdir())
        return _Gathered(dict(zip(paths, await asyncio.gather(*map(_fetch, paths)), strict=True)))


async def _send_own(_: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    families = [(f.name, f.documentation, f.type, f.samples) for f in REGISTRY.collect()]
    writer.write(json.dumps(families).encode())
    writer.close()


async def _fetch(path: Path) -> Any:
    with contextlib.suppress(OSError, ValueError):
        async with asyncio.timeout(PATIENCE_S):
            reader, writer = await asyncio.open_unix_connection(path)
            with contextlib.closing(writer):
                return json.loads(await reader.read())
    return []


class _Gathered(CollectorRegistry):
    def __init__(self, answers: dict[Path, Any]) -> None:
        super().__init__()
        self._answers = answers

    def collect(self) -> Iterator[Metric]:
        merged: dict[str, Metric] = {}
        for path, families in self._answers.items():
            for name, documentation, kind, samples in families:
                family = merged.setdefault(name, Metric(name, documentation, kind))
                for series, labels, value, *_ in samples:
                    family.add_sample(series, labels | {"process": path.name}, value)
        return iter(merged.values())
