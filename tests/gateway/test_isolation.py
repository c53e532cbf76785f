"""No caller can hurt another, with a key or without."""

import io
import itertools
import json
import queue
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from fractions import Fraction

import av
import grpc
import httpx
import numpy as np
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from websockets.sync.client import connect

from gestured.client import Client, pb
from gestured.gateway.open_calls import MOST_WATCHING
from loadtests import footage
from loadtests.processes import Gateway, wait_for
from tests.helpers import Call, Car, bearer, begin_upload, classify, ffmpeg, frames, real_data

KEYS = "--api-keys", "a,b"


@pytest.fixture(scope="module")
def keyed():
    with Gateway(*KEYS) as server:
        yield server
        assert server.metric('gestured_errors_total{code="internal"}', "a") == 0, server.log[-4000:]


def used(gateway, pool):
    return gateway.metric(f'gestured_pool_used_ratio{{pool="{pool}"}}', "a")


def flat_video(count, size=(4096, 2304), pixel_format="yuv420p", **options):
    """Access units of a few bytes each."""
    encoder = av.CodecContext.create("libx264", "w")
    (encoder.width, encoder.height), encoder.pix_fmt = size, pixel_format
    encoder.time_base = Fraction(1, 30)
    encoder.options = {"preset": "ultrafast", "tune": "zerolatency", "threads": "1"} | options
    frame = av.VideoFrame.from_ndarray(np.full(size[::-1], 90, np.uint8), "gray")
    frame, units = frame.reformat(format=pixel_format), []
    for frame.pts in range(count):
        units += map(bytes, encoder.encode(frame))
    return units


@pytest.fixture(scope="module")
def large_units():
    return flat_video(8)


