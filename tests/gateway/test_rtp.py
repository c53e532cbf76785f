"""Real senders, on loopback."""

import base64
import heapq
import json
import random
import re
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import httpx
import pytest

from gestured.gateway.rtp.offer import RtpRequest
from loadtests import footage
from loadtests.processes import Gateway, free_udp_range, wait_for
from tests.helpers import Background, bearer, ffmpeg, need

SWIPES = ("swipe_left", "swipe_right")
X264 = "-c:v libx264 -preset ultrafast -tune zerolatency -g 6 -crf 20"
FFMPEG = {
    "h264": X264,
    "h265": "-c:v libx265 -preset ultrafast -tune zerolatency -g 12 -x265-params log-level=none",
    "jpeg": "-c:v mjpeg -q:v 4 -pix_fmt yuvj420p -huffman default",
}
QUICK = "tune=zerolatency speed-preset=ultrafast key-int-max=12"
GSTREAMER = {
    "h264": f"x264enc threads=1 {QUICK} ! rtph264pay config-interval=-1",
    "h265": f"x265enc {QUICK} ! rtph265pay config-interval=-1",
    "jpeg": "jpegenc ! rtpjpegpay",
}


def video(folder, script=SWIPES, lead_in=0):
    pictures = footage.drive(script).pictures
    path = folder / f"{'-'.join(script)}.y4m"
    path.with_suffix(".mp4").write_bytes(
        footage.h264(pictures[:1] * lead_in + pictures, 12, (320, 240), crf="16")
    )
    ffmpeg("-i", path.with_suffix(".mp4"), path)
    return path


def open_stream(http, codec="h264", **rtp):
    response = http.post("/v1/streams", json={"rtp": {"codec": codec, **rtp}})
    assert response.status_code == 201, response.text
    return response.headers["location"], response.json()["rtp"]


def from_ffmpeg(path, port, options=X264, scheme="rtp"):
    output = [*options.split(), "-f", "rtp", f"{scheme}://127.0.0.1:{port}"]
    return subprocess.Popen(
        [need("ffmpeg"), "-nostdin", "-v", "error", "-re", "-i", path, *output],
        stdout=subprocess.DEVNULL,
    )


def from_gstreamer(path, port, elements):
    pipeline = f"filesrc location={path} ! y4mdec ! {elements} ! udpsink host=127.0.0.1 port={port}"
    return subprocess.Popen(
        [need("gst-launch-1.0"), "-q", *pipeline.split()], stderr=subprocess.DEVNULL
    )


def outcome(http, url, expected=0):
    """Once its sender has finished, and this many events have come."""
    with suppress(TimeoutError):
        wait_for(lambda: len(http.get(f"{url}/events").json()["events"]) >= expected, 10)
    counters = http.get(url).json()["counters"]
    http.delete(url)
    return [event["label"] for event in http.get(f"{url}/events").json()["events"]], counters


@contextmanager
def relay(port, delay_of):
    """Forwards each packet after `delay_of(its number, seconds since the first)`; None drops it."""
    udp, stop = socket.socket(type=socket.SOCK_DGRAM), threading.Event()
    udp.bind(("127.0.0.1", 0))
    udp.settimeout(0.002)

    def forward():
        held, count, first = [], 0, None
        while held or not stop.is_set():
            try:
                data, now = udp.recv(2000), time.monotonic()
                count, first = count + 1, first or now
                if (delay := delay_of(count, now - first)) is not None:
                    heapq.heappush(held, (now + delay, count, data))
            except TimeoutError:
                pass
            while held and held[0][0] <= time.monotonic():
                udp.sendto(heapq.heappop(held)[2], ("127.0.0.1", port))

    (thread := threading.Thread(target=forward)).start()
    try:
        yield udp.getsockname()[1]
    finally:
        stop.set()
        thread.join()
        udp.close()


@pytest.mark.parametrize(
    ("send", "settings"),
    [(from_ffmpeg, FFMPEG), (from_gstreamer, GSTREAMER)],
    ids=["ffmpeg", "gstreamer"],
)
def test_every_codec_through_delay_and_reordering(http, tmp_path, send, settings):
    path, rng = video(tmp_path), random.Random(0)
    streams = {codec: open_stream(http, codec) for codec in settings}
    with ExitStack() as stack:
        for codec, (_, offer) in streams.items():
            port = stack.enter_context(relay(offer["port"], lambda *_: 0.08 + rng.uniform(0, 0.02)))
            stack.enter_context(send(path, port, settings[codec]))
    for codec, (url, _) in streams.items():
        found, counters = outcome(http, url, 2)
        assert found == list(SWIPES), (codec, counters)


