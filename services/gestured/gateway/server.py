"""Starting and stopping the service."""

import asyncio
import contextlib
import gc
import logging
import signal
import time
from collections.abc import Callable, Iterator

import uvicorn
import uvloop

from gestured.engines.catalog import open_engine
from gestured.gateway import logs
from gestured.gateway.gateway import Gateway
from gestured.gateway.http import create_app
from gestured.gateway.http.protocols import HttpProtocol, WebSocketProtocol
from gestured.gateway.listening import listen
from gestured.gateway.rpc import RpcServer
from gestured.gateway.siblings import Siblings
from gestured.machine import allow_more_files, reuse_freed_memory
from gestured.repository import find_releases
from gestured.settings import Settings

CLOSING_S = 1
MAX_WEBSOCKET_MESSAGE_BYTES = 4 * 2**20
log = logging.getLogger(__name__)


class _HttpServer(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `_serve` stops every transport together


async def _serve(
    settings: Settings, siblings: Siblings | None, on_ready: Callable[[], None]
) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    if not settings.triton:
        find_releases(settings.models)  # a mistyped path should stop the start
    listener = listen(settings.host, settings.http_port, shared=siblings is not None)
    gateway = Gateway(settings, open_engine(settings.triton, settings.models))
    rpc = RpcServer(gateway)
    config = uvicorn.Config(
        create_app(gateway, siblings),
        http=HttpProtocol,
        ws=WebSocketProtocol,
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
    await gateway.start()
    await rpc.start()
    for_siblings = await siblings.listen() if siblings else None
    serving = asyncio.create_task(http.serve([listener]))
    serving.add_done_callback(lambda _: stopping.set())
    gc.freeze()  # or every full collection walks all that was imported, pausing every stream
    port, scheme = listener.getsockname()[1], "https" if settings.tls_cert else "http"
    fields = {
        "http_port": port,
        "grpc_port": rpc.port,
        "models": [c.name for c in gateway.catalog.cards()],
    }
    log.info("Serving on %s://%s:%d", scheme, settings.host, port, extra={"fields": fields})

    on_ready()

    await stopping.wait()
    log.info("Stopping: finishing requests, and telling streams to resume elsewhere.")
    deadline = time.monotonic() + settings.shutdown_s
    try:
        async with asyncio.timeout(settings.shutdown_s + CLOSING_S):
            # Streams go first, so that a WebSocket is told why before the server closes it.
            await asyncio.wait([asyncio.create_task(gateway.drain())], timeout=CLOSING_S)
            http.should_exit = True
            await asyncio.gather(rpc.stop(max(0, deadline - time.monotonic())), serving)
    except TimeoutError:
        log.warning("Some work did not finish within --shutdown-s, and was abandoned.")
    if for_siblings:
        for_siblings.close()
    await gateway.close()


def serve(
    settings: Settings,
    siblings: Siblings | None = None,
    on_ready: Callable[[], None] = lambda: None,
) -> None:
    logs.configure(settings.log_level)
    reuse_freed_memory(16 * 2**20)
    allow_more_files()
    uvloop.run(_serve(settings, siblings, on_ready))
