"""REST, the WebSocket and the web page."""

from pathlib import Path
from typing import NoReturn

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.staticfiles import StaticFiles

from gestured import __version__
from gestured.errors import GesturedError, InvalidRequestError, explain
from gestured.gateway.gateway import Gateway
from gestured.gateway.http import events, middleware, probes, streams, uploads, websocket
from gestured.gateway.http.problems import document_problems
from gestured.gateway.rtp.receiver import Receivers
from gestured.gateway.siblings import Siblings

WEB = Path(__file__).parent / "web"
PAGE_POLICY = (
    "default-src 'self'; img-src 'self' data:; media-src 'self' blob:; frame-ancestors 'none'"
)


async def _invalid(request: Request, error: Exception) -> NoReturn:
    assert isinstance(error, RequestValidationError)
    faults = [
        fault | {"msg": "this call has no such option; /docs lists those it has"}
        if fault["type"] == "extra_forbidden"
        else fault
        for fault in error.errors()
    ]
    raise InvalidRequestError(explain(faults)[:1000])


async def _refused(request: Request, error: Exception) -> NoReturn:
    """The router's own refusals, and a body that could not be read."""
    assert isinstance(error, HTTPException)
    if isinstance(error.__cause__, GesturedError):
        raise error.__cause__
    codes = {404: "not_found", 405: "method_not_allowed"}
    problem = GesturedError(f"{error.detail}.", codes.get(error.status_code, "invalid_request"))
    problem.http_status, problem.headers = error.status_code, error.headers
    raise problem


def create_app(gateway: Gateway, siblings: Siblings | None = None) -> FastAPI:
    app = FastAPI(
        title="gestured",
        version=__version__,
        summary="Recognise dynamic hand gestures in clips and live streams.",
        redoc_url=None,
        # Left on, every request looks for an OpenTelemetry provider, and a refusal must be cheap.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        exception_handlers={RequestValidationError: _invalid, HTTPException: _refused},
    )
    app.state.gateway, app.state.receivers = (
        gateway,
        Receivers(gateway.settings, gateway.admission.ports),
    )
    app.state.siblings = siblings
    for module in (uploads, streams, events, probes, websocket):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(directory=WEB))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(WEB / "index.html", headers={"Content-Security-Policy": PAGE_POLICY})

    app.add_middleware(middleware.UploadPlaceMiddleware, gateway=gateway)
    app.add_middleware(middleware.BodyLimitMiddleware, settings=gateway.settings)
    app.add_middleware(middleware.AccessMiddleware, access=gateway.access)
    app.add_middleware(middleware.RequestContextMiddleware)
    if gateway.access.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=gateway.access.origins,
            allow_methods=["*"],
            allow_headers=["*"],
        )
    document_problems(app)
    return app