def test_burst_loss_wrap_around_and_joining_between_keyframes(http, tmp_path):
    (url, offer), lost = open_stream(http), []

    def delay_of(count, seconds):
        if seconds < 0.2:
            return None
        return lost.append(count) if count % 300 in (30, 31, 32) else 0.05

    wrapping = (
        GSTREAMER["h264"] + f" mtu=500 seqnum-offset=65500 timestamp-offset={2**32 - 180_000}"
    )
    with (
        relay(offer["port"], delay_of) as port,
        from_gstreamer(video(tmp_path, lead_in=12), port, wrapping),
    ):
        pass
    found, counters = outcome(http, url, 2)
    assert found == list(SWIPES), counters
    assert 3 < len(lost) - 3 <= counters["packets_lost"] <= len(lost)


def test_a_swipe_held_up_by_a_stall_does_not_act_but_the_next_does(http, tmp_path):
    (url, offer), drive = open_stream(http), footage.drive(SWIPES)
    half = round((drive.gestures[0][2] + drive.gestures[1][1]) * 6)
    pictures = drive.pictures[:half] + drive.pictures[half : half + 1] * 60 + drive.pictures[half:]
    (path := tmp_path / "stalled.mp4").write_bytes(footage.h264(pictures, 12, (320, 240), crf="16"))
    with (
        relay(
            offer["port"], lambda _, seconds: 5.3 - seconds if 0.3 < seconds < 5.3 else 0
        ) as port,
        from_ffmpeg(path, port),
    ):
        pass
    found, counters = outcome(http, url, 1)
    assert found == ["swipe_right"]
    assert counters["dropped"] > 30


def test_a_restarted_sender_with_out_of_band_parameter_sets_is_followed_as_events(http, tmp_path):
    coded, sdp = tmp_path / "coded.mp4", tmp_path / "sdp"
    ffmpeg("-i", video(tmp_path, ("swipe_left",), lead_in=12), *X264.split(), coded)
    url, offer = open_stream(http)
    from_ffmpeg(coded, offer["port"], f"-t 0.5 -c copy -sdp_file {sdp}").wait()
    wait_for(lambda: http.get(url).json()["counters"]["corrupt"])
    http.delete(url)
    url, offer = open_stream(
        http, parameter_sets=re.search(r"parameter-sets=([^;\s]+)", sdp.read_text())[1].split(",")
    )
    for _ in range(2):
        from_ffmpeg(coded, offer["port"], "-c copy").wait()
    headers = {"Accept": "text/event-stream", "Last-Event-ID": "1"}
    with http.stream("GET", f"{url}/events", headers=headers) as response:
        lines = response.iter_lines()
        data = next(line for line in lines if line.startswith("data:"))
        assert json.loads(data.removeprefix("data: "))["label"] == "swipe_left"
        assert next(lines) == "id: 2"
        assert outcome(http, url, 2)[0] == ["swipe_left"] * 2
        assert "event: end" in list(lines)


def test_only_the_declared_sender_or_the_key_is_heard(http, tmp_path):
    path = video(tmp_path, ("swipe_left",))
    streams = {name: open_stream(http, srtp=True) for name in ("right key", "wrong key", "no key")}
    streams["wrong sender"] = open_stream(http, sender="127.0.0.2")
    keys = {
        "right key": streams["right key"][1]["srtp_key"],
        "wrong key": base64.b64encode(bytes(30)).decode(),
    }
    assert keys["right key"] not in http.get(streams["right key"][0]).text
    with ExitStack() as stack:
        for name, (_, offer) in streams.items():
            protected = (
                f"{X264} -srtp_out_suite {offer['srtp_suite']} -srtp_out_params {keys.get(name)}"
            )
            stack.enter_context(
                from_ffmpeg(path, offer["port"], *((protected, "srtp") if name in keys else ()))
            )
    assert outcome(http, streams.pop("right key")[0], 1)[0] == ["swipe_left"]
    for url, _ in streams.values():
        counters = outcome(http, url)[1]
        assert counters["packets"] == 0 < counters["packets_rejected"]


@pytest.mark.parametrize(
    "rtp",
    [
        {"srtp_key": "c2hvcnQ="},
        {"parameter_sets": ["AAAA\r\na=x"]},
        {"sender": "a\nb"},
        {"payload_type": 72},
    ],
)
def test_unsafe_fields_are_refused(http, rtp):
    assert http.post("/v1/streams", json={"rtp": {"codec": "h264", **rtp}}).status_code == 400


def test_an_idle_stream_frees_its_port():
    (port,) = free_udp_range(1)
    flags = (
        "--rtp-ports",
        f"{port}-{port + 1}",
        "--stream-idle-s",
        3,
        "--rtp-advertised-host",
        "cars.example",
    )
    with Gateway(*flags) as gateway, httpx.Client(base_url=gateway.url) as http:
        url, offer = open_stream(http)
        assert f"c=IN IP4 cars.example\r\nt=0 0\r\nm=video {port} RTP/AVP 96" in offer["sdp"]
        assert (
            http.post("/v1/streams", json={"rtp": {"codec": "h264"}}).json()["code"]
            == "no_rtp_port"
        )
        wait_for(lambda: http.get(url).json()["end_reason"] == "idle")
        assert open_stream(http)[1]["port"] == port


