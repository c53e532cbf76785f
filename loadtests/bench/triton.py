"""Clips a second through the gateway and Triton, against calling the same Triton directly."""

import io
from collections.abc import Iterator

from tritonclient import grpc as tritonclient

from gestured.cards import Card
from gestured.inputs.clips import open_clip
from gestured.repository import CARD_FILE, find_release
from loadtests.bench import Figure, materials
from loadtests.bench.measuring import Ask, over_http, side_by_side
from loadtests.processes import Gateway, Triton


def _direct(address: str, card: Card) -> Ask:
    client = tritonclient.InferenceServerClient(address)

    def ask(data: bytes) -> str:
        with open_clip(io.BytesIO(data), card.input) as clip:
            frames, order = clip.window()
        tensor = tritonclient.InferInput("frames", [len(order), *frames.shape[1:]], "UINT8")
        tensor.set_data_from_numpy(frames[order])
        return card.labels[
            int(client.infer(card.name, [tensor]).as_numpy("probabilities").argmax())
        ]

    return ask


def run() -> Iterator[Figure]:
    models = materials.models("fp32")
    with Triton(models) as triton, Gateway("--triton", triton.grpc) as gateway:
        for name in (materials.PAPER, "cabin"):
            card = Card.model_validate_json((find_release(name, models) / CARD_FILE).read_bytes())
            contenders = {
                "gateway + Triton": over_http(gateway.port, f"/v1/classify?model={name}"),
                "bare decoding + tritonclient": _direct(triton.grpc, card),
            }
            rates = side_by_side(contenders, materials.clips())
            ours, bare = rates.values()
            for (subject, rate), note in zip(
                rates.items(), (f"{ours / bare:.2f}x", ""), strict=True
            ):
                yield Figure(f"Clips through Triton, {name}", subject, rate, "clips/s", note)
