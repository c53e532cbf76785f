"""Routes that read or follow events: one stream's, or all of a principal's."""

import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request
from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse, format_sse_event
from pydantic import BaseModel, Field

from gestured.cards import Strict
from gestured.errors import NotFoundError, OverloadedError
from gestured.gateway.gateway import Gateway
from gestured.gateway.http.middleware import Principal, TheGateway
from gestured.gateway.http.queries import refuse_repeats
from gestured.gateway.http.streams import StreamId
from gestured.gateway.recognize import MAX_SEQUENCE
from gestured.store import Event, FeedEvent

router = APIRouter(prefix="/v1", tags=["events"], dependencies=[Depends(refuse_repeats)])
COMMENT_S, MAX_ID = 10, 2**53
EVENT_STREAM = "text/event-stream"
ALSO_SERVER_SENT: dict[int | str, dict[str, Any]] = {200: {"content": {EVENT_STREAM: {}}}}
Messages = AsyncIterator[bytes | None]
"""None comes now and then."""


class EventsQuery(Strict):
    after: int = Field(default=0, ge=0, le=MAX_SEQUENCE, description="A sequence number.")


class Events(BaseModel):
    events: list[Event]
    missed: int = Field(description="Events after the one asked for that are no longer kept.")


class FeedQuery(Strict):
    after: int = Field(default=0, ge=0, le=MAX_ID, description="The `id` of an event.")
    limit: int = Field(default=1000, ge=1, le=1000, description="For JSON.")


class Feed(BaseModel):
    events: list[FeedEvent]
    next: int = Field(description="Pass it as `after` to go on.")
    gap: bool = Field(description="Some events after the one asked for are no longer kept.")


def _wants_to_follow(request: Request) -> bool:
    return EVENT_STREAM in request.headers.get("accept", "")


def _server_sent(gateway: Gateway, principal: str, messages: Messages) -> EventSourceResponse:
    async def body() -> AsyncIterator[bytes]:
        spoke = time.monotonic()
        # The answer has begun, so a follower that lost a race for its place can only be hung up on.
        with suppress(NotFoundError, OverloadedError), gateway.admission.followers.lease(principal):
            yield format_sse_event(retry=1000)
            async for message in messages:
                if message or time.monotonic() - spoke > COMMENT_S:  # a proxy closes a quiet one
                    spoke = time.monotonic()
                    yield message or KEEPALIVE_COMMENT

    gateway.admission.followers.check(principal)
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return EventSourceResponse(body(), headers=headers)


async def _of_stream(gateway: Gateway, principal: str, stream_id: str, after: int) -> Messages:
    async for item in gateway.streams.follow(principal, stream_id, after):
        if isinstance(item, Event):
            if missed := item.sequence - after - 1:
                yield format_sse_event(event="gap", data_str=json.dumps({"missed": missed}))
            after = item.sequence
            yield format_sse_event(id=str(after), data_str=item.model_dump_json())
        elif item:
            end = {"state": item.state, "end_reason": item.end_reason}
            yield format_sse_event(event="end", data_str=json.dumps(end))
        else:
            yield None


async def _of_all(gateway: Gateway, principal: str, after: int) -> Messages:
    async for events, trimmed in gateway.streams.follow_feed(principal, after):
        if 0 < after < trimmed:
            yield format_sse_event(event="gap", data_str=json.dumps({"after": after}))
            after = trimmed
        for event in events:
            after = event.id
            yield format_sse_event(id=str(after), data_str=event.model_dump_json())
        yield None


@router.get("/streams/{id}/events", response_model=Events, responses=ALSO_SERVER_SENT)
async def stream_events(
    id: StreamId,
    request: Request,
    gateway: TheGateway,
    principal: Principal,
    query: Annotated[EventsQuery, Query()],
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_SEQUENCE)] = None,
) -> Events | EventSourceResponse:
    """The events so far. With `Accept: text/event-stream`, follow them as they happen."""
    await gateway.streams.find(principal, id)
    after = query.after if last_event_id is None else last_event_id
    if _wants_to_follow(request):
        return _server_sent(gateway, principal, _of_stream(gateway, principal, id, after))
    events = await gateway.log.events(id, after)
    return Events(events=events, missed=events[-1].sequence - after - len(events) if events else 0)


@router.get("/events", response_model=Feed, responses=ALSO_SERVER_SENT)
async def all_events(
    request: Request,
    gateway: TheGateway,
    principal: Principal,
    query: Annotated[FeedQuery, Query()],
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_ID)] = None,
) -> Feed | EventSourceResponse:
    """The events of all your streams, on every gateway. It can be followed in the same way."""
    after = query.after if last_event_id is None else last_event_id
    if _wants_to_follow(request):
        return _server_sent(gateway, principal, _of_all(gateway, principal, after))
    events, trimmed = await gateway.log.feed(principal, after, query.limit)
    following = events[-1].id if events else max(after, trimmed)
    return Feed(events=list(events), next=following, gap=0 < after < trimmed)
