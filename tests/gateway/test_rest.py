import json
import random
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from gestured.stages import stages_of
from loadtests import footage
from loadtests.processes import Gateway
from tests.helpers import ffmpeg


def test_classify_takes_a_form_or_a_body(http, hands):
    form = http.post("/v1/classify", files={"clip": footage.clip("swipe_left")}).json()
    body = http.post("/v1/classify", content=footage.clip("swipe_left")).json()
    assert (form["model"], form["label"]) == ("hands", "swipe_left")
    assert form["confidence"] == max(form["probabilities"].values())
    assert sum(form["probabilities"].values()) == pytest.approx(1, abs=1e-4)
    assert form["probabilities"] == body["probabilities"]
    assert set(form["timings_ms"]) == {"upload", "queue", "decode", "total", *stages_of(hands)} - {
        "head"
    }
    mirrored = http.post("/v1/classify?mirrored=true", content=footage.clip("swipe_left"))
    assert mirrored.json()["label"] == "swipe_right"


def test_a_long_clip_is_scanned_not_squeezed(http):
    pictures = footage.drive(("swipe_left",)).pictures
    long = footage.h264(pictures[:1] * 300 + pictures + pictures[-1:] * 300, 12, (160, 120))
    assert http.post("/v1/classify", content=long).json()["label"] == "swipe_left"
    empty = footage.h264(pictures[:1] * 300, 12, (160, 120))
    assert http.post("/v1/classify", content=empty).json()["label"] == "none"


def test_detect_times_each_gesture(http):
    drive = footage.drive()
    events = http.post("/v1/detect", content=footage.h264(drive.pictures, 12, (320, 240))).json()[
        "events"
    ]
    assert [(e["sequence"], e["label"]) for e in events] == list(enumerate(drive.labels, 1))
    for event, (_, start, end) in zip(events, drive.gestures, strict=True):
        assert start - 1.5 < event["start_s"] < event["end_s"] < end + 0.5
        assert event["end_s"] > start


def test_a_crop_watches_only_the_driver(http):
    sides = footage.drive(("swipe_left",)).pictures, footage.drive(("wave",)).pictures
    both = [
        np.hstack([side[min(n, len(side) - 1)] for side in sides])
        for n in range(max(map(len, sides)))
    ]
    video = footage.h264(both, 12, (640, 240))
    for crop, expected in (("0,0,0.5,1", "swipe_left"), ("0.5,0,0.5,1", "wave")):
        events = http.post("/v1/detect", params={"crop": crop}, content=video).json()["events"]
        assert [event["label"] for event in events] == [expected]


@pytest.mark.parametrize(
    ("method", "path", "options", "status", "code"),
    [
        ("POST", "/v1/classify", {}, 422, "empty"),
        ("POST", "/v1/classify", {"content": b"text" * 99}, 415, "unsupported_format"),
        ("POST", "/v1/classify", {"files": {"video": b"x"}}, 400, "bad_form"),
        (
            "POST",
            "/v1/classify",
            {"files": {"clip": b"x"}, "data": {"model": "signs"}},
            400,
            "bad_form",
        ),
        (
            "POST",
            "/v1/classify",
            {"content": b"x", "headers": {"content-type": "multipart/form-data"}},
            400,
            "bad_form",
        ),
        ("POST", "/v1/classify?model=nothing", {}, 404, "unknown_model"),
        ("POST", "/v1/classify?version=x", {}, 400, "invalid_request"),
        ("POST", "/v1/classify?crop=0.6,0,0.5,1", {}, 400, "invalid_request"),
        ("POST", "/v1/detect?labels=dance", {}, 400, "unknown_label"),
        ("POST", "/v1/streams", {"json": {"rtp": {"codec": "vp8"}}}, 400, "invalid_request"),
        ("POST", "/v1/streams", {"content": b" " * 70_000}, 413, "too_many_bytes"),
        (
            "POST",
            "/v1/streams",
            {"content": b"[" * 60_000, "headers": {"content-type": "application/json"}},
            400,
            "invalid_request",
        ),
        ("GET", "/v1/streams/nothing", {}, 404, "unknown_stream"),
        ("GET", "/v1/classify", {}, 405, "method_not_allowed"),
        ("GET", "/nothing", {}, 404, "not_found"),
    ],
)
def test_errors_are_problem_documents(http, method, path, options, status, code):
    response = http.request(method, path, **options)
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert (response.status_code, problem["status"], problem["code"]) == (status, status, code)
    assert problem["request_id"] == response.headers["x-request-id"]


def test_models_probes_and_metrics(gateway, http):
    listing = http.get("/v1/models").json()
    assert (listing["default"], [card["name"] for card in listing["models"]]) == (
        "hands",
        ["cabin", "hands", "signs"],
    )
    assert http.get("/healthz").status_code == http.get("/readyz").status_code == 200
    series = [
        f'gestured_stage_seconds_count{{model="cabin",stage="{s}",version="1"}}'
        for s in ("decode", "encoder", "head")
    ]
    series.append('gestured_requests_total{code="ok",route="/v1/classify"')
    before = np.array([sum(gateway.series(name)) for name in series])
    http.post("/v1/classify?model=cabin", content=footage.clip("wave"))
    assert (np.array(list(map(gateway.metric, series))) - before).tolist() == [1, 1, 1, 1]


def test_callers_cannot_make_label_values_or_log_lines(gateway, http):
    http.get("/invented")
    http.get("/v1/streams/invented")
    http.post("/v1/classify?model=invented", headers={"x-request-id": 'invented" }'})
    http.get("/v1/models", headers={"x-request-id": "trace-1"})
    assert "invented" not in http.get("/metrics").text + gateway.log
    assert "trace-1" in [json.loads(line).get("request_id") for line in gateway.log.splitlines()]


def test_mutated_clips_never_break_the_service(http, tmp_path):
    pictures = [cv2.resize(p, (64, 48)) for p in footage.drive(("wave",)).pictures[:20]]
    (source := tmp_path / "clip.mp4").write_bytes(footage.h264(pictures, 12, (64, 48)))
    for suffix in ("mkv", "ts", "h264", "avi", "gif", "webm"):
        ffmpeg("-i", source, source.with_suffix(f".{suffix}"))
    rng, statuses = random.Random(0), set()
    for original in [path.read_bytes() for path in sorted(tmp_path.iterdir())] * 40:
        data = bytearray(original)
        for _ in range(rng.choice((1, 4, 30))):
            at = rng.randrange(len(data))
            data[at : at + rng.choice((1, 1, 4, 200))] = rng.choice(
                (rng.randbytes(1), b"\xff" * 4, bytes(4))
            )
        statuses.add(http.post("/v1/classify", content=bytes(data)).status_code)
    assert {200, 422} <= statuses <= {200, 413, 415, 422}


def test_schemathesis_finds_nothing(tmp_path):
    checks = "not_a_server_error,status_code_conformance"
    checks += ",content_type_conformance,response_schema_conformance"
    options = [
        "--checks",
        checks,
        "--seed",
        "1",
        "--max-examples",
        "15",
        "--phases",
        "examples,coverage,fuzzing",
    ]
    with Gateway("--rtp-ports", "22000-23999", "--max-streams", 1000) as gateway:
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{gateway.url}/openapi.json",
        ]
        result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-6000:]
        assert gateway.metric("gestured_requests_total") > 100
