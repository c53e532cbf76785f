"""Several gateways behind one HTTP and one gRPC port, between which the kernel spreads connections.

Nothing stands between them and their callers, so TLS, client certificates and RTP work as with one.
"""

import logging
import multiprocessing
import os
import signal
import tempfile
import threading
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from gestured.errors import GesturedError, UnavailableError
from gestured.gateway import logs
from gestured.gateway.listening import listen
from gestured.gateway.siblings import Siblings
from gestured.settings import Settings

CHECK_S, RESTART_S = 0.2, 1
log = logging.getLogger(__name__)


def _stop_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    wait([parent.sentinel])
    os.kill(os.getpid(), signal.SIGTERM)


def _run(settings: Settings, siblings: Siblings, on_ready: Callable[[], None]) -> None:
    from gestured.gateway import server

    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        server.serve(settings, siblings, on_ready)
    except GesturedError as error:
        raise SystemExit(f"gestured: {error.detail}") from error


def _claim_ports(settings: Settings) -> Settings:
    """Fail if another service has them, which sharing would hide. Settle any that are 0."""
    with (
        listen(settings.host, settings.http_port) as http,
        listen(settings.host, settings.grpc_port) as rpc,
    ):
        ports = {"http_port": http.getsockname()[1], "grpc_port": rpc.getsockname()[1]}
    return settings.model_copy(update=ports | {"processes": settings.process_count})


def supervise(settings: Settings) -> None:
    """Keep them running until a signal, then let each drain."""
    logs.configure(settings.log_level)
    settings, context = _claim_ports(settings), multiprocessing.get_context("spawn")
    stopping, has_served = threading.Event(), context.Event()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: stopping.set())
    with tempfile.TemporaryDirectory(prefix="gestured-") as folder:

        def start(number: int) -> BaseProcess:
            siblings = Siblings(Path(folder), number)
            process = context.Process(target=_run, args=(settings, siblings, has_served.set))
            process.start()
            return process

        gateways = list(map(start, range(settings.processes)))
        try:
            while not stopping.wait(CHECK_S):
                for number, gateway in enumerate(gateways):
                    if gateway.is_alive() or stopping.wait(RESTART_S):
                        continue
                    if not has_served.is_set():
                        raise UnavailableError("The gateways could not start.")
                    log.error("Gateway %d ended (%s). Starting another.", number, gateway.exitcode)
                    gateways[number] = start(number)
        finally:
            for gateway in gateways:
                gateway.terminate()
            for gateway in gateways:
                gateway.join()
