"""Routes for orchestrators and Prometheus."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, generate_latest
from pydantic import BaseModel

from gestured.gateway.http.middleware import TheGateway
from gestured.gateway.siblings import Siblings

router = APIRouter(tags=["operations"])


class Readiness(BaseModel):
    ready: bool
    engine: Literal["up", "down"]
    redis: Literal["up", "down", "unused"]
    draining: bool


@router.get("/healthz")
async def alive() -> dict[str, bool]:
    """Answers whenever the process can."""
    return {"alive": True}


@router.get("/readyz", responses={503: {"model": Readiness}})
async def ready(gateway: TheGateway, response: Response) -> Readiness:
    """200 while a model can be served. Redis is reported but not needed."""
    response.status_code = 200 if gateway.ready else 503
    return Readiness(
        ready=gateway.ready,
        engine="up" if gateway.has_models else "down",
        redis="unused"
        if gateway.redis_healthy is None
        else "up"
        if gateway.redis_healthy
        else "down",
        draining=gateway.draining,
    )


@router.get("/metrics", include_in_schema=False)
async def metrics(request: Request) -> Response:
    siblings: Siblings | None = request.app.state.siblings
    registry = await siblings.metrics() if siblings else REGISTRY
    text = await asyncio.to_thread(generate_latest, registry)
    return Response(text, media_type=CONTENT_TYPE_LATEST)
