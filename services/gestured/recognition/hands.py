"""The live recogniser of a model that tracks hands. Each person in view is judged apart."""

import math
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gestured.cards import Card
from gestured.engines import Tensor
from gestured.inputs.pictures import Picture
from gestured.inputs.steps import Step, Stepper
from gestured.recognition.cues import SETTLE_S, Cues
from gestured.recognition.decisions import Decision, Detection, Options, Position, TrackedHand
from gestured.recognition.jobs import Call, Job
from gestured.recognition.people import Moment, People, Sighting
from gestured.stages import HEAD
from gestured.tracking.geometry import Square

IDLE_STEPS = 12
"""With no hand and no movement for this long, a person is not worth asking about."""
RECENT_HAND_S = 1.0
"""A swipe's hand is often lost in the blur, so an event is placed where it was this recently."""
ECHO_S, ECHO_SIDES = 0.6, 1.0
"""The same gesture this soon and this near, without a hand of its own, is a shadow or an elbow."""


@dataclass
class _Person:
    cues: Cues
    hand: tuple[float, float] | None = None
    hand_id: int | None = None
    hand_seen: float = -math.inf
    hand_moved: float = -math.inf
    idle: int = IDLE_STEPS


class _Fired(NamedTuple):
    detection: Detection
    focus: Square
    hand_id: int | None

    def echoes(self, earlier: "_Fired") -> bool:
        one, other = self.focus, earlier.focus
        return (
            self.detection.label == earlier.detection.label
            and (None in (self.hand_id, earlier.hand_id) or self.hand_id == earlier.hand_id)
            and math.dist(one[:2], other[:2]) < ECHO_SIDES * max(one.side, other.side)
        )


class HandsRecogniser:
    def __init__(self, card: Card, options: Options, resumed: bool = False) -> None:
        self.card, self._options, self._view = card, options, options.view
        self._wanted = set(options.labels or card.labels)
        self._stepper, self._people = Stepper(card.input.fps), People(card, card.input.frames)
        self._pending: list[Step] = []
        self._persons: dict[int, _Person] = {}
        self._fired: dict[int, _Fired] = {}
        self._at_rest: Tensor | None = None
        self._has_past, self._quiet_until = resumed, -math.inf
        self.restarts = 0
        self.wants, self.interrupt = self._stepper.wants, self._stepper.interrupt

    def add(self, picture: Picture, time: float, aspect: float) -> None:
        if step := self._stepper.take(picture, time):
            self._pending.append(step)

    def decide(self) -> Job[list[Decision]]:
        steps, self._pending = self._pending, []
        moments = yield from self._people.follow(steps)
        if moments and self._at_rest is None:
            empty = np.array([self._people.window(())])
            self._at_rest = (yield Call(self.card, HEAD, empty))[0].copy()
        asked = [
            [pair for pair in self._update(moment) if pair[1].idle < IDLE_STEPS]
            for moment in moments
        ]
        windows = [self._people.window(seen.rows) for pairs in asked for seen, _ in pairs]
        answers = iter((yield Call(self.card, HEAD, np.array(windows))) if windows else ())
        return [
            self._conclude(moment, [(seen, person, next(answers)) for seen, person in pairs])
            for moment, pairs in zip(moments, asked, strict=True)
        ]

    def _update(self, moment: Moment) -> list[tuple[Sighting, _Person]]:
        """Each person as they are at this moment."""
        if moment.restarts:
            self._persons, self._fired = {}, {}
            if self._has_past:
                self.restarts += 1
                self._quiet_until = moment.time + SETTLE_S
        self._has_past = True
        before, self._persons = self._persons, {}
        for seen, _ in moment.people:
            if known := before.get(seen.person):
                person = replace(known)
            elif parent := before.get(seen.parent or 0):
                person = deepcopy(parent)
            else:
                person = _Person(Cues(self.card, self._options.threshold, self._quiet_until))
            person.idle = 0 if seen.hand or seen.amount else person.idle + 1
            if seen.hand:
                person.hand, person.hand_id = seen.hand.centre, seen.hand.id
                person.hand_seen = moment.time
                person.hand_moved = moment.time if seen.hand.is_moving else person.hand_moved
            self._persons[seen.person] = person
        return list(zip(moment.people, self._persons.values(), strict=True))

    def _conclude(self, moment: Moment, judged: list[tuple[Sighting, _Person, Tensor]]) -> Decision:
        time, (width, height) = moment.time, moment.size
        self._fired = {
            who: fired
            for who, fired in self._fired.items()
            if time - fired.detection.end_s < ECHO_S
        }
        detections = []
        for (seen, _), person, answer in judged:
            if not (found := person.cues.step(time, answer, seen.amount, person.hand_moved)):
                continue
            hand_id = None
            if person.hand and time - person.hand_seen < RECENT_HAND_S:
                x, y = self._view.as_sent(person.hand[0] / width, person.hand[1] / height)
                place = Position(x=round(min(1, max(0, x)), 4), y=round(min(1, max(0, y)), 4))
                found, hand_id = found._replace(hand=place), person.hand_id
            fired = _Fired(found, seen.focus, hand_id)
            echo = any(fired.echoes(f) for who, f in self._fired.items() if who != seen.person)
            self._fired[seen.person] = fired
            if found.label in self._wanted and not echo:
                detections.append(found)
        assert self._at_rest is not None
        likeliest = min(
            (answer for *_, answer in judged), key=lambda a: a[0], default=self._at_rest
        )
        hands = tuple(
            TrackedHand(number, np.stack(self._view.as_sent(*(points[:, :2] / moment.size).T), 1))
            for number, points in moment.hands
        )
        return Decision(time, likeliest[:-2], tuple(detections), hands)
