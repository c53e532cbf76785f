"""The built package, with the hand tracker and without it."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pytest

from gestured.repository import shipped_repository
from gestured.tracking import weights
from loadtests.processes import ROOT, Gateway, wait_for
from tests.helpers import cli, publish_again

SAMPLE = ROOT / "samples" / "swipe_left.mp4"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """From a source archive, which does not hold the tracker, as a git URL or Compose builds it."""
    out = tmp_path_factory.mktemp("dist")
    subprocess.run(
        [sys.executable, "-m", "build", "-o", out, ROOT], check=True, capture_output=True
    )
    return out


@pytest.fixture
def site(built, tmp_path):
    with zipfile.ZipFile(next(built.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    for name in ("torch", "yaml", "openvino"):
        (site / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    return site


@pytest.fixture
def elsewhere(site, tmp_path):
    return {
        "cwd": tmp_path,
        "env": os.environ | {"PYTHONPATH": str(site), "XDG_DATA_HOME": str(tmp_path)},
    }


def answer(elsewhere, *arguments):
    found = json.loads(cli("classify", SAMPLE, "--json", *arguments, **elsewhere).stdout)
    assert found["label"] == "swipe_left"
    return found["model"], found["version"]


def test_it_serves_its_own_models_without_torch(built, site, elsewhere, tmp_path):
    assert b".onnx" in (listed := subprocess.check_output(["tar", "tf", next(built.glob("*.gz"))]))
    assert b"palms.onnx" not in listed
    assert "MediaPipe Authors" in next(site.glob("gestured/tracking/graphs/*/NOTICE")).read_text()
    assert answer(elsewhere) == ("hands", 1)
    assert "'train' extra" in cli("describe", "cabin", ok=False, **elsewhere).stderr
    for name in ("cabin", "hands"):
        exported = shutil.copytree(shipped_repository(), tmp_path / name / "models")
        publish_again(name, exported)
        (own := tmp_path / "gestured" / "model_repository").mkdir(parents=True, exist_ok=True)
        for part in exported.glob(f"{name}.2.*"):
            part.rename(own / part.name)
        cli("rollback", name, **elsewhere)
        assert (own / f"{name}.3.head").is_dir()
        assert answer(elsewhere, "--model", name) == (name, 3)
    code = "import gestured.gateway.server, gestured.gateway.http as h; print(h.WEB / 'index.html')"
    page = subprocess.check_output([sys.executable, "-c", code], text=True, **elsewhere).strip()
    assert page in map(str, site.rglob("index.html"))


def test_without_the_tracker_cabin_serves_until_a_folder_supplies_it(site, elsewhere, tmp_path):
    shutil.rmtree(site / "gestured" / "tracking" / "graphs")
    (offline := tmp_path / "offline").mkdir()
    assert "holds neither" in cli("tracker", "--from", offline, ok=False, **elsewhere).stderr
    for member, _ in weights.NETWORKS.values():
        (offline / Path(member).name).write_bytes(b"other weights")
    assert "is not that of" in cli("tracker", "--from", offline, ok=False, **elsewhere).stderr
    shutil.rmtree(offline)
    offline.mkdir()
    weights.download(offline)
    assert answer(elsewhere) == ("cabin", 1)

    with Gateway(env=elsewhere["env"]) as gateway:

        def post(**params):
            url = f"{gateway.url}/v1/classify"
            return httpx.post(url, content=SAMPLE.read_bytes(), params=params).json()

        assert (post()["model"], post()["label"]) == ("cabin", "swipe_left")
        assert "gestured tracker" in gateway.log
        assert "gestured tracker" in post(model="hands")["detail"]
        cli("tracker", "--from", offline, **elsewhere)
        wait_for(lambda: post()["model"] == "hands")
