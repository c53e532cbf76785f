"""The Recognize protocol, the same over gRPC and WebSocket."""

import asyncio
from collections.abc import Awaitable, Callable

from gestured.errors import IdleError, InvalidRequestError
from gestured.gateway.gateway import Gateway
from gestured.gateway.logs import as_public
from gestured.gateway.messages import Outbox, model_message, options_of
from gestured.gateway.stream import DISCONNECTED, Stream
from gestured.gateway.stream_host import Connection
from gestured.inputs.live import Encoding, Packet
from gestured.store import MAX_NAME, Transport
from gestured.v1 import gestured_pb2 as pb

Receive = Callable[[], Awaitable[pb.RecognizeRequest | None]]
Send = Callable[[pb.RecognizeResponse], Awaitable[None]]

CONFIGURATION_TIMEOUT_S, FAREWELL_S = 10, 2
MAX_SEQUENCE, MAX_TIME_US = 2**48, 2**53
ENCODINGS: dict[int, Encoding] = {
    pb.ENCODING_UNSPECIFIED: "jpeg",
    pb.ENCODING_JPEG: "jpeg",
    pb.ENCODING_RGB: "rgb",
    pb.ENCODING_GREY: "grey",
    pb.ENCODING_NV12: "nv12",
    pb.ENCODING_H264: "h264",
    pb.ENCODING_H265: "h265",
    pb.ENCODING_TENSOR: "tensor",
}


async def _open(
    gateway: Gateway, principal: str, transport: Transport, config: pb.Configuration
) -> Stream:
    if config.encoding not in ENCODINGS:
        raise InvalidRequestError(f"There is no encoding {config.encoding}.")
    if config.resume.last_sequence > MAX_SEQUENCE:
        raise InvalidRequestError("last_sequence is not one that was sent.")
    if len(config.name) > MAX_NAME:
        raise InvalidRequestError(f"A name has at most {MAX_NAME} characters.")
    encoding = ENCODINGS[config.encoding]
    connection = Connection(principal, transport, encoding, config.replay, config.hands)
    await gateway.admit(principal)
    if config.HasField("resume"):
        resume = config.resume
        return await gateway.streams.resume(connection, resume.stream_id[:64], resume.last_sequence)
    card = gateway.catalog.choose(config.model[:80], config.version or None, config.name)
    options = options_of(config, threshold=config.threshold or None, labels=tuple(config.labels))
    return await gateway.streams.open(connection, card, options, config.name)


async def _read(stream: Stream, outbox: Outbox, receive: Receive) -> None:
    try:
        while (request := await receive()) is not None:
            if not request.HasField("frame"):
                raise InvalidRequestError("Only frames may follow the configuration.", "protocol")
            frame = request.frame
            if abs(frame.time_us) > MAX_TIME_US:
                raise InvalidRequestError("time_us is out of range: use microseconds.", "protocol")
            stream.feed(Packet(frame.time_us / 1e6, frame.data, frame.width, frame.height))
            await stream.room()
            await outbox.room()
        stream.finish()
    except ConnectionError:
        stream.end(DISCONNECTED)
    except Exception as error:
        stream.end(as_public(error))


async def _write(stream: Stream, outbox: Outbox, send: Send) -> None:
    try:
        async for message in outbox:
            await send(message)
    except Exception:  # each transport has its own ways to say that the caller has gone
        stream.end(DISCONNECTED)


async def _configuration(receive: Receive) -> pb.Configuration:
    try:
        first = await asyncio.wait_for(receive(), CONFIGURATION_TIMEOUT_S)
    except TimeoutError:
        raise IdleError("No configuration came.") from None
    if first is None or not first.HasField("configuration"):
        raise InvalidRequestError("The first message must be the configuration.", "protocol")
    return first.configuration


async def _relay(
    gateway: Gateway, stream: Stream, config: pb.Configuration, receive: Receive, send: Send
) -> None:
    outbox, stream_id = Outbox(stream, config), stream.record.id
    started = pb.Started(stream_id=stream_id, model=model_message(stream.card))
    outbox.post(pb.RecognizeResponse(started=started))
    if config.HasField("resume"):
        seen = config.resume.last_sequence
        outbox.replay(seen, await gateway.log.events(stream_id, seen))
    stream.listener = outbox.on_notice
    writing = asyncio.create_task(_write(stream, outbox, send))
    reading = asyncio.create_task(_read(stream, outbox, receive))
    try:
        with gateway.log.subscribe(stream_id, outbox.on_logged):
            await stream.ended()
        outbox.close()
        error = stream.outcome if isinstance(stream.outcome, Exception) else None
        patience = FAREWELL_S if error else gateway.settings.stream_idle_s
        _, unsent = await asyncio.wait([writing], timeout=patience)
        if error or unsent:
            raise error or IdleError("The last messages were not read.")
    finally:
        writing.cancel()
        reading.cancel()


async def recognize(
    gateway: Gateway, principal: str, transport: Transport, receive: Receive, send: Send
) -> None:
    """Serve one connection. `receive` returns None when the caller has sent everything."""
    with gateway.admission.calls.lease(principal):
        config = await _configuration(receive)
        stream = await _open(gateway, principal, transport, config)
        try:
            await _relay(gateway, stream, config, receive, send)
        finally:
            stream.end(DISCONNECTED)
            stream.listener = lambda _: None  # the outbox refers to it, and a cycle would linger
