"""What every transport shares."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from gestured.engines.catalog import Catalog, open_engine
from gestured.errors import LimitError, UnavailableError
from gestured.gateway import metrics
from gestured.gateway.access import Access
from gestured.gateway.clips import ClipDesk
from gestured.gateway.streams import Streams
from gestured.repository import find_releases
from gestured.settings import Settings
from gestured.store import HEARTBEAT_S, Store
from gestured.store.memory import MemoryStore

if TYPE_CHECKING:
    from gestured.store.resilient import ResilientStore

CHECK_S = 0.5
log = logging.getLogger(__name__)


async def _repeat(chore: Callable[[], Awaitable[None]], every_s: float) -> None:
    while True:
        await asyncio.sleep(every_s)
        try:
            await chore()
        except Exception:
            log.exception("A periodic check failed")


class Core:
    """Make it inside the event loop, then `start` it."""

    def __init__(self, settings: Settings) -> None:
        if not settings.triton:
            find_releases(settings.models)  # a mistyped path should stop the start
        self.settings, self.access = settings, Access(settings)
        self.catalog = Catalog(
            open_engine(settings.triton, settings.models),
            settings.default_model,
            settings.promote_after_s,
        )
        self._redis: ResilientStore | None = None
        if settings.redis:
            from gestured.store import resilient

            self._redis = resilient.ResilientStore(settings.redis, settings.retention_s)
            metrics.DEPENDENCY_UP.labels("redis").set_function(lambda: bool(self.redis_healthy))
        self.store: Store = self._redis or MemoryStore(settings.retention_s)
        self.clips = ClipDesk(self.catalog.engine, settings)
        self.streams = Streams(settings, self.catalog, self.store, self.access)
        self.draining = False
        self.followers = 0
        self._chores: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        checks = [
            self._check_engine,
            self._check_redis,
            self._check_keys,
        ]
        await asyncio.gather(*(check() for check in checks))
        loops = [_repeat(check, CHECK_S) for check in checks]
        self._chores = list(
            map(asyncio.create_task, [*loops, _repeat(self.streams.heartbeat, HEARTBEAT_S)])
        )

    async def _check_engine(self) -> None:
        await asyncio.to_thread(self.catalog.refresh)
        metrics.DEPENDENCY_UP.labels("triton" if self.settings.triton else "models").set(
            self.has_models
        )
        metrics.MODEL_VERSION.clear()
        for card in self.catalog.cards():
            metrics.MODEL_VERSION.labels(card.name).set(card.version)

    async def _check_keys(self) -> None:
        await asyncio.to_thread(self.access.reload)

    async def _check_redis(self) -> None:
        if self._redis:
            await self._redis.check()

    @property
    def has_models(self) -> bool:
        return self.catalog.fault is None and bool(self.catalog.cards())

    @property
    def redis_healthy(self) -> bool | None:
        return self._redis.healthy if self._redis else None

    @property
    def ready(self) -> bool:
        """Redis does not count: recognition goes on without it."""
        return self.has_models and not self.draining

    async def admit(self, principal: str) -> None:
        """Every clip and every new stream passes here first."""
        limit = self.settings.rate_limit
        if limit and await self.store.count_request(principal) > limit:
            raise LimitError(f"You may start {limit} requests a second.")
        if self.draining:
            raise UnavailableError("This gateway is stopping: try another.", "draining")

    async def close(self) -> None:
        for chore in self._chores:
            chore.cancel()
        await asyncio.to_thread(self.clips.close)
        await self.store.close()
        self.catalog.engine.close()
