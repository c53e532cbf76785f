"""The exported graphs in this process: on ONNX Runtime, or in int8 where a release offers it."""

import threading
import time
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnxruntime

from gestured.cards import Card
from gestured.engines import Tensor
from gestured.errors import UnavailableError
from gestured.machine import usable_cores
from gestured.repository import (
    CARD_FILE,
    INPUT,
    INT8_GRAPH,
    MODEL_FILES,
    Release,
    find_releases,
    graph_path,
    parse_card,
)
from gestured.stages import HEAD, own_stages, stages_of
from gestured.tracking.weights import find_graph

Graph = Callable[[Tensor], Tensor]
Sessions = dict[str, Graph]
BYTES_AT_ONCE = 2**17
"""Of a batch. More is no faster on a CPU, and ONNX Runtime keeps the memory that it took."""
IDLE_S = 60
"""An old release is unloaded once it has gone unused for this long."""


def open_graph(path: Path) -> Graph:
    """Each call runs on one thread alone: the callers already fill the cores."""
    if path.name == INT8_GRAPH:
        from gestured.engines.int8 import Int8Graph

        return Int8Graph(path, usable_cores())
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def run(batch: Tensor) -> Tensor:
        size = max(1, BYTES_AT_ONCE // batch[0].nbytes)
        starts = range(0, len(batch), size)
        parts = [session.run(None, {INPUT: batch[at : at + size]})[0] for at in starts]
        return np.asarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)

    return run


@cache
def shared_graph(stage: str) -> Graph:
    return open_graph(find_graph(stage))


class EmbeddedEngine:
    """Loads the releases that are being served at once, and older ones when they are asked for."""

    def __init__(
        self, repository: Path | None = None, only: str | None = None, int8: bool = True
    ) -> None:
        """With `only`, other models wait until they are asked for too."""
        self._repository, self._only = repository, only
        self._int8 = int8 and find_spec("openvino") is not None
        self._folders: dict[Release, Path] = {}
        self._sessions: dict[Release, Sessions] = {}
        self._faults: dict[Release, tuple[list[float], str]] = {}
        self._used: dict[Release, float] = {}
        self._lock = threading.Lock()

    def list_releases(self) -> dict[Release, Card | str]:
        self._folders = find_releases(self._repository)
        found: dict[Release, Card | str] = {}
        loaded = set()
        for release, folder in self._folders.items():
            try:
                card = parse_card((folder / release.head / CARD_FILE).read_bytes(), release)
                if card.runtime != "onnx":
                    raise UnavailableError("it is TorchScript, which runs on Triton only")
                if release.name not in loaded and self._only in (None, release.name):
                    self._load(card)
                if not card.trial:
                    loaded.add(release.name)
                found[release] = card
            except (UnavailableError, OSError) as error:
                found[release] = str(error)
        with self._lock:
            for release in list(self._sessions):
                newer = sum(r.name == release.name and r > release for r in self._sessions)
                idle = time.monotonic() - self._used.get(release, 0) > IDLE_S
                if release not in found or (newer > 2 and idle):
                    del self._sessions[release]
                    self._used.pop(release, None)
        return found

    def _load(self, card: Card) -> Sessions:
        release = Release.of(card)
        self._used[release] = time.monotonic()
        if sessions := self._sessions.get(release):
            return sessions
        with self._lock:
            if release not in self._folders:
                raise UnavailableError(f"{card.name} version {card.version} has been removed.")
            folder, file = self._folders[release], MODEL_FILES["onnx"]
            if self._int8 and graph_path(folder, release, HEAD, INT8_GRAPH).exists():
                file = INT8_GRAPH
            graphs = {name: graph_path(folder, release, name, file) for name in own_stages(card)}
            shared = {name: shared_graph(name) for name in stages_of(card).keys() - graphs.keys()}
            changed = [graph.stat().st_mtime if graph.exists() else 0 for graph in graphs.values()]
            if release in self._faults and self._faults[release][0] == changed:
                raise UnavailableError(self._faults[release][1])
            try:
                if release not in self._sessions:
                    self._sessions[release] = shared | {n: open_graph(g) for n, g in graphs.items()}
            except Exception as error:  # the runtimes' errors share no base class
                self._faults[release] = changed, f"its graph does not load ({type(error).__name__})"
                raise UnavailableError(self._faults[release][1]) from error
            return self._sessions[release]

    def run(self, card: Card, stage: str, batch: Tensor) -> Tensor:
        return self._load(card)[stage](batch)

    def close(self) -> None:
        self._sessions.clear()
