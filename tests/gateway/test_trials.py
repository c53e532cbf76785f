"""A release on trial, and the ways that a trial ends."""

import shutil
from collections import Counter
from contextlib import ExitStack

import httpx
import pytest

from gestured.client import Client
from gestured.engines.catalog import Catalog, open_engine
from gestured.errors import GesturedError
from gestured.repository import find_release, shipped_repository
from gestured.repository.rollout import history, promote, rollback
from loadtests import footage
from loadtests.processes import Gateway, Triton, wait_for
from tests.helpers import SAMPLE, Call, classify, cli, frames, publish_again

NAMES = [f"car {number}" for number in range(2000)]


@pytest.fixture
def models(tmp_path):
    others = shutil.ignore_patterns("hands*", "signs*")
    return shutil.copytree(shipped_repository(), tmp_path / "repository" / "m", ignore=others)


def served(models):
    """The export that answers each name."""
    catalog = Catalog(open_engine(None, models))
    catalog.refresh()
    origins = {release.version: release.origin for release in history("cabin", models)}
    return {name: origins[catalog.choose("cabin", None, name).version] for name in NAMES}


def test_a_name_stays_in_a_trial_as_it_grows(models):
    ensemble = (models / "cabin" / "config.pbtxt").read_text()
    publish_again("cabin", models, share=5)
    first = {name for name, origin in served(models).items() if origin == 2}
    assert 60 < len(first) < 140
    assert (models / "cabin" / "config.pbtxt").read_text() == ensemble
    assert find_release("cabin", models).name == "cabin.1.head"

    promote("cabin", models, 50)
    assert "already" in promote("cabin", models, 50)
    more = {name for name, origin in served(models).items() if origin == 2}
    assert first < more
    assert 900 < len(more) < 1100

    promote("cabin", models)
    assert "no trial" in promote("cabin", models)
    assert set(served(models).values()) == {2}
    assert "cabin.4.head" in (models / "cabin" / "config.pbtxt").read_text()
    rollback("cabin", models)
    assert set(served(models).values()) == {1}


@pytest.mark.parametrize("share", [5, 100])
def test_repeating_a_rollback_is_harmless(models, share):
    with pytest.raises(GesturedError, match="no such earlier release"):
        rollback("cabin", models)
    publish_again("cabin", models)
    publish_again("cabin", models, share=share)
    for command in (rollback, rollback, promote, rollback):
        command("cabin", models)
        assert set(served(models).values()) == {2}
    for _ in range(2):
        rollback("cabin", models, 1)
        assert set(served(models).values()) == {1}
    assert len(history("cabin", models)) == 5

    publish_again("cabin", models, share=share)
    rollback("cabin", models)
    assert set(served(models).values()) == {1}


def test_every_gateway_gives_a_trial_the_same_streams(models):
    with ExitStack() as stack:
        triton = stack.enter_context(Triton(models))
        gateways = [
            stack.enter_context(Gateway(*flags))
            for flags in (("--models", models), ("--triton", triton.grpc))
        ]
        publish_again("cabin", models, share=50)
        expected = dict(list(served(models).items())[:12])
        assert set(expected.values()) == {1, 2}
        on_trial = next(name for name, version in expected.items() if version == 2)
        for gateway in gateways:
            listing = f"{gateway.url}/v1/models"
            wait_for(lambda: httpx.get(listing).json()["trials"], 60)  # noqa: B023
            with Client(gateway.grpc) as client:
                wait_for(lambda: client.model("cabin", on_trial).version == 2)
                assert client.models().models[0].version == 1
            for name, version in expected.items():
                with Call(gateway.grpc, name=name, replay=True) as call:
                    assert call.until("started").model.version == version
                    call.send(frames(footage.drive().jpegs[:13]))
                    call.finish()
            watched = [
                gateway.metric(f'gestured_watched_seconds_total{{model="cabin",version="{n}"')
                for n in (1, 2)
            ]
            assert watched == pytest.approx([list(expected.values()).count(n) for n in (1, 2)])

            answers = Counter(classify(gateway).json()["version"] for _ in range(30))
            assert set(answers) == {1, 2}
            series = 'gestured_answers_total{label="wave",model="cabin",version="2"}'
            assert gateway.metric(series) == answers[2]
            assert gateway.series("gestured_release_share_ratio{") == [0.5, 0.5]
            assert classify(gateway, params={"version": 1}).json()["version"] == 1

        cli("stream", SAMPLE, "--server", gateway.grpc, "--name", on_trial)
        assert gateway.metric('gestured_events_total{label="swipe_left",model="cabin",version="2"')
        cli("rollback", "cabin", "--to", models)
        for gateway in gateways:
            wait_for(lambda: gateway.series("gestured_release_share_ratio{") == [1], 60)  # noqa: B023
            assert {classify(gateway).json()["version"] for _ in range(5)} == {3}
