"""One contract for every store."""

import asyncio
import functools

import pytest
import redis

from gestured.recognition.decisions import Options, Position
from gestured.store import MAX_EVENTS, Event, Record
from gestured.store.memory import MemoryStore
from gestured.store.redis import RedisStore
from gestured.store.resilient import ResilientStore

RECORD = Record(
    id="a", owner="key:x", transport="grpc", model="cabin", version=1, options=Options()
)
FORMAT_1 = (
    '{"format_version":1,"id":"a","owner":"key:x","transport":"grpc","model":"cabin","version":1,'
    '"options":{"mirrored":false,"crop":null,"threshold":null,"labels":[]},"state":"live","epoch":1,'
    '"saved_at":0.0,"counters":{"frames":0,"dropped":0,"corrupt":0,"restarts":0,"packets":0,'
    '"packets_lost":0,"packets_rejected":0}}'
)


def events(*sequences):
    hands = None, Position(x=0.25, y=1 / 3)
    return [
        Event(sequence=n, label="wave", confidence=0.9, start_s=n, end_s=n + 0.5, hand=hands[n % 2])
        for n in sequences
    ]


def changed(**fields):
    return RECORD.model_copy(update=fields)


def in_loop(test):
    return functools.wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


@pytest.fixture(params=[MemoryStore, RedisStore, ResilientStore])
def make(request):
    url = () if request.param is MemoryStore else (request.getfixturevalue("redis_server").url,)
    return lambda retention_s=60: request.param(*url, retention_s)


@in_loop
async def test_keeps_each_event_once_and_in_order(make):
    store = make()
    assert await store.load("a") is None
    assert await store.save(RECORD, events(1, 2)) == 2
    assert await store.save(RECORD, events(2, 3)) == 3
    assert await store.load("a") == RECORD
    assert await store.events("a", 1) == events(2, 3)
    await store.save(RECORD, events(*range(4, MAX_EVENTS + 11)))
    assert await store.events("a", 0) == events(*range(11, MAX_EVENTS + 11))
    await store.close()


@in_loop
async def test_a_later_epoch_fences_off_an_earlier(make):
    store = make()
    await store.save(changed(epoch=70_000))
    assert await store.save(RECORD, events(1)) is None
    assert await store.events("a", 0) == []
    await store.close()


@in_loop
async def test_counts_by_owner_and_forgets_in_time(make):
    store = make(1)
    for record in (
        RECORD,
        changed(id="b"),
        changed(id="c", owner="key:y"),
        changed(id="b", state="ended"),
    ):
        await store.save(record, events(1))
    assert await store.live_streams("key:x") == 1
    assert [await store.count_request(owner) for owner in "xxyx"] == [1, 2, 1, 3]
    await asyncio.sleep(1.1)
    assert await store.count_request("x") == 1
    assert (await store.load("a"), await store.events("a", 0)) == (None, [])
    await store.close()


@in_loop
async def test_redis_is_refilled_after_it_comes_back_empty(redis_server):
    store = ResilientStore(redis_server.url, 60)
    await store.save(RECORD, events(1))
    redis_server.kill()
    assert await store.save(changed(state="ended"), events(2)) == 2
    assert not store.healthy
    assert await store.events("a", 0) == events(1, 2)
    redis_server.start()
    await store.check()
    await store.close()
    with redis.from_url(redis_server.url, decode_responses=True) as reader:
        entries = reader.xrange("gestured:events:a")
        assert [(key, fields["label"]) for key, fields in entries] == [
            ("1-0", "wave"),
            ("2-0", "wave"),
        ]
        assert 0 < reader.ttl("gestured:events:a") <= 60


@in_loop
async def test_what_the_first_release_stored_opens(redis_server):
    entry = {"format_version": 1, "sequence": 2, "label": "wave", "confidence": 0.9}
    with redis.from_url(redis_server.url) as writer:
        writer.hset(
            "gestured:stream:a", mapping={"record": FORMAT_1, "epoch": 1, "last_sequence": 2}
        )
        writer.xadd("gestured:events:a", entry | {"start_s": 2.0, "end_s": 2.5}, "2-0")
    store = RedisStore(redis_server.url, 60)
    assert await store.load("a") == RECORD
    assert await store.save(RECORD, events(3)) == 3
    assert await store.events("a", 0) == events(2, 3)
    await store.close()
