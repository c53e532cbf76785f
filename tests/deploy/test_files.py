"""No container engine is needed: each file is checked by its own tool."""

import json
import subprocess
import sys
from pathlib import Path

import yaml

from gestured.settings import Settings
from loadtests.processes import ROOT
from tests.helpers import need


def output(program, *arguments):
    return subprocess.check_output([need(program), *map(str, arguments)], text=True, cwd=ROOT)


def setting_names(variables):
    return {name.removeprefix("GESTURED_").lower() for name in variables}


def test_compose():
    services = json.loads(output("docker-compose", "config", "--format", "json"))["services"]
    tracker, triton = services.pop("tracker"), services["triton"]
    assert services.pop("upgrade")["volumes"][0]["source"] == triton["volumes"][0]["source"]
    for first in ("tracker", "upgrade"):
        assert triton["depends_on"][first]["condition"] == "service_completed_successfully"
    mounted = {volume["source"]: volume["target"] for volume in triton["volumes"][1:]}
    assert f"--model-repository={mounted[tracker['volumes'][0]['source']]}" in triton["entrypoint"]
    assert set(services) == {"gateway", "triton", "redis", "prometheus", "grafana"}
    for service in services.values():
        assert "healthcheck" in service
        assert any(character.isdigit() for character in service["image"].partition(":")[2])
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
    environment = services["gateway"]["environment"]
    assert setting_names(environment) <= set(Settings.model_fields)
    settings = Settings(
        rtp_ports=environment["GESTURED_RTP_PORTS"], api_keys=environment["GESTURED_API_KEYS"]
    )
    published = {
        p["target"]
        for p in services["gateway"]["ports"]
        if p["protocol"] == "udp" and int(p["published"]) == p["target"]
    }
    assert set(settings.rtp_range) <= published
    assert not settings.authenticates

    files = "-f", "docker-compose.yml", "-f", "docker-compose.cpu.yml"
    on_cpu = output("docker-compose", *files, "config", "--format", "json")
    assert '"driver": "nvidia"' in json.dumps(services)
    assert '"driver": "nvidia"' not in on_cpu
    assert "model-config-name" not in on_cpu


def test_in_helm_a_setting_overrules_the_charts_own_once(tmp_path):
    given = {
        "GESTURED_WORKERS": 0,
        "GESTURED_MAX_BYTES": 2**31,
        "GESTURED_RTP_ADVERTISED_HOST": "a",
    }
    rtp = {"enabled": True, "nodeCidr": "192.0.2.0/24"}
    (values := tmp_path / "values.yaml").write_text(
        json.dumps({"gateway": {"env": given, "rtp": rtp}})
    )
    flags = "-f", values, "--show-only", "templates/gateway.yaml"
    documents = yaml.safe_load_all(output("helm", "template", "g", "deploy/helm/gestured", *flags))
    (spec,) = (document["spec"] for document in documents if document["kind"] == "Deployment")
    entries = spec["template"]["spec"]["containers"][0]["env"]
    found = [(entry["name"], entry.get("value")) for entry in entries if entry["name"] in given]
    assert found == sorted((name, str(value)) for name, value in given.items())
    assert spec["strategy"]["rollingUpdate"] == {"maxSurge": 0, "maxUnavailable": 1}


def test_helm():
    values = "gateway.replicas=5,triton.replicas=3,gateway.tlsSecret=t,gateway.mutualTls=true"
    values += ",gateway.rtp.enabled=true,gateway.rtp.nodeCidr=192.0.2.0/24"
    for extra in (
        (),
        ("--set", "gateway.autoscaling.enabled=true,triton.gpus=0,triton.modelsClaim=m"),
    ):
        output("helm", "lint", "--strict", "deploy/helm/gestured", *extra)
    documents = yaml.safe_load_all(
        output("helm", "template", "g", "deploy/helm/gestured", "--set", values)
    )
    specs = {d["metadata"]["name"]: d["spec"] for d in documents if d["kind"] == "Deployment"}
    assert (specs["g-gateway"]["replicas"], specs["g-triton"]["replicas"]) == (5, 3)
    gateway, triton = (
        specs[name]["template"]["spec"]["containers"][0] for name in ("g-gateway", "g-triton")
    )
    assert setting_names(entry["name"] for entry in gateway["env"]) <= set(Settings.model_fields)
    assert triton["resources"]["limits"]["nvidia.com/gpu"] == 2
    assert "--model-repository=/tracker" in triton["command"]


def test_prometheus_files():
    assert "SUCCESS" in output(
        "promtool", "check", "config", "--syntax-only", "deploy/prometheus/prometheus.yml"
    )
    assert "SUCCESS" in output("promtool", "check", "rules", "deploy/prometheus/alerts.yml")


def test_the_contract_is_clean_and_its_code_is_current(tmp_path):
    assert output("buf", "lint", "proto") == ""
    subprocess.run([sys.executable, ROOT / "proto" / "generate.py", tmp_path], check=True)
    generated = list((tmp_path / "gestured" / "v1").iterdir())
    assert len(generated) == 4
    for path in generated:
        assert path.read_text() == (ROOT / "services/gestured/v1" / path.name).read_text(), (
            "run `make proto`"
        )


def test_the_systemd_unit(tmp_path):
    unit = (ROOT / "deploy/systemd/gestured-watch.service").read_text()
    here = unit.replace("/opt/gestured/bin", str(Path(sys.executable).parent))
    (path := tmp_path / "gestured-watch.service").write_text(here)
    checked = subprocess.run([need("systemd-analyze"), "verify", path], capture_output=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, b"")
