"""A video of what a model saw, what it made of it, and why each event did or did not fire."""

from collections import deque
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np

from gestured.cards import Card
from gestured.engines import Engine
from gestured.errors import InvalidRequestError
from gestured.inputs.clips import Clip
from gestured.inputs.pictures import Picture
from gestured.recognition.decisions import Decision, Detection, Options, Reason
from gestured.recognition.hands import Look
from gestured.recognition.jobs import run
from gestured.recognition.spotter import thresholds
from gestured.recognition.stream import open_judge, open_watcher
from gestured.tracking.observer import EXTENT, POINTS

WIDTH, HEIGHT, PANEL, FOOTER, MARGIN = 640, 480, 400, 96, 12
INSET, ROW, MOST_BARS, MOST_EVENTS = 80, 24, 15, 4
NOTABLE = 0.25
"""A gesture that is less likely than this needs no explaining."""
FLASH_S, MILLISECOND = 0.8, Fraction(1, 1000)
BACKGROUND, INK, FAINT = (24, 26, 32), (235, 235, 235), (70, 74, 84)
BAR, FOCUS, HAND, EVENT = (90, 160, 250), (250, 200, 60), (250, 110, 200), (80, 220, 130)
BONES = [pair for n in range(1, 21, 4) for pair in pairwise((0, *range(n, n + 4)))]


class Verdict(NamedTuple):
    """About the likeliest gesture at a step."""

    time_s: float
    label: str
    probability: float
    threshold: float
    reason: Reason

    @property
    def nearness(self) -> tuple[bool, bool, float]:
        """To firing."""
        was_due = self.reason in (Reason.UNWANTED, Reason.ECHO, Reason.TOO_SOON)
        return was_due, self.reason is not Reason.REPORTED, self.probability

    def __str__(self) -> str:
        return f"{self.label} {self.probability:.2f} (needs {self.threshold:.2f}): {self.reason}"


def _text(canvas: Picture, text: str, x: int, y: int, colour: Sequence[int] = INK) -> None:
    cv2.putText(canvas, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, 1, cv2.LINE_AA)


def _draw_people(shown: Picture, footer: Picture, look: Look) -> None:
    """Each person's crop and hand on the picture, and beneath it the movement in that crop."""
    scale = shown.shape[1] / look.moment.size[0]
    active = [seen for seen, _ in look.moment.people if seen.person in look.answers]
    for place, seen in enumerate(active, 1):
        x, y, side = (scale * length for length in seen.focus[:3])
        box = round(x - side / 2), round(y - side / 2), round(side), round(side)
        cv2.rectangle(shown, box, FOCUS, 2)
        if seen.patch is not None:
            left = WIDTH + PANEL - place * (INSET + MARGIN)
            footer[8 : 8 + INSET, left : left + INSET] = cv2.resize(seen.patch, (INSET, INSET))
        if seen.hand:
            points = seen.geometry[POINTS].reshape(21, 3)[:, :2] + seen.geometry[EXTENT]
            joints = (points * min(shown.shape[:2])).round().astype(int).tolist()
            for one, other in BONES:
                cv2.line(shown, joints[one], joints[other], HAND, 2, cv2.LINE_AA)


