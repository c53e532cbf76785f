from contextlib import ExitStack

import httpx
import pytest

from gestured.client import Client, ServiceError
from loadtests import footage
from loadtests.processes import Gateway, wait_for
from tests.helpers import Background, Car, begin_upload, classify, ffmpeg


def test_refusals_come_before_the_upload_and_slow_callers_lose_their_place():
    flags = "--max-uploads", 2, "--upload-timeout-s", 3, "--max-bytes", 10**6
    with Gateway(*flags) as gateway, ExitStack() as stack:
        assert b" 413 " in stack.enter_context(begin_upload(gateway, 10**7)).recv(99)
        chunk = b"200000\r\n" + bytes(2**21)
        assert b" 413 " in stack.enter_context(
            begin_upload(gateway, "chunked", chunk, "Transfer-Encoding")
        ).recv(99)
        slow, vanishing = (stack.enter_context(begin_upload(gateway, 9999, b"x")) for _ in range(2))
        wait_for(lambda: gateway.metric("gestured_uploads ") == 2)
        refusal = stack.enter_context(begin_upload(gateway, 9999)).recv(999)
        assert b" 503 " in refusal
        assert b"retry-after: 1" in refusal
        with Client(gateway.grpc) as client, pytest.raises(ServiceError) as caught:
            client.classify(footage.clip("wave"))
        assert caught.value.grpc_status == "RESOURCE_EXHAUSTED"
        vanishing.close()
        assert b" 408 " in slow.recv(99)
        wait_for(lambda: gateway.metric("gestured_uploads ") == 0)
        assert classify(gateway).status_code == 200


def test_a_vanished_callers_work_is_cancelled(tmp_path):
    (short := tmp_path / "short.mp4").write_bytes(
        footage.h264(footage.drive().pictures, 12, (96, 72))
    )
    ffmpeg("-stream_loop", 99, "-i", short, "-c", "copy", long := tmp_path / "long.mp4")
    steps = 'gestured_batch_size_sum{model="hands",part="encoder",'
    with Gateway("--workers", 1) as gateway:
        with begin_upload(gateway, long.stat().st_size, long.read_bytes()):
            wait_for(lambda: gateway.series(steps))
        assert classify(gateway).status_code == 200
        assert gateway.metric(steps) < 20 * len(footage.drive().pictures)
        assert gateway.metric('gestured_requests_total{code="cancelled"') == 1


def test_a_flood_of_uploads_starves_neither_streams_nor_probes():
    with (
        Gateway("--max-queue", 2) as gateway,
        Client(gateway.grpc) as client,
        httpx.Client(base_url=gateway.url, timeout=60) as http,
        Background(
            lambda: http.post("/v1/classify", content=footage.clip("wave")).status_code, 12
        ) as statuses,
        Car(client) as car,
    ):
        wait_for(lambda: len(car.all("event")) >= 2)
        assert http.get("/readyz").status_code == 200
        frames = gateway.metric('gestured_frames_total{outcome="received"}')
        assert gateway.metric('gestured_frames_total{outcome="dropped"}') <= 0.02 * frames
        # The lag past which frames are dropped, and so no new claim on this machine's speed.
        timely = gateway.metric('gestured_frame_seconds_bucket{le="0.25"')
        assert timely >= 0.98 * gateway.metric("gestured_frame_seconds_count")
    assert set(statuses) == {200, 503}
