import pytest

from gestured.recognition.decisions import Detection
from gestured_training.continuous import (
    Watched,
    score_streams,
    without_further_turns,
)
from gestured_training.data.recordings import Span
from gestured_training.metrics import score_clips


def test_clip_scores():
    scores = score_clips("abc", [("a", "a")] * 3 + [("a", "b"), ("b", "b"), ("b", "a")])
    first = scores.per_class["a"]
    assert (first.f1, first.sensitivity, first.specificity) == (0.75, 0.75, 0.5)
    assert scores.per_class["c"].sensitivity is None
    assert (scores.accuracy, scores.sensitivity) == (4 / 6, 0.625)
    assert scores.accuracy_interval == pytest.approx((0.300, 0.903), abs=1e-3)


def test_stream_scores():
    gestures = [Span("a", 1, 2), Span("b", 5, 6), Span("a", 9, 10)]
    events = [Detection("a", 1, 0, 2.2), Detection("a", 1, 0, 2.6), Detection("a", 1, 0, 10.4)]
    scores = score_streams([Watched(gestures, events, 1800)])
    assert (scores.missed, scores.false_events_an_hour) == (1, 2)
    assert (scores.levenshtein_accuracy, scores.median_delay_ms) == pytest.approx((2 / 3, 300))


def test_the_half_turns_of_a_circle_count_once():
    gestures = [Span("circle", 1, 4), Span("wave", 6, 7), Span("circle", 9, 11)]
    fired = [
        ("circle", 2),
        ("circle", 3),
        ("wave", 6.5),
        ("wave", 7),
        ("circle", 8),
        ("circle", 10),
    ]
    events = [Detection(label, 1, time, time) for label, time in fired]
    assert without_further_turns(events, gestures, ["circle"]) == [events[0], *events[2:]]
