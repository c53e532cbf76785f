"""Routes that open RTP streams, and list, read or close any stream."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from pydantic import BaseModel, Field

from gestured.cards import Strict
from gestured.gateway.http.middleware import Principal, TheGateway
from gestured.gateway.http.queries import refuse_repeats
from gestured.gateway.logs import as_public
from gestured.gateway.rtp.offer import RtpOffer, RtpRequest
from gestured.gateway.rtp.receiver import Receivers
from gestured.gateway.stream import DISCONNECTED
from gestured.gateway.stream_host import Connection
from gestured.recognition.decisions import Options
from gestured.store import MAX_NAME, Counters, State, Transport

router = APIRouter(prefix="/v1/streams", tags=["streams"], dependencies=[Depends(refuse_repeats)])
StreamId = Annotated[str, Path(max_length=64)]


class StreamRequest(Options):
    model: str | None = Field(default=None, max_length=64, examples=["hands"])
    version: int | None = Field(default=None, ge=1)
    name: str | None = Field(default=None, max_length=MAX_NAME, examples=["lobby"])
    rtp: RtpRequest


class OpenedStream(BaseModel):
    id: str
    name: str | None
    model: str
    version: int
    rtp: RtpOffer


class StreamStatus(BaseModel):
    id: str
    name: str | None
    model: str
    version: int
    transport: Transport
    state: State = Field(description="An ended gRPC stream can be resumed; a closed one cannot.")
    end_reason: str | None = Field(
        description="An error's code, or finished, disconnected, closed or gateway_lost."
    )
    options: Options
    counters: Counters


class StreamsQuery(Strict):
    name: str | None = Field(default=None, max_length=MAX_NAME, description="Only those so named.")
    state: State | None = Field(default=None, description="Only those in this state.")
    limit: int = Field(default=1000, ge=1, le=1000)
    before: str | None = Field(default=None, max_length=64, description="The last page's `next`.")


class Streams(BaseModel):
    streams: list[StreamStatus]
    next: str | None = Field(description="Pass it as `before`. Null on the last page.")


@router.post("", status_code=201)
async def open_stream(
    body: StreamRequest,
    request: Request,
    response: Response,
    gateway: TheGateway,
    principal: Principal,
    _: Annotated[Strict, Query()],
) -> OpenedStream:
    """Open a UDP port for RTP video."""
    await gateway.admit(principal)
    card = gateway.catalog.choose(body.model, body.version, body.name)
    options = Options(**{name: getattr(body, name) for name in Options.model_fields})
    connection = Connection(principal, "rtp", body.rtp.codec)
    stream = await gateway.streams.open(connection, card, options, body.name)
    receivers: Receivers = request.app.state.receivers
    try:
        caller, local = request.scope["client"][0], request.scope["server"][0]
        offer = await receivers.open(stream, body.rtp, caller, local)
    except BaseException as error:
        stream.end(as_public(error) if isinstance(error, Exception) else DISCONNECTED)
        raise
    response.headers["Location"] = f"{router.prefix}/{stream.record.id}"
    return OpenedStream.model_validate(dict(stream.record, rtp=offer))


@router.get("")
async def list_streams(
    gateway: TheGateway, principal: Principal, query: Annotated[StreamsQuery, Query()]
) -> Streams:
    """Your streams on every gateway, newest first, until they expire."""
    found: list[StreamStatus] = []
    async for record in gateway.streams.records(principal, query.before):
        if query.name in (None, record.name) and query.state in (None, record.state):
            if len(found) == query.limit:
                return Streams(streams=found, next=found[-1].id)
            found.append(StreamStatus.model_validate(record, from_attributes=True))
    return Streams(streams=found, next=None)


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
