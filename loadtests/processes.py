"""Real servers on free loopback ports, for tests and benchmarks."""

import contextlib
import os
import runpy
import secrets
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

import httpx
import psutil

ROOT = Path(__file__).parents[1]
NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
"""Spares httpx loading every authority for a plain request."""
_handed_out: set[int] = set()


def free_port() -> int:
    """Below the range for outgoing connections, so that it is still free after a restart."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    first = 10_000 + worker % 4 * 2500
    for port in range(first + os.getpid() % 20 * 100, first + 2500):
        with socket.socket() as probe, contextlib.suppress(OSError):
            if port not in _handed_out:
                probe.bind(("127.0.0.1", port))
                _handed_out.add(port)
                return port
    raise OSError("No port is free.")


def free_udp_range(count: int) -> range:
    """Even ports for RTP, which nothing else here has been given."""
    while True:
        first = 30_000 + 2 * secrets.randbelow(1300 - count)
        ports = range(first, first + 2 * count, 2)
        with contextlib.ExitStack() as stack, contextlib.suppress(OSError):
            for port in ports:
                stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", port))
            return ports


def wait_for[T](condition: Callable[[], T | None], seconds: float = 30, what: str = "it") -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds:g} s for {what}.")
        time.sleep(0.02)
    return result


class Server:
    """A process and its children, ready once its port is open."""

    def __init__(
        self, command: list[object], port: int, env: Mapping[str, str] | None = None
    ) -> None:
        self._command, self.port = list(map(str, command)), port
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("GESTURED_")} | dict(
            env or {}
        )
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self) -> str:
        self._log.seek(0)
        return self._log.read()

    def _is_up(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"{self._command} ended:\n{self.log[-3000:]}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def start(self) -> Self:
        self.process = subprocess.Popen(
            self._command,
            stdout=self._log,
            stderr=self._log,
            env=self.env,
            cwd=ROOT,
            start_new_session=True,
        )
        try:
            wait_for(self._is_up, 180, f"{self._command} to start")
        except BaseException:
            self.kill()
            raise
        return self

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def cpu_seconds(self) -> float:
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])

    @property
    def megabytes(self) -> float:
        return psutil.Process(self.process.pid).memory_info().rss / 1e6

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._log.close()


class Gateway(Server):
    def __init__(self, *flags: object, env: Mapping[str, str] | None = None) -> None:
        port, grpc_port = free_port(), free_port()
        ports = ["--http-port", port, "--grpc-port", grpc_port]
        super().__init__([sys.executable, "-m", "gestured", "serve", *ports, *flags], port, env)
        self.grpc = f"127.0.0.1:{grpc_port}"

    def _is_up(self) -> bool:
        return super()._is_up() and f'"grpc_port": {self.grpc[10:]}' in self.log[self._logged :]

    def start(self) -> Self:
        self._logged = len(self.log)
        return super().start()

    def metric(self, series: str, key: str = "") -> float:
        """The sum of every series that starts with this text. There must be one."""
        if not (values := self.series(series, key)):
            raise LookupError(f"There is no series {series}")
        return sum(values)

    def series(self, start: str, key: str = "") -> list[float]:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        lines = httpx.get(f"{self.url}/metrics", headers=headers, verify=NO_TLS).text.splitlines()
        return [float(line.split()[-1]) for line in lines if line.startswith(start)]


class Triton(Server):
    def __init__(self, models: Path, *flags: object) -> None:
        if reason := runpy.run_path(str(ROOT / "deploy/triton/run.py"))["obstacle"]():
            raise unittest.SkipTest(reason)
        port, self.metrics_port = free_port(), free_port()
        ports = ["--port", port, "--metrics-port", self.metrics_port]
        ports.append(f"--backend-config=python,shm-region-prefix-name=gestured{port}_")
        super().__init__(
            [sys.executable, ROOT / "deploy/triton/run.py", "--models", models, *ports, *flags],
            port,
        )
        self.grpc = f"127.0.0.1:{port}"

    def kill(self) -> None:
        super().kill()
        for leftover in Path("/dev/shm").glob(
            f"gestured{self.port}_*"
        ):  # a killed Triton leaves these
            leftover.unlink(missing_ok=True)


class Redis(Server):
    def __init__(self) -> None:
        port = free_port()
        super().__init__(
            ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""], port
        )

    @property
    def url(self) -> str:
        return f"redis://127.0.0.1:{self.port}"
