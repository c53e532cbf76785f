"""Uploaders and head units that check what they are told. `python -m loadtests.load` runs them."""

import random
import time
from collections.abc import Iterator
from typing import Any

import grpc
from grpc.experimental import gevent as grpc_gevent
from locust import FastHttpUser, User, between, events, task
from locust.env import Environment

from gestured.v1 import gestured_pb2 as pb
from gestured.v1.gestured_pb2_grpc import GestureServiceStub
from loadtests import footage

grpc_gevent.init_gevent()
CLIPS: dict[str, Any] = {label: footage.clip(label) for label in footage.SCRIPT}
DRIVE = footage.drive()


@events.init_command_line_parser.add_listener  # type: ignore[untyped-decorator]
def add_options(parser: Any) -> None:
    parser.add_argument("--grpc", default="127.0.0.1:50051", help="The gateway's gRPC address.")
    parser.add_argument("--key", default="", env_var="GESTURED_API_KEY", is_secret=True)
    parser.add_argument("--clip-ms", type=float, default=1000, help="Objective for a clip's p99.")
    parser.add_argument("--frame-ms", type=float, default=100, help="Objective for a frame's p99.")
    parser.add_argument("--failures", type=float, default=0.01, help="Objective for each kind.")


class Uploader(FastHttpUser):
    wait_time = between(0.2, 0.6)

    @task
    def classify(self) -> None:
        label, key = random.choice(list(CLIPS)), self.environment.parsed_options.key
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "video/mp4"}
        request: Any = self.client.post(
            "/v1/classify?model=cabin",
            CLIPS[label],
            headers=headers,
            name="clip",
            catch_response=True,
        )
        with request as response:
            if response.status_code == 200 and (answer := response.json()["label"]) != label:
                response.failure(f"{label} was called {answer}")


class HeadUnit(User):
    """Sends a drive at its camera's pace, timing every frame and checking the events."""

    wait_time = between(0, 0.2)

    def on_start(self) -> None:
        self._channel = grpc.insecure_channel(self.environment.parsed_options.grpc)

    def on_stop(self) -> None:
        self._channel.close()

    def _record(self, name: str, started: float, fault: str | None = None) -> None:
        self.environment.events.request.fire(
            request_type="gRPC",
            name=name,
            response_time=(time.monotonic() - started) * 1000,
            response_length=0,
            exception=fault and AssertionError(fault),
        )

    @task
    def recognise(self) -> None:
        started, sent, seen = time.monotonic(), dict[int, float](), []

        def requests() -> Iterator[pb.RecognizeRequest]:
            yield pb.RecognizeRequest(
                configuration=pb.Configuration(model="cabin", probabilities=True)
            )
            for index, data in enumerate(DRIVE.jpegs):
                sent[index] = started + index / footage.FPS
                time.sleep(max(0, sent[index] - time.monotonic()))
                yield pb.RecognizeRequest(
                    frame=pb.Frame(time_us=index * 10**6 // footage.FPS, data=data)
                )

        metadata = (("authorization", f"Bearer {self.environment.parsed_options.key}"),)
        try:
            for message in GestureServiceStub(self._channel).Recognize(requests(), 60, metadata):
                if message.HasField("probabilities"):
                    self._record(
                        "frame", sent.pop(round(message.probabilities.time_s * footage.FPS))
                    )
                elif message.HasField("event"):
                    seen.append(message.event.label)
        except grpc.RpcError as error:
            self._record("drive", started, error.code().name)
            return
        for moment in sent.values():
            self._record("frame", moment, "dropped")
        self._record("drive", started, None if seen == DRIVE.labels else f"the events were {seen}")


@events.quitting.add_listener  # type: ignore[untyped-decorator]
def judge(environment: Environment, **_: object) -> None:
    options: Any = environment.parsed_options
    objectives = {("clip", "POST"): options.clip_ms} if Uploader in environment.user_classes else {}
    if HeadUnit in environment.user_classes:
        objectives |= {("frame", "gRPC"): options.frame_ms, ("drive", "gRPC"): float("inf")}
    missed = (
        ["a scenario raised an error"]
        if environment.runner and environment.runner.exceptions
        else []
    )
    for (name, kind), limit_ms in objectives.items():
        entry = environment.stats.get(name, kind)
        if not entry.num_requests:
            missed.append(f"no {name} finished")
        elif entry.fail_ratio > options.failures:
            missed.append(f"{entry.fail_ratio:.1%} of {name}s failed")
        elif (p99 := entry.get_response_time_percentile(0.99)) > limit_ms:
            missed.append(f"a {name}'s p99 was {p99} ms, over {limit_ms:g}")
    print(f"Objectives missed: {'; '.join(missed)}." if missed else "Objectives met.")
    environment.process_exit_code = int(bool(missed))
