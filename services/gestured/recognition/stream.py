"""A live recogniser. Its watcher runs the networks, and its judge turns their answers to events.

Only the judge knows the thresholds, so one watcher can serve several judges.
"""

from typing import Any, Protocol

from gestured.cards import Card
from gestured.inputs.pictures import Picture
from gestured.recognition.decisions import Decision, Options
from gestured.recognition.hands import HandsJudge, HandsWatcher
from gestured.recognition.jobs import Job
from gestured.recognition.windows import WindowJudge, WindowWatcher


class Watcher(Protocol):
    def wants(self, time: float) -> bool:
        """Whether a frame with this timestamp would be used, and so is worth decoding."""

    def interrupt(self) -> None:
        """Say that the next picture does not follow on, whatever its timestamp."""

    def add(self, picture: Picture, time: float, aspect: float) -> None: ...

    def look(self) -> Job[list[Any]]:
        """What the networks make of each step that was added since the last time."""


class Judge(Protocol):
    restarts: int

    def judge(self, steps: list[Any]) -> Job[list[Decision]]: ...


def open_watcher(card: Card) -> Watcher:
    return HandsWatcher(card) if card.input.patch else WindowWatcher(card)


def open_judge(card: Card, options: Options, resumed: bool = False) -> Judge:
    options.check(card)
    return (HandsJudge if card.input.patch else WindowJudge)(card, options, resumed)


class Recogniser:
    """`add` pictures in order, then `decide` on all that were added since the last time."""

    def __init__(self, card: Card, options: Options, resumed: bool = False) -> None:
        self.card, self._judge = card, open_judge(card, options, resumed)
        self._watcher = watcher = open_watcher(card)
        self.wants, self.interrupt, self.add = watcher.wants, watcher.interrupt, watcher.add

    @property
    def restarts(self) -> int:
        return self._judge.restarts

    def decide(self) -> Job[list[Decision]]:
        return (yield from self._judge.judge((yield from self._watcher.look())))
