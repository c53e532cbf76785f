"""The watcher and the judge of a model that tracks hands. Each person in view is judged apart."""

import math
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gestured.cards import Card
from gestured.engines import Tensor
from gestured.inputs.pictures import Picture
from gestured.inputs.steps import Step, Stepper
from gestured.recognition.cues import SETTLE_S, Cues
from gestured.recognition.decisions import (
    Decision,
    Detection,
    Options,
    Position,
    Reason,
    TrackedHand,
)
from gestured.recognition.jobs import Call, Job, stack_windows
from gestured.recognition.people import Moment, People
from gestured.stages import HEAD
from gestured.tracking.geometry import Square
from gestured.tracking.observer import Observation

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


class _Fired(NamedTuple):
    detection: Detection
    focus: Square
    hand_id: int | None

    def echoes(self, earlier: _Fired) -> bool:
        one, other = self.focus, earlier.focus
        return (
            self.detection.label == earlier.detection.label
            and (None in (self.hand_id, earlier.hand_id) or self.hand_id == earlier.hand_id)
            and math.dist(one[:2], other[:2]) < ECHO_SIDES * max(one.side, other.side)
        )


class Look(NamedTuple):
    moment: Moment
    answers: dict[int, Tensor]
    """The head's row for each person who is not idle."""
    at_rest: Tensor
    """Its row for nobody."""


class HandsWatcher:
    def __init__(self, card: Card) -> None:
        self._card = card
        self._stepper, self._people = Stepper(card.input.fps), People(card, card.input.frames)
        self._pending: list[Step] = []
        self._idle: dict[int, int] = {}
        self._at_rest: Tensor | None = None

    def wants(self, time: float) -> bool:
        return self._stepper.wants(time)

    def interrupt(self) -> None:
        self._stepper.interrupt()

    def add(self, picture: Picture, time: float, aspect: float) -> None:
        if step := self._stepper.take(picture, time):
            self._pending.append(step)

    def look(self) -> Job[list[Look]]:
        steps, self._pending = self._pending, []
        if not (moments := (yield from self._people.follow(steps))):
            return []
        if self._at_rest is None:
            empty = stack_windows([self._people.window(())])
            self._at_rest = (yield Call(self._card, HEAD, empty))[0].copy()
        asked = list(map(self._active, moments))
        windows = [self._people.window(rows) for people in asked for rows in people.values()]
        answers = iter((yield Call(self._card, HEAD, stack_windows(windows))) if windows else ())
        return [
            Look(moment, {person: next(answers) for person in people}, self._at_rest)
            for moment, people in zip(moments, asked, strict=True)
        ]

    def _active(self, moment: Moment) -> dict[int, tuple[Tensor, ...]]:
        before, self._idle = {} if moment.restarts else self._idle, {}
        for seen, _ in moment.people:
            idle = before.get(seen.person, before.get(seen.parent or 0, IDLE_STEPS))
            self._idle[seen.person] = 0 if seen.hand or seen.amount else idle + 1
        return {
            one.person: rows for one, rows in moment.people if self._idle[one.person] < IDLE_STEPS
        }


class HandsJudge:
    def __init__(self, card: Card, options: Options, resumed: bool) -> None:
        self._card, self._threshold, self._view = card, options.threshold, options.view
        self._wanted = set(options.labels or card.labels)
        self._persons: dict[int, _Person] = {}
        self._fired: dict[int, _Fired] = {}
        self._has_past, self._quiet_until = resumed, -math.inf
        self.restarts = 0

    def judge(self, steps: list[Look]) -> Job[list[Decision]]:
        yield from ()  # it needs no network
        return list(map(self._conclude, steps))

    def _update(self, moment: Moment) -> None:
        if moment.restarts:
            self._persons, self._fired = {}, {}
            if self._has_past:
                self.restarts += 1
                self._quiet_until = moment.time + SETTLE_S
        self._has_past = True
        self._fired = {
            who: fired
            for who, fired in self._fired.items()
            if moment.time - fired.detection.end_s < ECHO_S
        }
        # Those who split off take a copy before anyone is changed.
        self._persons = {
            seen.person: self._persons.get(seen.person)
            or deepcopy(self._persons.get(seen.parent or 0))
            or _Person(Cues(self._card, self._threshold, self._quiet_until))
            for seen, _ in moment.people
        }
        for (seen, _), person in zip(moment.people, self._persons.values(), strict=True):
            if seen.hand:
                person.hand, person.hand_id = seen.hand.centre, seen.hand.id
                person.hand_seen = moment.time
                person.hand_moved = moment.time if seen.hand.is_moving else person.hand_moved

    def _spot(
        self, moment: Moment, seen: Observation, answer: Tensor
    ) -> tuple[Detection | None, Reason]:
        person, time, (width, height) = self._persons[seen.person], moment.time, moment.size
        if not (found := person.cues.step(time, answer, seen.amount, person.hand_moved)):
            return None, person.cues.reason
        hand_id = None
        if person.hand and time - person.hand_seen < RECENT_HAND_S:
            x, y = self._view.as_sent(person.hand[0] / width, person.hand[1] / height)
            place = Position(x=round(min(1, max(0, x)), 4), y=round(min(1, max(0, y)), 4))
            found, hand_id = found._replace(hand=place), person.hand_id
        self._fired[seen.person] = fired = _Fired(found, seen.focus, hand_id)
        if any(fired.echoes(other) for who, other in self._fired.items() if who != seen.person):
            return None, Reason.ECHO
        return (found, Reason.FIRED) if found.label in self._wanted else (None, Reason.UNWANTED)

    def _conclude(self, look: Look) -> Decision:
        moment, answers, at_rest = look
        self._update(moment)
        spotted = {
            seen.person: self._spot(moment, seen, answers[seen.person])
            for seen, _ in moment.people
            if seen.person in answers
        }
        detections = tuple(found for found, _ in spotted.values() if found)
        hands = tuple(
            TrackedHand(number, np.stack(self._view.as_sent(*(points[:, :2] / moment.size).T), 1))
            for number, points in moment.hands
        )
        if not answers:
            return Decision(moment.time, at_rest[:-2], (), hands, Reason.NO_MOVEMENT)
        who = min(answers, key=lambda person: answers[person][0])
        return Decision(moment.time, answers[who][:-2], detections, hands, spotted[who][1])
