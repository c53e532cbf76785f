"""Routes for orchestrators and Prometheus."""

from typing import Literal

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from gestured.gateway.http.door import TheCore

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
async def ready(core: TheCore, response: Response) -> Readiness:
    """200 while a model can be served. Redis is reported but not needed."""
    response.status_code = 200 if core.ready else 503
    return Readiness(
        ready=core.ready,
        engine="up" if core.has_models else "down",
        redis="unused" if core.redis_healthy is None else "up" if core.redis_healthy else "down",
        draining=core.draining,
    )


@router.get("/metrics", include_in_schema=False)
def metrics() -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
