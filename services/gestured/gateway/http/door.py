"""What every HTTP request passes first: origin, key, and limits on its body."""

import asyncio
import base64
import binascii
from typing import Annotated

from fastapi import Depends
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gestured.errors import IdleError, TooLargeError
from gestured.gateway.core import Core
from gestured.gateway.http.problems import problem_response
from gestured.gateway.logs import Visit

PROTECTED = ("/v1/", "/metrics")
UPLOADS = ("/v1/classify", "/v1/detect")
MAX_JSON_BYTES = 64 * 2**10
FORM_OVERHEAD_BYTES = 16 * 2**10
PROGRESS_BYTES = 64 * 2**10
KEY_PROTOCOL = "bearer."


async def _core(connection: HTTPConnection) -> Core:
    core: Core = connection.app.state.core
    return core


async def _principal(connection: HTTPConnection) -> str:
    principal: str = connection.scope["visit"].principal
    return principal


TheCore = Annotated[Core, Depends(_core)]
Principal = Annotated[str, Depends(_principal)]


def _authorization(scope: Scope, headers: Headers) -> str | None:
    """A browser cannot set headers on a WebSocket, so there the key may be a subprotocol."""
    for protocol in scope.get("subprotocols", ()):
        if protocol.startswith(KEY_PROTOCOL):
            try:
                key = base64.urlsafe_b64decode(protocol.removeprefix(KEY_PROTOCOL) + "==")
            except (binascii.Error, ValueError):
                return None
            return f"Bearer {key.decode(errors='replace')}"
    return headers.get("authorization")


class _Body:
    """Refuses a body that is too large or too slow, as it arrives."""

    def __init__(self, receive: Receive, limit: int, slack: int, timeout_s: float) -> None:
        self._receive, self._limit, self._slack, self._timeout_s = receive, limit, slack, timeout_s
        self._size = self._milestone = 0
        self._deadline: float | None = None
        self._done = False

    def check(self, size: int) -> None:
        if size > self._limit + self._slack:
            raise TooLargeError(
                f"The body is over the limit of {self._limit:,} bytes.", "too_many_bytes"
            )

    async def __call__(self) -> Message:
        if self._done:
            return await self._receive()
        if self._size >= self._milestone:
            self._milestone = self._size + PROGRESS_BYTES
            self._deadline = asyncio.get_running_loop().time() + self._timeout_s
        try:
            async with asyncio.timeout_at(self._deadline):
                message = await self._receive()
        except TimeoutError:
            raise IdleError("The upload is arriving too slowly.", "slow_upload") from None
        self._size += len(message.get("body", b""))
        self._done = not message.get("more_body")
        self.check(self._size)
        return message


class Door:
    def __init__(self, app: ASGIApp, core: Core) -> None:
        self._app, self._core = app, core

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, access, settings = Headers(scope=scope), self._core.access, self._core.settings
        visit = scope["visit"] = Visit(scope["type"], headers.get("x-request-id"))
        started = False

        async def reply(message: Message) -> None:
            nonlocal started
            if message["type"].endswith((".start", ".accept")):
                started = True
                extra = [
                    (b"x-request-id", visit.id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
                message["headers"] = [*message.get("headers", ()), *extra]
            await send(message)

        try:
            access.check_browser(headers.get("host", ""), headers.get("origin"))
            if scope["path"].startswith(PROTECTED):
                visit.principal = access.identify(_authorization(scope, headers))
            if scope["type"] == "http":
                clip = scope["path"] in UPLOADS
                limit, slack = (
                    (settings.max_bytes, FORM_OVERHEAD_BYTES) if clip else (MAX_JSON_BYTES, 0)
                )
                receive = body = _Body(receive, limit, slack, settings.upload_timeout_s)
                body.check(int(headers.get("content-length", 0)))
            await self._app(scope, receive, reply)
        except ClientDisconnect:
            visit.code = "cancelled"
        except Exception as error:
            public = visit.fail(error)
            if not started:
                await problem_response(public, visit.id)(scope, receive, reply)
        finally:
            visit.finish(getattr(scope.get("route"), "path", "other"))
