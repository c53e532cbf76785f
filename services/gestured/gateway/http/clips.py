"""Routes that take a whole clip."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import Annotated, BinaryIO, TypeVar, cast

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field, ValidationError
from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from gestured.answers import Classification
from gestured.cards import Card
from gestured.errors import InvalidRequestError, explain
from gestured.gateway.clips import Upload
from gestured.gateway.core import Core
from gestured.gateway.http.door import Principal, TheCore
from gestured.inputs.limits import MAX_FPS, MIN_FPS
from gestured.recognition.decisions import Options
from gestured.settings import split_list
from gestured.store import Event

T = TypeVar("T")
router = APIRouter(prefix="/v1", tags=["clips"])

IN_MEMORY_BYTES = 2**20
"""A larger upload goes to a temporary file that has no name, and so vanishes when closed."""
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


class ClipQuery(BaseModel):
    model: str | None = Field(default=None, max_length=64, examples=["cabin"])
    version: int | None = Field(default=None, ge=1, description="By default the newest release.")
    mirrored: bool = Field(default=False, description="The picture is a mirror image.")
    crop: str | None = Field(
        default=None,
        description="left,top,width,height, as fractions of the picture.",
        examples=["0,0,1,1"],
    )
    fps: float | None = Field(
        default=None, ge=MIN_FPS, le=MAX_FPS, description="For frames with no times of their own."
    )

    def options(self, **more: object) -> Options:
        sides = self.crop.split(",") if self.crop else []
        if len(sides) not in (0, 4):
            raise InvalidRequestError("crop is four numbers: left,top,width,height.")
        crop = dict(zip(("left", "top", "width", "height"), sides, strict=False)) or None
        try:
            return Options.model_validate({"mirrored": self.mirrored, "crop": crop, **more})
        except ValidationError as error:
            raise InvalidRequestError(explain(error.errors())) from error


class DetectQuery(ClipQuery):
    threshold: float | None = Field(default=None, gt=0, le=1, description="By default the card's.")
    labels: str = Field(default="", description="Report only these gestures, separated by commas.")

    def options(self, **more: object) -> Options:
        return super().options(threshold=self.threshold, labels=split_list(self.labels))


class Detections(BaseModel):
    model: str = Field(examples=["cabin"])
    version: int = Field(examples=[1])
    events: list[Event]


class Models(BaseModel):
    default: str = Field(description="Used when a request names no model.", examples=["cabin"])
    models: list[Card]


@asynccontextmanager
async def _receive_clip(request: Request) -> AsyncIterator[BinaryIO]:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        with SpooledTemporaryFile(IN_MEMORY_BYTES) as file:
            body = UploadFile(cast(BinaryIO, file))
            async for chunk in request.stream():
                await body.write(chunk)
            yield body.file
        return
    try:
        async with aclosing(request.stream()) as chunks:
            form = await MultiPartParser(request.headers, chunks, max_files=1, max_fields=0).parse()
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


async def _serve(
    request: Request,
    core: Core,
    principal: str,
    query: ClipQuery,
    work: Callable[[Upload, BinaryIO], Awaitable[T]],
) -> tuple[Card, T]:
    """Everything that can be refused is refused before the body is read."""
    await core.admit(principal)
    upload = Upload(
        "http", core.catalog.find(query.model, query.version), query.options(), query.fps
    )
    upload.options.check(upload.card)
    with core.clips.place():
        async with _receive_clip(request) as file:
            working = asyncio.ensure_future(work(upload, file))
            leaving = asyncio.ensure_future(
                request.receive()
            )  # only a disconnection is left to come
            try:
                await asyncio.wait((working, leaving), return_when=asyncio.FIRST_COMPLETED)
                if not working.done():
                    raise ClientDisconnect
                return upload.card, working.result()
            finally:
                working.cancel()
                leaving.cancel()
                await asyncio.wait([working])


@router.post("/classify", openapi_extra=CLIP_BODY)
async def classify(
    request: Request, core: TheCore, principal: Principal, query: Annotated[ClipQuery, Query()]
) -> Classification:
    """Name the gesture in a clip. A long clip is scanned for its strongest gesture."""
    return (await _serve(request, core, principal, query, core.clips.classify))[1]


@router.post("/detect", openapi_extra=CLIP_BODY)
async def detect(
    request: Request, core: TheCore, principal: Principal, query: Annotated[DetectQuery, Query()]
) -> Detections:
    """List every gesture in a clip, as a live stream would report them."""
    card, events = await _serve(request, core, principal, query, core.clips.detect)
    return Detections(model=card.name, version=card.version, events=events)


@router.get("/models")
async def models(core: TheCore) -> Models:
    """The card of each model's serving release."""
    return Models(default=core.catalog.default, models=core.catalog.cards())
