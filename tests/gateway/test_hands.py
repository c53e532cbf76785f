"""Who and where, through the transports."""

import json

import numpy as np
import pytest

from gestured.client import Client, pb
from gestured.tracking.geometry import PALM
from gestured_training import cameras
from loadtests import footage
from loadtests.processes import Gateway, wait_for
from tests.helpers import SAMPLE, Call, cli, frames, labels, of_kind


def test_hands_are_sent_on_request_and_agree_on_both_engines(gateway, triton):
    drive, truth = footage.drive(("wave",)), footage.scene(["wave"]).hands[:, 0, :, :2] / (320, 240)
    config, seen = pb.Configuration(replay=True, hands=True), []
    with Gateway("--triton", triton.grpc) as other:
        for address in (gateway.grpc, other.grpc):
            with Client(address) as client:
                messages = list(client.recognize(frames(drive.jpegs), config))
            (event,), steps = of_kind(messages, "event"), of_kind(messages, "hands")
            assert not steps[0].hands
            *_, step = (step for step in steps if step.hands and step.time_s <= event.end_s)
            (hand,) = step.hands
            points = np.array([(point.x, point.y) for point in hand.points])
            assert np.abs(points - truth[round(step.time_s * footage.FPS)]).mean() < 0.05
            assert (event.hand.x, event.hand.y) == pytest.approx(
                tuple(points[PALM].mean(0)), abs=1e-3
            )
            seen.append(points)
    assert seen[0] == pytest.approx(seen[1], abs=1e-3)


def test_an_events_hand_is_stored_and_is_absent_without_a_tracker(gateway, http):
    for model, placed in (("hands", True), ("cabin", False)):
        with Call(gateway.grpc, model=model, replay=True) as call:
            stream_id = call.until("started").stream_id
            call.send(frames(footage.drive(("wave",)).jpegs))
            messages = call.finish()
        assert not of_kind(messages, "hands")
        (sent,) = of_kind(messages, "event")
        (stored,) = http.get(f"/v1/streams/{stream_id}/events").json()["events"]
        assert sent.HasField("hand") == ("hand" in stored) == placed
        if placed:
            assert stored["hand"] == pytest.approx({"x": sent.hand.x, "y": sent.hand.y})


@pytest.mark.parametrize("model", ["hands", "cabin"])
def test_a_black_or_frozen_picture_is_reported(gateway, http, model):
    jpegs = footage.drive(("wave",)).jpegs
    black = footage.jpeg(np.zeros((240, 320, 3), np.uint8))
    with Call(gateway.grpc, model=model, replay=True) as call:
        status = f"/v1/streams/{call.until('started').stream_id}"
        call.send(frames([black] * 40))
        assert call.until("picture").state == pb.Picture.STATE_BLACK
        wait_for(lambda: http.get(status).json()["counters"]["picture"] == "black")
        call.send(frames(jpegs + jpegs[-1:] * 70, 40))
        states = [notice.state for notice in of_kind(call.finish(), "picture")]
    assert states == [pb.Picture.STATE_OK, pb.Picture.STATE_FROZEN]


def test_a_caller_that_sends_what_cabin_took_still_gets_its_swipes(client):
    small = cameras.sent_for_cabin(cameras.Video(footage.drive().pictures, footage.FPS))
    sent = frames([p[..., 0].tobytes() for p in small.pictures], width=96, height=72)
    messages = list(client.recognize(sent, pb.Configuration(encoding="ENCODING_GREY", replay=True)))
    assert of_kind(messages, "started")[0].model.name == "hands"
    assert labels(messages) == footage.drive().labels


def test_the_stream_command_prints_hands(gateway):
    printed = cli("stream", SAMPLE, "--server", gateway.grpc, "--json", "--hands").stdout
    steps = [line["hands"] for line in map(json.loads, printed.splitlines()) if "hands" in line]
    assert {np.shape(hand["points"]) for hands in steps for hand in hands} == {(21, 2)}
