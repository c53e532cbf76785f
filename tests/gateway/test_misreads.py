"""Input that could be misread must work, or say why it does not."""

import base64
import io
import json

import av
import numpy as np
import pytest

from gestured.client import ServiceError, pb
from gestured.recognition.clock import ClockCheck
from loadtests import footage
from tests.helpers import SAMPLE, Call, ffmpeg, frames, labels, of_kind, real_data

ENCODERS = {
    "h264": "-c:v libx264 -tune zerolatency -x264-params intra-refresh=1:keyint=12",
    "h265": "-c:v libx265 -preset ultrafast -tune zerolatency "
    "-x265-params log-level=none:intra-refresh=1:keyint=12:repeat-headers=1",
}


def units(source):
    with av.open(source) as container:
        return [bytes(packet) for packet in container.demux(video=0) if packet.size]


def replayed(client, sent, encoding="jpeg", **config):
    asked = pb.Configuration(encoding=f"ENCODING_{encoding.upper()}", replay=True, **config)
    return list(client.recognize(sent, asked))


def reason(messages):
    return of_kind(messages, "skipped")[-1].reason


@pytest.mark.parametrize("codec", ENCODERS)
def test_intra_refresh_is_joined_late(client, tmp_path, codec):
    pictures = footage.drive(("swipe_left",)).pictures
    lead_in = footage.h264(pictures[:1] * 60 + pictures, 12, (320, 240), crf="16")
    (source := tmp_path / "a.mp4").write_bytes(lead_in)
    ffmpeg("-i", source, *ENCODERS[codec].split(), coded := tmp_path / f"a.{codec}")
    messages = replayed(client, frames(units(coded)[5:]), codec, probabilities=True)
    assert labels(messages) == ["swipe_left"]
    # The first refresh to be seen begins with frame 12, and takes 12 frames.
    assert 5 + of_kind(messages, "probabilities")[0].time_s * 12 > 22


def test_parameter_sets_without_a_refresh_do_not_make_grey_pictures_count(client, tmp_path):
    once = ENCODERS["h265"].replace("intra-refresh=1:keyint=12", "keyint=999:scenecut=0")
    ffmpeg("-i", SAMPLE, *once.split(), coded := tmp_path / "a.h265")
    first, *rest = units(coded)
    headers = first[: first.index(b"\0\0\1\x28")]
    sent = frames([headers + unit for unit in rest])
    assert not of_kind(replayed(client, sent, "h265", probabilities=True), "probabilities")


