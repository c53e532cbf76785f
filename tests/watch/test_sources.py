import queue
import threading

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gestured.cards import InputSpec
from gestured.inputs.pictures import View
from gestured.watch import sources, urls
from gestured.watch.mqtt import slug

SPEC = InputSpec(channels=("grey",), width=8, height=8, frames=2, fps=10)


@given(
    st.text("Z@/?#:=&;%", min_size=1, max_size=8),
    st.sampled_from(
        [
            "rtsp://ann:{}@cam:554/live",
            "rtsp://ann:12{}@cam",
            "http://cam/video?user=ann&pwd={}",
            "rtsp://ann:x@cam/live?token={}",
            "rtsp://cam/user=ann_password={}_channel=1",
        ]
    ),
)
def test_no_part_of_a_password_is_shown(password, url):
    assert "Z" not in urls.name_for(url.format(password)) + urls.host_of(url.format(password))


def test_cameras_get_names_that_are_distinct_and_safe():
    given = [
        "rtsp://a:b@nvr/Streaming/Channels/101",
        *[f"rtsps://nvr/{n}kQ9xW2mP7vR4tY8" for n in "ab"],
    ]
    found = sources.parse_sources([*given, "door=rtsp://nvr/?a=b", "0", "/dev/video9"], False)
    names = ["nvr/Streaming/Channels/101", "nvr", "nvr (2)", "door", "camera 0", "camera video9"]
    assert [source.name for source in found] == names


@given(st.text(min_size=1), st.text(min_size=1))
def test_a_name_is_one_level_of_a_topic(one, other):
    assert not set(slug(one)) & set("/+#\0")
    assert (slug(one) == slug(other)) == (one == other)


class Scripted:
    """A camera and a clock that move on only when they are told to."""

    def __init__(self, monkeypatch):
        self.now, self.connections, self._due = 100.0, 0, queue.Queue()
        self._taken = threading.Semaphore(0)
        monkeypatch.setattr(sources, "time", self)
        self.camera = sources.Camera("a", self._connect)
        threading.Thread(target=self.camera.wait_until_up, daemon=True).start()
        assert self._taken.acquire(timeout=30)

    def monotonic(self):
        return self.now

    def sleep(self, _):
        pass

    def _connect(self):
        self.connections += 1
        while True:
            self._taken.release()
            yield av.VideoFrame(8, 8, "gray"), self._due.get()

    def send(self, *times, after=0.1):
        for time in times:
            self.now += after
            self._due.put(time)
            assert self._taken.acquire(timeout=30)

    def take(self, count):
        pictures = self.camera.pictures(SPEC, View(), lambda _: True)
        return [round(next(pictures)[1], 2) for _ in range(count)]


@pytest.fixture
def scripted(monkeypatch):
    return Scripted(monkeypatch)


def test_frames_that_a_stall_held_up_are_not_used(scripted):
    scripted.send(50, 50.1)
    scripted.now += 5
    scripted.send(*(50 + n / 10 for n in range(2, 52)), after=0)
    assert scripted.take(1) == [4.1]
    assert scripted.camera.age(4.1) == pytest.approx(1, abs=0.01)


def test_a_camera_that_cannot_be_kept_up_with_is_opened_again(scripted):
    scripted.send(*(n / 20 for n in range(45)))
    assert scripted.connections == 1
    scripted.send(*(n / 20 for n in range(45, 60)))
    assert scripted.connections == 2


@pytest.mark.parametrize("jump", [-3600, 3600])
def test_a_jump_in_a_cameras_clock_is_a_break_and_no_more(scripted, jump):
    scripted.send(0, 0.1, jump, jump + 0.1)
    assert scripted.take(2) == [10.1, 10.2]
    assert scripted.camera.age(10.2) == pytest.approx(0, abs=0.01)
