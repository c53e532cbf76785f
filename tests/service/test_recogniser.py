import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gestured.inputs.clips import open_clip
from gestured.inputs.live import Packet
from gestured.inputs.prepare import prepare_all
from gestured.recognition import clips
from gestured.recognition.backlog import MAX_FRAMES, Backlog, Lateness
from gestured.recognition.decisions import Options
from gestured.recognition.jobs import Call, run, run_together
from gestured.recognition.spotter import Spotter
from gestured.recognition.stream import Recogniser
from gestured_training.render import everyday
from loadtests import footage
from tests.helpers import Counting, real_data

GESTURES = ("swipe_left", "swipe_right", "swipe_up", "swipe_down", "wave", "push")


def samples_of(card, script, seed=0, fps=12):
    pictures = footage.scene(script, seed, fps).frames()
    with open_clip(
        io.BytesIO(footage.h264(pictures, fps, (160, 120), crf="16")), card.input
    ) as clip:
        return list(clip.samples(np.arange(len(clip.times))))


def watch(engine, card, samples, chunk=1, **options):
    recogniser, decisions = Recogniser(card, Options(**options)), []
    for count, (picture, time, *aspect) in enumerate(samples, 1):
        recogniser.add(picture, time, *aspect or [4 / 3])
        if count % chunk == 0 or count == len(samples):
            decisions += run(engine, recogniser.decide())
    return decisions


def spotted(*arguments, **options):
    return [found.label for d in watch(*arguments, **options) for found in d.detections]


@pytest.mark.parametrize("name", ["cabin", "signs"])
@pytest.mark.parametrize("chunk", [1, 7])
def test_probabilities_equal_the_whole_window_models(catalog, name, chunk):
    card = catalog.find(name)
    samples = samples_of(card, ["swipe_left", "wave"], fps=round(card.input.fps))
    samples += [(samples[-1][0], samples[-1][1] + n / card.input.fps) for n in range(1, 40)]
    frames, engine = prepare_all(card.input, samples), Counting(catalog.engine)
    decisions = watch(engine, card, samples, chunk)
    assert len(decisions) == len(samples)
    assert sum(engine.batches["encoder"]) <= len(samples)
    for end, decision in list(enumerate(decisions))[::3]:
        window = frames[np.arange(end - card.input.frames + 1, end + 1).clip(0)]
        whole = run(catalog.engine, clips.classify_window(card, window, np.arange(len(window))))
        assert decision.probabilities == pytest.approx(whole, abs=1e-4)


def test_nothing_runs_while_nothing_moves(catalog, cabin):
    picture, engine = samples_of(cabin, ["wave"])[0][0], Counting(catalog.engine)
    assert spotted(engine, cabin, [(picture, n / 12) for n in range(100)]) == []
    assert engine.batches == {"encoder": [1], "head": [1]}


def test_a_gesture_made_twice_can_fire_twice(catalog, cabin):
    """For about half of all performers, which is one reason why `hands` is the default."""
    twice = [
        spotted(catalog.engine, cabin, samples_of(cabin, [gesture] * 2, seed)) == [gesture] * 2
        for gesture in GESTURES
        for seed in range(4)
    ]
    assert np.mean(twice) >= 1 / 3


@pytest.mark.parametrize("fps", [15, 25, 60])
def test_the_cameras_rate_does_not_matter(catalog, cabin, fps):
    assert spotted(catalog.engine, cabin, samples_of(cabin, footage.SCRIPT, fps=fps)) == list(
        footage.SCRIPT
    )


def test_everyday_movement_is_quiet(catalog, cabin):
    script = [everyday.sit, everyday.look_around, everyday.lean, everyday.passer_by] * 2
    assert spotted(catalog.engine, cabin, samples_of(cabin, script)) == []


def test_labels_and_threshold(catalog, cabin):
    samples = samples_of(cabin, footage.SCRIPT)
    assert spotted(catalog.engine, cabin, samples, labels=("wave",)) == ["wave"]
    assert spotted(catalog.engine, cabin, samples, threshold=1) == []


