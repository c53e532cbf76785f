"""Gestures over MQTT, as event entities that Home Assistant discovers."""

import hashlib
import json
import re
import threading
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, Self
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from gestured import __version__
from gestured.backoff import LONGEST_PAUSE_S
from gestured.errors import InvalidRequestError
from gestured.watch.receivers import Gesture, Receiver, UndeliveredError
from gestured.watch.remarks import Remarks

PORTS = {"mqtt": 1883, "mqtts": 8883}
KEEPALIVE_S, GOODBYE_S = 10, 1
DISCOVERY = "homeassistant/event/{}/config"


class Broker(NamedTuple):
    host: str
    port: int
    tls: bool
    user: str
    password: str
    prefix: str

    @classmethod
    def parse(cls, url: str) -> Self:
        try:
            parts = urlsplit(url)
            port, prefix = parts.port or PORTS[parts.scheme], unquote(parts.path).strip("/")
            if parts.scheme in PORTS and parts.hostname and not re.search("[+#@]", prefix):
                user, password = (unquote(text or "") for text in (parts.username, parts.password))
                secure = parts.scheme == "mqtts"
                return cls(parts.hostname, port, secure, user, password, prefix or "gestured")
        except ValueError, KeyError:
            pass
        raise InvalidRequestError(
            "--mqtt is mqtt[s]://USER:PASSWORD@HOST:PORT/PREFIX, where only the host is required. "
            "Percent-encode any / ? # or @ in the password."
        )


def slug(name: str) -> str:
    """A name as one level of a topic. Different names stay different."""
    safe = re.sub("[^A-Za-z0-9_-]+", "_", name)
    if safe == name:
        return name
    return f"{safe.strip('_')}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"


class _Connection:
    """One for each camera, because a connection can leave only one last will."""

    def __init__(self, broker: Broker, camera: str) -> None:
        self._camera, self._topic = camera, f"{broker.prefix}/{slug(camera)}"
        self._id = f"{slug(broker.prefix)}_{slug(camera)}"
        self._remarks = Remarks(f"MQTT broker at {broker.host}, for {camera}")
        self._gestures: Sequence[str] = ()
        self._online, self._answered = False, 0
        self._changed = threading.Condition()
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if broker.user:
            client.username_pw_set(broker.user, broker.password)
        if broker.tls:
            client.tls_set()
        client.will_set(f"{self._topic}/availability", "offline", retain=True)
        client.reconnect_delay_set(1, LONGEST_PAUSE_S)
        client.on_connect, client.on_unsubscribe = self._on_connect, self._on_answer
        client.on_connect_fail = lambda *_: self._remarks.fault("it cannot be reached")
        client.connect_async(broker.host, broker.port, KEEPALIVE_S)
        client.loop_start()

    def _on_connect(self, _client: Client, _data: Any, _flags: Any, reason: Any, _: Any) -> None:
        if reason.is_failure:
            self._remarks.fault(f"it refused the connection ({reason})")
            return
        self._remarks.well("connected")
        self._announce()  # a restarted broker may have forgotten

    def _on_answer(self, _client: Client, _data: Any, request: int, *_: Any) -> None:
        with self._changed:
            self._answered = request
            self._changed.notify_all()

    def set_state(self, gestures: Sequence[str] | None) -> None:
        self._gestures, self._online = gestures or self._gestures, gestures is not None
        self._announce()

    def _announce(self) -> None:
        with self._changed:
            if self._gestures:
                config = {
                    "name": "Gesture",
                    "unique_id": self._id,
                    "state_topic": f"{self._topic}/gesture",
                    "event_types": self._gestures,
                    "availability_topic": f"{self._topic}/availability",
                    "device": {"identifiers": [self._id], "name": self._camera},
                    "origin": {"name": "gestured", "sw_version": __version__},
                }
                self._client.publish(DISCOVERY.format(self._id), json.dumps(config), retain=True)
            state = "online" if self._online else "offline"
            self._client.publish(f"{self._topic}/availability", state, retain=True)
            self._changed.notify_all()

    def _is_listening(self, seconds: float) -> bool:
        """Whether the broker answers in time. It answers even an idle unsubscription."""
        deadline = time.monotonic() + seconds
        with self._changed:
            if not self._changed.wait_for(self._client.is_connected, seconds):
                return False
            _, request = self._client.unsubscribe(self._topic)
            left = deadline - time.monotonic()
            return self._changed.wait_for(lambda: self._answered == request, left)

    def send(self, gesture: Gesture) -> None:
        # A stalled broker would take it from the socket, and pass it on, whenever it woke. For the
        # same reason it goes at QoS 0, which is neither sent again nor kept for absent subscribers.
        if not self._is_listening(gesture.seconds_left):
            raise UndeliveredError("the broker did not answer in time")
        payload = json.dumps({"event_type": gesture.fields["label"], **gesture.fields})
        self._client.publish(f"{self._topic}/gesture", payload)

    def close(self) -> None:
        """The will says `offline`. This only makes sure that all before it has been read."""
        self.set_state(None)
        if self._client.is_connected():
            self._is_listening(GOODBYE_S)


class Mqtt(Receiver):
    def __init__(self, url: str, cameras: Sequence[str]) -> None:
        broker = Broker.parse(url)
        super().__init__(f"MQTT broker at {broker.host}")
        self._connections = {camera: _Connection(broker, camera) for camera in cameras}

    def set_state(self, camera: str, gestures: Sequence[str] | None) -> None:
        self._connections[camera].set_state(gestures)

    def _deliver(self, gesture: Gesture) -> None:
        self._connections[gesture.fields["camera"]].send(gesture)

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()
