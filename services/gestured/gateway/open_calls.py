"""gRPC health and reflection. They need no key, so anyone can hold their calls open.

Past a bound the oldest call is ended to make room, so that a new probe is always answered.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from gestured.gateway.gateway import Gateway

Context = grpc.aio.ServicerContext[Any, Any]
Method = Callable[[AsyncIterator[Any], Context], Awaitable[None]]
MOST_READING, MOST_WATCHING = 32, 2048
"""A call that is reading can hold a whole message. One that only watches holds next to nothing."""
READING_S = 60
_States = health_pb2.HealthCheckResponse


class _Seats:
    def __init__(self, most: int, seconds: float | None) -> None:
        self._most, self._seconds = most, seconds
        self._taken: dict[asyncio.Timeout, None] = {}

    def _unseat_oldest(self) -> None:
        oldest = next(iter(self._taken))
        del self._taken[oldest]
        if not oldest.expired():
            oldest.reschedule(0)

    def clear(self) -> None:
        while self._taken:
            self._unseat_oldest()

    @contextlib.asynccontextmanager
    async def one(self) -> AsyncIterator[None]:
        """Raises `TimeoutError` when the seat is taken away."""
        if len(self._taken) >= self._most:
            self._unseat_oldest()
        async with asyncio.timeout(self._seconds) as seat:
            self._taken[seat] = None
            try:
                yield
            finally:
                self._taken.pop(seat, None)


def _handler(method: Method, request: Any, response: Any) -> grpc.RpcMethodHandler[Any, Any]:
    """Registered as streaming, so that waiting for the request takes a seat too."""

    async def handle(requests: AsyncIterator[Any], context: Context) -> None:
        try:
            await method(requests, context)
        except TimeoutError:
            context.set_code(grpc.StatusCode.UNAVAILABLE)
            context.set_details("This call was ended to make room. Call again.")

    return grpc.stream_stream_rpc_method_handler(
        handle, request.FromString, response.SerializeToString
    )


class OpenCalls:
    def __init__(self, gateway: Gateway, service: str) -> None:
        self._gateway, self._services = gateway, ("", service)
        names = service, health.SERVICE_NAME, reflection.SERVICE_NAME
        self._reflection: Any = reflection.aio.ReflectionServicer(names)
        self._reading, self._watching = _Seats(MOST_READING, READING_S), _Seats(MOST_WATCHING, None)

    def handlers(self) -> list[grpc.GenericRpcHandler]:
        asked = health_pb2.HealthCheckRequest
        probes = {"Check": self._check, "Watch": self._watch}
        kinds = reflection_pb2.ServerReflectionRequest, reflection_pb2.ServerReflectionResponse
        return [
            grpc.method_handlers_generic_handler(
                health.SERVICE_NAME,
                {name: _handler(method, asked, _States) for name, method in probes.items()},
            ),
            grpc.method_handlers_generic_handler(
                reflection.SERVICE_NAME, {"ServerReflectionInfo": _handler(self._reflect, *kinds)}
            ),
        ]

    def _health(self, known: bool) -> health_pb2.HealthCheckResponse:
        serving = _States.SERVING if self._gateway.ready else _States.NOT_SERVING
        return _States(status=serving if known else _States.SERVICE_UNKNOWN)

    async def _asks_about_us(self, context: Context) -> bool:
        return getattr(await context.read(), "service", None) in self._services

    async def _check(self, _: AsyncIterator[Any], context: Context) -> None:
        async with self._reading.one():
            if await self._asks_about_us(context):
                await context.write(self._health(True))
            else:
                context.set_code(grpc.StatusCode.NOT_FOUND)

    async def _watch(self, _: AsyncIterator[Any], context: Context) -> None:
        async with self._reading.one():
            known = await self._asks_about_us(context)
        async with self._watching.one():
            while True:
                changed, last = self._gateway.changed, self._gateway.draining
                await context.write(self._health(known))
                if last:
                    return
                await changed.wait()

    async def _reflect(self, requests: AsyncIterator[Any], context: Context) -> None:
        async with self._reading.one():
            async for response in self._reflection.ServerReflectionInfo(requests, context):
                await context.write(response)

    def close(self) -> None:
        self._reading.clear()
