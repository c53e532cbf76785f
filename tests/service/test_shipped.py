import io

import numpy as np
import pytest

from gestured.inputs.clips import open_clip
from gestured.inputs.pictures import View
from gestured.recognition import clips
from gestured.recognition.jobs import run
from gestured.repository import shipped_repository
from gestured_training.render.everyday import look_around
from loadtests import footage
from tests.helpers import SAMPLE, real_data


def probabilities(catalog, name, source, mirrored=False):
    card = catalog.find(name)
    with open_clip(source, card.input, View(mirrored)) as clip:
        return dict(zip(card.labels, run(catalog.engine, clips.classify(card, clip)), strict=True))


def answer(*arguments):
    found = probabilities(*arguments)
    return max(found, key=found.get)


@pytest.mark.parametrize(
    "gesture", ["swipe_left", "swipe_up", "swipe_down", "wave", "push", "none"]
)
def test_a_mirrored_clip_gives_the_mirrored_answer(catalog, gesture):
    clip = footage.clip(look_around if gesture == "none" else gesture)  # cabin fires on many hands
    plain, flipped = (probabilities(catalog, "cabin", io.BytesIO(clip), m) for m in (False, True))
    assert max(plain, key=plain.get) == gesture
    flipped["swipe_left"], flipped["swipe_right"] = flipped["swipe_right"], flipped["swipe_left"]
    assert flipped == pytest.approx(plain, abs=0.1)


@pytest.mark.parametrize("name", ["cabin", "signs"])
def test_empty_scenes_are_none(catalog, name):
    noise = np.random.default_rng(0).integers(0, 256, (30, 48, 64, 3), np.uint8)
    for pictures in (noise * 0, noise * 0 + 200, noise // 16 + 100, noise):
        assert answer(catalog, name, io.BytesIO(footage.h264(pictures, 12, (64, 48)))) == "none"


def test_signs_knows_signers_that_it_never_saw(catalog):
    paths = [
        path
        for person in ("005", "016", "023")
        for path in real_data("signs").glob(f"*/{person}_*")
    ]
    assert len(paths) == 48
    assert np.mean([answer(catalog, "signs", path) == path.parent.name for path in paths]) >= 0.9
    assert answer(catalog, "signs", real_data("everyday/classroom.mp4")) == "none"


def test_weights_stay_small():
    assert sum(path.stat().st_size for path in shipped_repository().rglob("*")) < 25e6


@pytest.mark.parametrize(
    ("name", "recorded"),
    [
        ("cabin", [-6.62, -7.78, -6.95, -0.0, -8.58, -7.4, -7.95]),
        ("signs", [-0.02, -6.57, -8.13, -8.33, -5.41, -7.42, -7.22, -7.29, -4.51]),
    ],
)
def test_the_first_releases_models_keep_their_answers(catalog, name, recorded):
    """Recorded from the first release, for the sample clip."""
    logs = np.log(list(probabilities(catalog, name, SAMPLE).values()))
    assert logs == pytest.approx(recorded, abs=0.05)
