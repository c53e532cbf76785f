"""The converted networks and the tracker, against what MediaPipe gave for the same pictures."""

import json
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gestured.inputs.steps import Stepper
from gestured.recognition.jobs import run
from gestured.stages import LANDMARK_SIDE, PALM_SIDE
from gestured.tracking.flow import follow as follow_flow
from gestured.tracking.geometry import Square, around_hand, around_palm
from gestured.tracking.observer import Observer
from gestured.tracking.regions import Regions
from gestured.tracking.tracker import PALM_THRESHOLD
from gestured_training.cameras import Video
from tests.helpers import Counting

DATA = Path(__file__).parents[1] / "data"
RECORDED = json.loads((DATA / "mediapipe.json").read_text())


@pytest.fixture(scope="module")
def pictures():
    return Video.read(DATA / "hands.mp4", fps=12).pictures


def follow(engine, card, pictures):
    stepper, observer = Stepper(12), Observer(card)
    for index, picture in enumerate(pictures):
        if step := stepper.take(picture, index / 12):
            run(engine, observer.observe(step))
        yield [hand.points[:, :2] for hand in observer.tracker.hands]


def distances(points, recorded):
    return np.linalg.norm(points - np.array(recorded), axis=1)


def test_landmarks_equal_mediapipes_on_the_same_square(either, hands, pictures):
    assert len(RECORDED["alone"]) >= 6
    for index, recorded in RECORDED["alone"].items():
        square = Square(*recorded["square"])
        cut = square.cut(pictures[int(index)], LANDMARK_SIDE)
        (row,) = either.engine.run(hands, "landmarks", cut[None])
        points = square.place(row[1:].reshape(21, 3), LANDMARK_SIDE)
        assert row[0] > 0.5
        assert distances(points[:, :2], recorded["points"]).mean() < 0.02 * square.side


def test_palms_are_where_mediapipe_finds_them(either, hands, pictures):
    """MediaPipe sees 192 pixels and averages overlapping boxes; we see 128 and take the best."""
    errors = []
    for index, recorded in RECORDED["alone"].items():
        theirs = Square(*recorded["square"])
        searched = Square(*(16 * round(at / 16) for at in theirs[:2]), PALM_SIDE)
        cut = searched.cut(pictures[int(index)], PALM_SIDE)
        rows = either.engine.run(hands, "palms", cut[None])[0]
        assert (np.diff(rows[:, 0]) <= 0).all()
        assert rows[0, 0] > PALM_THRESHOLD
        points = searched.place(rows[0, 5:].reshape(7, 2), PALM_SIDE)
        ours = around_palm(rows[0], searched, PALM_SIDE)
        apart = distances(points, recorded["palm"]).mean(), *np.subtract(ours, theirs)[:3]
        errors.append([*np.divide(apart, theirs.side), ours.angle - theirs.angle])
    # Its seven points, then the square's x, y, side and angle.
    assert (np.median(np.abs(errors), axis=0) < (0.05, 0.05, 0.05, 0.15, 0.15)).all()


def test_the_tracker_follows_the_hand_that_mediapipe_does(catalog, hands, pictures):
    ours = list(follow(catalog.engine, hands, pictures))
    errors = [
        distances(ours[int(index)][0], points).mean()
        for index, points in RECORDED["tracked"].items()
        if ours[int(index)]
    ]
    assert len(errors) >= 0.95 * len(RECORDED["tracked"]) > 12
    assert np.median(errors) < 1.5
    assert max(map(len, ours)) == 1


@given(st.integers(-8, 8), st.integers(-8, 8))
def test_flow_moves_a_hands_square_as_far_as_the_picture_moved(pictures, x, y):
    index, recorded = next(iter(RECORDED["tracked"].items()))
    points, before = np.array(recorded, np.float32), pictures[int(index)][..., 1].copy()
    square = around_hand(points)
    moved = follow_flow(points, square, before, np.roll(before, (y, x), (0, 1)))
    assert np.subtract(moved, square) == pytest.approx([x, y, 0, 0], abs=0.5)


def test_a_picture_in_which_nothing_moves_is_searched_once(catalog, hands, pictures):
    engine = Counting(catalog.engine)
    assert not any(follow(engine, hands, [pictures[0]] * 50))
    assert engine.batches["palms"] == [1]
    assert len(engine.batches["landmarks"]) <= 1


def test_movement_is_searched_less_beside_a_hand_that_moved_than_one_that_never_did(
    catalog, hands, pictures
):
    index, recorded = list(RECORDED["tracked"].items())[len(RECORDED["tracked"]) // 2]
    picture, square = pictures[int(index)], around_hand(np.array(recorded, np.float32))
    way = 1 if square.x < picture.shape[1] / 2 else -1
    x, y = round(square.x + way * 0.8 * square.side), round(square.y)

    def searches(moved):
        shifts = np.linspace(0.3 * square.side * moved, 0, 6).astype(int)
        video = [np.roll(picture, shift, 0) for shift in shifts] + [picture] * 30
        video += [
            cv2.circle(picture.copy(), (x, y + n % 2 * 8), 8, (0, 0, 0), -1) for n in range(9)
        ]
        steps = follow(engine := Counting(catalog.engine), hands, video)
        assert all(islice(steps, 36))
        before = len(engine.batches["palms"])
        assert all(steps)
        return len(engine.batches["palms"]) - before

    assert 0 < searches(moved=True) < searches(moved=False)


@given(*[st.floats(-50, 250)] * 2, st.floats(8, 300), st.floats(-4, 4))
def test_a_point_of_a_cut_out_is_placed_where_it_was_cut_from(x, y, side, angle):
    square, (rows, columns) = Square(x, y, side, angle), np.indices((200, 200), np.uint8)
    cut = square.cut(np.dstack([columns, rows]), 32).reshape(-1, 2)
    centres = np.indices((32, 32), np.float32)[::-1].reshape(2, -1).T + 0.5
    assert np.abs(cut - (square.place(centres, 32) - 0.5).clip(0, 199)).max() < 0.6


@given(st.lists(st.lists(st.tuples(st.integers(0, 59), st.floats(0, 1)), max_size=5), max_size=30))
def test_regions_stay_few_distinct_and_focused_inside_the_picture(steps):
    regions = Regions(most=3, lifetime=5)
    for cells in steps:
        movement = np.zeros((20, 60), np.float32)
        for column, amount in cells:
            movement[column % 20, column] = round(amount, 2)
        regions.update(movement, [])
        assert len({region.id for region in regions.current}) == len(regions.current) <= 3
        for region in regions.current:
            assert 0 <= region.x <= 60
            assert 0 <= region.y <= 20
            assert region.side <= 32
        assert sum(region.amount for region in regions.current) <= movement.sum() + 1e-3
