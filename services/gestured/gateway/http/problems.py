"""Errors as RFC 9457 problem documents."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from gestured.errors import GesturedError

MEDIA_TYPE = "application/problem+json"
STATUSES = (400, 401, 403, 404, 408, 413, 415, 422, 429, 503)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    code: str = Field(description="Stable; branch on this.", examples=["no_video"])
    detail: str = Field(examples=["The file has no video track."])
    request_id: str = Field(examples=["9f2c41d07be35a68"])


def problem_response(error: GesturedError, request_id: str) -> JSONResponse:
    status = error.http_status
    headers = dict(error.headers or {})
    if error.retry_after_s:
        headers["Retry-After"] = str(error.retry_after_s)
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    problem = Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        code=error.code,
        detail=error.detail.encode(errors="replace").decode(),
        request_id=request_id,
    )
    return JSONResponse(problem.model_dump(), status, headers, MEDIA_TYPE)


def document_problems(app: FastAPI) -> None:
    """Errors and keys are handled in middleware, where FastAPI cannot see them."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        schemas = document["components"]["schemas"]
        schemas["Problem"] = Problem.model_json_schema()
        for unused in ("HTTPValidationError", "ValidationError"):
            schemas.pop(unused, None)
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
        for path, operations in document["paths"].items():
            for operation in operations.values() if path.startswith("/v1/") else ():
                operation["security"] = [{"key": []}, {}]
                operation["responses"] |= {
                    str(status): {"description": HTTPStatus(status).phrase, "content": content}
                    for status in STATUSES
                }
        return document

    app.openapi = openapi  # type: ignore[method-assign]
