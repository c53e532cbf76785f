"""One contract for both engines, and what is particular to Triton."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from tritonclient import grpc as tritonclient

from gestured.engines.catalog import Catalog, open_engine
from gestured.errors import GesturedError, NotFoundError
from gestured.reference import Reference, pattern
from gestured.repository import REFERENCE_FILE, find_release, shipped_repository
from gestured.repository.publish import republish
from gestured.stages import stages_of
from loadtests.processes import Gateway, Triton
from tests.helpers import classify, cli


def test_lists_the_same_cards(either, catalog):
    assert either.cards() == catalog.cards()
    assert either.find().name == "hands"
    for wrong in (("nothing",), ("cabin", 99)):
        with pytest.raises(NotFoundError, match="There are: cabin"):
            either.find(*wrong)


@pytest.mark.parametrize("name", ["cabin", "signs"])
def test_gives_the_outputs_saved_at_export(either, name):
    saved = Reference.model_validate_json((find_release(name, None) / REFERENCE_FILE).read_text())
    assert Reference.measure(either.engine, either.find(name)).probabilities == pytest.approx(
        saved.probabilities, abs=1e-3
    )


def test_verify_checks_every_stage_of_a_model_that_tracks_hands(either, hands):
    saved = (find_release("hands", None) / REFERENCE_FILE).read_text()
    saved, found = Reference.model_validate_json(saved), Reference.measure(either.engine, hands)
    assert list(saved.stages) == list(stages_of(hands))
    assert saved.disagreement(found) is None
    for stage, values in found.stages.items():
        wrong = found.model_copy(update={"stages": found.stages | {stage: values[::-1]}})
        assert stage in saved.disagreement(wrong)


def test_a_row_does_not_depend_on_its_batch(either, cabin):
    frames = np.resize(
        pattern(cabin.input), (stages_of(cabin)["encoder"].max_batch, *cabin.input.frame_shape)
    )
    together = either.engine.run(cabin, "encoder", frames)
    assert (together.dtype, together.shape[1:]) == (np.float16, cabin.feature_shape)
    assert np.allclose(together[5], either.engine.run(cabin, "encoder", frames[5:6])[0], atol=1e-2)


def test_a_release_that_is_gone_is_unavailable(either, cabin):
    with pytest.raises(GesturedError) as caught:
        either.engine.run(cabin.model_copy(update={"version": 99}), "encoder", pattern(cabin.input))
    assert caught.value.http_status == 503


def test_a_stock_client_can_call_the_ensemble(triton, catalog, cabin):
    frames = tritonclient.InferInput("frames", list(pattern(cabin.input).shape), "UINT8")
    frames.set_data_from_numpy(pattern(cabin.input))
    with tritonclient.InferenceServerClient(triton.grpc) as client:
        found = client.infer("cabin", [frames]).as_numpy("probabilities")[0]
    assert found == pytest.approx(Reference.measure(catalog.engine, cabin).probabilities, abs=1e-3)


def test_triton_batches_concurrent_requests(triton, cabin):
    def counts():
        with tritonclient.InferenceServerClient(triton.grpc) as client:
            stats = client.get_inference_statistics(f"cabin.{cabin.version}.encoder").model_stats[0]
        return np.array([stats.inference_stats.success.count, stats.execution_count])

    with (
        Gateway("--triton", triton.grpc, "--workers", 12) as gateway,
        ThreadPoolExecutor(12) as pool,
    ):
        before = counts()
        answers = list(
            pool.map(
                lambda _: classify(gateway, params={"model": "cabin"}).json()["label"], range(96)
            )
        )
    requests, executions = counts() - before
    assert answers == ["wave"] * 96
    assert executions < requests == 96


def test_verify_passes_fp16_graphs_and_catches_wrong_weights(tmp_path):
    models = shutil.copytree(
        shipped_repository(), tmp_path / "m", ignore=shutil.ignore_patterns("signs*", "hands*")
    )
    old, new = republish("cabin", models, 1)
    graph = onnx.load(path := models / new.part("head") / "1" / "model.fp16.onnx")
    largest = max(graph.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    largest.raw_data = bytes(len(largest.raw_data))
    onnx.save(graph, path)
    with Triton(models, "--model-config-name=gpu") as triton:
        printed = cli("verify", "--triton", triton.grpc, ok=False).stdout
    assert f"cabin version {old.version}: ok" in printed
    assert f"cabin version {new.version}: FAILED" in printed
    assert "encoder: 1 x model.fp16.onnx on CPU" in printed


def test_a_new_release_waits_to_be_promoted(tmp_path):
    models = shutil.copytree(shipped_repository(), tmp_path / "m")
    catalog = Catalog(open_engine(None, models), promote_after_s=0.2)
    catalog.refresh()
    old, new = republish("cabin", models, 1)
    catalog.refresh()
    assert (catalog.find("cabin").version, catalog.find("cabin", new.version).version) == (
        old.version,
        new.version,
    )
    time.sleep(0.25)
    catalog.refresh()
    assert catalog.find("cabin").version == new.version
