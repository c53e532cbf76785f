"""Bounds on a connection that uvicorn does not set. They apply before any key is checked."""

import asyncio
from http import HTTPStatus
from typing import Any, ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from gestured.errors import TooLargeError
from gestured.gateway.http.problems import problem_response
from gestured.gateway.logs import RequestContext

MAX_HEADER_BYTES, MAX_PIPELINED = 16 * 2**10, 16
PATIENCE_S = 10
"""For a request's headers, for the rest of a body that was refused, and for a caller to read."""
MOST_WAITING = 4096
"""Connections with no request in hand. Past this, the oldest are closed."""


class _Impatient(asyncio.Protocol):
    """Drops a peer that has stopped reading. Closing would wait for it for ever."""

    transport: asyncio.Transport
    _unread: asyncio.TimerHandle | None = None

    def pause_writing(self) -> None:
        self._unread = asyncio.get_running_loop().call_later(3 * PATIENCE_S, self.transport.abort)
        super().pause_writing()

    def resume_writing(self) -> None:
        if self._unread:
            self._unread.cancel()
        super().resume_writing()


class WebSocketProtocol(_Impatient, WebSocketsSansIOProtocol):
    def connection_made(self, transport: Any) -> None:
        transport.set_write_buffer_limits(1, 0)  # so that even a few unread bytes start the timer
        super().connection_made(transport)


class HttpProtocol(_Impatient, HttpToolsProtocol):
    _waiting: ClassVar[dict[HttpProtocol, asyncio.TimerHandle]] = {}
    _in_body, _refused, _head_bytes = False, False, 0

    def _wait(self, waiting: bool) -> None:
        if timer := self._waiting.pop(self, None):
            timer.cancel()
        if waiting:
            self._waiting[self] = self.loop.call_later(PATIENCE_S, self._drop)
            if len(self._waiting) > MOST_WAITING:
                next(iter(self._waiting))._drop()

    def _drop(self) -> None:
        self._wait(False)
        self.transport.abort()

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._wait(True)

    def connection_lost(self, exc: Exception | None) -> None:
        self._wait(False)
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        """Counts what arrives between one piece of body and the next: headers, and trailers too."""
        rest: Any = memoryview(data)
        while rest and not self._refused and not self.transport.is_closing():
            piece = len(rest) if self._in_body else MAX_HEADER_BYTES - self._head_bytes
            self._head_bytes += min(piece, len(rest))
            super().data_received(rest[:piece])
            rest = rest[piece:]
            if len(self.pipeline) > MAX_PIPELINED:
                self._drop()
            elif self._head_bytes >= MAX_HEADER_BYTES:
                self._refuse_headers()

    def _refuse_headers(self) -> None:
        self._refused = True
        if self.cycle and not self.cycle.response_complete:
            self._drop()
            return
        error = TooLargeError(
            f"The headers are over {MAX_HEADER_BYTES:,} bytes.", "headers_too_large"
        )
        error.http_status, error.headers = 431, {"Connection": "close"}
        context = RequestContext("http", None)
        response = problem_response(context.fail(error), context.id)
        lines = [f"HTTP/1.1 431 {HTTPStatus(431).phrase}".encode()]
        lines += [b": ".join(header) for header in response.raw_headers]
        self.transport.write(b"\r\n".join([*lines, b"", bytes(response.body)]))
        context.finish("other")
        # Closing at once, with their bytes unread, would reset the connection and lose the answer.
        self.transport.pause_reading()
        self.loop.call_later(1, self._drop)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        if not self.cycle or self.cycle.response_complete:
            self._wait(True)

    def on_headers_complete(self) -> None:
        self._wait(False)
        self._in_body, self._head_bytes = True, 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._in_body, self._head_bytes = False, 0
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._wait(not self.pipeline)
        super().on_response_complete()
