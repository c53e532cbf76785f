"""One stream's hands, from picture to picture.

MediaPipe runs its detector on every frame until it has all its hands. This looks only where there
is movement that no tracked hand explains, and leaves a hand alone while its pixels do not change.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

import cv2
import numpy as np

from gestured.cards import Card
from gestured.inputs.movement import Map
from gestured.inputs.pictures import Picture
from gestured.inputs.steps import Step
from gestured.recognition.jobs import Call, Job
from gestured.stages import LANDMARK_SIDE, PALM_SIDE
from gestured.tracking.flow import follow
from gestured.tracking.geometry import PALM, Points, Square, around_hand, around_palm
from gestured.tracking.regions import Region

MOST_HANDS = 4
PRESENT, PALM_THRESHOLD = 0.5, 0.25
GUESSED = 0.3
"""The presence at which a guess at a moving hand is worth a second, aligned, look."""
BRIGHTNESS, MOST_GAIN = 110, 4
"""A darker cut-out is brightened toward this mean."""
LOST_STEPS = 4
"""A lost hand that is found again this soon is the same hand."""
SLIGHT = 0.06
"""Of a square's side. A hand that moved less than this was not lost by leaving its square."""
RESTING_STEPS, RESTING_MOVEMENT = 4, 0.002
"""A hand is looked at only this often while the mean movement around it is less than this."""
GESTURING_MOVEMENT = 0.03
ARRIVING = 0.05
"""Of a new hand's square. If less than this has moved lately, the hand was there already."""
WORTH_SEARCHING = 0.3
"""Cells of movement."""
PALM_VIEWS = (1.6, 0.6), (1.15, 0.3)
"""What the detector is shown: so many of the focus's sides, but at least this share of the
picture's shorter side."""
AFTER_MOVEMENT = 4
"""Steps. A hand is too blurred to find until it stops, so the search goes on after that."""
EAGER_SEARCHES, RELUCTANT_STEPS, SURGE = 6, 3, 2.5
"""After this many failures, a region is searched only this often, or when its movement surges."""
BESIDE, EAGER_BESIDE = 1.0, 2
"""Movement within this many sides of a hand that has moved is mostly its arm's. It gets only this
many eager searches, and no guesses, which would find the same hand. A hand that props up a chin has
not moved, so the other is searched for as keenly as ever."""
_PALM_SHARES = np.bincount(PALM, minlength=21).astype(np.float32) / len(PALM)


@dataclass
class Track:
    id: int
    points: Points
    square: Square
    origin: Points
    lost: int = 0
    """Steps since it was last seen."""
    age: int = 0
    rested: int = 0
    speed: float = 0
    """Of its points, in sides of its square a step."""
    stirring: float = 0
    """The mean movement around it, as of when it was lost if it has been. Unlike `speed`, it is
    free of the network's jitter."""
    has_moved: bool = False
    """The networks can lock onto a poster or a collar, which never does."""

    @property
    def centre(self) -> tuple[float, float]:
        x, y, _ = (_PALM_SHARES @ self.points).tolist()
        return x, y

    @property
    def is_moving(self) -> bool:
        """Or has just arrived."""
        return self.has_moved and (self.age == 0 or self.stirring > GESTURING_MOVEMENT)

    def see(self, points: Points) -> None:
        self.square = around_hand(points)
        side = max(1, self.square.side)
        self.speed = _travel(points, self.points) / side
        self.has_moved = self.has_moved or _travel(points, self.origin) > 0.1 * side
        self.points, self.lost, self.rested, self.age = points, 0, 0, self.age + 1


@dataclass
class _Search:
    steps_left: int = AFTER_MOVEMENT
    failures: int = 0
    usual: float = 0
    beside_hand: bool = False

    @property
    def is_eager(self) -> bool:
        return self.failures <= (EAGER_BESIDE if self.beside_hand else EAGER_SEARCHES)


