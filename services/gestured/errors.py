"""One family of errors. Each carries its HTTP status, its gRPC status and a stable code."""

from collections.abc import Iterable, Mapping
from typing import Any


class GesturedError(Exception):
    """A failure that the caller can be told about in full."""

    http_status = 500
    grpc_status = "INTERNAL"
    code = "internal"
    retry_after_s: int | None = None
    headers: Mapping[str, str] | None = None

    def __init__(self, detail: str, code: str | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        if code is not None:
            self.code = code


class InvalidRequestError(GesturedError):
    http_status, grpc_status, code = 400, "INVALID_ARGUMENT", "invalid_request"


class UnauthenticatedError(GesturedError):
    http_status, grpc_status, code = 401, "UNAUTHENTICATED", "unauthenticated"


class ForbiddenError(GesturedError):
    http_status, grpc_status, code = 403, "PERMISSION_DENIED", "forbidden"


class NotFoundError(GesturedError):
    http_status, grpc_status, code = 404, "NOT_FOUND", "not_found"


class IdleError(GesturedError):
    http_status, grpc_status, code = 408, "DEADLINE_EXCEEDED", "idle"


class SupersededError(GesturedError):
    http_status, grpc_status, code = 409, "ABORTED", "superseded"


class TooLargeError(GesturedError):
    """Not RESOURCE_EXHAUSTED, which tells a gRPC client to try the same thing again."""

    http_status, grpc_status, code = 413, "OUT_OF_RANGE", "too_large"


class UnsupportedMediaError(GesturedError):
    http_status, grpc_status, code = 415, "INVALID_ARGUMENT", "unsupported_format"


class BadMediaError(GesturedError):
    http_status, grpc_status, code = 422, "INVALID_ARGUMENT", "damaged"


class EngineError(GesturedError):
    """Triton refused or failed a call, and would again."""

    code = "engine_error"


class LimitError(GesturedError):
    http_status, grpc_status, code = 429, "RESOURCE_EXHAUSTED", "rate_limited"
    retry_after_s = 1


class OverloadedError(GesturedError):
    http_status, grpc_status, code = 503, "RESOURCE_EXHAUSTED", "overloaded"
    retry_after_s = 1


class UnavailableError(GesturedError):
    http_status, grpc_status, code = 503, "UNAVAILABLE", "unavailable"
    retry_after_s = 1


def explain(faults: Iterable[Mapping[str, Any]]) -> str:
    """One line for a pydantic validation failure."""
    return "; ".join(
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ") for fault in faults
    )
