"""Real processes are killed and replaced while uploads and a live stream go on."""

import shutil
import signal
from contextlib import ExitStack

import httpx
import psutil
import pytest
import redis

from gestured.client import Client
from gestured.repository import shipped_repository
from loadtests import footage
from loadtests.processes import Gateway, Triton, free_port, wait_for
from tests.helpers import Background, Call, Car, begin_upload, classify, cli, frames, publish_again


@pytest.fixture
def models(tmp_path):
    return shutil.copytree(
        shipped_repository(), tmp_path / "models", ignore=shutil.ignore_patterns("signs*")
    )


def readiness(gateway):
    return httpx.get(f"{gateway.url}/readyz")


def another_event(car):
    count = len(car.all("event"))
    wait_for(lambda: len(car.all("event")) > count, what="an event")


def assert_each_once(car):
    events = car.all("event")
    assert [(e.sequence, e.label) for e in events] == [
        (n + 1, "swipe_left") for n in range(len(events))
    ]
    assert len({started.stream_id for started in car.all("started")}) == 1


def test_triton_is_killed_and_restarted(models):
    with (
        Triton(models) as triton,
        Gateway("--triton", triton.grpc) as gateway,
        Client(gateway.grpc) as client,
        Background(lambda: classify(gateway).json().get("code"), pause=0.1) as codes,
        Car(client) as car,
    ):
        another_event(car)
        triton.kill()
        wait_for(lambda: readiness(gateway).status_code == 503)
        assert classify(gateway).headers["retry-after"]
        wait_for(lambda: car.all("skipped"))
        triton.start()
        wait_for(lambda: readiness(gateway).status_code == 200)
        another_event(car)
        assert classify(gateway).status_code == 200
    # Killed between listing its models and describing them, Triton is seen to lose the model first.
    assert set(codes) - {"model_unavailable"} == {None, "engine_unavailable"}
    assert len(car.all("started")) == 1
    assert_each_once(car)


def test_redis_is_killed_and_restarted(redis_server):
    with (
        Gateway("--redis", redis_server.url, "--rate-limit", 1000) as gateway,
        Client(gateway.grpc) as client,
        Background(lambda: classify(gateway).status_code, pause=0.1) as statuses,
        Car(client) as car,
    ):
        another_event(car)
        connections = psutil.Process(gateway.process.pid).net_connections()
        listening = {c.laddr.port for c in connections if not c.raddr}
        assert {c.raddr.port for c in connections if c.laddr.port not in listening} == {
            redis_server.port
        }
        redis_server.kill()
        wait_for(lambda: readiness(gateway).json()["redis"] == "down")
        assert readiness(gateway).status_code == 200
        assert gateway.metric('gestured_dependency_up{dependency="redis"}') == 0
        another_event(car)
        redis_server.start()
        with redis.from_url(redis_server.url) as reader:
            wait_for(lambda: reader.xlen(f"gestured:events:{car.all('started')[0].stream_id}") >= 2)
    assert set(statuses) == {200}
    assert_each_once(car)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_stream_moves_to_another_replica(redis_server, how):
    with (
        Gateway("--redis", redis_server.url) as first,
        Gateway("--redis", redis_server.url) as second,
        Client([first.grpc, second.grpc]) as client,
        Car(client) as car,
    ):
        another_event(car)
        first.process.send_signal(how)
        wait_for(lambda: len(car.all("started")) == 2)
        another_event(car)
    assert_each_once(car)


def test_sigterm_finishes_requests_and_sends_streams_away():
    clip = footage.clip("wave")
    with (
        Gateway() as gateway,
        Call(gateway.grpc) as call,
        begin_upload(gateway, len(clip), clip[:99]) as upload,
    ):
        call.until("started")
        wait_for(lambda: gateway.metric("gestured_uploads "))
        gateway.process.terminate()
        assert call.failure() == ("UNAVAILABLE", "draining")
        upload.sendall(clip[99:])
        assert b'"label":"wave"' in upload.makefile("rb").read()
        assert gateway.process.wait(20) == 0
        assert "Traceback" not in gateway.log


@pytest.mark.parametrize("engine", ["embedded", "triton"])
def test_releases_change_with_no_failed_request(models, tmp_path, engine):
    spare = shutil.copytree(models, tmp_path / "spare")
    for _ in range(3):
        _, corrupt = publish_again("hands", spare, 1)
    (spare / corrupt.part("head") / "1" / "model.onnx").write_bytes(b"junk")
    with ExitStack() as stack:
        flags = (
            ("--models", models)
            if engine == "embedded"
            else ("--triton", stack.enter_context(Triton(models)).grpc)
        )
        gateway = stack.enter_context(Gateway(*flags))
        versions = stack.enter_context(
            Background(lambda: classify(gateway).json()["version"], pause=0.1)
        )
        car = stack.enter_context(Car(stack.enter_context(Client(gateway.grpc))))
        wait_for(lambda: car.all("started") and 1 in versions)

        publish_again("hands", models, 1)
        wait_for(lambda: 2 in versions)
        assert "version 1 again, as version 3" in cli("rollback", "hands", "--to", models).stdout
        wait_for(lambda: 3 in versions)
        for part in ("encoder", "summary", "head"):
            (spare / corrupt.part(part)).rename(models / corrupt.part(part))
        wait_for(lambda: "hands version 4 is not served" in gateway.log)
        assert classify(gateway, params={"version": 4}).json()["code"] == "model_unavailable"
        assert classify(gateway, params={"version": 1}).json()["version"] == 1
        another_event(car)
    assert set(versions) == {1, 2, 3}
    assert [started.model.version for started in car.all("started")] == [1]


def test_stopping_does_not_wait_past_its_limit_for_a_triton_that_hangs(models):
    with (
        Triton(models) as triton,
        Gateway("--triton", triton.grpc, "--shutdown-s", 1) as gateway,
        Call(gateway.grpc) as call,
        Background(lambda: classify(gateway).status_code),
    ):
        call.until("started")
        triton.process.send_signal(signal.SIGSTOP)
        call.send(frames(footage.drive().jpegs[:2]))
        wait_for(lambda: readiness(gateway).status_code == 503)
        gateway.process.terminate()
        # A call to Triton is given 30 s.
        assert gateway.process.wait(15) == 0


def test_a_clip_goes_to_the_next_replica(gateway):
    with Client([f"127.0.0.1:{free_port()}", gateway.grpc]) as client:
        assert client.classify(footage.clip("wave")).label == "wave"
