"""The shipped `hands`, on performers that it never saw. No test depends on one of them: each asks
for a share of many."""

import io
from collections import Counter
from functools import cache, partial

import numpy as np
import pytest

from gestured.cards import Crop
from gestured.inputs.clips import open_clip
from gestured.recognition import clips
from gestured.recognition.decisions import Options
from gestured.recognition.jobs import run
from gestured.recognition.stream import Recogniser
from gestured_training import cameras
from gestured_training.cameras import Video
from gestured_training.data.sheets import read_sheet
from gestured_training.render import gestures, lookalikes
from gestured_training.render.scene import Scene
from gestured_training.render.sheets import UNSEEN_SEEDS
from tests.helpers import Counting, real_data

SWIPES = "swipe_left", "swipe_right", "swipe_up", "swipe_down"
TURNING = "circle_clockwise", "circle_counterclockwise"


def scene(performer, *script, fps=12):
    return Scene(UNSEEN_SEEDS + 500 + performer, script, size=(192, 144), fps=fps, plain=True)


@cache
def film(performer, *script, fps=12):
    return Video(list(scene(performer, *script, fps=fps).frames()), fps)


@pytest.fixture(scope="module")
def watch(catalog, hands):
    def events(video, job=clips.detect, **options):
        asked = Options(**options)
        if isinstance(video, Video):
            video.write(video := io.BytesIO(), crf="20", preset="ultrafast")
        with open_clip(video, hands.input, asked.view) as clip:
            return run(catalog.engine, job(hands, clip, asked))

    return events


@pytest.fixture(scope="module")
def classify(watch, hands):
    def probabilities(video, **options):
        found = watch(video, lambda card, clip, _: clips.classify(card, clip), **options)
        return dict(zip(hands.labels, found, strict=True))

    return probabilities


def names(events):
    return [event.label for event in events]


def best(probabilities):
    return max(probabilities, key=probabilities.get)


def test_every_gesture_is_named_in_a_clip(classify, hands):
    assert set(hands.labels) == {"none", *gestures.GESTURES}
    right = Counter(
        label
        for number, label in enumerate(hands.labels)
        for performer in range(4)
        if best(classify(film(4 * number + performer, label))) == label
    )
    assert right.total() >= 0.9 * 4 * len(hands.labels), right
    assert min(right[label] for label in hands.labels) >= 2, right


def test_a_gesture_made_twice_fires_twice(watch):
    labels = [label for label in gestures.GESTURES if label not in TURNING]
    fired = [
        (label, names(watch(film(100 + 5 * number + performer, label, label))))
        for number, label in enumerate(labels)
        for performer in range(5)
    ]
    wrong = [(label, found) for label, found in fired if found != [label, label]]
    assert len(wrong) <= 0.2 * len(fired), wrong


def test_other_hand_movement_is_left_alone(watch):
    fired = [
        (action.__name__, names(watch(film(200 + number, action))))
        for number, action in enumerate(lookalikes.ACTIONS)
    ]
    assert sum(bool(found) for _, found in fired) <= 0.1 * len(fired), fired


@pytest.mark.parametrize(("label", "way"), [(TURNING[0], -1), (TURNING[1], 1)])
def test_circling_fires_at_each_half_turn_and_is_never_a_swipe(watch, label, way):
    circle = partial(gestures.circle, label=label, way=way, turns=7)
    found = [names(watch(film(300 + performer, circle))) for performer in range(5)]
    assert {name for events in found for name in events} == {label}
    assert np.median([abs(len(events) - 14) for events in found]) <= 1


@pytest.mark.parametrize("pose", ["stop", "thumb_up", "thumb_down"])
def test_a_held_pose_fires_once_after_a_dwell(watch, pose):
    def hold_on(performer):
        gestures.GESTURES[pose](performer)
        performer.wait(8, 8)

    delays = []
    for performer in range(400, 404):
        events, (stroke,) = watch(film(performer, hold_on)), scene(performer, hold_on).strokes
        assert len(events) <= 1
        delays += [event.end_s - stroke.start_s for event in events if event.label == pose]
    assert len(delays) >= 3
    assert 0.3 < min(delays) <= np.median(delays) < 1.5


@pytest.mark.parametrize("fault", cameras.FAULTS)
def test_swipes_survive_real_cameras(watch, fault):
    found = [
        (label, names(watch(cameras.FAULTS[fault](film(500 + number, label, fps=30)))))
        for number, label in enumerate(SWIPES * 4)
    ]
    assert sum(label in events for label, events in found) >= 0.8 * len(found), found


