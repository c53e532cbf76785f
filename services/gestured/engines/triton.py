"""The exported graphs on a Triton server, over gRPC. Triton batches concurrent calls."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import grpc
import numpy as np
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import np_to_triton_dtype, triton_to_np_dtype

from gestured.cards import Card
from gestured.engines import Tensor
from gestured.errors import EngineError, GesturedError, UnavailableError
from gestured.repository import (
    CARD_PARAMETER,
    INPUT,
    Release,
    parse_card,
    releases_among,
    triton_model,
)
from gestured.stages import stages_of

INFER_TIMEOUT_S, CONTROL_TIMEOUT_S = 30, 2
NO_TRACKER = (
    "Triton has not loaded the hand tracker: run `gestured tracker --triton-repository FOLDER`, "
    "and give Triton that folder as a second --model-repository"
)
CHANNEL_OPTIONS = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    # The default back-off grows to two minutes, long after a restarted Triton is ready.
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
    # A name with several addresses is several Tritons.
    ("grpc.lb_policy_name", "round_robin"),
]


_PASSING = "UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED", "RESOURCE_EXHAUSTED"
REDIAL_S = 2


@contextmanager
def _calling() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        status = error.code().name
        said = f"{status}: {error.details()!s:.300}"
        if status == "NOT_FOUND":
            raise UnavailableError(
                f"Triton lacks a model ({said}).", "model_unavailable"
            ) from error
        if status in _PASSING:
            raise UnavailableError(
                f"Triton is unavailable ({said}).", "engine_unavailable"
            ) from error
        raise EngineError(f"Triton failed ({said}).") from error
    except ValueError as error:  # how gRPC says that the channel was closed under a call
        raise UnavailableError("Triton is unavailable.", "engine_unavailable") from error


class TritonEngine:
    def __init__(self, address: str) -> None:
        self._address = address
        self._cards: dict[Release, Card] = {}
        """Releases never change, so each card is asked for once."""
        self._padded: dict[str, bool] = {}
        self._reasons: dict[str, str] = {}
        self._dial()

    def _dial(self) -> None:
        self._channel = grpc.insecure_channel(self._address, CHANNEL_OPTIONS)
        self.stub = service_pb2_grpc.GRPCInferenceServiceStub(self._channel)
        self._dialled = time.monotonic()

    def config(self, model: str) -> Any:
        with _calling():
            request = service_pb2.ModelConfigRequest(name=model)
            return self.stub.ModelConfig(request, timeout=CONTROL_TIMEOUT_S).config

    def _index(self) -> Any:
        with _calling():
            try:
                request = service_pb2.RepositoryIndexRequest()
                return self.stub.RepositoryIndex(request, timeout=CONTROL_TIMEOUT_S).models
            except grpc.RpcError as error:
                # After failing to resolve a name, a channel waits for up to two minutes, and no
                # option changes that. A new one tries at once.
                unreachable = error.code() == grpc.StatusCode.UNAVAILABLE
                if unreachable and time.monotonic() - self._dialled > REDIAL_S:
                    old = self._channel
                    self._dial()
                    old.close()
                raise

    def list_releases(self) -> dict[Release, Card | str]:
        models = self._index()
        ready = {model.name for model in models if model.state == "READY"}
        known = {model.name for model in models if model.reason != "unloaded"}
        self._reasons = {model.name: model.reason for model in models}
        self._padded = {name: pads for name, pads in self._padded.items() if name in ready}
        found = {release: self._card(release, ready) for release in releases_among(known)}
        self._cards = {release: card for release, card in found.items() if isinstance(card, Card)}
        return found

    def _card(self, release: Release, ready: set[str]) -> Card | str:
        if release.head not in ready:
            return self._not_loaded(release.head)
        if not (card := self._cards.get(release)):
            try:
                parameters = self.config(release.head).parameters
            except GesturedError as error:
                if not self._cards:  # passing it over would serve the release before it
                    raise
                return error.detail
            try:
                card = parse_card(parameters[CARD_PARAMETER].string_value, release)
            except UnavailableError as error:
                return error.detail
        for name, stage in stages_of(card).items():
            if triton_model(card, name) not in ready:
                is_absent = stage.shared and triton_model(card, name) not in self._reasons
                return NO_TRACKER if is_absent else self._not_loaded(triton_model(card, name))
        return card

    def _not_loaded(self, model: str) -> str:
        reason = self._reasons.get(model)
        return f"Triton has not loaded {model}" + (f" ({reason:.300})" if reason else "")

    def _wants_padding(self, model: str) -> bool:
        if (padded := self._padded.get(model)) is None:
            config = self.config(model)
            on_gpu = any(group.kind == group.KIND_GPU for group in config.instance_group)
            # Triton makes the largest size the preferred one if a config names none.
            has_sizes = len(config.dynamic_batching.preferred_batch_size) > 1
            padded = self._padded[model] = on_gpu or has_sizes
        return padded

    def run(self, card: Card, stage: str, batch: Tensor) -> Tensor:
        model, rows = triton_model(card, stage), len(batch)
        size = rows
        if self._wants_padding(model):
            size = next(size for size in stages_of(card)[stage].gpu_batches if size >= rows)
        request = service_pb2.ModelInferRequest(model_name=model)
        shape = size, *batch.shape[1:]
        request.inputs.add(name=INPUT, datatype=np_to_triton_dtype(batch.dtype), shape=shape)
        request.raw_input_contents.append(batch.tobytes().ljust(size * batch[0].nbytes, b"\0"))
        with _calling():
            response = self.stub.ModelInfer(request, timeout=INFER_TIMEOUT_S)
        output = response.outputs[0]
        values = np.frombuffer(response.raw_output_contents[0], triton_to_np_dtype(output.datatype))
        return values.reshape(tuple(output.shape))[:rows]

    def close(self) -> None:
        self._channel.close()
