import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gestured.cards import InputSpec
from gestured.inputs.sampling import Resampler, duration_of, nearest, window_times

SPEC = InputSpec(channels=("grey",), width=8, height=8, frames=30, fps=12)


@given(st.floats(0.05, 5))
def test_a_window_covers_its_clip_no_faster_than_the_models_rate(duration):
    times = window_times(0, duration, SPEC)
    assert len(times) == SPEC.frames
    assert times[0] == 0
    assert duration / 2 - 1e-9 <= times[-1] < duration
    assert len(set(times)) <= max(2, duration * SPEC.fps + 0.5)


@given(st.lists(st.floats(0.002, 0.3), min_size=2, max_size=60), st.floats(0, 20))
def test_nearest_is_nearest(gaps, wanted):
    times = np.cumsum(gaps)
    chosen = times[nearest(times, np.array([wanted]))[0]]
    assert abs(chosen - wanted) <= np.abs(times - wanted).min() + 3e-4


@given(st.floats(3, 240), st.floats(-1e6, 1e6))
def test_any_camera_is_resampled_to_the_models_rate(camera_fps, origin):
    resampler, times = Resampler(12), origin + np.arange(int(10 * camera_fps)) / camera_fps
    assert abs(sum(map(resampler.steps, times)) - 1 - 12 * (times[-1] - origin)) < 1


@given(st.lists(st.floats(-0.015, 0.015), min_size=2, max_size=100))
def test_jitter_at_the_models_rate_neither_skips_nor_repeats(jitter):
    resampler = Resampler(12)
    assert {resampler.steps(n / 12 + error) for n, error in enumerate(jitter)} == {1}


def test_duration_does_not_depend_on_rate():
    assert np.allclose([duration_of(np.arange(3 * fps) / fps) for fps in (5, 30, 60)], 3)
