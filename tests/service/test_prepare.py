import cv2
import numpy as np
import pytest

from gestured.cards import InputSpec
from gestured.inputs.prepare import FASTEST_FLOW, STILL, prepare_all

RNG = np.random.default_rng(0)
TEXTURE = sum(
    cv2.resize(RNG.uniform(0, 127, cells), (960, 720), interpolation=cv2.INTER_CUBIC)
    for cells in ((6, 8), (24, 32))
)


def spec(*channels, width=96):
    return InputSpec(channels=channels, width=width, height=width * 3 // 4, frames=2, fps=12)


def picture(shift, width=96, gain=1):
    moved = np.roll(TEXTURE, round(shift * 960), axis=1).clip(0, 255) * gain
    small = cv2.resize(moved, (width, width * 3 // 4), interpolation=cv2.INTER_AREA)
    return small.astype(np.uint8)[..., None]


@pytest.mark.parametrize(
    ("fps", "width", "gain"), [(12, 96, 1), (30, 96, 1), (12, 224, 1), (12, 96, 0.15)]
)
def test_flow_is_a_speed_whatever_the_rate_size_or_light(fps, width, gain):
    samples = [(picture(0.4 * n / fps, width, gain), n / fps) for n in range(2)]
    coded = (prepare_all(spec("flow", width=width), samples)[1].astype(float) - STILL) / 127
    across, down = np.median(np.sign(coded) * coded**2 * FASTEST_FLOW, axis=(0, 1))
    assert across == pytest.approx(0.4, abs=0.08)
    assert down == pytest.approx(0, abs=0.03)


def test_a_frame_depends_only_on_itself_and_the_one_before():
    samples = [(picture(shift), n / 12) for n, shift in enumerate((0.3, 0, 0.02, 0.05))]
    both = spec("grey", "flow", "difference")
    assert np.array_equal(prepare_all(both, samples)[3], prepare_all(both, samples[2:])[1])


def test_noise_and_a_step_in_brightness_are_still():
    first = picture(0) // 2
    second = first + 20 + np.random.default_rng(0).integers(0, 2, first.shape, np.uint8)
    assert (prepare_all(spec("flow", "difference"), [(first, 0), (second, 0.1)]) == STILL).all()


def test_rgb_and_flow_keep_the_colours():
    colour = np.dstack([picture(0), picture(0.1), picture(0.2)])
    frames = prepare_all(spec("rgb", "flow"), [(colour, 0), (np.roll(colour, 2, 1), 0.1)])
    assert np.array_equal(frames[0, ..., :3], colour)
    assert np.median(frames[1, ..., 3]) > STILL
