"""Routes that take a whole clip."""

import asyncio
import errno
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Annotated, BinaryIO, cast

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel, Field
from python_multipart.exceptions import FormParserError
from starlette.datastructures import Headers, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from gestured.answers import Classification
from gestured.cards import Card, Strict
from gestured.errors import InvalidRequestError, OverloadedError
from gestured.gateway.admission import Lease
from gestured.gateway.clip_queue import Upload
from gestured.gateway.gateway import Gateway
from gestured.gateway.http.middleware import Principal, TheGateway
from gestured.gateway.http.queries import refuse_repeats
from gestured.inputs.limits import MAX_FPS, MIN_FPS
from gestured.recognition.decisions import Degrees, Options
from gestured.settings import split_list
from gestured.store import Event

router = APIRouter(prefix="/v1", tags=["clips"], dependencies=[Depends(refuse_repeats)])

IN_MEMORY_BYTES = 2**20
"""A larger upload goes to a temporary file that has no name, and so vanishes when closed."""
DISK_FULL = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_BINARY = {"type": "string", "format": "binary"}
CLIP_BODY = {
    "requestBody": {
        "required": True,
        "description": "A video, a zip of frames or an ultrasound recording.",
        "content": {
            "multipart/form-data": {
                "schema": {"type": "object", "required": ["clip"], "properties": {"clip": _BINARY}}
            },
            "application/octet-stream": {"schema": _BINARY},
        },
    }
}


class ClipQuery(Strict):
    model: str | None = Field(default=None, max_length=64, examples=["hands"])
    version: int | None = Field(default=None, ge=1, description="By default the serving release.")
    mirrored: bool = Field(default=False, description="The picture is a mirror image.")
    rotate: Degrees = Degrees.UPRIGHT
    crop: str | None = Field(
        default=None,
        description="left,top,width,height, as fractions of the upright picture.",
        examples=["0,0,1,1"],
    )
    fps: float | None = Field(
        default=None,
        ge=MIN_FPS,
        le=MAX_FPS,
        description="The rate at which the frames were captured, whatever the file says.",
    )

    def options(self, card: Card, **more: object) -> Options:
        sides = self.crop.split(",") if self.crop else None
        return Options.of(sides, mirrored=self.mirrored, rotate=self.rotate, **more)


class DetectQuery(ClipQuery):
    threshold: float | None = Field(default=None, gt=0, le=1, description="By default the card's.")
    labels: list[str] = Field(
        default=[], description="Report only these gestures. Repeat it, or use commas."
    )

    def options(self, card: Card, **more: object) -> Options:
        # A label may have a comma of its own.
        lists = ([text] if text in card.labels else split_list(text) for text in self.labels)
        return super().options(card, threshold=self.threshold, labels=list(chain(*lists)))


class Detections(BaseModel):
    model: str = Field(examples=["hands"])
    version: int = Field(examples=[1])
    events: list[Event]


class Models(BaseModel):
    default: str = Field(description="Used when a request names no model.", examples=["hands"])
    models: list[Card]
    trials: list[Card] = Field(description="Releases that answer only a share of the callers.")


async def _chunks(request: Request, disk: Lease) -> AsyncGenerator[bytes]:
    size = 0
    async with aclosing(request.stream()) as chunks:
        async for chunk in chunks:
            size += len(chunk)
            if size > IN_MEMORY_BYTES:
                disk.resize(size)
            yield chunk


@asynccontextmanager
async def _receive_clip(headers: Headers, chunks: AsyncGenerator[bytes]) -> AsyncIterator[BinaryIO]:
    if not headers.get("content-type", "").lower().startswith("multipart/form-data"):
        with SpooledTemporaryFile(IN_MEMORY_BYTES) as file:
            body = UploadFile(cast(BinaryIO, file))
            async for chunk in chunks:
                await body.write(chunk)
            await body.seek(0)
            yield body.file
        return
    try:
        form = await MultiPartParser(headers, chunks, max_files=1, max_fields=0).parse()
    except (MultiPartException, FormParserError, LookupError) as error:
        raise InvalidRequestError(
            f"Send one file as the form field 'clip', and options in the query string. ({error})",
            "bad_form",
        ) from error
    try:
        if not isinstance(clip := form.get("clip"), UploadFile):
            raise InvalidRequestError("The form has no file in the field 'clip'.", "bad_form")
        yield clip.file
    finally:
        await form.close()


async def _unless_caller_leaves[T](request: Request, work: Awaitable[T]) -> T:
    working = asyncio.ensure_future(work)
    leaving = asyncio.ensure_future(request.receive())  # only a disconnection is left to come
    try:
        await asyncio.wait((working, leaving), return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()
        await asyncio.wait([working])


async def _serve[T](
    request: Request,
    gateway: Gateway,
    principal: str,
    query: ClipQuery,
    work: Callable[[Upload, BinaryIO], Awaitable[T]],
) -> tuple[Card, T]:
    """Everything that can be refused is refused before the body is read."""
    card = gateway.catalog.choose(query.model, query.version)
    options = query.options(card)
    options.check(card)
    upload, disk = Upload(principal, "http", card, options, query.fps), gateway.admission.disk
    if (length := int(request.headers.get("content-length", 0))) > IN_MEMORY_BYTES:
        disk.check(principal, length)
    try:
        with disk.lease(principal, 0) as lease:
            async with (
                aclosing(_chunks(request, lease)) as chunks,
                _receive_clip(request.headers, chunks) as file,
            ):
                return card, await _unless_caller_leaves(request, work(upload, file))
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        raise OverloadedError("The gateway's temporary disk is full.", "disk_full") from error


@router.post("/classify", openapi_extra=CLIP_BODY)
async def classify(
    request: Request,
    gateway: TheGateway,
    principal: Principal,
    query: Annotated[ClipQuery, Query()],
) -> Classification:
    """Name the gesture in a clip. A long clip is scanned for its strongest gesture."""
    return (await _serve(request, gateway, principal, query, gateway.clips.classify))[1]


@router.post("/detect", openapi_extra=CLIP_BODY)
async def detect(
    request: Request,
    gateway: TheGateway,
    principal: Principal,
    query: Annotated[DetectQuery, Query()],
) -> Detections:
    """List every gesture in a clip, as a live stream would report them."""
    card, events = await _serve(request, gateway, principal, query, gateway.clips.detect)
    return Detections(model=card.name, version=card.version, events=events)


@router.get("/models")
async def models(gateway: TheGateway) -> Models:
    """The card of each model's serving release."""
    catalog = gateway.catalog
    trials = list(filter(None, map(catalog.trial_of, cards := catalog.cards())))
    return Models(default=catalog.default, models=cards, trials=trials)