def test_a_sender_that_outlives_its_stream_feeds_nobody_else():
    ports = free_udp_range(3)
    flags = "--rtp-ports", f"{ports[0]}-{ports[-1]}", "--api-keys", "a,b"
    with (
        Gateway(*flags) as gateway,
        httpx.Client(base_url=gateway.url, headers=bearer("a"), timeout=30) as owner,
        httpx.Client(base_url=gateway.url, headers=bearer("b"), timeout=30) as other,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        url, offer = open_stream(owner)

        def ports_given(http):
            given = set()
            for _ in range(2 * len(ports)):
                opened, found = open_stream(http, sender="127.0.0.1")
                given.add(found["port"])
                http.delete(opened)
            return given

        packet = bytes.fromhex("8060 0001 00000000 00000007 41")
        with Background(lambda: udp.sendto(packet, ("127.0.0.1", offer["port"])), 1):
            wait_for(lambda: owner.get(url).json()["counters"]["packets"])
            owner.delete(url)
            assert offer["port"] not in ports_given(other) | ports_given(owner)
            gateway.kill()
            gateway.start()
            assert offer["port"] not in ports_given(other)
        # It is silent now, but it may start again.
        assert offer["port"] not in ports_given(other)


def test_a_stream_that_dies_says_why(tmp_path):
    with (
        Gateway("--max-stream-pixels", 1000) as gateway,
        httpx.Client(base_url=gateway.url) as http,
    ):
        url, offer = open_stream(http, "jpeg")
        from_ffmpeg(video(tmp_path), offer["port"], f"-t 0.5 {FFMPEG['jpeg']}").wait()
        wait_for(lambda: http.get(url).json()["end_reason"] == "too_many_pixels")
        assert gateway.metric('gestured_streams_ended_total{reason="too_many_pixels"}') == 1
        (line,) = (line for line in gateway.log.splitlines() if "stream ended" in line)
        assert json.loads(line)["stream"] == url.rpartition("/")[2]


def test_a_sender_that_restarts_with_the_same_numbers_is_followed(http, tmp_path):
    path, (url, offer) = video(tmp_path, ("swipe_left",), 6), open_stream(http, payload_type=35)
    for _ in range(2):
        from_ffmpeg(path, offer["port"], f"{X264} -ssrc 7 -seq 0 -payload_type 35").wait()
    assert outcome(http, url, 2)[0] == ["swipe_left"] * 2


def test_a_sender_that_cannot_be_read_is_told_the_cause_and_a_cure_that_works(http, tmp_path):
    path = video(tmp_path, ("swipe_left",)).with_suffix(".mp4")
    wide = f"-t 0.3 {FFMPEG['jpeg']} -s"
    senders = {
        "add -bsf:v h264_mp4toannexb": ("h264", "-t 1 -c:v copy"),
        "payload type 97, not 96": ("h264", f"-t 0.3 {X264} -payload_type 97"),
        "2040 pixels wide": ("jpeg", f"{wide} 2560x480"),
        "2040 pixels": ("jpeg", f"{wide} 2048x480"),
        "wide or high": ("jpeg", f"{wide} 480x2304"),
        "": ("jpeg", f"{wide} 2032x480"),
        None: ("h264", "-c:v copy -bsf:v h264_mp4toannexb"),
    }
    streams = {cause: open_stream(http, codec) for cause, (codec, _) in senders.items()}
    with ExitStack() as stack:
        for cause, (_, options) in senders.items():
            stack.enter_context(from_ffmpeg(path, streams[cause][1]["port"], options))
    assert outcome(http, streams.pop(None)[0], 1)[0] == ["swipe_left"]
    counters = outcome(http, streams.pop("")[0])[1]
    assert counters["frames"] > counters["corrupt"] == 0
    for cause, (url, _) in streams.items():
        assert cause in outcome(http, url)[1]["skip_reason"]


@pytest.mark.parametrize(
    "given",
    [
        ["Z0IAHg==", "aM48gA=="],
        ["Z0IAHg==,aM48gA=="],
        "sprop-parameter-sets=Z0IAHg==,aM48gA==",
        "sprop-sps=Z0IAHg==; sprop-pps=aM48gA==;",
    ],
)
def test_parameter_sets_are_taken_as_an_sdp_gives_them(given):
    request = RtpRequest(codec="h264", parameter_sets=given)
    assert request.parameter_sets == ("Z0IAHg==", "aM48gA==")
