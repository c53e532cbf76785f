import contextlib
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from gestured.errors import GesturedError
from gestured.inputs.clips import open_clip
from gestured.inputs.ultrasound import Envelope
from gestured_training.echoes import DIGITS, simulate
from gestured_training.recipe import load_recipe

SPEC = load_recipe("ultrasound-lstm").input
ECHOES = simulate(3, 0, 0, SPEC)
WRITERS = {
    "npy": np.save,
    "npy by columns": lambda file, array: np.save(file, np.asfortranarray(array)),
    "npy in volts": lambda file, array: np.save(file, array.astype(">f8") / 2048),
    "npz": lambda file, array: np.savez_compressed(file, rate=20, echoes=array, who="x"),
    "mat": lambda file, array: savemat(file, {"note": "x", "rate": 20.0, "echoes": array}),
    "mat, compressed": lambda file, array: savemat(file, {"e": array * 1.0}, do_compression=True),
}


def saved(array, writer=np.save):
    writer(file := io.BytesIO(), array)
    return file


def prepared(file):
    with open_clip(file, SPEC) as clip:
        return clip.window()[0]


@pytest.mark.parametrize("form", WRITERS)
def test_every_form_gives_the_same_frames(form):
    expected = np.array(list(map(Envelope(SPEC), ECHOES)))
    assert np.array_equal(prepared(saved(ECHOES, WRITERS[form])), expected)


def test_envelope_restores_deep_echoes_and_ignores_other_frequencies():
    samples = np.arange(SPEC.width)

    def burst(at, mhz):
        return np.exp(-(((samples - at) / 12) ** 2)) * np.sin(2 * np.pi * mhz / 20 * samples)

    fading = np.exp(-0.05 * 5 * samples / 20 * 0.077)
    line = (burst(100, 5) + burst(800, 5) + burst(450, 0.6)) * fading
    levels = Envelope(SPEC)(np.tile(line, (4, 1)))[0, :, 0]
    assert min(levels[100], levels[800]) >= 253
    assert levels[450] < 80
    assert levels[300] == 0


@pytest.mark.parametrize(
    ("array", "code", "named"),
    [
        (ECHOES.T, "wrong_shape", "(960, 4, 40)"),
        (np.where(np.arange(960) == 7, np.nan, ECHOES), "not_finite", "[0, 0, 7]"),
        (np.array([{"a": 1}]), "pickle", "pickled"),
        (ECHOES * 1j, "wrong_shape", "real numbers"),
    ],
)
def test_bad_recordings_are_refused_by_name(array, code, named):
    with pytest.raises(GesturedError) as caught:
        prepared(saved(array))
    assert caught.value.code == code
    assert named in caught.value.detail


@given(
    st.sampled_from(list(WRITERS)),
    st.dictionaries(st.integers(0, 400), st.integers(0, 255), max_size=4),
)
def test_a_damaged_file_is_read_or_refused(form, changes):
    file = saved(ECHOES[:3], WRITERS[form])
    for place, value in changes.items():
        file.getbuffer()[place] = value
    with contextlib.suppress(GesturedError):
        assert prepared(file).shape[1:] == SPEC.frame_shape


def test_most_digits_differ_from_another_only_in_order():
    assert sum(shapes[::-1] in DIGITS and shapes[0] != shapes[1] for shapes in DIGITS) == 8