def test_bands_on_a_camera_that_lies_on_its_side(watch):
    def turned(video):
        return video.each(lambda picture, _: picture.swapaxes(0, 1))

    found = [
        label in names(watch(turned(cameras.mains_bands(turned(film(500 + n, label, fps=30))))))
        for n, label in enumerate(SWIPES * 2)
    ]
    assert sum(found) >= 6


@pytest.mark.parametrize("name", ["repeated", "strobe", "bands"])
def test_recorded_camera_faults(watch, classify, name):
    path = real_data(f"faults/{name}.mp4")
    assert (best(classify(path)), names(watch(path))) == ("swipe_left", ["swipe_left"])


def test_two_people_are_each_found_and_placed(watch):
    pairs = [("wave", "thumb_up"), ("swipe_up", "stop"), ("push", "zoom_in"), ("wave", "wave")] * 5
    right = 0
    for number, (one, other) in enumerate(pairs):
        events = watch(cameras.side_by_side(film(600 + number, one), film(650 + number, other)))
        placed = sorted((event.hand.x > 0.5, event.label) for event in events if event.hand)
        right += placed == [(False, one), (True, other)] and len(events) == 2
    assert right >= 2 / 3 * len(pairs)


def test_a_hand_is_placed_in_the_picture_as_it_was_sent(watch):
    crop, errors = Crop(left=0.5, width=0.5), []
    for performer in range(700, 705):
        video = film(performer, "stop")
        beside = cameras.side_by_side(video.each(lambda picture, _: picture * 0), video)
        for event in watch(beside, mirrored=True, crop=crop):
            x, y = scene(performer, "stop").hands[round(event.end_s * 12), 0, 9, :2] / (384, 144)
            errors.append(np.hypot(event.hand.x - 0.5 - x, (event.hand.y - y) * 144 / 384))
    assert len(errors) >= 4
    assert max(errors) < 0.04


def test_a_mirrored_clip_gives_the_mirrored_answer(classify, hands):
    swapped = dict(hands.mirror_pairs) | {other: one for one, other in hands.mirror_pairs}
    same = [
        best(classify(video, mirrored=True)) == swapped.get(label, label)
        for number, label in enumerate(hands.labels)
        for video in [film(4 * number, label)]
    ]
    assert sum(same) >= len(same) - 2


def test_a_stream_gets_the_same_answers_however_its_frames_are_grouped(catalog, hands):
    def decisions(group):
        recogniser, made = Recogniser(hands, Options()), []
        pictures = film(1, "swipe_left", "stop").pictures
        for first in range(0, len(pictures), group):
            for index, picture in enumerate(pictures[first : first + group], first):
                recogniser.add(picture, index / 12, 4 / 3)
            made += run(catalog.engine, recogniser.decide())
        return made

    alone, grouped = decisions(1), decisions(7)
    assert any(decision.detections for decision in alone)
    for one, other in zip(alone, grouped, strict=True):
        assert one.probabilities == pytest.approx(other.probabilities, abs=1e-2)
        assert names(one.detections) == names(other.detections)


def test_nothing_runs_while_nothing_moves(catalog, hands):
    engine, recogniser = Counting(catalog.engine), Recogniser(hands, Options())
    for index in range(100):
        recogniser.add(np.full((72, 96, 3), 90, np.uint8), index / 12, 4 / 3)
        (decision,) = run(engine, recogniser.decide())
        assert hands.labels[decision.probabilities.argmax()] == "none"
    assert engine.batches == {"palms": [1], "head": [1]}


@pytest.mark.parametrize("size", [(16, 2000), (2000, 16), (64, 48)])
def test_noise_of_any_shape_is_none(watch, classify, size):
    noise = np.random.default_rng(0).integers(0, 256, (20, *size, 3), np.uint8)
    for pictures in (noise * 0, noise // 16 + 100, noise):
        assert best(classify(Video(pictures, 12))) == "none"
        assert watch(Video(pictures, 12)) == []


def test_strangers_at_a_webcam(watch, classify):
    """These clips were used to choose the model, so this guards it but does not measure it."""
    sheet = read_sheet(real_data("ipn/clips.csv"))
    assert sum(best(classify(clip.path)) == clip.label for clip in sheet) >= 16
    assert sum(len(watch(clip.path)) for clip in sheet if clip.label == "none") <= 1
