"""Trying again for ever, and saying so once."""

import random
import sys
from collections.abc import Iterator

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.25, 4


def pauses() -> Iterator[float]:
    pause = FIRST_PAUSE_S
    while True:
        yield pause * random.uniform(0.5, 1)
        pause = min(2 * pause, LONGEST_PAUSE_S)


def remark(subject: str, text: str) -> None:
    sys.stderr.write(f"gestured: {subject}: {text}\n")


class Remarks:
    """Reports changes in how one thing is doing."""

    def __init__(self, subject: str) -> None:
        self._subject, self._last = subject, ""

    def well(self, text: str) -> None:
        if text != self._last:
            self._last = text
            remark(self._subject, text)

    def fault(self, text: str) -> None:
        self.well(f"{text}; trying again")
