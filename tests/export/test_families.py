"""Every family goes along one path: train, evaluate, export, REST and gRPC streaming."""

import io
from contextlib import ExitStack

import httpx
import pytest

from gestured.client import Client, pb, sources
from gestured.inputs.clips import open_clip
from gestured.recognition import clips, jobs
from gestured_export import graphs
from gestured_export.release import export
from gestured_training.data.discover import find_recordings
from gestured_training.echoes import write_recordings
from gestured_training.evaluate import evaluate, open_model
from gestured_training.fit import Hardware
from gestured_training.recipe import load_recipe
from gestured_training.train import Plan, train
from loadtests import footage
from loadtests.processes import Gateway, Triton, wait_for
from tests.helpers import assert_config_matches_graph, of_kind

VIDEO = ["input.width=48", "input.height=48"]
FAMILIES = {
    "handformer-compact": [*VIDEO, "input.channels=[rgb, flow]", "model.depths=[1,1,1,1]"],
    "mme-p3d-compact": VIDEO,
    "ultrasound-lstm": [],
    "ultrasound-cnn": ["model.widths=[4, 4]", "model.dense=16"],
}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    models = tmp_path_factory.mktemp("serving") / "models"
    models.mkdir()
    with ExitStack() as stack:
        triton = stack.enter_context(Triton(models))
        embedded = stack.enter_context(Gateway("--models", models))
        yield models, embedded, stack.enter_context(Gateway("--triton", triton.grpc))


def make_data(folder, spec):
    if spec.probe:
        return write_recordings(folder, spec, people=2, takes=1)
    for label in ("push", "wave"):
        (folder / label).mkdir(parents=True)
        for seed in range(3):
            (folder / label / f"{seed}.mp4").write_bytes(footage.clip(label, seed))
    return folder


@pytest.mark.parametrize("name", FAMILIES)
def test_from_training_to_streaming(name, servers, tmp_path):
    models, embedded, on_triton = servers
    recipe = load_recipe(name, [*FAMILIES[name], "optimiser.epochs=3", "optimiser.batch_size=4"])
    data, run = make_data(tmp_path / "data", recipe.input), tmp_path / "run"
    train(Plan(recipe, run, Hardware(1, devices=1), data))
    export(run, name, models)
    export(run, f"{name}-script", models, "torchscript")
    for folder in models.glob(f"{name}.1.*"):
        assert_config_matches_graph(folder)
    for script in models.glob(f"{name}-script.*/1/model.pt"):
        assert '"cpu"' not in str(graphs.load(script).inlined_graph)

    recordings = find_recordings(data, tmp_path)
    (checkpoint, engine, card), release = (
        open_model(str(run), None, None),
        open_model(name, models, None),
    )
    scores = [
        evaluate(name, *pair, recordings, checkpoint.trained_clips).clips
        for pair in ((engine, card), release[1:])
    ]
    assert scores[0] == scores[1]
    path = recordings[0].path
    with open_clip(io.BytesIO(path.read_bytes()), card.input) as clip:
        expected = dict(zip(card.labels, jobs.run(engine, clips.classify(card, clip)), strict=True))

    def post(gateway, model):
        return httpx.post(
            f"{gateway.url}/v1/classify?model={model}", content=path.read_bytes(), timeout=60
        ).json()

    streamed = []
    for gateway, model in ((embedded, name), (on_triton, name), (on_triton, f"{name}-script")):
        found = wait_for(lambda: post(gateway, model).get("probabilities"), 90)  # noqa: B023
        assert found == pytest.approx(expected, abs=2e-3)
        with Client(gateway.grpc) as client:
            (offer,) = (offer for offer in client.models().models if offer.name == model)
            config = pb.Configuration(
                model=model, encoding=sources.encoding_for(offer), replay=True, probabilities=True
            )
            messages = list(client.recognize(sources.from_file(path, offer, pb.Crop()), config))
        assert not of_kind(messages, "event")
        streamed.append(list(of_kind(messages, "probabilities")[-1].values))
    assert streamed[1:] == [pytest.approx(streamed[0], abs=2e-3)] * 2
    if card.input.probe:
        assert streamed[0] == pytest.approx(list(expected.values()), abs=2e-3)
    assert "runs on Triton only" in post(embedded, f"{name}-script")["detail"]
