"""The Recognize protocol, the same over gRPC and WebSocket."""

import asyncio
from collections.abc import Awaitable, Callable

from pydantic import ValidationError

from gestured.cards import Card
from gestured.errors import IdleError, InvalidRequestError, explain
from gestured.gateway.core import Core
from gestured.gateway.live import LiveStream
from gestured.gateway.logs import as_public
from gestured.gateway.streams import Connection
from gestured.inputs.live import Encoding, Packet
from gestured.recognition.decisions import Options
from gestured.store import Event, Transport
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


def model_message(card: Card) -> pb.Model:
    spec = card.input
    return pb.Model(
        name=card.name,
        version=card.version,
        labels=card.labels,
        none_label=card.none_label or "",
        width=spec.width,
        height=spec.height,
        fps=spec.fps,
        frames=spec.frames,
        colour=spec.colour,
        ultrasound=spec.probe is not None,
        cover=spec.fit == "cover",
        tracks_hands=spec.patch is not None,
    )


def _options(config: pb.Configuration) -> Options:
    crop = {side: getattr(config.crop, side) for side in ("left", "top", "width", "height")}
    try:
        return Options.model_validate(
            {
                "mirrored": config.mirrored,
                "crop": {k: round(v, 6) for k, v in crop.items()}
                if config.HasField("crop")
                else None,
                "threshold": config.threshold or None,
                "labels": tuple(config.labels),
            }
        )
    except ValidationError as error:
        raise InvalidRequestError(explain(error.errors())) from error


def _replay(stream: LiveStream, seen: int, missed: list[Event]) -> None:
    """Send what the sender missed, and name what is no longer kept."""
    for event in missed:
        if event.sequence > seen + 1:
            stream.post(pb.RecognizeResponse(gap=pb.Gap(first=seen + 1, last=event.sequence - 1)))
        stream.post(pb.RecognizeResponse(event=pb.Event(**event.model_dump(), replayed=True)))
        seen = event.sequence
    if stream.sequence > seen:
        stream.post(pb.RecognizeResponse(gap=pb.Gap(first=seen + 1, last=stream.sequence)))


async def _open(
    core: Core, principal: str, transport: Transport, config: pb.Configuration
) -> LiveStream:
    if config.encoding not in ENCODINGS:
        raise InvalidRequestError(f"There is no encoding {config.encoding}.")
    if config.resume.last_sequence > MAX_SEQUENCE:
        raise InvalidRequestError("last_sequence is not one that was sent.")
    encoding = ENCODINGS[config.encoding]
    connection = Connection(
        principal, transport, encoding, config.replay, config.probabilities, config.hands
    )
    await core.admit(principal)
    if config.HasField("resume"):
        resume = config.resume
        return await core.streams.resume(connection, resume.stream_id[:64], resume.last_sequence)
    card = core.catalog.find(config.model[:80], config.version or None)
    return await core.streams.open(connection, card, _options(config))


async def _read(stream: LiveStream, receive: Receive) -> None:
    try:
        while (request := await receive()) is not None:
            if not request.HasField("frame"):
                raise InvalidRequestError("Only frames may follow the configuration.", "protocol")
            frame = request.frame
            if abs(frame.time_us) > MAX_TIME_US:
                raise InvalidRequestError("time_us is out of range: use microseconds.", "protocol")
            stream.feed(Packet(frame.time_us / 1e6, frame.data, frame.width, frame.height))
            await stream.room()
        stream.finish()
    except Exception as error:
        stream.end(as_public(error))


async def _write(stream: LiveStream, send: Send) -> None:
    try:
        async for message in stream.messages():
            await send(message)
    except Exception:  # each transport has its own ways to say that the caller has gone
        stream.end()


async def converse(
    core: Core, principal: str, transport: Transport, receive: Receive, send: Send
) -> None:
    """Serve one connection. `receive` returns None when the caller has sent everything."""
    try:
        first = await asyncio.wait_for(receive(), CONFIGURATION_TIMEOUT_S)
    except TimeoutError:
        raise IdleError("No configuration came.") from None
    if first is None or not first.HasField("configuration"):
        raise InvalidRequestError("The first message must be the configuration.", "protocol")
    config = first.configuration
    stream = await _open(core, principal, transport, config)
    tasks: list[asyncio.Task[None]] = []
    try:
        started = pb.Started(stream_id=stream.record.id, model=model_message(stream.card))
        stream.post(pb.RecognizeResponse(started=started))
        if config.HasField("resume"):
            seen = config.resume.last_sequence
            _replay(stream, seen, await core.streams.events(stream.record.id, seen))
        tasks = [
            asyncio.create_task(_write(stream, send)),
            asyncio.create_task(_read(stream, receive)),
        ]
        await stream.ended.wait()
        patience = FAREWELL_S if stream.error else core.settings.stream_idle_s
        _, unsent = await asyncio.wait(tasks[:1], timeout=patience)
        if stream.error or unsent:
            raise stream.error or IdleError("The last messages were not read.")
    finally:
        stream.end()
        for task in tasks:
            task.cancel()
