"""One JSON object a line. Nothing here is ever given a key, a header or a picture."""

import json
import logging
import re
import secrets
import time
from contextvars import ContextVar
from datetime import UTC, datetime

from gestured.errors import GesturedError
from gestured.gateway import metrics

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
log = logging.getLogger("gestured")
QUIET_ROUTES = ("/healthz", "/readyz", "/metrics")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
            "exception": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({key: value for key, value in entry.items() if value is not None})


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    # Libraries stay at warning: at debug, some of them log whole messages and headers.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    log.setLevel(level.upper())


def as_public(error: Exception) -> GesturedError:
    """What a caller may be told. Anything unforeseen is logged, and only named to them."""
    if isinstance(error, GesturedError):
        return error
    log.error("Unexpected failure", exc_info=error)
    return GesturedError("The service failed; its log has the cause under this request's id.")


class RequestContext:
    """One request or call, from its id to its log line and its count."""

    def __init__(self, transport: str, given_id: str | None) -> None:
        usable = given_id and re.fullmatch(r"[A-Za-z0-9._-]{1,64}", given_id)
        self.id = given_id if given_id and usable else secrets.token_hex(8)
        request_id.set(self.id)
        self._transport, self._started = transport, time.perf_counter()
        self.principal: str | None = None
        self.code = "ok"

    def fail(self, error: Exception) -> GesturedError:
        public = as_public(error)
        self.code = public.code
        if public.http_status >= 500:
            metrics.ERRORS.labels(public.code).inc()
        return public

    def finish(self, route: str) -> None:
        metrics.REQUESTS.labels(self._transport, route, self.code).inc()
        fields = {
            "transport": self._transport,
            "route": route,
            "code": self.code,
            "principal": self.principal,
            "ms": round((time.perf_counter() - self._started) * 1000, 1),
        }
        log.log(
            logging.DEBUG if route in QUIET_ROUTES else logging.INFO,
            "request",
            extra={"fields": fields},
        )