def _travel(points: Points, earlier: Points) -> float:
    """The mean change in x or y."""
    return cv2.norm(points[:, :2], earlier[:, :2], cv2.NORM_L1) / (2 * len(points))


def _brighten(cut: Picture) -> Picture:
    gain = min(MOST_GAIN, BRIGHTNESS / (cv2.mean(cut[::8, ::8].copy())[1] + 1))
    return np.asarray(cv2.convertScaleAbs(cut, alpha=gain), np.uint8) if gain > 1.1 else cut


def _same_place(one: Square, other: Square, share: float = 0.3) -> bool:
    return math.dist(one[:2], other[:2]) < share * max(one.side, other.side)


class Tracker:
    def __init__(self, card: Card) -> None:
        self._card, self._ids = card, count(1)
        self._tracks: list[Track] = []
        self._searches: dict[int, _Search] = {}
        self._starting = True

    @property
    def hands(self) -> list[Track]:
        """Those in the latest picture."""
        return [track for track in self._tracks if not track.lost]

    def restart(self) -> None:
        self._tracks, self._searches, self._starting = [], {}, True

    def _look(self, picture: Picture, squares: Sequence[Square]) -> Job[list[tuple[float, Points]]]:
        """The presence and the points of a hand in each square."""
        if not squares:
            return []
        cuts = np.stack([_brighten(square.cut(picture, LANDMARK_SIDE)) for square in squares])
        rows = yield Call(self._card, "landmarks", cuts)
        return [
            (float(row[0]), square.place(row[1:].reshape(21, 3), LANDMARK_SIDE))
            for square, row in zip(squares, rows, strict=True)
        ]

    def _palms(self, picture: Picture, searched: Square) -> Job[list[Square]]:
        """At most two hands that are not tracked yet."""
        cut = _brighten(searched.cut(picture, PALM_SIDE))
        found: list[Square] = []
        for row in (yield Call(self._card, "palms", cut[None]))[0]:
            if row[0] < PALM_THRESHOLD or len(found) == 2:
                break
            square = around_palm(row, searched, PALM_SIDE)
            taken = found + [track.square for track in self.hands]
            if not any(_same_place(square, other) for other in taken):
                found.append(square)
        return found

    def _follow(self, step: Step, tracks: Sequence[Track]) -> Job[None]:
        """Look where each hand was. If it has just left there, look where optical flow leads."""
        looks = yield from self._look(step.picture, [track.square for track in tracks])
        for track, (presence, points) in zip(tracks, looks, strict=True):
            if presence <= PRESENT and not track.lost:
                moved = follow(track.points, track.square, step.before, step.grey)
                if not _same_place(moved, track.square, SLIGHT):
                    ((presence, points),) = yield from self._look(step.picture, [moved])
            if presence > PRESENT:
                track.see(points)
            else:
                track.lost += 1

    def update(self, step: Step, regions: Sequence[Region]) -> Job[None]:
        picture, movement = step.picture, step.movement
        height, width = picture.shape[:2]
        cell = width / movement.shape[1]
        yield from self._follow(step, [t for t in self._tracks if self._is_due(t, movement, cell)])
        kept: list[Track] = []
        for track in sorted(self._tracks, key=lambda track: track.lost):
            twin = any(_same_place(track.square, other.square, 0.2) for other in kept)
            if track.lost <= LOST_STEPS and not twin:
                kept.append(track)
        self._tracks = kept

        if self._starting:  # a hand may be up already
            self._starting = False
            whole = Square(width / 2, height / 2, max(width, height))
            yield from self._adopt(picture, (yield from self._palms(picture, whole)))
        self._searches = {r.id: self._searches.get(r.id) or _Search(0) for r in regions}
        for region in regions:
            focus = Square(region.x * cell, region.y * cell, region.side * cell)
            if self._should_search(region, focus):
                known = len(self._tracks)
                yield from self._search(picture, focus, self._searches[region.id])
                for new in self._tracks[known:]:
                    new.has_moved = region.recent > ARRIVING * (new.square.side / cell) ** 2

    def _is_due(self, track: Track, movement: Map, cell: float) -> bool:
        if track.lost:
            # One that was lost on the move is elsewhere by now, and a search will find it.
            if track.lost % 2 == 0 or track.stirring > GESTURING_MOVEMENT:
                track.lost += 1
                return False
            return True
        x, y, half = track.square.x / cell, track.square.y / cell, track.square.side / cell / 2.5
        rows = slice(max(0, int(y - half)), max(1, math.ceil(y + half)))
        around = movement[rows, max(0, int(x - half)) : max(1, math.ceil(x + half))]
        track.rested, track.speed = track.rested + 1, 0
        track.stirring = cv2.mean(around)[0] if around.size else 1
        return track.stirring >= RESTING_MOVEMENT or track.age < 2 or track.rested >= RESTING_STEPS

    def _should_search(self, region: Region, focus: Square) -> bool:
        search = self._searches[region.id]
        if region.amount > max(WORTH_SEARCHING, SURGE * search.usual):
            search.failures = 0
        search.usual = max(region.amount, 0.9 * search.usual)
        moving = region.amount > WORTH_SEARCHING
        search.steps_left = AFTER_MOVEMENT if moving else max(0, search.steps_left - 1)
        for track in self.hands:
            reach = 0.6 if track.speed > 0.015 else 0.3
            if _same_place(track.square, focus, reach):
                search.steps_left = 0
        if not search.steps_left or len(self.hands) >= MOST_HANDS:
            return False
        search.failures += 1
        search.beside_hand = any(
            t.has_moved and _same_place(t.square, focus, BESIDE) for t in self.hands
        )
        return search.is_eager or search.failures % RELUCTANT_STEPS == 0

    def _search(self, picture: Picture, focus: Square, search: _Search) -> Job[None]:
        """Both ways while it is eager, and then one. The detector's view changes each time."""
        wide, close = (partial(self._detect, view) for view in PALM_VIEWS)
        ways: list[Callable[[Picture, Square], Job[bool]]]
        detect = wide if search.failures % 2 else close
        if search.beside_hand:
            ways = [detect]
        elif search.is_eager:
            ways = [self._guess, detect]
        else:
            cycle = self._guess, wide, self._guess, close
            ways = [cycle[search.failures // RELUCTANT_STEPS % len(cycle)]]
        for way in ways:
            if (yield from way(picture, focus)):
                search.failures = 0
                return

    def _guess(self, picture: Picture, focus: Square) -> Job[bool]:
        """The landmark network often knows a blurred or tiny hand that the detector does not."""
        guess = Square(focus.x, focus.y - 0.08 * focus.side, 0.85 * focus.side)
        ((presence, points),) = yield from self._look(picture, [guess])
        return presence > GUESSED and (yield from self._adopt(picture, [around_hand(points)]))

    def _detect(self, view: tuple[float, float], picture: Picture, focus: Square) -> Job[bool]:
        height, width = picture.shape[:2]
        side = min(max(width, height), max(view[0] * focus.side, view[1] * min(width, height)))
        x, y = (
            size / 2 if side > size else min(size - side / 2, max(side / 2, at))
            for at, size in ((focus.x, width), (focus.y, height))
        )
        palms = yield from self._palms(picture, Square(x, y, side))
        return (yield from self._adopt(picture, palms))

    def _adopt(self, picture: Picture, squares: Sequence[Square]) -> Job[bool]:
        """Track the hands that really are in these squares, and say whether there was one."""
        found = False
        for presence, points in (yield from self._look(picture, squares)):
            square = around_hand(points)
            if presence <= PRESENT or any(_same_place(square, t.square) for t in self.hands):
                continue
            found = True
            lost = (t for t in self._tracks if t.lost and _same_place(square, t.square, 1.5))
            if track := next(lost, None):
                track.see(points)
            else:
                self._tracks.append(Track(next(self._ids), points, square, points))
        return found
