"""The gRPC service."""

import asyncio
import io
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message

from gestured.errors import IdleError, InvalidRequestError
from gestured.gateway.clip_queue import Upload
from gestured.gateway.gateway import Gateway
from gestured.gateway.logs import RequestContext
from gestured.gateway.messages import model_message, options_of
from gestured.gateway.open_calls import OpenCalls
from gestured.gateway.recognize import recognize
from gestured.inputs.limits import MAX_MESSAGE_BYTES, check_fps
from gestured.v1 import gestured_pb2 as pb

Context = grpc.aio.ServicerContext[bytes, bytes]
SERVICE = pb.DESCRIPTOR.services_by_name["GestureService"].full_name
MESSAGE_TIMEOUT_S = 60
SERVER_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 1000),
    # A fixed window: one that grows would hide a slow stream's backlog in the transport.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 2**19),
]


async def _receive(context: Context, message: Message) -> bool:
    """Read the next request into `message`; False at the end."""
    data: object = await context.read()
    try:
        return isinstance(data, bytes) and message.ParseFromString(data) is not None
    except DecodeError as error:
        raise InvalidRequestError("A message is not valid protobuf.", "protocol") from error


async def _receive_in_time(context: Context, message: Message) -> None:
    try:
        await asyncio.wait_for(_receive(context, message), MESSAGE_TIMEOUT_S)
    except TimeoutError:
        raise IdleError("The request did not arrive in time.") from None


class GestureService:
    """Every method is registered as streaming, which is the same on the wire. It lets a call be
    refused before its request is read."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def handlers(self) -> dict[str, grpc.RpcMethodHandler[Any, Any]]:
        methods = {
            "Classify": self._classify,
            "ListModels": self._list,
            "Recognize": self._recognize,
        }
        return {
            name: grpc.stream_stream_rpc_method_handler(self._guard(name, method))
            for name, method in methods.items()
        }

    def _guard(
        self, route: str, method: Callable[[Context, str], Awaitable[None]]
    ) -> Callable[[AsyncIterator[bytes], Context], Awaitable[None]]:
        async def handle(_: AsyncIterator[bytes], context: Context) -> None:
            headers = {k: v for k, v in context.invocation_metadata() or () if isinstance(v, str)}
            request_context = RequestContext("grpc", headers.get("x-request-id"))
            trailers = [("x-request-id", request_context.id)]
            try:
                subject = next(iter(context.auth_context().get("x509_subject", ())), b"").decode()
                request_context.principal = self._gateway.access.identify(
                    headers.get("authorization"), subject
                )
                await method(context, request_context.principal)
            except asyncio.CancelledError:
                request_context.code = "cancelled"
                raise
            except Exception as error:
                public = request_context.fail(error)
                trailers.append(("gestured-code", public.code))
                if public.retry_after_s:
                    trailers.append(("grpc-retry-pushback-ms", str(public.retry_after_s * 1000)))
                context.set_code(grpc.StatusCode[public.grpc_status])
                context.set_details(public.detail[:1000])
            finally:
                request_context.finish(route)
            context.set_trailing_metadata(trailers)

        return handle

    async def _classify(self, context: Context, principal: str) -> None:
        gateway, request = self._gateway, pb.ClassifyRequest()
        await gateway.admit(principal)
        with gateway.clips.place(principal):
            await _receive_in_time(context, request)
            check_fps(request.fps or None)
            card = gateway.catalog.choose(request.model[:80], request.version or None)
            upload = Upload(principal, "grpc", card, options_of(request), request.fps or None)
            clip = request.clip
            with gateway.admission.memory.lease(principal, 2 * len(clip)):
                answer = await gateway.clips.classify(upload, io.BytesIO(clip))
        await self._answer(context, principal, pb.ClassifyResponse(**answer.model_dump()))

    async def _list(self, context: Context, principal: str) -> None:
        catalog, request = self._gateway.catalog, pb.ListModelsRequest()
        with self._gateway.admission.calls.lease(principal):
            await _receive_in_time(context, request)
        cards = catalog.cards()
        if request.HasField("stream_name") and not catalog.fault:
            cards = [catalog.choose(card.name, None, request.stream_name) for card in cards]
        models = list(map(model_message, cards))
        answer = pb.ListModelsResponse(models=models, default_model=catalog.default)
        await self._answer(context, principal, answer)

    async def _answer(self, context: Context, principal: str, answer: Message) -> None:
        with self._gateway.admission.calls.lease(principal):
            try:
                await asyncio.wait_for(context.write(answer.SerializeToString()), MESSAGE_TIMEOUT_S)
            except TimeoutError:
                raise IdleError("The answer was not read.") from None

    async def _recognize(self, context: Context, principal: str) -> None:
        async def receive() -> pb.RecognizeRequest | None:
            request = pb.RecognizeRequest()
            return request if await _receive(context, request) else None

        def send(message: pb.RecognizeResponse) -> Awaitable[None]:
            return context.write(message.SerializeToString())

        await recognize(self._gateway, principal, "grpc", receive, send)


class RpcServer:
    def __init__(self, gateway: Gateway) -> None:
        settings, self._open_calls = gateway.settings, OpenCalls(gateway, SERVICE)
        # By default, an unrelated gateway on the same port would silently take half the calls.
        sharing = "grpc.so_reuseport", int(settings.process_count > 1)
        # One limit on all calls would let callers with no key fill it. Each kind has its own.
        self._server = grpc.aio.server(options=[*SERVER_OPTIONS, sharing])
        handler = grpc.method_handlers_generic_handler(SERVICE, GestureService(gateway).handlers())
        self._server.add_generic_rpc_handlers([handler, *self._open_calls.handlers()])

        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        address = f"{host}:{settings.grpc_port}"
        try:
            if settings.tls_cert and settings.tls_key:
                authority = settings.tls_client_ca.read_bytes() if settings.tls_client_ca else None
                pair = settings.tls_key.read_bytes(), settings.tls_cert.read_bytes()
                credentials = grpc.ssl_server_credentials([pair], authority, authority is not None)
                self.port = self._server.add_secure_port(address, credentials)
            else:
                self.port = self._server.add_insecure_port(address)
        except RuntimeError as error:
            raise InvalidRequestError(
                f"gRPC cannot listen on {address}: the port is in use, or the TLS files are wrong."
            ) from error

    async def start(self) -> None:
        await self._server.start()

    async def stop(self, grace_s: float) -> None:
        self._open_calls.close()
        await self._server.stop(grace_s)
