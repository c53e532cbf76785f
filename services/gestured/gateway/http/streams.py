"""Routes that open RTP streams, and read or close any stream."""

import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Header, Path, Query, Request, Response
from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse, format_sse_event
from pydantic import BaseModel, Field

from gestured.errors import NotFoundError, OverloadedError
from gestured.gateway.gateway import Gateway
from gestured.gateway.http.middleware import Principal, TheGateway
from gestured.gateway.logs import as_public
from gestured.gateway.recognize import MAX_SEQUENCE
from gestured.gateway.rtp.offer import RtpOffer, RtpRequest
from gestured.gateway.rtp.receiver import Receivers
from gestured.gateway.stream import DISCONNECTED
from gestured.gateway.stream_host import Connection
from gestured.recognition.decisions import Options
from gestured.store import Counters, Event, State, Transport

router = APIRouter(prefix="/v1/streams", tags=["streams"])
StreamId = Annotated[str, Path(max_length=64)]
COMMENT_S = 10
EVENT_STREAM = "text/event-stream"


class StreamRequest(Options):
    model: str | None = Field(default=None, max_length=64, examples=["hands"])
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
    end_reason: str | None = Field(
        description="An error's code, or finished, disconnected, closed or gateway_lost."
    )
    options: Options
    counters: Counters


class Events(BaseModel):
    events: list[Event]
    missed: int = Field(description="Events after the one asked for that are no longer kept.")


@router.post("", status_code=201)
async def open_stream(
    body: StreamRequest,
    request: Request,
    response: Response,
    gateway: TheGateway,
    principal: Principal,
) -> OpenedStream:
    """Open a UDP port for RTP video."""
    await gateway.admit(principal)
    card = gateway.catalog.find(body.model, body.version)
    options = Options(**{name: getattr(body, name) for name in Options.model_fields})
    stream = await gateway.streams.open(Connection(principal, "rtp", body.rtp.codec), card, options)
    receivers: Receivers = request.app.state.receivers
    try:
        caller, local = request.scope["client"][0], request.scope["server"][0]
        offer = await receivers.open(stream, body.rtp, caller, local)
    except BaseException as error:
        stream.end(as_public(error) if isinstance(error, Exception) else DISCONNECTED)
        raise
    response.headers["Location"] = f"{router.prefix}/{stream.record.id}"
    return OpenedStream(id=stream.record.id, model=card.name, version=card.version, rtp=offer)


@router.get("/{id}")
async def stream_status(id: StreamId, gateway: TheGateway, principal: Principal) -> StreamStatus:
    """A stream's state and counters."""
    return StreamStatus.model_validate(
        await gateway.streams.find(principal, id), from_attributes=True
    )


@router.delete("/{id}", status_code=204)
async def close_stream(id: StreamId, gateway: TheGateway, principal: Principal) -> None:
    """Close a stream for good. Its events can be read until they expire."""
    await gateway.streams.close(principal, id)


async def _follow(
    gateway: Gateway, principal: str, stream_id: str, after: int
) -> AsyncIterator[bytes]:
    spoke = time.monotonic()
    # The answer has begun, so a follower that lost a race for its place can only be hung up on.
    with suppress(NotFoundError, OverloadedError), gateway.admission.followers.lease(principal):
        yield format_sse_event(retry=1000)
        async for item in gateway.streams.follow(principal, stream_id, after):
            if isinstance(item, Event):
                if missed := item.sequence - after - 1:
                    yield format_sse_event(event="gap", data_str=json.dumps({"missed": missed}))
                after = item.sequence
                yield format_sse_event(id=str(after), data_str=item.model_dump_json())
            elif item:
                end = {"state": item.state, "end_reason": item.end_reason}
                yield format_sse_event(event="end", data_str=json.dumps(end))
            elif time.monotonic() - spoke > COMMENT_S:  # or a proxy would close a quiet connection
                spoke = time.monotonic()
                yield KEEPALIVE_COMMENT


@router.get("/{id}/events", response_model=Events, responses={200: {"content": {EVENT_STREAM: {}}}})
async def stream_events(
    id: StreamId,
    request: Request,
    gateway: TheGateway,
    principal: Principal,
    after: Annotated[int, Query(ge=0, le=MAX_SEQUENCE, description="A sequence number.")] = 0,
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_SEQUENCE)] = None,
) -> Events | EventSourceResponse:
    """The events so far. With `Accept: text/event-stream`, follow them as they happen."""
    await gateway.streams.find(principal, id)
    after = after if last_event_id is None else last_event_id
    if EVENT_STREAM in request.headers.get("accept", ""):
        gateway.admission.followers.check(principal)
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return EventSourceResponse(_follow(gateway, principal, id, after), headers=headers)
    events = await gateway.log.events(id, after)
    return Events(events=events, missed=events[-1].sequence - after - len(events) if events else 0)
