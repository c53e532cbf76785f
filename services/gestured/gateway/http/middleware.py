"""What every HTTP request passes first, outermost first."""

import asyncio
import base64
import binascii
from typing import Annotated

from fastapi import Depends
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gestured.errors import IdleError, TooLargeError
from gestured.gateway.access import Access
from gestured.gateway.gateway import Gateway
from gestured.gateway.http.problems import problem_response
from gestured.gateway.logs import RequestContext
from gestured.settings import Settings

PROTECTED = ("/v1/", "/metrics")
UPLOADS = ("/v1/classify", "/v1/detect")
MAX_JSON_BYTES = 64 * 2**10
FORM_OVERHEAD_BYTES = 16 * 2**10
PROGRESS_BYTES = 64 * 2**10
KEY_PROTOCOL = "bearer."


async def _gateway(connection: HTTPConnection) -> Gateway:
    gateway: Gateway = connection.app.state.gateway
    return gateway


async def _principal(connection: HTTPConnection) -> str:
    principal: str = connection.scope["context"].principal
    return principal


TheGateway = Annotated[Gateway, Depends(_gateway)]
Principal = Annotated[str, Depends(_principal)]


def _authorization(scope: Scope, headers: Headers) -> str | None:
    """A browser cannot set headers on a WebSocket, so there the key may be a subprotocol."""
    for protocol in scope.get("subprotocols", ()):
        if protocol.startswith(KEY_PROTOCOL):
            try:
                key = base64.urlsafe_b64decode(protocol.removeprefix(KEY_PROTOCOL) + "==")
            except binascii.Error, ValueError:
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


class RequestContextMiddleware:
    """Gives each request an id, a log line and a count, and turns its failure into a problem."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        given_id = Headers(scope=scope).get("x-request-id")
        context = scope["context"] = RequestContext(scope["type"], given_id)
        started = False

        async def reply(message: Message) -> None:
            nonlocal started
            if message["type"].endswith((".start", ".accept")):
                started = True
                extra = [
                    (b"x-request-id", context.id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
                message["headers"] = [*message.get("headers", ()), *extra]
            await send(message)

        try:
            await self._app(scope, receive, reply)
        except ClientDisconnect:
            context.code = "cancelled"
        except Exception as error:
            public = context.fail(error)
            if not started:
                await problem_response(public, context.id)(scope, receive, reply)
        finally:
            known = scope["path"] if scope["path"] in UPLOADS else "other"
            context.finish(scope["route"].path if "route" in scope else known)


class AccessMiddleware:
    """Refuses other sites' pages, and callers without a key."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        self._access.check_browser(headers.get("host", ""), headers.get("origin"))
        if scope["path"].startswith(PROTECTED):
            scope["context"].principal = self._access.identify(_authorization(scope, headers))
        await self._app(scope, receive, send)


class BodyLimitMiddleware:
    """Starlette's own limit answers in plain text, and does not mind a slow body."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            limit, slack = MAX_JSON_BYTES, 0
            if scope["path"] in UPLOADS:
                limit, slack = self._settings.max_bytes, FORM_OVERHEAD_BYTES
            receive = body = _Body(receive, limit, slack, self._settings.upload_timeout_s)
            body.check(int(Headers(scope=scope).get("content-length", 0)))
        await self._app(scope, receive, send)


class UploadPlaceMiddleware:
    """Holds an upload's place. It comes before routing, so that a refusal costs little."""

    def __init__(self, app: ASGIApp, gateway: Gateway) -> None:
        self._app, self._gateway = app, gateway

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or scope["path"] not in UPLOADS:
            return await self._app(scope, receive, send)
        principal = scope["context"].principal
        await self._gateway.admit(principal)
        with self._gateway.clips.place(principal):
            return await self._app(scope, receive, send)
