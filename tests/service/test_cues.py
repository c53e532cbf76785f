"""The logic around a tracking model, on scripted answers and plain pictures."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gestured.inputs.steps import Stepper
from gestured.recognition.cues import Cues
from gestured.recognition.outages import Outages

ROOM = np.random.default_rng(0).integers(60, 200, (9, 12, 1)).repeat(8, 0).repeat(8, 1)


def fired(card, script, moved=lambda time: time, threshold=None):
    """`script` gives each step's label, or its label and heading."""
    cues, events = Cues(card, threshold, -math.inf), []
    for step, entry in enumerate(script):
        label, angle = (entry, 0) if isinstance(entry, str) else entry
        answer = np.r_[np.array(card.labels) == label, math.cos(angle), math.sin(angle)]
        if found := cues.step(step / 12, answer, 1, moved(step / 12)):
            assert found.start_s <= found.end_s == step / 12
            events.append((step, found.label))
    return events


@given(st.lists(st.tuples(st.sampled_from(["swipe_left", "push"]), st.integers(1, 9)), max_size=8))
def test_each_long_enough_run_of_a_stroke_is_one_event(hands, runs):
    script = [step for label, length in runs for step in [label] * length + ["none"] * 6]
    expected = [label for label, length in runs if length >= hands.spotter.confirm_steps]
    assert [label for _, label in fired(hands, script)] == expected


@given(st.lists(st.tuples(st.integers(1, 30), st.integers(0, 6)), max_size=8))
def test_a_pose_fires_once_through_brief_doubts(hands, stretches):
    script = ["stop"] * 20 + [s for on, off in stretches for s in ["none"] * off + ["stop"] * on]
    ((step, _),) = fired(hands, script)
    assert step / 12 == pytest.approx(hands.spotter.dwell_s, abs=1 / 12)


def test_a_pose_that_never_arrived_is_a_poster(hands):
    assert fired(hands, ["thumb_up"] * 60, moved=lambda _: -math.inf) == []


@given(st.floats(0.5, 2), st.integers(30, 150), st.sampled_from([-1, 1]))
def test_a_circle_fires_once_for_each_half_turn(hands, period_s, steps, way):
    known = math.ceil(0.85 * period_s * 12)
    script = [
        ("circle_clockwise" if step >= known else "none", way * math.tau * step / 12 / period_s)
        for step in range(steps)
    ]
    assert len(fired(hands, script)) == pytest.approx(2 * (steps - 1) / 12 / period_s, abs=1.5)


def test_a_swipe_in_the_middle_of_a_circle_does_not_fire(hands):
    script = ["circle_clockwise"] * 12 + ["swipe_left"] * 4 + ["circle_clockwise"] * 12
    assert {label for _, label in fired(hands, script)} == {"circle_clockwise"}


def picture(place, gain=1.0):
    shown = ROOM.copy()
    shown[20:50, place : place + 14] = 250
    return (shown * gain).astype(np.uint8).repeat(3, 2)


def taken(pictures, fps=30):
    stepper = Stepper(12)
    return [step for n, p in enumerate(pictures) if (step := stepper.take(p, n / fps))]


@pytest.mark.parametrize("unlit", [0.2, 0.5, 0.8])
def test_a_strobe_gives_only_its_lit_pictures(unlit):
    steps = taken([picture(n, unlit if n % 2 else 1) for n in range(80)])
    later = [step for step in steps if step.time > 1.3]
    assert {round(step.time * 30) % 2 for step in later} == {0}
    assert all(step.movement.any() and not step.restarts for step in later)


def test_repeated_pictures_are_not_stillness_but_a_stop_is():
    steps = taken([picture(min(n, 48) // 6 * 8) for n in range(90)])
    moving = [step for step in steps if 0.3 < step.time <= 1.6]
    assert all(step.movement.any() and 0.15 < step.elapsed < 0.3 for step in moving)
    assert not any(step.movement.any() for step in steps if step.time > 1.7)
    assert sum(step.count for step in steps) == pytest.approx(36, abs=1)


def test_light_alone_is_not_movement():
    rows = np.linspace(0, 3, len(ROOM))[:, None, None]
    banded = [picture(0, 0.85 + 0.15 * np.sin(math.tau * (rows + 0.3 * n))) for n in range(30)]
    dimmed = [picture(0, 1 if n < 10 else 0.3) for n in range(40)]
    for pictures in (banded, dimmed):
        steps = taken(pictures)
        assert steps[-1].time > 0.9
        assert max(step.movement.mean() for step in steps) < 1e-3


def test_black_and_frozen_pictures_are_reported_only_when_they_stay():
    black, moving = picture(0, 0.05), [picture(n % 10 * 8) for n in range(60)]
    pictures = [
        *moving,
        *[black] * 12,
        *moving,
        *[black] * 90,
        *moving,
        *moving[:1] * 90,
        *moving[1:],
    ]
    outages = Outages()
    changes = [(n, outages.state) for n, p in enumerate(pictures) if outages.see(p, n / 12)]
    assert [state for _, state in changes] == ["black", "ok", "frozen", "ok"]
    late = np.subtract([n for n, _ in changes], [156, 222, 343, 372])
    assert (late[1::2] == 0).all()
    assert (late[::2] >= 0).all()
    assert (late[::2] <= 12).all()
