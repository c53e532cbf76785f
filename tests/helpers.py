import asyncio
import functools
import os
import queue
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import grpc
import httpx
import onnx
import pytest
from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import DataType, ModelConfig

from gestured.repository import Release, find_release
from gestured.repository.publish import next_release, republish, staging
from gestured.repository.rollout import trial_of
from gestured.v1 import gestured_pb2 as pb
from gestured.v1.gestured_pb2_grpc import GestureServiceStub
from loadtests import footage
from loadtests.processes import NO_TLS, ROOT, Triton

TOOLS = ROOT / ".cache" / "tools" / "bin"
SEARCH_PATH = os.pathsep.join((os.environ["PATH"], str(TOOLS), "/usr/sbin"))
OWN_CONNECTION = [("grpc.use_local_subchannel_pool", 1)]
SAMPLE = ROOT / "samples" / "swipe_left.mp4"


def need(program):
    found = shutil.which(program, path=SEARCH_PATH)
    return found or pytest.skip(f"{program} is not installed")


def real_data(relative):
    """Real video cannot be shipped, so its tests run only where it has been put."""
    path = Path(os.environ.get("GESTURED_TEST_DATA", ROOT.parent / "shared" / "data")) / relative
    return path.resolve() if path.exists() else pytest.skip(f"the test data has no {relative}")


def ffmpeg(*arguments):
    subprocess.run(
        [need("ffmpeg"), "-nostdin", "-y", "-v", "error", *map(str, arguments)], check=True
    )


def command(*arguments):
    return [sys.executable, "-m", "gestured", *map(str, arguments)]


def cli(*arguments, ok=True, **options):
    result = subprocess.run(command(*arguments), capture_output=True, text=True, **options)
    assert (result.returncode == 0) == ok, result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result


def in_loop(test):
    """Run an async test, then close those of its fixtures that need the same loop."""

    async def run(**fixtures):
        try:
            await test(**fixtures)
        finally:
            for fixture in fixtures.values():
                if hasattr(fixture, "aclose"):
                    await fixture.aclose()

    return functools.wraps(test)(lambda **fixtures: asyncio.run(run(**fixtures)))


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def classify(gateway, label="wave", **options):
    return httpx.post(
        f"{gateway.url}/v1/classify",
        content=footage.clip(label),
        timeout=60,
        verify=NO_TLS,
        **options,
    )


def begin_upload(gateway, length, body=b"", framing="Content-Length"):
    connection = socket.create_connection(("127.0.0.1", gateway.port), 20)
    connection.sendall(
        f"POST /v1/classify HTTP/1.1\r\nHost: localhost\r\n{framing}: {length}\r\n\r\n".encode()
        + body
    )
    return connection


def frames(payloads, start=0, **size):
    return [
        pb.Frame(time_us=(start + index) * 10**6 // footage.FPS, data=data, **size)
        for index, data in enumerate(payloads)
    ]


def of_kind(messages, kind):
    return [getattr(message, kind) for message in messages if message.HasField(kind)]


def labels(messages):
    return [event.label for event in of_kind(messages, "event")]


def assert_config_matches_graph(folder):
    """NVIDIA's native backend refuses a model whose config and graph differ; ours does not look."""
    for path in folder.rglob("*.pbtxt"):
        config = text_format.Parse(path.read_text(), ModelConfig())
        graph = onnx.load(folder / "1" / (config.default_model_filename or "model.onnx")).graph
        for declared, actual in zip(
            [*config.input, *config.output], [*graph.input, *graph.output], strict=True
        ):
            tensor = actual.type.tensor_type
            kind = onnx.TensorProto.DataType.Name(tensor.elem_type)
            assert DataType.Name(declared.data_type) == "TYPE_" + {
                "FLOAT": "FP32",
                "FLOAT16": "FP16",
            }.get(kind, kind)
            batch = [-1] if config.max_batch_size else []
            assert (actual.name, [d.dim_value or -1 for d in tensor.shape.dim]) == (
                declared.name,
                [*batch, *declared.dims],
            )
        assert all(not group.gpus for group in config.instance_group)


class Counting:
    """An engine that notes the size of each batch."""

    def __init__(self, engine):
        self._engine, self.batches = engine, defaultdict(list)

    def run(self, card, stage, batch):
        self.batches[stage].append(len(batch))
        return self._engine.run(card, stage, batch)


class Call:
    """A bare Recognize call, with none of the client's help."""

    def __init__(self, address, key=None, **config):
        self._channel, self._outgoing = (
            grpc.insecure_channel(address, OWN_CONNECTION),
            queue.Queue(),
        )
        self._outgoing.put(pb.RecognizeRequest(configuration=pb.Configuration(**config)))
        self.call = GestureServiceStub(self._channel).Recognize(
            iter(self._outgoing.get, None), 90, (("authorization", f"Bearer {key}"),)
        )

    def send(self, frames):
        for frame in frames:
            self._outgoing.put(pb.RecognizeRequest(frame=frame))

    def send_raw(self, request):
        self._outgoing.put(request)

    def until(self, kind):
        return next(getattr(message, kind) for message in self.call if message.HasField(kind))

    def finish(self):
        self._outgoing.put(None)
        return list(self.call)

    def failure(self):
        """The status and the service's code that the call ends with."""
        with pytest.raises(grpc.RpcError) as caught:
            list(self.call)
        return caught.value.code().name, dict(caught.value.trailing_metadata()).get("gestured-code")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._outgoing.put(None)
        self._channel.close()


class Background:
    """Repeats an action on some threads, and keeps what it returns or raises."""

    def __init__(self, action, threads=2, pause=0.02):
        self.results, self._stop = [], threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=(action, pause)) for _ in range(threads)
        ]

    def _repeat(self, action, pause):
        deadline = time.monotonic() + 120
        while not self._stop.wait(pause) and time.monotonic() < deadline:
            try:
                self.results.append(action())
            except Exception as error:
                self.results.append(error)

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self.results

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()


class Car:
    """A head unit that repeats one swipe at its camera's pace, through the real client."""

    def __init__(self, client, **config):
        self.messages, self.error, self._stop = [], None, threading.Event()
        self._thread = threading.Thread(target=self._run, args=(client, pb.Configuration(**config)))

    def _camera(self):
        jpegs, started = footage.drive(("swipe_left",)).jpegs, time.monotonic()
        for index in range(120 * footage.FPS):
            if self._stop.wait(max(0, started + index / footage.FPS - time.monotonic())):
                return
            yield frames([jpegs[index % len(jpegs)]], index)[0]

    def _run(self, client, config):
        try:
            for message in client.recognize(self._camera(), config, patience_s=20):
                self.messages.append(message)
        except Exception as error:
            self.error = error

    def all(self, kind):
        return of_kind(list(self.messages), kind)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        assert self.error is None


def publish_again(name, models, version=1, share=100):
    """As an export of the same weights would, but at once. Returns the release and its copy."""
    from gestured_training.checkpoints import Checkpoint

    head, new = find_release(f"{name}.{version}", models), next_release(name, models)
    with staging(models) as stage:
        republish(stage, models, head, trial_of(share, new.version))
    checkpoint = Checkpoint.load(head)
    card = checkpoint.card.model_copy(update={"version": new.version})
    replace(checkpoint, card=card).save(models / new.head)
    return Release(name, version), new


def triton_with_gpu_configs(models):
    """Their graphs and batch sizes, on the CPU."""
    for config in models.glob("*/configs/gpu.pbtxt"):
        config.with_name("test.pbtxt").write_text(
            config.read_text().replace("KIND_GPU", "KIND_CPU")
        )
    return Triton(models, "--model-config-name=test")
