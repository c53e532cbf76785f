"""What every gateway shares, in Redis. docs/streams.md describes the keys."""

import contextlib
import json
import logging
import secrets
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from gestured.store import LEASE_S, MAX_EVENTS, MAX_FEED, Event, FeedEvent, FeedPage, Record
from gestured.store.memory import Standing

TIMEOUT_S = 0.5
MOVES_KEY, GENERATION_KEY, MOST_MOVES = "gestured:moves", "gestured:generation", 10_000
log = logging.getLogger(__name__)

# A feed is a sorted set, not a stream, so gateways can refill it in any order and keep its ids.
_FEED = """
local function now_us()
  local time = redis.call('TIME')
  return time[1] * 1000000 + time[2]
end
local function whole(number) return string.format('%.0f', number) end
local function bounds_of(feed, bounds)
  local found = redis.call('HMGET', bounds, 'latest', 'trimmed')
  local latest, trimmed = tonumber(found[1] or 0), tonumber(found[2] or 0)
  return latest, redis.call('EXISTS', feed) == 1 and trimmed or latest
end
local function add_to_feed(feed, bounds, events, ids, retention_ms, cap)
  local latest, trimmed = bounds_of(feed, bounds)
  for i, event in ipairs(events) do
    ids[i] = redis.call('ZSCORE', feed, event) or ids[i] or math.max(latest + 1, now_us())
    latest, ids[i] = math.max(latest, ids[i]), whole(ids[i])
    redis.call('ZADD', feed, ids[i], event)
  end
  local old = redis.call('ZCOUNT', feed, '-inf', whole(now_us() - retention_ms * 1000))
  local count = math.max(old, redis.call('ZCARD', feed) - cap)
  if count > 0 then
    trimmed = math.max(trimmed, redis.call('ZRANGE', feed, count - 1, count - 1, 'WITHSCORES')[2])
    redis.call('ZREMRANGEBYRANK', feed, 0, count - 1)
  end
  redis.call('PEXPIRE', feed, retention_ms)
  redis.call('HSET', bounds, 'latest', whole(latest), 'trimmed', whole(trimmed))
  redis.call('EXPIRE', bounds, 30 * 86400)
  return ids
end
"""
_REFILL = """
add_to_feed(KEYS[1], KEYS[2], cjson.decode(ARGV[1]), cjson.decode(ARGV[2]), ARGV[3], ARGV[4])
"""
_PAGE = """
local _, trimmed = bounds_of(KEYS[1], KEYS[2])
return {whole(trimmed),
  redis.call('ZRANGE', KEYS[1], ARGV[1], '+inf', 'BYSCORE', 'LIMIT', 0, ARGV[2], 'WITHSCORES')}
"""
# An event's sequence number is its entry id, so Redis itself keeps them unique and in order. Either
# of a stream's keys may have been evicted without the other.
_SAVE = """
local stream, events, live, moves, owned, feed, bounds = unpack(KEYS)
local id, record, reason, standing, is_live = unpack(ARGV, 1, 5)
local epoch, previous, ttl, lease, cap, most_moves = unpack(ARGV, 6, 11)
local unfed, retention_ms, feed_cap = unpack(ARGV, 12, 14)
local ids = {}
local held = tonumber(redis.call('HGET', stream, 'epoch') or 0)
if held > tonumber(epoch) then return nil end
local is_new = held < tonumber(epoch)
if is_new or standing ~= 'replaced' then
  redis.call('HSET', stream, 'record', record, 'epoch', epoch, 'end_reason', reason)
  if is_live == '1' and standing ~= 'replaced' then
    redis.call('ZADD', live, redis.call('TIME')[1] + lease, id)
    redis.call('EXPIRE', live, lease)
  else
    redis.call('ZREM', live, id)
  end
end
if is_new and epoch ~= '1' then
  redis.call('XADD', moves, 'MAXLEN', '~', most_moves, '*', 'id', id)
  redis.call('EXPIRE', moves, 60)
end
-- Redis had lost this epoch, so what it has is from an earlier holder, whose account ours replaces.
if is_new and standing ~= 'taking' then redis.call('DEL', events) end
local newest = redis.call('XREVRANGE', events, '+', '-', 'COUNT', 1)[1]
local last = newest and string.match(newest[1], '%d+') or '0'
if tonumber(last) >= tonumber(previous) then
  for i = 15, #ARGV, 2 do
    if tonumber(ARGV[i]) > tonumber(last) then
      last = ARGV[i]
      redis.call('XADD', events, 'MAXLEN', cap, last .. '-0', 'format_version', 1,
        unpack(cjson.decode(ARGV[i + 1])))
    end
  end
  if unfed ~= '[]' then
    add_to_feed(feed, bounds, cjson.decode(unfed), ids, retention_ms, feed_cap)
  end
end
redis.call('HSET', stream, 'last_sequence', last)
ttl = math.max(ttl, redis.call('PTTL', stream))
redis.call('PEXPIRE', stream, ttl)
redis.call('PEXPIRE', events, ttl)
redis.call('ZADD', owned, whole(now_us() + ttl * 1000), id)
redis.call('ZREMRANGEBYSCORE', owned, '-inf', whole(now_us()))
redis.call('PEXPIRE', owned, math.max(ttl, redis.call('PTTL', owned)))
return {last, ids}
"""
# It writes, so a Redis that is full or read-only fails it. The generation changes if it is lost.
_PROBE = """
local generation = redis.call('GET', KEYS[1]) or ARGV[1]
redis.call('SET', KEYS[1], generation, 'EX', 86400)
return {generation, redis.call('XRANGE', KEYS[2], generation == ARGV[2] and ARGV[3] or '-', '+')}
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


def _feed_keys(owner: str) -> list[str]:
    return [f"gestured:feed:{owner}", f"gestured:feed-bounds:{owner}"]


def _members(events: Iterable[FeedEvent]) -> str:
    return json.dumps([event.model_dump_json(exclude={"id"}) for event in events])


def _record(text: str | None, reason: str | None) -> Record | None:
    if text is None:
        return None
    return Record.model_validate_json(text).model_copy(update={"end_reason": reason or None})


class Saved(NamedTuple):
    last: int
    """The last sequence number held."""
    ids: list[int]
    """Of the events that were added to the feed."""


class _DownError(Exception):
    """Redis was not asked, as it is known to be down."""


class News(NamedTuple):
    may_have_lost: bool = False
    moved: Sequence[str] = ()
    """Streams that were resumed or closed since the last probe."""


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
        self._probe, self._live, self._count = map(
            self._redis.register_script, (_PROBE, _LIVE, _COUNT)
        )
        self._save, self._refill, self._page = (
            self._redis.register_script(_FEED + script) for script in (_SAVE, _REFILL, _PAGE)
        )
        self._feed_limits = [round(retention_s * 1000), MAX_FEED]
        self._generation, self._moves_from = "", "-"
        self.healthy = True

    @contextlib.contextmanager
    def guard(self) -> Iterator[None]:
        """Leaves the block if Redis fails. After that nothing waits on it until a probe passes.

        A refusal may be about one key only, so it is left to the probe to judge.
        """
        try:
            yield
        except _DownError:
            pass
        except exceptions.ResponseError as error:
            log.debug("Redis refused a command: %s", error)
        except (exceptions.RedisError, OSError) as error:
            self._fail(error)

    @property
    def _client(self) -> Any:
        if not self.healthy:
            raise _DownError
        return self._redis

    def _fail(self, error: Exception) -> None:
        if self.healthy:
            log.error("Redis is unavailable (%s); going on without it.", type(error).__name__)
        self.healthy = False

    async def probe(self) -> News:
        given = secrets.token_hex(8), self._generation, self._moves_from
        try:
            generation, moves = await self._probe([GENERATION_KEY, MOVES_KEY], given)
        except (exceptions.RedisError, OSError) as error:
            self._fail(error)
            # After a failover the name leads to the new primary, but open connections do not.
            with contextlib.suppress(exceptions.RedisError, OSError):
                await self._redis.connection_pool.disconnect()
            return News()
        if not self.healthy:
            log.info("Redis is back.")
        restarted = self._generation not in ("", generation)
        news = News(restarted or not self.healthy, [fields[1] for _, fields in moves])
        self.healthy, self._generation = True, generation
        if moves or restarted:
            self._moves_from = f"({moves[-1][0]}" if moves else "-"
        return news

    async def save(
        self,
        record: Record,
        standing: Standing,
        events: Sequence[Event],
        previous: int,
        ttl_s: float,
        unfed: Iterable[FeedEvent] = (),
    ) -> Saved | None:
        """Save the record and, if those up to `previous` are there already, both kinds of event.

        Returns None, saving nothing, if a later epoch holds the stream.
        """
        keys = [
            f"gestured:stream:{record.id}",
            f"gestured:events:{record.id}",
            f"gestured:live:{record.owner}",
            MOVES_KEY,
            f"gestured:streams:{record.owner}",
            *_feed_keys(record.owner),
        ]
        args: list[Any] = [record.id, record.model_dump_json(), record.end_reason or "", standing]
        args += [int(record.state == "live"), record.epoch, previous, max(1, round(ttl_s * 1000))]
        args += [round(LEASE_S), MAX_EVENTS, MOST_MOVES, _members(unfed), *self._feed_limits]
        args += [value for event in events for value in (event.sequence, _entry(event))]
        saved = await self._save(keys, args, self._client)
        return saved and Saved(int(saved[0]), list(map(int, saved[1])))

    async def load(self, stream_ids: Sequence[str]) -> list[Record | None]:
        pipeline = self._client.pipeline(transaction=False)
        for stream_id in stream_ids:
            pipeline.hmget(f"gestured:stream:{stream_id}", "record", "end_reason")
        return [_record(*fields) for fields in await pipeline.execute()]

    async def ids_of(self, owner: str) -> list[str]:
        return list(await self._client.zrange(f"gestured:streams:{owner}", 0, -1))

    async def refill_feed(self, owner: str, events: Sequence[FeedEvent]) -> None:
        ids = json.dumps([event.id for event in events])
        args: list[Any] = [_members(events), ids, *self._feed_limits]
        await self._refill(_feed_keys(owner), args, self._client)

    async def feed(self, owner: str, after: int, limit: int) -> FeedPage:
        trimmed, found = await self._page(_feed_keys(owner), [f"({after}", limit], self._client)
        events = [
            FeedEvent.model_validate_json(text).model_copy(update={"id": int(float(score))})
            for text, score in zip(found[::2], found[1::2], strict=True)
        ]
        return FeedPage(events, int(trimmed))

    async def events(self, stream_id: str, after: int) -> list[Event]:
        entries = await self._client.xrange(f"gestured:events:{stream_id}", f"{after + 1}-0")
        return [_event(fields) for _, fields in entries]

    async def live_streams(self, owner: str) -> int:
        return int(await self._live([f"gestured:live:{owner}"], (), self._client))

    async def count_request(self, owner: str) -> int:
        return int(await self._count([f"gestured:rate:{owner}"], (), self._client))

    async def close(self) -> None:
        await self._redis.aclose()
