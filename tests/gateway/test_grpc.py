import json
import subprocess
import time
from fractions import Fraction

import av
import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from gestured.client import Client, ServiceError, pb, sources
from gestured.errors import GesturedError
from loadtests import footage
from loadtests.processes import ROOT, Gateway, wait_for
from tests.helpers import Call, cli, frames, labels, need, of_kind

SWIPE = ("swipe_left",)


def raw(pixel_format):
    pictures = (
        av.VideoFrame.from_ndarray(picture, "rgb24") for picture in footage.drive().pictures
    )
    return frames(
        [p.to_ndarray(format=pixel_format).tobytes() for p in pictures], width=320, height=240
    )


def coded(codec, **options):
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.pix_fmt = 320, 240, "yuv420p"
    encoder.time_base = Fraction(1, footage.FPS)
    encoder.options = {"preset": "veryfast", "crf": "20"} | options
    packets = []
    for index, picture in enumerate(footage.drive().pictures):
        frame = av.VideoFrame.from_ndarray(picture, "rgb24")
        frame.pts = index
        packets += encoder.encode(frame)
    return [
        pb.Frame(time_us=p.pts * 10**6 // footage.FPS, data=bytes(p))
        for p in packets + encoder.encode()
    ]


def test_classify_and_list_models(client):
    answer = client.classify(footage.clip("swipe_left"))
    assert (answer.model, answer.label) == ("hands", "swipe_left")
    model = client.models().models[0]
    assert (model.name, model.width, model.height, model.fps, model.colour) == (
        "cabin",
        96,
        72,
        12,
        False,
    )
    with pytest.raises(ServiceError) as caught:
        client.classify(b"text" * 99)
    assert (caught.value.grpc_status, caught.value.code) == (
        "INVALID_ARGUMENT",
        "unsupported_format",
    )


def test_grpcurl_and_health(gateway):
    def grpcurl(*arguments):
        return subprocess.check_output(
            [need("grpcurl"), "-plaintext", gateway.grpc, *arguments], text=True
        )

    assert "gestured.v1.GestureService.Recognize" in grpcurl("list", "gestured.v1.GestureService")
    assert json.loads(grpcurl("gestured.v1.GestureService/ListModels"))["default_model"] == "hands"
    with grpc.insecure_channel(gateway.grpc) as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert answer.status == answer.SERVING


@pytest.mark.parametrize(
    ("encoding", "make"),
    [
        ("JPEG", lambda: frames(footage.drive().jpegs)),
        ("RGB", lambda: raw("rgb24")),
        ("GREY", lambda: raw("gray")),
        ("NV12", lambda: raw("nv12")),
        ("H264", lambda: coded("libx264")),
        ("H265", lambda: coded("libx265", **{"x265-params": "log-level=none"})),
    ],
)
def test_a_replay_loses_nothing_in_any_encoding(client, encoding, make):
    config = pb.Configuration(encoding=f"ENCODING_{encoding}", replay=True, probabilities=True)
    messages = list(client.recognize(sent := make(), config))
    assert labels(messages) == footage.drive().labels
    assert not of_kind(messages, "skipped")
    # `hands` passes over a picture in which an arm seems to stop dead; `cabin` takes every one.
    config.model = "cabin"
    assert len(of_kind(client.recognize(sent, config), "probabilities")) == len(sent)


def test_corrupt_frames_are_counted_and_skipped(client):
    jpegs = list(footage.drive().jpegs)
    jpegs[1], jpegs[3], jpegs[4] = b"junk", jpegs[3][:900], b""
    messages = list(client.recognize(frames(jpegs), pb.Configuration(replay=True)))
    assert of_kind(messages, "skipped")[-1].corrupt == 3
    assert labels(messages) == footage.drive().labels


def test_joining_between_keyframes_asks_for_one(client):
    config = pb.Configuration(encoding="ENCODING_H264", replay=True, probabilities=True)
    messages = list(
        client.recognize(coded("libx264", g="24", bf="0", sc_threshold="0")[5:], config)
    )
    assert of_kind(messages, "keyframe_request")
    assert of_kind(messages, "probabilities")[0].time_s == 2


def test_a_live_stream_sheds_its_oldest_frames_and_says_so(gateway):
    sent = frames(footage.drive().jpegs * 8)
    with Call(gateway.grpc, model="cabin", probabilities=True) as call:
        call.send(sent)
        messages = call.finish()
    steps = of_kind(messages, "probabilities")
    assert 0 < of_kind(messages, "skipped")[-1].dropped <= len(sent) - len(steps)
    assert steps[-1].time_s == sent[-1].time_us / 1e6


@pytest.mark.parametrize(
    ("config", "then", "expected"),
    [
        ({"model": "nothing"}, None, ("NOT_FOUND", "unknown_model")),
        ({"model": "cabin", "hands": True}, None, ("INVALID_ARGUMENT", "no_hands")),
        ({"threshold": 2}, None, ("INVALID_ARGUMENT", "invalid_request")),
        ({"crop": {"width": float("nan")}}, None, ("INVALID_ARGUMENT", "invalid_request")),
        ({"labels": ["dance"]}, None, ("INVALID_ARGUMENT", "unknown_label")),
        ({"encoding": "ENCODING_TENSOR"}, None, ("INVALID_ARGUMENT", "wrong_encoding")),
        ({"resume": {"stream_id": "nothing"}}, None, ("NOT_FOUND", "unknown_stream")),
        ({}, {"configuration": {}}, ("INVALID_ARGUMENT", "protocol")),
        (
            {"encoding": "ENCODING_RGB"},
            {"frame": {"data": b"x"}},
            ("INVALID_ARGUMENT", "invalid_request"),
        ),
        (
            {"encoding": "ENCODING_RGB"},
            {"frame": {"width": 9999, "height": 9999}},
            ("OUT_OF_RANGE", "too_many_pixels"),
        ),
    ],
)
def test_a_protocol_error_ends_only_its_own_call(gateway, config, then, expected):
    with Call(gateway.grpc, replay=True) as other, Call(gateway.grpc, **config) as call:
        if then:
            call.send_raw(pb.RecognizeRequest(**then))
        assert call.failure() == expected
        other.send(frames(footage.drive(SWIPE).jpegs))
        assert labels(other.finish()) == ["swipe_left"]


def test_resuming_replays_missed_events_and_fences_the_old_connection(gateway, http):
    jpegs = footage.drive().jpegs
    with Call(gateway.grpc, replay=True, mirrored=True) as old:
        stream_id = old.until("started").stream_id
        old.send(frames(jpegs))
        wait_for(lambda: len(http.get(f"/v1/streams/{stream_id}/events").json()["events"]) == 3)
        with Call(
            gateway.grpc, replay=True, resume={"stream_id": stream_id, "last_sequence": 1}
        ) as new:
            assert new.until("started").stream_id == stream_id
            assert old.failure() == ("ABORTED", "superseded")
            swipe = footage.drive(SWIPE).jpegs
            new.send(frames(swipe[:1] * 12 + swipe, 1000))
            events = of_kind(new.finish(), "event")
    assert [(e.sequence, e.label, e.replayed) for e in events] == [
        (2, "wave", True),
        (3, "swipe_left", True),
        (4, "swipe_right", False),
    ]
    assert http.delete(f"/v1/streams/{stream_id}").status_code == 204
    with Call(gateway.grpc, resume={"stream_id": stream_id}) as closed:
        assert closed.failure() == ("NOT_FOUND", "unknown_stream")


def test_the_client_does_not_act_on_old_events(gateway, client):
    with Call(gateway.grpc, replay=True) as call:
        stream_id = call.until("started").stream_id
        call.send(frames(footage.drive(SWIPE).jpegs))
        call.finish()
    config = pb.Configuration(resume=pb.Resume(stream_id=stream_id))
    assert labels(list(client.recognize([], config))) == ["swipe_left"]
    assert list(client.events([], config)) == []


def test_idle_and_cancelled_streams_free_their_places():
    with Gateway("--stream-idle-s", 1, "--max-streams", 3) as gateway:
        for _ in range(20):
            with Call(gateway.grpc) as call:
                call.until("started")
                call.call.cancel()
            wait_for(lambda: gateway.metric("gestured_streams{") == 0)
        with Call(gateway.grpc) as a, Call(gateway.grpc) as b, Call(gateway.grpc) as c:
            for call in (a, b, c):
                call.until("started")
            with Call(gateway.grpc) as extra:
                assert extra.failure() == ("RESOURCE_EXHAUSTED", "overloaded")
            assert a.failure() == ("DEADLINE_EXCEEDED", "idle")


def test_the_client_sends_no_backlog_after_a_break():
    captured = []

    def camera():
        for frame in frames(footage.drive(SWIPE).jpegs[:1] * 600):
            captured.append(frame.time_us / 1e6)
            yield frame
            time.sleep(1 / footage.FPS)

    with Gateway() as gateway, Client(gateway.grpc) as client:
        messages = client.recognize(camera(), pb.Configuration(probabilities=True))
        next(message for message in messages if message.HasField("probabilities"))
        gateway.kill()
        gateway.start()
        missed_until = captured[-1]
        next(message for message in messages if message.HasField("started"))
        step = next(m.probabilities for m in messages if m.HasField("probabilities"))
        messages.close()
    assert step.time_s > missed_until


@pytest.mark.parametrize("pace", [[], ["--realtime"]])
def test_stream_command(gateway, pace):
    printed = cli(
        "stream", ROOT / "samples/swipe_left.mp4", "--server", gateway.grpc, "--json", *pace
    ).stdout
    event = json.loads(printed)
    assert list(event) == ["sequence", "label", "confidence", "start_s", "end_s", "hand"]
    assert event["label"] == "swipe_left"


def test_a_camera_gives_frames_at_the_models_size_until_it_stops(client):
    """OpenCV reads a file as it does a camera."""
    model = client.models().models[0]
    camera = sources.from_camera(str(ROOT / "samples/swipe_left.mp4"), model, pb.Crop())
    frame = next(camera)
    assert (frame.width, frame.height, len(frame.data)) == (96, 72, 96 * 72)
    with pytest.raises(GesturedError, match="stopped giving pictures"):
        list(camera)