@pytest.mark.parametrize(
    ("name", "skip", "rotate"), [("intra_refresh", 12, 0), ("clean", 0, 0), ("sideways", 0, 90)]
)
def test_recorded_streams(client, name, skip, rotate):
    sent = frames(units(real_data(f"faults/{name}.h264"))[skip:])
    assert labels(replayed(client, sent, "h264", rotate=rotate)) == ["swipe_left"]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_picture_gives_what_an_upright_one_does(client, http, degrees):
    upright = footage.drive(("wave",)).pictures
    turned = [np.ascontiguousarray(np.rot90(picture, degrees // 90)) for picture in upright]
    size, view = (
        turned[0].shape[1::-1],
        {"mirrored": True, "crop": pb.Crop(left=0.1, width=0.9, height=1)},
    )

    def event(pictures, **config):
        height, width = pictures[0].shape[:2]
        sent = frames([p.tobytes() for p in pictures], width=width, height=height)
        (found,) = of_kind(replayed(client, sent, "rgb", **view, **config), "event")
        return found.label, pytest.approx((found.end_s, found.hand.x, found.hand.y), abs=0.1)

    label, place = event(turned, rotate=degrees)
    assert (label, place.expected) == event(upright)
    swipe = [np.rot90(p, degrees // 90) for p in footage.drive(("swipe_left",)).pictures]
    clip = footage.h264(swipe, 12, size)
    assert client.classify(clip, rotate=degrees).label == "swipe_left"
    answer = http.post("/v1/classify", params={"rotate": degrees}, content=clip)
    assert answer.json()["label"] == "swipe_left"


def test_only_quarter_turns_are_taken(gateway, client, http):
    assert "0, 90, 180 or 270" in http.post("/v1/classify?rotate=45").json()["detail"]
    with pytest.raises(ServiceError, match="0, 90, 180 or 270"):
        client.classify(b"", rotate=1)
    with Call(gateway.grpc, rotate=360) as call:
        assert call.failure() == ("INVALID_ARGUMENT", "invalid_request")


@pytest.mark.parametrize("replay", [True, False])
@pytest.mark.parametrize(
    ("scale", "sign"),
    [(1000, "83.3 s apart"), (1e-3, "of them a second"), (0, "stands still"), (-1, "backward")],
)
def test_a_wrong_clock_is_named(gateway, http, replay, scale, sign):
    sent = frames(footage.drive(("swipe_left",)).jpegs[:12])
    for frame in sent:
        frame.time_us = round(frame.time_us * scale)
    with Call(gateway.grpc, replay=replay, model="cabin") as call:
        status = f"/v1/streams/{call.until('started').stream_id}"
        call.send(sent)
        said = reason(call.finish())
    assert all(words in said for words in ("clock", sign, "microseconds"))
    assert http.get(status).json()["counters"]["skip_reason"] == said


@pytest.mark.parametrize("seed", range(20))
def test_a_sound_clock_is_left_alone_through_jitter_gaps_and_b_frames(seed):
    rng = np.random.default_rng(seed)
    steps = rng.uniform(0.7, 1.3, 200) / rng.choice([5, 12, 30, 240])
    steps[rng.integers(200)] = rng.choice([-1000, 5, 1000])
    times = steps.cumsum().reshape(-1, 4)[:, rng.choice([[0, 1, 2, 3], [3, 1, 0, 2]])].ravel()
    check, arrivals = ClockCheck(12), np.abs(steps).cumsum()
    assert not any(map(check.fault, times[4:].tolist(), arrivals[:-4], strict=True))


def test_a_live_clock_that_crawls_is_named():
    """As 90 kHz ticks do, when they are taken for microseconds."""
    check = ClockCheck(12)
    *_, last = (check.fault(0.09 * n / 12, n / 12) for n in range(30))
    assert "9% of real time" in last


def test_video_that_cannot_be_decoded_is_told_the_cure(client, tmp_path):
    assert "length-prefixed" in reason(replayed(client, frames(units(SAMPLE)), "h264"))
    ffmpeg("-i", SAMPLE, "-c", "copy", coded := tmp_path / "a.h264")
    assert "parameter sets" in reason(replayed(client, frames(units(coded)[1:]), "h264"))
    assert "No h265 parameter" in reason(replayed(client, frames(units(coded)), "h265"))
    ffmpeg("-stream_loop", 1, "-i", SAMPLE, "-g", 999, "-sc_threshold", 0, "-bf", 0, coded)
    first, *rest = units(coded)
    without_keyframe = [first[: first.index(b"\0\0\1\x65")], *rest]
    assert "No keyframe" in reason(replayed(client, frames(without_keyframe), "h264"))


@pytest.mark.parametrize(
    ("method", "url", "named"),
    [
        ("POST", "/v1/classify?mirror=true", "mirror"),
        ("POST", "/v1/classify?threshold=0.5", "threshold"),
        ("POST", "/v1/detect?label=wave", "label"),
        ("POST", "/v1/classify?model=cabin&model=signs", "model"),
        ("GET", "/v1/events?since=3", "since"),
        ("GET", "/v1/streams?status=live", "status"),
        ("GET", "/v1/streams/a/events?afer=3", "afer"),
    ],
)
def test_a_query_that_would_be_misread_is_refused(http, method, url, named):
    response = http.request(method, url, content=SAMPLE.read_bytes() if method == "POST" else None)
    assert response.status_code == 400
    assert named in response.json()["detail"]


def test_options_for_an_rtp_stream_are_not_taken_from_the_query(http):
    response = http.post("/v1/streams?mirrored=true", json={"rtp": {"codec": "h264"}})
    assert response.status_code == 400


@pytest.mark.parametrize("query", ["labels=swipe_left&labels=wave", "labels=wave,swipe_left"])
def test_labels_may_be_repeated_or_joined(http, query):
    clip = footage.h264(footage.drive().pictures, 12, (320, 240))
    events = http.post(f"/v1/detect?{query}", content=io.BytesIO(clip)).json()["events"]
    assert [event["label"] for event in events] == ["swipe_left", "wave"]


@pytest.mark.parametrize(
    "wrap", [lambda text: json.dumps({"clip": text}), "data:;base64,{}".format, str]
)
def test_base64_is_told_what_to_send_instead(http, wrap):
    body = wrap(base64.b64encode(SAMPLE.read_bytes()).decode())
    response = http.post("/v1/classify", content=body, headers={"Content-Type": "application/json"})
    assert (response.status_code, "form field 'clip'" in response.text) == (415, True)
