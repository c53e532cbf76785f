"""Telling the operator how things are going, once for each change."""

import sys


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
