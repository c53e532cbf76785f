"""Redis, with this process's own copy to go on from while Redis is away."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from redis.exceptions import RedisError

from gestured.store import Event, Record
from gestured.store.memory import MemoryStore
from gestured.store.redis import RedisStore

T = TypeVar("T")
log = logging.getLogger(__name__)


class ResilientStore:
    def __init__(self, url: str, retention_s: float) -> None:
        self._local, self._shared = MemoryStore(retention_s), RedisStore(url, retention_s)
        self._behind: set[str] = set()
        self.healthy = True

    async def _try(self, call: Callable[[], Awaitable[T]], otherwise: T) -> T:
        """After one failure nothing waits on Redis until `check` finds it well again."""
        if self.healthy:
            try:
                return await call()
            except (RedisError, OSError) as error:
                self._fail(error)
        return otherwise

    def _fail(self, error: Exception) -> None:
        if self.healthy:
            log.error("Redis is unavailable (%s); going on without it.", type(error).__name__)
        self.healthy = False

    async def check(self) -> None:
        """Probe Redis, and give it what it missed."""
        try:
            await self._shared.ping()
        except (RedisError, OSError) as error:
            self._fail(error)
        else:
            if not self.healthy:
                log.info("Redis is back.")
            self.healthy = True
        for stream_id in list(self._behind):
            if not (record := await self._local.load(stream_id)):
                self._behind.discard(stream_id)
            elif self.healthy:
                await self.save(record)

    async def save(self, record: Record, events: Sequence[Event] = ()) -> int | None:
        if (last := await self._local.save(record, events)) is None:
            return None

        async def share() -> int | None:
            # Asking first means that a Redis which lost events is refilled in order.
            shared = await self._shared.save(record)
            if shared is not None and shared < last:
                shared = await self._shared.save(
                    record, await self._local.events(record.id, shared)
                )
            self._behind.discard(record.id)
            return shared

        self._behind.add(record.id)
        return await self._try(share, last)

    async def load(self, stream_id: str) -> Record | None:
        shared = await self._try(lambda: self._shared.load(stream_id), None)
        records = filter(None, (await self._local.load(stream_id), shared))
        return max(records, key=lambda record: record.epoch, default=None)

    async def events(self, stream_id: str, after: int) -> list[Event]:
        shared: list[Event] = await self._try(lambda: self._shared.events(stream_id, after), [])
        merged = {e.sequence: e for e in (*await self._local.events(stream_id, after), *shared)}
        return [merged[sequence] for sequence in sorted(merged)]

    async def live_streams(self, owner: str) -> int:
        here = await self._local.live_streams(owner)
        return await self._try(lambda: self._shared.live_streams(owner), here)

    async def count_request(self, owner: str) -> int:
        here = await self._local.count_request(owner)
        return await self._try(lambda: self._shared.count_request(owner), here)

    async def close(self) -> None:
        await self._shared.close()
