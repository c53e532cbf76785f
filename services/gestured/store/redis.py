"""The store in Redis, shared by every gateway. docs/streams.md describes the keys."""

import json
from collections.abc import Sequence
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from gestured.store import LEASE_S, MAX_EVENTS, Event, Record

TIMEOUT_S = 0.5

# An event's sequence number is its entry id, so Redis itself keeps them unique and in order.
_SAVE = """
local stream, events, live = KEYS[1], KEYS[2], KEYS[3]
local id, record, epoch, is_live, retention, lease, cap = unpack(ARGV, 1, 7)
local held = redis.call('HMGET', stream, 'epoch', 'last_sequence')
if tonumber(held[1] or 0) > tonumber(epoch) then return nil end
local last = held[2] or '0'
for i = 8, #ARGV, 2 do
  if tonumber(ARGV[i]) > tonumber(last) then
    last = ARGV[i]
    redis.call('XADD', events, 'MAXLEN', cap, last .. '-0', 'format_version', 1,
      unpack(cjson.decode(ARGV[i + 1])))
  end
end
redis.call('HSET', stream, 'record', record, 'epoch', epoch, 'last_sequence', last)
redis.call('PEXPIRE', stream, retention)
redis.call('PEXPIRE', events, retention)
if is_live == '1' then
  redis.call('ZADD', live, redis.call('TIME')[1] + lease, id)
  redis.call('EXPIRE', live, lease)
else
  redis.call('ZREM', live, id)
end
return last
"""
_LIVE = """
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', redis.call('TIME')[1])
return redis.call('ZCARD', KEYS[1])
"""
_COUNT = """
local count = redis.call('INCR', KEYS[1])
if count == 1 then redis.call('PEXPIRE', KEYS[1], 1000) end
return count
"""


def _entry(event: Event) -> str:
    """Field names and their values, in turn."""
    fields = event.model_dump()
    if event.hand:
        fields["hand"] = event.hand.model_dump_json()
    return json.dumps([str(item) for pair in fields.items() for item in pair])


def _event(fields: dict[str, str]) -> Event:
    known = {name: value for name, value in fields.items() if name in Event.model_fields}
    return Event.model_validate(known | {"hand": json.loads(fields.get("hand", "null"))})


class RedisStore:
    def __init__(self, url: str, retention_s: float) -> None:
        pool = BlockingConnectionPool.from_url(
            url,
            max_connections=16,
            timeout=TIMEOUT_S,
            socket_timeout=TIMEOUT_S,
            socket_connect_timeout=TIMEOUT_S,
            decode_responses=True,
            # One retry replaces a connection that a restart has broken.
            retry=Retry(NoBackoff(), 1),
        )
        self._redis: Any = Redis.from_pool(pool)
        self._retention_ms = round(retention_s * 1000)
        self._save, self._live, self._count = map(
            self._redis.register_script, (_SAVE, _LIVE, _COUNT)
        )

    async def ping(self) -> None:
        await self._redis.ping()

    async def save(self, record: Record, events: Sequence[Event] = ()) -> int | None:
        keys = [
            f"gestured:stream:{record.id}",
            f"gestured:events:{record.id}",
            f"gestured:live:{record.owner}",
        ]
        args: list[Any] = [
            record.id,
            record.model_dump_json(),
            record.epoch,
            int(record.state == "live"),
        ]
        args += [self._retention_ms, round(LEASE_S), MAX_EVENTS]
        args += [value for event in events for value in (event.sequence, _entry(event))]
        last = await self._save(keys, args)
        return None if last is None else int(last)

    async def load(self, stream_id: str) -> Record | None:
        text = await self._redis.hget(f"gestured:stream:{stream_id}", "record")
        return Record.model_validate_json(text) if text else None

    async def events(self, stream_id: str, after: int) -> list[Event]:
        entries = await self._redis.xrange(f"gestured:events:{stream_id}", f"{after + 1}-0")
        return [_event(fields) for _, fields in entries]

    async def live_streams(self, owner: str) -> int:
        return int(await self._live([f"gestured:live:{owner}"]))

    async def count_request(self, owner: str) -> int:
        return int(await self._count([f"gestured:rate:{owner}"]))

    async def close(self) -> None:
        await self._redis.aclose()