class _Painter:
    def __init__(self, card: Card, options: Options) -> None:
        self._labels, self._thresholds = card.labels, np.array(thresholds(card, options.threshold))
        self._events: deque[Detection] = deque(maxlen=MOST_EVENTS)

    def verdicts(self, decision: Decision) -> list[Verdict]:
        """Its events, or else the gesture that came nearest."""
        if decision.detections:
            limits = dict(zip(self._labels, self._thresholds.tolist(), strict=True))
            return [
                Verdict(end_s, label, confidence, limits[label], Reason.FIRED)
                for label, confidence, _, end_s, _ in decision.detections
            ]
        top = int((decision.probabilities * np.isfinite(self._thresholds)).argmax())
        numbers = float(decision.probabilities[top]), float(self._thresholds[top])
        if numbers[0] < min(NOTABLE, numbers[1]):
            return []
        return [Verdict(decision.time_s, self._labels[top], *numbers, decision.reason)]

    def _bars(self, panel: Picture, decision: Decision) -> None:
        left, length = 215, PANEL - 215 - MARGIN
        likeliest = sorted(np.argsort(-decision.probabilities)[:MOST_BARS])
        for row, index in enumerate(likeliest):
            top = MARGIN + row * ROW
            _text(panel, self._labels[index][:24], MARGIN, top + 14)
            panel[top : top + 16, left : left + length] = FAINT
            panel[top : top + 16, left : left + round(length * decision.probabilities[index])] = BAR
            if np.isfinite(limit := self._thresholds[index]):
                panel[top - 2 : top + 18, left + round(length * limit) :][:, :2] = INK
        for row, event in enumerate(reversed(self._events)):
            line = f"{event.end_s:.2f} s  {event.label}"
            _text(panel, line, MARGIN, MARGIN + (MOST_BARS + 1 + row) * ROW, EVENT)

    def paint(self, picture: Picture, aspect: float, step: Any, decision: Decision) -> Picture:
        canvas = np.full((HEIGHT + FOOTER, WIDTH + PANEL, 3), BACKGROUND, np.uint8)
        width, height = min(WIDTH, round(HEIGHT * aspect)), min(HEIGHT, round(WIDTH / aspect))
        shown = np.empty((height, width, 3), np.uint8)
        shown[:] = np.atleast_3d(cv2.resize(picture, (width, height)))
        if isinstance(step, Look):
            _draw_people(shown, canvas[HEIGHT:], step)
        self._events.extend(decision.detections)
        if self._events and decision.time_s - self._events[-1].end_s < FLASH_S:
            cv2.rectangle(shown, (0, 0, width, height), EVENT, 10)
        canvas[(HEIGHT - height) // 2 :, (WIDTH - width) // 2 :][:height, :width] = shown
        self._bars(canvas[:HEIGHT, WIDTH:], decision)
        _text(canvas, f"{decision.time_s:.2f} s", MARGIN, HEIGHT + 34)
        said = "; ".join(map(str, self.verdicts(decision))) or "no gesture"
        _text(canvas, said, MARGIN, HEIGHT + 66, EVENT if decision.detections else INK)
        return canvas


def _steps(
    engine: Engine, card: Card, clip: Clip, options: Options
) -> Iterator[tuple[Picture, Any, Decision]]:
    watcher, judge = open_watcher(card), open_judge(card, options)
    for picture, time in clip.as_stream(watcher.wants):
        watcher.add(picture, time, clip.aspect)
        steps = run(engine, watcher.look())
        for step, decision in zip(steps, run(engine, judge.judge(steps)), strict=True):
            yield picture, step, decision


def explain(engine: Engine, card: Card, clip: Clip, options: Options, out: Path) -> list[Verdict]:
    """Write the video. Returns each event, and the nearest that each other attempt came."""
    options.check(card, for_events=True)
    if card.input.probe:
        raise InvalidRequestError(f"{card.name} takes ultrasound, which has no picture to show.")
    painter, attempts, going_on = _Painter(card, options), list[Verdict](), False
    with av.open(str(out), "w") as container:
        video: Any = container.add_stream("libx264", round(card.input.fps), {"preset": "veryfast"})
        video.cctx.width, video.cctx.height = WIDTH + PANEL, HEIGHT + FOOTER
        video.time_base = video.cctx.time_base = MILLISECOND
        for picture, step, decision in _steps(engine, card, clip, options):
            is_stretched = card.input.fit == "stretch" and not options.crop
            aspect = clip.aspect if is_stretched else picture.shape[1] / picture.shape[0]
            frame = av.VideoFrame.from_ndarray(painter.paint(picture, aspect, step, decision))
            frame.pts, frame.time_base = round(1000 * decision.time_s), MILLISECOND
            container.mux(video.encode(frame))
            verdicts = painter.verdicts(decision)
            for verdict in verdicts:
                _note(attempts, verdict, going_on)
            going_on = bool(verdicts)
        container.mux(video.encode())
    return attempts


def _note(attempts: list[Verdict], verdict: Verdict, going_on: bool) -> None:
    """Steps in a row about one gesture are one attempt."""
    if not going_on or attempts[-1].label != verdict.label:
        attempts.append(verdict)
    elif attempts[-1].reason is Reason.FIRED:
        if verdict.reason is Reason.FIRED:
            attempts.append(verdict)
    elif verdict.reason is Reason.FIRED or verdict.nearness > attempts[-1].nearness:
        attempts[-1] = verdict