def looped(folder, units, frames_in_all):
    (raw := folder / "flat.h264").write_bytes(b"".join(units) * (frames_in_all // len(units)))
    ffmpeg("-r", 30, "-i", raw, "-c", "copy", video := folder / "flat.mp4")
    return video.read_bytes()


def post(gateway, content, key="a"):
    return httpx.post(
        f"{gateway.url}/v1/classify", content=content, headers=bearer(key), timeout=120
    )


def test_open_health_calls_do_not_shut_out_other_calls(keyed):
    never = queue.Queue()
    with grpc.insecure_channel(keyed.grpc) as channel, Client(keyed.grpc, "b") as client:
        health, request = health_pb2_grpc.HealthStub(channel), health_pb2.HealthCheckRequest()
        watches = []
        for _ in range(MOST_WATCHING + 1):
            watches.append(health.Watch(request))
            assert next(watches[-1]).status == health_pb2.HealthCheckResponse.SERVING
        silent = channel.stream_stream("/grpc.health.v1.Health/Check")
        calls = [silent(iter(never.get, None)) for _ in range(100)]
        assert calls[0].code() == watches[0].code() == grpc.StatusCode.UNAVAILABLE
        assert client.classify(footage.clip("wave")).label == "wave"
        assert health.Check(request).status == health_pb2.HealthCheckResponse.SERVING
        for _ in calls:
            never.put(None)


@pytest.mark.parametrize(
    ("start", "more"),
    [
        (b"GET /healthz HTTP/1.1\r\nHost: a\r\n", b"a: b\r\n"),
        (b"GET /healthz HTTP/1.1\r\nHost: a\r\na: ", b"bbbbbb"),
        (b"GET /", b"aaaaaa"),
    ],
)
def test_endless_headers_are_refused_after_a_few_kilobytes(keyed, start, more):
    with socket.create_connection(("127.0.0.1", keyed.port), 20) as connection:
        connection.sendall(start + more * 3000)
        head, _, body = connection.recv(999).partition(b"\r\n\r\n")
    assert (head.split()[1], json.loads(body)["code"]) == (b"431", "headers_too_large")
    assert httpx.get(f"{keyed.url}/healthz", headers={"a": "b" * 8000}).status_code == 200


@pytest.mark.parametrize(
    ("start", "more"),
    [
        (
            b"POST /healthz HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n",
            b"a: b\r\n",
        ),
        (b"", b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"),
    ],
    ids=["trailers", "pipelined requests"],
)
def test_other_endless_input_is_cut_off(keyed, start, more):
    with (
        socket.create_connection(("127.0.0.1", keyed.port), 20) as connection,
        pytest.raises(ConnectionError),
    ):
        connection.sendall(start + more * (2**25 // len(more)))


def test_connections_that_do_nothing_are_closed(keyed):
    def own_connections():
        ends = psutil.Process(keyed.process.pid).net_connections()
        return {end.raddr.port for end in ends if end.raddr} & ports

    with ExitStack() as stack:
        refused = stack.enter_context(begin_upload(keyed, 9999))
        assert b" 401 " in refused.recv(999)
        refused.sendall(b"x")
        answered = stack.enter_context(socket.create_connection(("127.0.0.1", keyed.port)))
        answered.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert b" 200 " in answered.recv(999)
        answered.sendall(b"\r\n")

        deaf = stack.enter_context(socket.socket())
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        deaf.settimeout(2)
        deaf.connect(("127.0.0.1", keyed.port))
        deaf.sendall(
            b"GET /v1/recognize HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer a\r\n"
            b"Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
        )
        assert b" 101 " in deaf.recv(999)
        with suppress(OSError):  # pings, whose answers fill every buffer on the way back
            deaf.sendall((b"\x89\xfd" + bytes(4 + 125)) * 60_000)
        ports = {connection.getsockname()[1] for connection in (refused, answered, deaf)}
        assert own_connections() == ports
        wait_for(lambda: not own_connections(), 60)


def test_a_websocket_that_goes_away_has_disconnected(keyed):
    with connect(f"ws://127.0.0.1:{keyed.port}/v1/recognize", additional_headers=bearer("a")) as ws:
        ws.send("{}")
        url = f"{keyed.url}/v1/streams/{json.loads(ws.recv())['started']['stream_id']}"
    wait_for(lambda: httpx.get(url, headers=bearer("a")).json()["end_reason"] == "disconnected")


@pytest.mark.parametrize("key", ["a", "b"])
def test_long_clips_block_nobody_and_stop_when_their_callers_go(keyed, large_units, tmp_path, key):
    long = looped(tmp_path, large_units, 20_000)
    head = f"{len(long)}\r\nAuthorization: Bearer a"
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(begin_upload(keyed, head, long))
        wait_for(lambda: used(keyed, "memory"))
        assert classify(keyed, headers=bearer(key)).json()["label"] == "wave"
        assert keyed.metric("gestured_uploads ", "a") >= 3
    wait_for(lambda: used(keyed, "clips") == used(keyed, "memory") == 0)


def test_a_clip_that_is_too_much_work_is_refused_before_it_is_decoded(keyed, large_units, tmp_path):
    assert post(keyed, looped(tmp_path, large_units, 30_000)).json()["code"] == "too_much_work"
    for name in ("hour8k", "bunched"):
        assert post(keyed, real_data(f"faults/{name}.mp4").read_bytes()).status_code == 413


def test_small_files_cannot_take_much_memory():
    greedy = flat_video(18, pixel_format="yuv444p", refs="16")
    with Gateway("--default-model", "cabin") as gateway:
        before = gateway.megabytes
        assert post(gateway, real_data("faults/tracks40.mp4").read_bytes()).status_code == 200
        with Call(gateway.grpc, encoding="ENCODING_H264", replay=True) as call:
            call.send(frames(greedy))
            assert call.failure() == ("OUT_OF_RANGE", "too_much_memory")
        with open(f"/proc/{gateway.process.pid}/status") as status:  # noqa: PTH123
            (peak,) = (int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        assert peak / 1000 - before < 400


def test_only_the_sender_that_is_too_fast_loses_frames(keyed, large_units):
    stop = threading.Event()

    def flood(call):
        for index, unit in enumerate(itertools.islice(itertools.cycle(large_units), 50_000)):
            call.send([pb.Frame(time_us=index * 2000, data=unit)])
            if stop.wait(0.002):
                return

    with ExitStack() as stack:
        calls = [stack.enter_context(Call(keyed.grpc, "a", encoding="ENCODING_H264")) for _ in "12"]
        pool = stack.enter_context(ThreadPoolExecutor())
        stack.callback(stop.set)
        for call in calls:
            pool.submit(flood, call)
        assert calls[0].until("skipped").dropped
        car = stack.enter_context(Car(stack.enter_context(Client(keyed.grpc, "b"))))
        wait_for(lambda: len(car.all("event")) >= 2)
    assert sum(skipped.dropped for skipped in car.all("skipped")[-1:]) <= 2


def test_one_key_cannot_take_every_upload_place_or_follower():
    never = queue.Queue()
    with (
        Gateway(*KEYS, "--max-uploads", 10, "--max-streams", 5) as gateway,
        grpc.insecure_channel(gateway.grpc) as channel,
        httpx.Client(base_url=gateway.url, timeout=60) as http,
        ExitStack() as stack,
    ):
        method = channel.stream_stream("/gestured.v1.GestureService/Classify")
        key = (("authorization", "Bearer a"),)
        calls = [method(iter(never.get, None), metadata=key) for _ in range(10)]
        stack.callback(lambda: [never.put(None) for _ in calls])
        wait_for(lambda: sum(call.done() for call in calls) == 2)
        assert [classify(gateway, headers=bearer(key)).status_code for key in "ab"] == [503, 200]

        def follow(key):
            url = f"/v1/streams/{ids[key]}/events"
            headers = bearer(key) | {"Accept": "text/event-stream"}
            response = stack.enter_context(http.stream("GET", url, headers=headers))
            following.append(lines := response.iter_lines())
            next(lines)
            return response.status_code

        streams = {key: stack.enter_context(Call(gateway.grpc, key)) for key in "ab"}
        ids, following = {key: call.until("started").stream_id for key, call in streams.items()}, []
        assert [follow(key) for key in "a" * 10 + "b"] == [200] * 8 + [503] * 2 + [200]


@pytest.mark.parametrize("form", [False, True])
def test_uploads_cannot_fill_the_disk_and_a_full_one_is_a_503(form):
    with Gateway(*KEYS, "--max-disk", 10**7) as gateway:

        def upload(megabytes, key):
            body = io.BytesIO(bytes(megabytes * 10**6))
            options = {"files": {"clip": body}} if form else {"content": iter(body.read, b"")}
            return httpx.post(f"{gateway.url}/v1/classify", headers=bearer(key), **options).json()

        with begin_upload(gateway, f"{7 * 10**6}\r\nAuthorization: Bearer a", bytes(6 * 10**6)):
            wait_for(lambda: used(gateway, "disk") == 0.6)
            assert (upload(3, "a")["code"], upload(2, "b")["status"]) == ("overloaded", 415)
        wait_for(lambda: used(gateway, "disk") == 0)
        psutil.Process(gateway.process.pid).rlimit(psutil.RLIMIT_FSIZE, (2 * 10**6,) * 2)
        problem = upload(3, "a")
        assert (problem["status"], problem["code"]) == (503, "disk_full")


def test_the_queue_is_bounded_when_uploads_overlap(large_units, tmp_path):
    long = looped(tmp_path, large_units, 20_000)
    with Gateway("--workers", 1, "--max-queue", 1) as gateway, ExitStack() as stack:
        uploads = [
            stack.enter_context(begin_upload(gateway, len(long), long[:-1])) for _ in range(9)
        ]
        wait_for(lambda: gateway.metric("gestured_uploads ") == 9)
        for upload in uploads:
            upload.sendall(long[-1:])
        refused = 'gestured_requests_total{code="overloaded"'
        wait_for(lambda: gateway.series(refused) == [7])
        assert gateway.metric("gestured_uploads ") == 2
        gateway.process.terminate()
        for upload in uploads:
            upload.close()
        assert gateway.process.wait(20) == 0
