"""Pools, turns and the fair queue, by themselves."""

import os
import sys
import threading
from collections import Counter
from concurrent.futures import CancelledError

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gestured.gateway import turns
from gestured.gateway.admission import Lease, Pool
from gestured.gateway.fair_queue import FairQueue
from gestured.gateway.turns import Turns, Work
from loadtests.processes import wait_for


@given(
    st.integers(2, 200), st.booleans(), st.lists(st.tuples(st.integers(0, 7), st.integers(0, 99)))
)
def test_a_pool_never_holds_more_than_it_has_and_gets_everything_back(capacity, shared, changes):
    pool = Pool("test", capacity, shared)
    leases, held = [Lease(pool, "ab"[number % 2]) for number in range(8)], Counter()
    for number, amount in changes:
        if leases[number].try_resize(amount):
            held[number] = amount
        else:
            assert amount > held[number]
        assert pool.used == held.total() <= capacity
    for lease in leases:
        lease.close()
    assert pool.used == 0


@given(st.integers(2, 600))
def test_a_greedy_principal_leaves_room_only_if_there_can_be_others(capacity):
    alone, shared = Pool("test", capacity, False), Pool("test", capacity, True)
    for pool in (alone, shared):
        while pool.change("greedy", 1):
            pass
    assert alone.used == capacity
    assert shared.used == max(1, capacity * 4 // 5)
    assert shared.fits("other")


@given(st.lists(st.floats(0.001, 0.1), min_size=2, max_size=5), st.integers(1, 20))
def test_principals_get_equal_time_whatever_their_work_costs_and_however_much_waits(costs, extra):
    queue, spent = FairQueue(), Counter()
    for principal in [*range(len(costs)), *[0] * extra]:
        queue.push(str(principal), principal, ())
    for _ in range(500):
        principal = queue.pop()
        spent[principal] += costs[principal]
        queue.charge(str(principal), costs[principal])
        queue.push(str(principal), principal, ())
    assert max(spent.values()) - min(spent[n] for n in range(len(costs))) <= max(costs) + 1e-9


@pytest.mark.parametrize("principal", ["same", "another"])
def test_short_work_finishes_while_endless_work_goes_on_until_abandoned(monkeypatch, principal):
    monkeypatch.setattr(turns, "SLICE_S", 0.002)
    monkeypatch.setattr(turns, "LONG_S", 0.01)
    scheduler, running, most = Turns(2, 8, lambda: False), set(), []

    def endless(checkpoint):
        while True:
            running.add(threading.get_ident())
            most.append(len(running))
            threading.Event().wait(0.001)
            running.remove(threading.get_ident())
            checkpoint()

    long = [Work("same", endless) for _ in range(5)]
    for work in long:
        scheduler.submit(work)
    wait_for(lambda: most)
    scheduler.submit(short := Work(principal, lambda _: "done"))
    try:
        assert short.future.result(30) == "done"
        assert not any(work.future.done() for work in long)
        assert max(most) <= 2
    finally:
        for work in long:
            scheduler.abandon(work)
    assert all(isinstance(work.future.exception(30), CancelledError) for work in long)
    assert scheduler.waiting == 0


def test_a_queue_of_short_clips_uses_no_more_threads_than_may_run():
    scheduler, queued = Turns(2, 64, lambda: False), threading.Event()
    clips = [Work("one", lambda _: queued.wait(30) and threading.get_ident()) for _ in range(50)]
    for work in clips:
        scheduler.submit(work)
    queued.set()
    assert len({work.future.result(30) for work in clips}) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux gives each thread a priority.")
def test_clips_give_way_from_when_a_stream_opens_until_it_ends():
    streams, own = [], os.nice(0)
    scheduler = Turns(1, 4, lambda: bool(streams))

    def niceness(meanwhile):
        def function(checkpoint):
            meanwhile()
            checkpoint()
            return os.nice(0)

        scheduler.submit(work := Work("one", function))
        return work.future.result(30)

    alone, beside = (min(19, own + n) for n in (turns.NICENESS, turns.NICENESS_BESIDE_STREAMS))
    assert niceness(lambda: None) == alone
    assert niceness(lambda: streams.append("opened")) == beside
    assert niceness(streams.clear) == beside
    assert niceness(lambda: None) == alone
    assert os.nice(0) == own
