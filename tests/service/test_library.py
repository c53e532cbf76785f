import subprocess
import sys

import cv2
import numpy as np
import pytest

import gestured
from gestured.client import pb
from loadtests import footage
from tests.helpers import SAMPLE, frames, of_kind, real_data

FORMS = {
    "BGRA": lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2BGRA),
    "grey": lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY),
    "one channel": lambda frame: frame[..., 1:2],
    "12 bits": lambda frame: frame[..., 1].astype(np.uint16) << 4,
    "a view of odd size": lambda frame: frame[1:, 3:],
}


def fed(recogniser, pictures):
    buffer = np.empty_like(pictures[0])  # OpenCV can read every frame into the same one
    events = []
    for index, picture in enumerate(pictures):
        buffer[:] = picture
        events += recogniser.feed(buffer, index / footage.FPS)
    return events


def swipe():
    return [picture[..., ::-1] for picture in footage.drive(("swipe_left",)).pictures]


def names(events):
    return [event.label for event in events]


def test_importing_it_loads_nothing_heavy():
    code = "import gestured, sys; print({'numpy', 'pydantic', 'av'} & set(sys.modules));"
    code += "gestured.Recogniser(); print({'torch', 'grpc', 'fastapi'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["set()"] * 2


def test_it_gives_what_the_gateway_does(client):
    pictures = footage.drive().pictures
    recogniser = gestured.Recogniser()
    events = fed(recogniser, [picture[..., ::-1] for picture in pictures])
    sent = frames([picture.tobytes() for picture in pictures], width=320, height=240)
    config = pb.Configuration(encoding="ENCODING_RGB", replay=True, probabilities=True)
    messages = list(client.recognize(sent, config))
    assert names(events) == footage.drive().labels
    for own, served in zip(events, of_kind(messages, "event"), strict=True):
        assert (own.sequence, own.end_s, own.confidence, own.hand.x) == pytest.approx(
            (served.sequence, served.end_s, served.confidence, served.hand.x), abs=0.01
        )
    last = of_kind(messages, "probabilities")[-1].values
    assert list(recogniser.probabilities.values()) == pytest.approx(list(last), abs=0.01)


@pytest.mark.parametrize("form", FORMS)
def test_it_takes_frames_as_opencv_gives_them(form):
    recogniser, pictures = gestured.Recogniser("cabin"), map(FORMS[form], swipe())
    events = [e for n, picture in enumerate(pictures) for e in recogniser.feed(picture, n / 12)]
    assert names(events) == ["swipe_left"]


def test_its_options():
    sideways = [np.rot90(picture) for picture in swipe()]
    assert names(fed(gestured.Recogniser(rotate=90, mirrored=True), sideways)) == ["swipe_right"]
    assert fed(gestured.Recogniser(labels=["wave"]), swipe()) == []
    assert fed(gestured.Recogniser(crop=(0, 0, 0.1, 0.1)), swipe()) == []


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: gestured.Recogniser().feed(None), r"read\(\) fail"),
        (lambda: gestured.Recogniser().feed(np.zeros((9, 9, 3))), "float64"),
        (lambda: gestured.Recogniser().feed(np.zeros((3, 9, 9), np.uint8)), "of shape"),
        (lambda: gestured.Recogniser().feed(swipe()[0], float("nan")), "time_s"),
        (lambda: gestured.Recogniser("hand"), "There are: cabin"),
        (lambda: gestured.Recogniser(rotate=45), "0, 90, 180 or 270"),
        (lambda: gestured.Recogniser(crop=(0, 0, 640, 480)), "crop.width"),
        (lambda: gestured.Recogniser(labels=["swipe"]), "has no label swipe"),
        (lambda: gestured.classify(b"text"), "not a video"),
        (lambda: gestured.classify(SAMPLE, fps=0), "fps must be"),
    ],
)
def test_a_mistake_is_named(attempt, cause):
    with pytest.raises(gestured.GesturedError, match=cause):
        attempt()


def test_times_in_milliseconds_give_a_warning():
    recogniser = gestured.Recogniser("cabin")
    with pytest.warns(RuntimeWarning, match="83 s apart.*in seconds"):
        assert not any(recogniser.feed(picture, 83 * n) for n, picture in enumerate(swipe()[:12]))


def test_a_clip_may_be_a_path_bytes_or_a_file():
    with SAMPLE.open("rb") as file:
        for source in (SAMPLE, str(SAMPLE), SAMPLE.read_bytes(), file):
            assert gestured.classify(source, "cabin").label == "swipe_left"
    assert names(gestured.detect(SAMPLE, mirrored=True)) == ["swipe_right"]


@pytest.mark.parametrize(
    ("name", "fps"),
    [("slow_motion.mp4", None), ("slow_motion.mp4", 120), ("decimal_names.zip", None)],
)
def test_recorded_files(name, fps):
    path = real_data(f"faults/{name}")
    assert gestured.classify(path, fps=fps, mirrored=path.suffix == ".zip").label == "swipe_left"
