"""What every transport shares."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from gestured.engines import Engine
from gestured.engines.catalog import Catalog
from gestured.errors import LimitError, UnavailableError
from gestured.gateway import metrics
from gestured.gateway.access import Access
from gestured.gateway.admission import Admission
from gestured.gateway.clip_queue import ClipQueue
from gestured.gateway.stream_host import StreamHost
from gestured.settings import Settings
from gestured.store import HEARTBEAT_S
from gestured.store.log import EventLog

if TYPE_CHECKING:
    from gestured.store.redis import RedisStore

CHECK_S = 0.5
log = logging.getLogger(__name__)


async def _repeat(chore: Callable[[], Awaitable[None]], every_s: float) -> None:
    while True:
        await asyncio.sleep(every_s)
        try:
            await chore()
        except Exception:
            log.exception("A periodic check failed")


class Gateway:
    """Make it inside the event loop, then `start` it."""

    def __init__(self, settings: Settings, engine: Engine) -> None:
        self.settings, self.access, self.admission = settings, Access(settings), Admission(settings)
        self.catalog = Catalog(engine, settings.default_model, settings.promote_after_s)
        self._redis: RedisStore | None = None
        if settings.redis:
            from gestured.store import redis

            self._redis = redis.RedisStore(settings.redis, settings.retention_s)
            metrics.DEPENDENCY_UP.labels("redis").set_function(lambda: bool(self.redis_healthy))
        self.log = EventLog(settings.retention_s, self._redis)
        self.clips = ClipQueue(engine, settings, self.admission)
        self.streams = StreamHost(settings, self.catalog, self.log, self.access, self.admission)
        self.draining = False
        self.changed = asyncio.Event()
        """Set, and replaced, when `ready` changes."""
        self._was_ready = False
        self._chores: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        checks = self._check_engine, self.log.check, self._check_keys
        await asyncio.gather(*(check() for check in checks))
        loops = [_repeat(check, CHECK_S) for check in checks]
        loops.append(_repeat(self.streams.heartbeat, HEARTBEAT_S))
        self._chores = list(map(asyncio.create_task, loops))

    async def _check_engine(self) -> None:
        await asyncio.to_thread(self.catalog.refresh)
        engine = "triton" if self.settings.triton else "models"
        metrics.DEPENDENCY_UP.labels(engine).set(self.has_models)
        metrics.show_releases(self.catalog)
        self._announce()

    def _announce(self) -> None:
        if self.ready != self._was_ready:
            self._was_ready = self.ready
            self.changed.set()
            self.changed = asyncio.Event()

    async def _check_keys(self) -> None:
        await asyncio.to_thread(self.access.reload)

    @property
    def has_models(self) -> bool:
        return self.catalog.fault is None and bool(self.catalog.cards())

    @property
    def redis_healthy(self) -> bool | None:
        return self._redis.healthy if self._redis else None

    @property
    def ready(self) -> bool:
        """Redis does not count: recognition goes on without it."""
        return self.has_models and not self.catalog.lacks_default and not self.draining

    async def admit(self, principal: str) -> None:
        """Every clip and every new stream passes here first."""
        limit = self.settings.rate_limit
        if limit and await self.log.count_request(principal) > limit:
            raise LimitError(f"You may start {limit} requests a second.")
        if self.draining:
            raise UnavailableError("This gateway is stopping: try another.", "draining")

    async def drain(self) -> None:
        self.draining = True
        self._announce()
        await self.streams.drain()

    async def close(self) -> None:
        for chore in self._chores:
            chore.cancel()
        self.clips.close()
        self.catalog.engine.close()
        await self.log.close()
