"""Routes that open RTP streams, and read or close any stream."""

import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Header, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from gestured.errors import NotFoundError, OverloadedError
from gestured.gateway.conversation import MAX_SEQUENCE
from gestured.gateway.core import Core
from gestured.gateway.http.door import Principal, TheCore
from gestured.gateway.rtp.offer import RtpOffer, RtpRequest
from gestured.gateway.rtp.receiver import Receivers
from gestured.gateway.streams import Connection
from gestured.recognition.decisions import Options
from gestured.store import Counters, Event, State, Transport

router = APIRouter(prefix="/v1/streams", tags=["streams"])
StreamId = Annotated[str, Path(max_length=64)]
COMMENT_S = 10
EVENT_STREAM = "text/event-stream"


class StreamRequest(Options):
    model: str | None = Field(default=None, max_length=64, examples=["cabin"])
    version: int | None = Field(default=None, ge=1)
    rtp: RtpRequest


class OpenedStream(BaseModel):
    id: str
    model: str
    version: int
    rtp: RtpOffer


class StreamStatus(BaseModel):
    id: str
    model: str
    version: int
    transport: Transport
    state: State = Field(description="An ended gRPC stream can be resumed; a closed one cannot.")
    options: Options
    counters: Counters


class Events(BaseModel):
    events: list[Event]
    missed: int = Field(description="Events after the one asked for that are no longer kept.")


@router.post("", status_code=201)
async def open_stream(
    body: StreamRequest, request: Request, response: Response, core: TheCore, principal: Principal
) -> OpenedStream:
    """Open a UDP port for RTP video."""
    await core.admit(principal)
    card = core.catalog.find(body.model, body.version)
    options = Options(**{name: getattr(body, name) for name in Options.model_fields})
    stream = await core.streams.open(Connection(principal, "rtp", body.rtp.codec), card, options)
    receivers: Receivers = request.app.state.receivers
    try:
        caller, local = request.scope["client"][0], request.scope["server"][0]
        offer = await receivers.open(stream, body.rtp, caller, local)
    except BaseException:
        stream.end()
        raise
    response.headers["Location"] = f"{router.prefix}/{stream.record.id}"
    return OpenedStream(id=stream.record.id, model=card.name, version=card.version, rtp=offer)


@router.get("/{id}")
async def stream_status(id: StreamId, core: TheCore, principal: Principal) -> StreamStatus:
    """A stream's state and counters."""
    return StreamStatus.model_validate(await core.streams.find(principal, id), from_attributes=True)


@router.delete("/{id}", status_code=204)
async def close_stream(id: StreamId, core: TheCore, principal: Principal) -> None:
    """Close a stream for good. Its events can be read until they expire."""
    await core.streams.close(principal, id)


async def _follow(core: Core, principal: str, stream_id: str, after: int) -> AsyncIterator[str]:
    spoke = time.monotonic()
    core.followers += 1
    try:
        yield "retry: 1000\n\n"
        while not core.draining and not core.access.is_revoked(principal):
            news = core.streams.watch(stream_id)
            # The state is read first, so that a stream's last events are sent before its end.
            state = (await core.streams.find(principal, stream_id)).state
            for event in await core.streams.events(stream_id, after):
                if missed := event.sequence - after - 1:
                    yield f'event: gap\ndata: {{"missed": {missed}}}\n\n'
                after = event.sequence
                yield f"id: {after}\ndata: {event.model_dump_json()}\n\n"
            if state != "live":
                yield f'event: end\ndata: {{"state": "{state}"}}\n\n'
                return
            if time.monotonic() - spoke > COMMENT_S:  # or a proxy would close a quiet connection
                spoke = time.monotonic()
                yield ":\n\n"
            await news()
    except NotFoundError:
        return
    finally:
        core.followers -= 1


@router.get("/{id}/events", response_model=Events, responses={200: {"content": {EVENT_STREAM: {}}}})
async def stream_events(
    id: StreamId,
    request: Request,
    core: TheCore,
    principal: Principal,
    after: Annotated[int, Query(ge=0, le=MAX_SEQUENCE, description="A sequence number.")] = 0,
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_SEQUENCE)] = None,
) -> Events | StreamingResponse:
    """The events so far. With `Accept: text/event-stream`, follow them as they happen."""
    await core.streams.find(principal, id)
    after = after if last_event_id is None else last_event_id
    if EVENT_STREAM in request.headers.get("accept", ""):
        if core.followers >= 2 * core.settings.max_streams:
            raise OverloadedError("Too many callers are following events on this gateway.")
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return StreamingResponse(_follow(core, principal, id, after), 200, headers, EVENT_STREAM)
    events = await core.streams.events(id, after)
    return Events(events=events, missed=events[-1].sequence - after - len(events) if events else 0)