@pytest.mark.parametrize(("jump", "aspect"), [(3, 4 / 3), (-50, 4 / 3), (0, 16 / 9)])
def test_a_swipe_across_a_break_is_not_a_swipe(catalog, cabin, jump, aspect):
    samples = samples_of(cabin, ["swipe_left"])
    _, start, end = footage.drive(("swipe_left",)).gestures[0]
    before = [sample for sample in samples if sample[1] <= start]
    after = [picture for picture, time in samples if time >= end]
    resumed = [(picture, (len(before) + n) / 12 + jump, aspect) for n, picture in enumerate(after)]
    assert spotted(catalog.engine, cabin, before + resumed) == []


def test_repeated_timestamps_are_ignored(catalog, cabin):
    samples, other = samples_of(cabin, ["swipe_left"]), samples_of(cabin, ["wave"], 5)[0][0]
    doubled = [sample for picture, time in samples for sample in ((picture, time), (other, time))]
    assert len(watch(catalog.engine, cabin, doubled)) == len(samples)
    assert spotted(catalog.engine, cabin, doubled) == ["swipe_left"]


def test_scene_cuts_make_no_gesture(catalog, cabin):
    shots = [samples_of(cabin, ["none"], seed) for seed in range(6)]
    rng = np.random.default_rng(0)
    pictures = [
        picture
        for _ in range(40)
        for at in [rng.integers(10)]
        for picture, _ in shots[rng.integers(6)][at : at + rng.integers(1, 14)]
    ]
    assert spotted(catalog.engine, cabin, [(p, n / 12) for n, p in enumerate(pictures)]) == []


def test_held_out_everyday_footage_is_quiet(catalog, cabin):
    for name in (
        "classroom.mp4",
        "head-turns-1.mp4",
        "signing-please.mkv",
        "signing-sorry.mkv",
        "room.mp4",
    ):
        with open_clip(real_data(f"everyday/{name}"), cabin.input) as clip:
            assert run(catalog.engine, clips.detect(cabin, clip, Options())) == [], name


@given(st.lists(st.integers(0, 2), max_size=60))
def test_the_spotter_fires_only_after_an_unbroken_run_and_never_twice_at_once(cabin, tops):
    spotter, needed, fired = Spotter(cabin), cabin.spotter.confirm_steps, []
    for step, top in enumerate(tops):
        probabilities = np.eye(len(cabin.labels))[top]
        if found := spotter.conclude(
            spotter.observe(step / 12, 1, 1, probabilities), probabilities
        ):
            assert found.label == cabin.labels[top] != "none"
            assert tops[step + 1 - needed : step + 1] == [top] * needed
            assert found.start_s <= found.end_s == step / 12
            fired.append(step)
    assert (np.diff(fired) > 3).all()
    assert bool(fired) == any(
        tops[at : at + needed] in ([1] * needed, [2] * needed) for at in range(len(tops))
    )


def test_jobs_share_batches_and_fail_alone(catalog, cabin):
    def job(value):
        frames = np.full((1, *cabin.input.frame_shape), value, np.uint8)
        features = yield Call(cabin, "encoder", frames)
        return features.sum(dtype=float) * (1 // bool(value))

    engine = Counting(catalog.engine)
    first, failed, last = run_together(engine, [job(100), job(0), job(200)])
    assert engine.batches["encoder"] == [3]
    assert isinstance(failed, ZeroDivisionError)
    assert [first, last] == pytest.approx([run(engine, job(100)), run(engine, job(200))], rel=1e-3)


def test_frames_from_before_a_stall_are_stale_and_a_slower_clock_is_not_for_long():
    lateness = Lateness()
    assert not any(lateness.is_stale(n / 10, 100 + n / 10) for n in range(10))
    burst = [lateness.is_stale(n / 10, 106) for n in range(10, 61)]
    assert all(burst[:39])
    assert not any(burst[41:])
    paused = [lateness.is_stale(n / 10, 130 + n / 10) for n in range(61, 100)]
    assert not any(paused[12:])
    draining = [lateness.is_stale(n / 10, 150 + (n - 100) / 20) for n in range(100, 200)]
    assert all(draining)


@given(st.integers(0, 2 * MAX_FRAMES), st.booleans())
def test_a_backlog_drops_only_the_oldest_and_only_when_live(count, live):
    backlog = Backlog(live)
    for n in range(count):
        backlog.add(Packet(n, b"x"), n)
    kept, lost = backlog.take()
    assert lost == (max(0, count - MAX_FRAMES) if live else 0)
    assert [frame.packet.time for frame in kept] == list(range(lost, count))
