"""One contract for both engines, and what is particular to Triton."""

import json
import re
import shutil
import socketserver
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np
import onnx
import pytest
from tritonclient import grpc as tritonclient
from tritonclient.grpc import service_pb2

from gestured.engines import embedded
from gestured.engines.catalog import Catalog, open_engine
from gestured.errors import GesturedError, NotFoundError, UnavailableError
from gestured.reference import Reference, pattern
from gestured.repository import REFERENCE_FILE, find_release, shipped_repository
from gestured.stages import stages_of
from loadtests.processes import Gateway, Triton
from tests.helpers import classify, cli, publish_again, triton_with_gpu_configs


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


def test_verify_catches_wrong_weights_and_gpu_graphs_on_a_cpu(tmp_path):
    models = shutil.copytree(
        shipped_repository(), tmp_path / "m", ignore=shutil.ignore_patterns("signs*", "hands*")
    )
    old, new = publish_again("cabin", models, 1)
    graph = onnx.load(path := models / new.part("head") / "1" / "model.fp16.onnx")
    largest = max(graph.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    largest.raw_data = bytes(len(largest.raw_data))
    onnx.save(graph, path)
    with triton_with_gpu_configs(models) as triton:
        printed = cli("verify", "--triton", triton.grpc, ok=False).stdout
    faults = dict(re.findall(r"cabin version (\d): FAILED, (.*)", printed))
    assert faults[str(old.version)].startswith("its encoder runs on the CPU")
    assert faults[str(new.version)].startswith("its log-probabilities differ")
    assert "encoder: 1 x model.fp16.onnx on CPU" in printed


def test_a_new_release_waits_to_be_promoted(tmp_path, monkeypatch):
    models = shutil.copytree(shipped_repository(), tmp_path / "m")
    catalog = Catalog(open_engine(None, models), promote_after_s=1000)
    catalog.refresh()
    old, new = publish_again("cabin", models, 1)
    catalog.refresh()
    assert (catalog.find("cabin").version, catalog.find("cabin", new.version).version) == (
        old.version,
        new.version,
    )
    later = time.monotonic() + 1001
    monkeypatch.setattr(time, "monotonic", lambda: later)
    catalog.refresh()
    assert catalog.find("cabin").version == new.version


def test_one_failed_config_call_does_not_bring_back_the_release_before(tmp_path, monkeypatch):
    models = shutil.copytree(
        shipped_repository(), tmp_path / "m", ignore=shutil.ignore_patterns("signs*", "hands*")
    )
    _, new = publish_again("cabin", models, 1)

    def fail(_):
        raise UnavailableError("No answer.")

    with Triton(models) as triton, closing(open_engine(triton.grpc, None)) as engine:
        catalog = Catalog(engine, promote_after_s=1000)
        for failing in (True, False, True, False):
            with monkeypatch.context() as patch:
                if failing:
                    patch.setattr(engine, "config", fail)
                catalog.refresh()
            assert catalog.fault or catalog.find().version == new.version
        assert catalog.fault is None


def test_an_old_release_stays_loaded_while_it_is_used(tmp_path, monkeypatch):
    models = shutil.copytree(
        shipped_repository(), tmp_path / "m", ignore=shutil.ignore_patterns("signs*", "hands*")
    )
    opened, open_graph = [], embedded.open_graph
    monkeypatch.setattr(
        embedded, "open_graph", lambda path: opened.append(path) or open_graph(path)
    )
    catalog = Catalog(open_engine(None, models))
    for _ in range(6):
        catalog.refresh()
        first = catalog.find("cabin", 1)
        catalog.engine.run(first, "encoder", pattern(first.input)[:1])
        publish_again("cabin", models, 1)
    assert len(opened) == len(set(opened))


def test_the_default_model_does_not_change_when_another_is_added(tmp_path):
    def add(name, year):
        for part in ("encoder", "head"):
            shutil.copytree(shipped_repository() / f"cabin.1.{part}", tmp_path / f"{name}.1.{part}")
        card = json.loads((path := tmp_path / f"{name}.1.head" / "card.json").read_text())
        dated = {"created": f"{year}-01-01T00:00:00Z"} if year else {}
        path.write_text(json.dumps(card | dated | {"name": name}))

    running = Catalog(open_engine(None, tmp_path))
    for name, year in (("mine", None), ("another", 2031), ("third", 2032)):
        add(name, year)
        for catalog in (running, Catalog(open_engine(None, tmp_path))):
            catalog.refresh()
            assert catalog.find().name == "mine"


def test_a_mistyped_default_model_is_not_ready():
    with Gateway("--default-model", "cabni") as gateway:
        assert httpx.get(f"{gateway.url}/readyz").status_code == 503
        assert "cabni" in gateway.log
        problem = classify(gateway).json()
        assert (problem["status"], "cabni" in problem["detail"]) == (503, True)


def test_a_call_that_triton_refuses_keeps_its_message_and_is_not_retried(triton, cabin):
    with closing(open_engine(triton.grpc, None)) as engine, pytest.raises(GesturedError) as caught:
        engine.run(cabin, "encoder", np.zeros((1, 2, 2, 3), np.uint8))
    assert (caught.value.code, caught.value.retry_after_s) == ("engine_error", None)
    assert "unexpected shape" in caught.value.detail


def test_a_name_that_does_not_resolve_is_looked_up_again_at_once(triton, monkeypatch):
    """gRPC's own resolver would ask twice in these ten tries, and ever more rarely after."""
    exists, asked = threading.Event(), []

    class Dns(socketserver.BaseRequestHandler):
        def handle(self):
            query, udp = self.request
            question = query[12 : query.index(0, 12) + 5]
            address = exists.is_set() and question[-4:-2] == b"\0\1"
            asked.append(question[-4:-2])
            record = bytes.fromhex("c00c 0001 0001 00000000 0004 7f000001") * address
            flags = 0x8180 if exists.is_set() else 0x8183
            header = query[:2] + struct.pack(">5H", flags, 1, address, 0, 0)
            udp.sendto(header + question + record, self.client_address)

    monkeypatch.setattr("gestured.engines.triton.REDIAL_S", 0)
    with socketserver.UDPServer(("127.0.0.1", 0), Dns) as dns:
        threading.Thread(target=dns.serve_forever, daemon=True).start()
        address = f"dns://127.0.0.1:{dns.server_address[1]}/triton.test.:{triton.port}"
        with closing(open_engine(address, None)) as engine:
            catalog = Catalog(engine)
            for _ in range(10):
                catalog.refresh()
            assert catalog.fault
            assert asked.count(b"\0\1") >= 10
            exists.set()
            catalog.refresh()
            assert catalog.fault is None
        dns.shutdown()


def test_the_first_int8_calls_can_come_at_once():
    code = f"""
import threading, numpy as np
from pathlib import Path
from gestured.engines.int8 import Int8Graph
graph = Int8Graph(Path({str(shipped_repository() / "cabin.1.encoder/1/model.onnx")!r}), 4)
assert graph._local.requests, "it has not been called yet"
start = threading.Barrier(4)
def call():
    start.wait()
    print(graph(np.zeros((7, 72, 96, 3), np.uint8)).shape[0], end="")
for _ in range(4):
    threading.Thread(target=call).start()
"""
    assert subprocess.check_output([sys.executable, "-c", code], timeout=120) == b"7777"


def test_a_gpu_is_given_only_a_few_batch_sizes(tmp_path, catalog, cabin):
    others = shutil.ignore_patterns("signs*", "hands*")
    models = shutil.copytree(shipped_repository(), tmp_path / "m", ignore=others)
    frames = np.random.default_rng(0).integers(0, 256, (40, *cabin.input.frame_shape), np.uint8)
    with triton_with_gpu_configs(models) as triton, ThreadPoolExecutor(8) as pool:
        engine = open_engine(triton.grpc, None)
        answers = pool.map(lambda n: engine.run(cabin, "encoder", frames[:n]), range(1, 41))
        expected = catalog.engine.run(cabin, "encoder", frames)
        for count, answer in enumerate(answers, 1):
            assert answer == pytest.approx(expected[:count], abs=0.05)
        request = service_pb2.ModelStatisticsRequest(name="cabin.1.encoder")
        (statistics,) = engine.stub.ModelStatistics(request).model_stats
        engine.close()
    assert [batch.batch_size for batch in statistics.batch_stats] == [32, 128]


def test_upgrading_cures_the_first_releases_configs_and_changes_nothing_else(tmp_path):
    others = shutil.ignore_patterns("signs*", "hands*")
    models = shutil.copytree(shipped_repository(), tmp_path / "m", ignore=others)

    def contents():
        return {path: path.read_bytes() for path in models.rglob("*") if path.is_file()}

    current = contents()
    shutil.copytree(
        Path(__file__).parents[1] / "data" / "first-configs", models, dirs_exist_ok=True
    )
    assert contents() != current
    assert cli("upgrade", "--to", models).stdout == "cabin version 1: upgraded\n"
    assert contents() == current
    assert "up to date" in cli("upgrade", "--to", models).stdout
    config = (models / "cabin.1.encoder" / "configs" / "gpu.pbtxt").read_text()
    assert all(part in config for part in ("KIND_GPU", "cudnn_conv_algo_search", "intra_op_thread"))
