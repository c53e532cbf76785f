"""What a fleet's back end and its head units do."""

import json
import os
import shutil
import subprocess
from datetime import UTC, datetime

import httpx
import pytest

from gestured.client import Client, pb
from loadtests import footage
from loadtests.processes import ROOT, Gateway, wait_for
from tests.helpers import SAMPLE, SEARCH_PATH, Call, bearer, frames, need, of_kind


def drive(gateway, key, name, gesture):
    config = pb.Configuration(model="cabin", name=name, replay=True)
    with Client(gateway.grpc, key) as client:
        messages = list(client.recognize(frames(footage.drive((gesture,)).jpegs), config))
    return of_kind(messages, "started")[0].stream_id


def follow(http, **headers):
    with http.stream("GET", "/v1/events", headers={"Accept": "text/event-stream"} | headers) as got:
        for line in got.iter_lines():
            if line.startswith("data: "):
                event = json.loads(line.removeprefix("data: "))
            elif line.startswith("id: "):
                assert line == f"id: {event['id']}"
                yield event


def test_a_back_end_follows_every_gateway_and_resumes(redis_server):
    flags, began = ("--redis", redis_server.url, "--api-keys", "a,b"), datetime.now(UTC)
    with (
        Gateway(*flags) as one,
        Gateway(*flags) as two,
        httpx.Client(base_url=one.url, headers=bearer("a"), timeout=60) as at_one,
        httpx.Client(base_url=two.url, headers=bearer("a"), timeout=60) as at_two,
    ):
        van = drive(one, "a", "van 7\n\ndata: x", "swipe_left")
        drive(two, "b", "theirs", "wave")
        following = follow(at_one)
        first = next(following)
        assert (first["stream"], first["name"], first["label"]) == (
            van,
            "van 7\n\ndata: x",
            "swipe_left",
        )
        assert (first["model"], first["version"], first["sequence"]) == ("cabin", 1, 1)
        assert began < datetime.fromisoformat(first["time"]) < datetime.now(UTC)
        bus = drive(two, "a", "bus", "swipe_right")
        assert (second := next(following))["stream"] == bus
        assert [s["id"] for s in at_one.get("/v1/streams").json()["streams"]] == [bus, van]

        redis_server.kill()
        taxi = drive(two, "a", "taxi", "wave")
        assert at_two.get("/v1/events").json()["code"] == "store_unavailable"
        redis_server.start()
        assert (third := next(following))["stream"] == taxi
        following.close()
        one.kill()
        resumed = follow(at_two, **{"Last-Event-ID": str(first["id"])})
        assert [next(resumed), next(resumed)] == [second, third]
        resumed.close()
        page = at_two.get("/v1/events", params={"after": first["id"], "limit": 1}).json()
        assert page == {"events": [second], "next": second["id"], "gap": False}


def test_streams_are_listed_by_name_and_state_a_page_at_a_time(gateway, http):
    def listed(**query):
        return http.get("/v1/streams", params={"name": "レジ #1"} | query).json()

    body = {"name": "レジ #1", "rotate": 90, "rtp": {"codec": "jpeg", "srtp": True}}
    old = http.post("/v1/streams", json=body).json()["id"]
    http.delete(f"/v1/streams/{old}")
    with Call(gateway.grpc, name="レジ #1") as call:
        new = call.until("started").stream_id
        assert [stream["id"] for stream in listed(state="live")["streams"]] == [new]
    first = listed(limit=1)
    last = listed(limit=1, before=first["next"])
    assert (first["streams"][0]["id"], last["streams"][0]["id"], last["next"]) == (new, old, None)
    assert last["streams"][0]["options"]["rotate"] == 90
    with Call(gateway.grpc, name="x" * 129) as call:
        assert call.failure() == ("INVALID_ARGUMENT", "invalid_request")


@pytest.fixture
def head_unit(tmp_path):
    for folder in ("examples", "proto"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=lambda *_: ["node_modules"])
    place = {"cwd": tmp_path / "examples/head-unit", "env": os.environ | {"PATH": SEARCH_PATH}}
    if subprocess.run([need("npm"), "install", "--silent", "--no-audit"], **place).returncode:
        pytest.skip("npm cannot install the example's packages")
    return place


def test_the_head_unit_example_acts_on_gestures_and_outlives_its_gateway(head_unit, tmp_path):
    need("ffmpeg")
    with Gateway("--api-keys", "a") as gateway, (printed := tmp_path / "out").open("w") as file:
        head_unit["env"]["GESTURED_API_KEY"] = "a"
        camera = "-re", "-stream_loop", "30", "-i", SAMPLE
        command = [need("node"), "head-unit.mjs", gateway.grpc, "van 7", *camera]
        with subprocess.Popen(command, stdout=file, **head_unit) as unit:
            try:
                wait_for(lambda: "swipe_left" in printed.read_text())
                listing = httpx.get(f"{gateway.url}/v1/streams", headers=bearer("a")).json()
                assert [stream["name"] for stream in listing["streams"]] == ["van 7"]
                gateway.kill()
                gateway.start()
                before = printed.read_text().count("swipe_left")
                wait_for(lambda: printed.read_text().count("swipe_left") > before)
            finally:
                unit.terminate()
