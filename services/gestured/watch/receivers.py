"""Who is told of gestures. Each receiver has a thread, so a slow one holds up nothing else."""

import json
import os
import queue
import signal
import threading
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from gestured.errors import InvalidRequestError
from gestured.watch import urls
from gestured.watch.remarks import remark

FRESH_S = 2.0
"""From a gesture's end. After this, nobody expects it to do anything."""
MOST_WAITING, RETRY_S, ANSWER_S = 1000, 0.2, 10


class Gesture(NamedTuple):
    fields: dict[str, Any]
    expires: float

    @property
    def seconds_left(self) -> float:
        return self.expires - time.monotonic()


class UndeliveredError(Exception):
    """Its text says why, and holds no secret."""


class Receiver:
    def __init__(self, title: str) -> None:
        self._title = title
        self._waiting: queue.Queue[Gesture] = queue.Queue(MOST_WAITING)
        threading.Thread(target=self._work, daemon=True).start()

    def set_state(self, camera: str, gestures: Sequence[str] | None) -> None:
        """What a camera can report now, or None while it cannot."""

    def offer(self, gesture: Gesture) -> None:
        try:
            self._waiting.put_nowait(gesture)
        except queue.Full:
            self._drop(gesture, "too many are waiting")

    def _drop(self, gesture: Gesture, why: object) -> None:
        fields = gesture.fields
        remark(self._title, f"{fields['label']} from {fields['camera']} was not delivered: {why}")

    def _work(self) -> None:
        while True:
            gesture = self._waiting.get()
            try:
                if gesture.seconds_left <= 0:
                    raise UndeliveredError("it is too old to act on")
                self._deliver(gesture)
            except UndeliveredError as error:
                self._drop(gesture, error)
            except Exception as error:  # its text could hold the URL
                self._drop(gesture, type(error).__name__)
            self._waiting.task_done()

    def _deliver(self, gesture: Gesture) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Wait for what has been offered."""
        self._waiting.join()

    def close(self) -> None:
        """Say goodbye, briefly."""


class Printer(Receiver):
    def __init__(self, as_json: bool) -> None:
        super().__init__("standard output")
        self._as_json = as_json

    def _deliver(self, gesture: Gesture) -> None:
        plain = "{time}  {camera}  {label} ({confidence:.2f})".format_map(gesture.fields)
        try:
            print(json.dumps(gesture.fields) if self._as_json else plain, flush=True)
        except BrokenPipeError:
            os.kill(os.getpid(), signal.SIGTERM)


class Webhook(Receiver):
    def __init__(self, url: str) -> None:
        import httpx

        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            self._url = httpx.URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise InvalidRequestError("--webhook must be an http:// or https:// URL.")
        super().__init__(f"webhook at {urls.host_of(url)}")
        # An idle connection may have closed, and a request lost on it cannot safely be repeated.
        self._client = httpx.Client(limits=httpx.Limits(max_keepalive_connections=0))

    def _deliver(self, gesture: Gesture) -> None:
        import httpx

        fault = "it is too old to act on"
        while (left := gesture.seconds_left) > 0:
            timeout = httpx.Timeout(ANSWER_S, connect=left)
            try:
                with self._client.stream(
                    "POST", self._url, json=gesture.fields, timeout=timeout
                ) as response:
                    if not response.is_success:
                        raise UndeliveredError(f"the answer was {response.status_code}")
                return
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                # Nothing was sent, so another try cannot double the command.
                fault = f"it cannot be reached ({error})"
                time.sleep(RETRY_S)
        raise UndeliveredError(fault)
