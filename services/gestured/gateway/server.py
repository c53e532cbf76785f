"""Starting and stopping the service."""

import asyncio
import contextlib
import gc
import logging
import signal
import socket
from collections.abc import Iterator

import uvicorn
import uvloop
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from gestured.errors import InvalidRequestError
from gestured.gateway import logs
from gestured.gateway.core import Core
from gestured.gateway.http import create_app
from gestured.gateway.rpc import RpcServer
from gestured.machine import reuse_freed_memory
from gestured.settings import Settings

HEADERS_TIMEOUT_S = 10
MAX_WEBSOCKET_MESSAGE_BYTES = 4 * 2**20
log = logging.getLogger(__name__)


class _HttpServer(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `_serve` stops every transport together


class _HttpProtocol(HttpToolsProtocol):
    """uvicorn would wait for ever for a request's headers."""

    _patience: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wait_for_headers(True)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._wait_for_headers(True)

    def on_headers_complete(self) -> None:
        self._wait_for_headers(False)
        super().on_headers_complete()

    def _wait_for_headers(self, waiting: bool) -> None:
        if self._patience:
            self._patience.cancel()
        if waiting:
            self._patience = self.loop.call_later(HEADERS_TIMEOUT_S, self.transport.close)


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server(
            (settings.host, settings.http_port), family=family, backlog=2048
        )
    except OSError as error:
        raise InvalidRequestError(
            f"HTTP cannot listen on {settings.host}:{settings.http_port}: {error.strerror}."
        ) from error


async def _serve(settings: Settings) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    listener, core = _listen(settings), Core(settings)
    rpc = RpcServer(core)
    config = uvicorn.Config(
        create_app(core),
        http=_HttpProtocol,
        ws="websockets-sansio",
        ws_max_size=MAX_WEBSOCKET_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        # The caller's address decides who may send RTP, so no header may stand in for it.
        proxy_headers=False,
        timeout_graceful_shutdown=round(settings.shutdown_s),
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
    )
    http = _HttpServer(config)
    await core.start()
    await rpc.start()
    serving = asyncio.create_task(http.serve([listener]))
    serving.add_done_callback(lambda _: stopping.set())
    gc.freeze()  # or every full collection walks all that was imported, pausing every stream
    port, scheme = listener.getsockname()[1], "https" if settings.tls_cert else "http"
    fields = {
        "http_port": port,
        "grpc_port": rpc.port,
        "models": [c.name for c in core.catalog.cards()],
    }
    log.info("Serving on %s://%s:%d", scheme, settings.host, port, extra={"fields": fields})

    await stopping.wait()
    log.info("Stopping: finishing requests, and telling streams to resume elsewhere.")
    core.draining = True
    await core.streams.drain()
    http.should_exit = True
    await asyncio.gather(rpc.stop(), serving)
    await core.close()


def serve(settings: Settings) -> None:
    logs.configure(settings.log_level)
    reuse_freed_memory(16 * 2**20)
    uvloop.run(_serve(settings))
