"""`gestured watch`, with a real RTSP server, broker and gateway on loopback."""

import json
import os
import signal
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from loadtests import footage
from loadtests.processes import Gateway, Server, free_port, wait_for
from tests.helpers import SAMPLE, cli, command, ffmpeg, need

PASSWORD = "s3cr3t"
QUICK = "--model", "cabin"


class Watch:
    def __init__(self, folder, *arguments, **env):
        self._out, self._err = folder / "out", folder / "err"
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                command("watch", "--json", *arguments), stdout=out, stderr=err, env=os.environ | env
            )

    @property
    def events(self):
        return [json.loads(line) for line in self._out.read_text().split("\n")[:-1]]

    @property
    def remarks(self):
        return self._err.read_text()

    def says(self, text):
        wait_for(lambda: text in self.remarks, what=f"'{text}'")

    def sees_another(self, camera, label="swipe_left"):
        before = len(self.events)
        wanted = {"camera": camera, "label": label}.items()
        return wait_for(lambda: [e for e in self.events[before:] if wanted <= e.items()])[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        print(self.remarks)
        assert PASSWORD not in self.remarks + self._out.read_text()
        assert "Traceback" not in self.remarks


class Cameras:
    """mediamtx, with ffmpeg publishing a looped gesture on each path."""

    def __init__(self, folder, **gestures):
        self._port, self._clips = free_port(), {}
        for path, gesture in gestures.items():
            pictures = footage.drive((gesture,)).pictures
            self._clips[path] = folder / f"{path}.mp4"
            self._clips[path].write_bytes(footage.h264(pictures, 12, (320, 240), g="12", bf="0"))
        rights = [{"action": "publish"}, {"action": "read"}]
        config = {
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
            "rtspAddress": f"127.0.0.1:{self._port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": [{"user": "ann", "pass": PASSWORD, "permissions": rights}],
            "paths": {"all_others": {}},
        }
        (file := folder / "mediamtx.yml").write_text(json.dumps(config))
        self._command = [need("mediamtx"), file]

    def url(self, path):
        return f"rtsp://ann:{PASSWORD}@127.0.0.1:{self._port}/{path}"

    @contextmanager
    def running(self):
        with ExitStack() as stack:
            server = stack.enter_context(Server(self._command, self._port))
            for path, clip in self._clips.items():
                source = "-v", "quiet", "-nostdin", "-re", "-stream_loop", "40", "-i", clip
                sink = "-c", "copy", "-rtsp_transport", "tcp", "-f", "rtsp", self.url(path)
                sender = stack.enter_context(subprocess.Popen([need("ffmpeg"), *source, *sink]))
                stack.callback(sender.kill)
            yield server


@contextmanager
def paused(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


class Broker:
    def __init__(self, folder):
        self.port, self.messages = free_port(), []
        (file := folder / "mosquitto.conf").write_text(
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\n"
        )
        self._command = [need("mosquitto"), "-c", file]
        self.url = f"mqtt://ann:{PASSWORD}@127.0.0.1:{self.port}"

    @contextmanager
    def running(self):
        self.messages, subscribed = [], threading.Event()
        client = Client(CallbackAPIVersion.VERSION2)
        client.on_message = lambda _, __, m: self.messages.append((m.topic, m.payload.decode()))
        client.on_subscribe = lambda *_: subscribed.set()
        with Server(self._command, self.port) as server:
            client.connect("127.0.0.1", self.port)
            client.subscribe("#")
            client.loop_start()
            try:
                assert subscribed.wait(30)
                yield server
            finally:
                client.disconnect()
                client.loop_stop()

    def on(self, topic):
        return [payload for found, payload in self.messages if found == topic]

    def shows(self, topic, state):
        wait_for(lambda: self.on(topic)[-1:] == [state], what=f"{topic} to be {state}")


@contextmanager
def webhook():
    """It answers nothing until it is released."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            release.wait(60)
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    received, release = [], threading.Event()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/hook/{PASSWORD}", received, release
        finally:
            release.set()
            server.shutdown()


def age(event):
    return datetime.now(UTC) - datetime.fromisoformat(event["time"])


def test_cameras_and_a_broker_that_come_late_die_and_stall(tmp_path):
    cameras, broker = Cameras(tmp_path, door="swipe_left", hall="swipe_right"), Broker(tmp_path)
    sources = f"door={cameras.url('door')} {cameras.url('hall')}?token={PASSWORD}"
    hall = cameras.url("hall").rpartition("@")[2]
    with Watch(tmp_path, *QUICK, GESTURED_SOURCES=sources, GESTURED_MQTT=broker.url) as watch:
        watch.says("door: no video")
        with cameras.running():
            watch.sees_another(hall, "swipe_right")
            watch.says("swipe_left from door was not delivered")
            with broker.running() as server:
                topic = "homeassistant/event/gestured_door/config"
                entity = json.loads(wait_for(lambda: broker.on(topic))[0])
                broker.shows(entity["availability_topic"], "online")
                sent = json.loads(wait_for(lambda: broker.on(entity["state_topic"]))[0])
                assert sent.pop("event_type") in entity["event_types"]
                assert sent in watch.events
                with paused(server.process):
                    late = watch.sees_another("door")["sequence"]
                    watch.sees_another("door")

                def delivered():
                    return [json.loads(m)["sequence"] for m in broker.on(entity["state_topic"])]

                wait_for(lambda: max(delivered()) > late)
                assert late not in delivered()
        with broker.running():  # it has forgotten everything
            wait_for(lambda: broker.on(topic))
            broker.shows(entity["availability_topic"], "offline")
            with cameras.running():
                assert age(watch.sees_another("door")) < timedelta(seconds=3)
                broker.shows(entity["availability_topic"], "online")
                watch.process.kill()
                broker.shows(entity["availability_topic"], "offline")


def test_a_gateway_that_comes_late_and_dies_and_a_webhook_that_hangs(tmp_path):
    cameras, gateway = Cameras(tmp_path, door="swipe_left"), Gateway()
    with (
        cameras.running(),
        webhook() as (url, received, release),
        Watch(
            tmp_path, f"door={cameras.url('door')}", "--server", gateway.grpc, "--webhook", url
        ) as watch,
    ):
        watch.says("no gateway answers")
        with gateway:
            first, late, _ = (watch.sees_another("door") for _ in range(3))
            assert received == [first]
            release.set()
            (stream,) = httpx.get(f"{gateway.url}/v1/streams").json()["streams"]
            assert stream["name"] == "door"
            gateway.kill()
            gateway.start()
            latest = watch.sees_another("door")
            wait_for(lambda: latest in received)
            assert late not in received
            watch.process.terminate()
            assert watch.process.wait(30) == 0


@pytest.mark.parametrize("remote", [False, True])
def test_files_end_it_once_their_gestures_are_delivered(tmp_path, gateway, remote):
    ffmpeg("-i", SAMPLE, "-vf", "transpose=cclock", turned := tmp_path / "a=b.mp4")
    (bad := tmp_path / "bad.mp4").write_text("no")
    where, broker = ["--server", gateway.grpc] * remote, Broker(tmp_path)
    with broker.running(), webhook() as (url, received, release):
        release.set()
        receivers = "--webhook", url, "--mqtt", f"{broker.url}/home/tv"
        printed = cli("watch", turned, f"+#={turned}", "--rotate", 90, *receivers, *where).stdout
        assert sorted(line.split()[1:3] for line in printed.splitlines()) == [
            ["+#", "swipe_left"],
            ["a=b.mp4", "swipe_left"],
        ]
        assert len(received) == 2
        wait_for(lambda: sum(t.endswith("/gesture") for t, _ in broker.messages) == 2)
    result = cli("watch", bad, SAMPLE, *QUICK, *where, ok=False)
    assert ("bad.mp4: This is not a video" in result.stderr, "swipe_left" in result.stdout) == (
        True,
        True,
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([f"rtsp:/ann:{PASSWORD}@127.0.0.1/a"], "is not a file"),
        ([f"ftp://ann:{PASSWORD}@127.0.0.1/a"], "starts with"),
        ([SAMPLE, "--mqtt", f"mqtt://ann:{PASSWORD}/x@127.0.0.1"], "Percent-encode"),
        ([SAMPLE, "--webhook", f"127.0.0.1/{PASSWORD}"], "http://"),
        ([SAMPLE, "--label", "swipe"], "has no label"),
    ],
)
def test_a_mistake_stops_it_and_shows_no_secret(arguments, cause):
    said = cli("watch", *arguments, *QUICK, ok=False).stderr
    assert (cause in said, PASSWORD in said) == (True, False)
