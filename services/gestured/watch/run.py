"""A thread for each source, from its frames to the receivers."""

import os
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NoReturn

from gestured.backoff import pauses
from gestured.errors import GesturedError
from gestured.recognition.decisions import Detection
from gestured.store import Event
from gestured.watch.receivers import FRESH_S, Gesture, Printer, Receiver, Webhook
from gestured.watch.recognisers import Notice, Ready, Recogniser
from gestured.watch.remarks import Remarks, remark
from gestured.watch.sources import Source

MISTAKES = "INVALID_ARGUMENT", "UNAUTHENTICATED", "OUT_OF_RANGE"
"""Waiting will not cure these, unless the same thing has worked before."""


class Watcher:
    def __init__(
        self, source: Source, recogniser: Recogniser, receivers: Sequence[Receiver]
    ) -> None:
        self._source, self._recogniser, self._receivers = source, recogniser, receivers
        self._remarks, self._pauses = Remarks(source.name), pauses()
        self._ready: Ready | None = None
        self._events = 0

    def run(self) -> bool:
        """Returns when a file ends, or on a mistake. True if all went well."""
        source = self._source
        while True:
            source.wait_until_up()
            try:
                self._follow()
                if not source.live:
                    return True
            except GesturedError as error:
                # A file would repeat its gestures if it began again.
                hopeless = error.grpc_status in MISTAKES if not self._ready else not source.live
                if hopeless:
                    remark(source.name, error.detail)
                    return False
                unreachable = error.code == "unreachable"
                self._remarks.fault(
                    "no gateway answers" if unreachable else error.detail.rstrip(".")
                )
            except OSError as error:
                remark(source.name, str(error.strerror))
                return False
            for receiver in self._receivers:
                receiver.set_state(source.name, None)
            time.sleep(next(self._pauses))

    def _follow(self) -> None:
        for news in self._recogniser.follow(self._source):
            if isinstance(news, Ready):
                self._ready, self._pauses = news, pauses()
                self._remarks.well(f"watching with {news.model} version {news.version}")
                for receiver in self._receivers:
                    receiver.set_state(self._source.name, news.gestures)
            elif isinstance(news, Notice):
                remark(self._source.name, news.text)
            else:
                gesture = self._gesture(news)
                for receiver in self._receivers:
                    receiver.offer(gesture)

    def _gesture(self, detection: Detection) -> Gesture:
        assert self._ready
        self._events += 1
        age = self._source.age(detection.end_s)
        made = datetime.now(UTC) - timedelta(seconds=age)
        event = Event(sequence=self._events, **detection._asdict()).model_dump()
        fields = {
            "camera": self._source.name,
            "time": made.isoformat(timespec="milliseconds"),
            **{
                key: round(value, 4) if type(value) is float else value
                for key, value in event.items()
            },
            "model": self._ready.model,
            "version": self._ready.version,
        }
        return Gesture(fields, time.monotonic() - age + FRESH_S)


def watch_and_exit(
    sources: Sequence[Source],
    recogniser: Recogniser,
    as_json: bool,
    webhook: str | None,
    mqtt: str | None,
) -> NoReturn:
    receivers: list[Receiver] = [Printer(as_json)]
    if webhook:
        receivers.append(Webhook(webhook))
    if mqtt:
        from gestured.watch.mqtt import Mqtt

        receivers.append(Mqtt(mqtt, [source.name for source in sources]))
    ended: queue.SimpleQueue[tuple[Source, bool]] = queue.SimpleQueue()

    def watch(source: Source) -> None:
        try:
            ended.put((source, Watcher(source, recogniser, receivers).run()))
        except Exception:
            traceback.print_exc()
            ended.put((source, False))

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    failed = False
    try:
        for source in sources:
            threading.Thread(target=watch, args=(source,), daemon=True).start()
        for _ in sources:
            source, went_well = ended.get()
            failed |= not went_well
            if source.live:  # it is better to be restarted than to go on without a camera
                break
        for receiver in receivers:
            receiver.finish()
    except KeyboardInterrupt:
        pass
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    for receiver in receivers:
        receiver.close()
    sys.stderr.flush()
    # Threads may be inside FFmpeg or ONNX Runtime, which an orderly exit would unload.
    os._exit(failed)
