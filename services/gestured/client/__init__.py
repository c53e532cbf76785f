"""A client for the gRPC service that reconnects and resumes by itself.

with Client("localhost:50051") as client:
    for event in client.events(frames):
        print(event.label)
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import TracebackType
from typing import Any, Self

import grpc
from google.protobuf.message import Message

from gestured.client.session import RETRIED, ServiceError, Session, calling
from gestured.errors import InvalidRequestError, NotFoundError
from gestured.v1 import gestured_pb2 as pb
from gestured.v1.gestured_pb2_grpc import GestureServiceStub

__all__ = ["Client", "ServiceError", "Tls", "pb"]

CHANNEL_OPTIONS = [
    ("grpc.keepalive_time_ms", 5000),
    ("grpc.keepalive_timeout_ms", 3000),
    ("grpc.http2.ping_timeout_ms", 3000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
    # gRPC's own retry would send a call's old frames again.
    ("grpc.enable_retries", 0),
]


@dataclass(frozen=True)
class Tls:
    """PEM data. With no `authority`, the system's are trusted."""

    authority: bytes | None = None
    key: bytes | None = None
    certificate: bytes | None = None

    def credentials(self) -> grpc.ChannelCredentials:
        return grpc.ssl_channel_credentials(self.authority, self.key, self.certificate)


def metadata_for(api_key: str | None) -> tuple[tuple[str, str], ...]:
    return (("authorization", f"Bearer {api_key}"),) if api_key else ()


class Client:
    def __init__(
        self, address: str | Sequence[str], api_key: str | None = None, tls: Tls | None = None
    ) -> None:
        """Given several replicas' addresses, each call, and a broken stream, tries them in turn."""
        credentials = tls and tls.credentials()
        self._channels = [
            grpc.secure_channel(target, credentials, CHANNEL_OPTIONS)
            if credentials
            else grpc.insecure_channel(target, CHANNEL_OPTIONS)
            for target in ([address] if isinstance(address, str) else address)
        ]
        self._stubs = [GestureServiceStub(channel) for channel in self._channels]
        self._metadata = metadata_for(api_key)

    def _ask(self, method: str, request: Message, timeout_s: float) -> Any:
        """Of each replica in turn, until one can answer."""
        for stub in self._stubs:
            try:
                with calling():
                    return getattr(stub, method)(request, timeout_s, self._metadata)
            except ServiceError as error:
                if stub is self._stubs[-1] or error.grpc_status not in RETRIED:
                    raise
        raise InvalidRequestError("Give at least one address.")

    def models(
        self, timeout_s: float = 10, *, stream_name: str | None = None
    ) -> pb.ListModelsResponse:
        request = pb.ListModelsRequest(stream_name=stream_name)
        listing: pb.ListModelsResponse = self._ask("ListModels", request, timeout_s)
        return listing

    def model(self, name: str | None = None, stream_name: str | None = None) -> pb.Model:
        """By default, the gateway's default. With `stream_name`, even an empty one, it may be a
        release on trial."""
        listing = self.models(stream_name=stream_name)
        offered = {offer.name: offer for offer in listing.models}
        if (wanted := name or listing.default_model) not in offered:
            detail = f"There is no model {wanted}. There are: {', '.join(offered) or 'none yet'}."
            raise NotFoundError(detail, "unknown_model")
        return offered[wanted]

    def classify(
        self,
        clip: bytes,
        model: str = "",
        mirrored: bool = False,
        timeout_s: float = 60,
        *,
        rotate: int = 0,
        crop: pb.Crop | None = None,
        fps: float = 0,
    ) -> pb.ClassifyResponse:
        request = pb.ClassifyRequest(
            model=model, clip=clip, mirrored=mirrored, rotate=rotate, crop=crop, fps=fps
        )
        answer: pb.ClassifyResponse = self._ask("Classify", request, timeout_s)
        return answer

    def recognize(
        self,
        frames: Iterable[pb.Frame],
        config: pb.Configuration | None = None,
        patience_s: float = 300,
    ) -> Iterator[pb.RecognizeResponse]:
        """Every message from the server, across reconnections, with each event once and in order.

        An event that is too old to act on has `replayed` set. Frames captured while disconnected
        are dropped. Raises `ServiceError` after `patience_s` without a connection.
        """
        session = Session(self._stubs, self._metadata, config or pb.Configuration(), patience_s)
        return session.run(frames)

    def events(
        self, frames: Iterable[pb.Frame], config: pb.Configuration | None = None
    ) -> Iterator[pb.Event]:
        """Only the gestures to act on now."""
        for message in self.recognize(frames, config):
            if message.HasField("event") and not message.event.replayed:
                yield message.event

    def close(self) -> None:
        for channel in self._channels:
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self.close()
