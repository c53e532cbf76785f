"""The production topology as plain processes."""

import json
import re
import shutil
import ssl
import subprocess
import sys
from contextlib import ExitStack

import httpx
import psutil
import pytest
import yaml

from gestured.repository import shipped_repository
from loadtests import footage
from loadtests.processes import ROOT, Gateway, Server, Triton, free_port, free_udp_range, wait_for
from tests.helpers import SAMPLE, Call, bearer, cli, frames, labels, need

PROMETHEUS = ROOT / "deploy" / "prometheus"


def locust(gateway, *arguments):
    target = ["--host", gateway.url, "--grpc", gateway.grpc, "--key", "k", "--users", "4"]
    return subprocess.run(
        [sys.executable, "-m", "loadtests.load", *arguments, *target],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )


def compose(folder, **settings):
    """What Compose makes of this .env."""
    shutil.copy(ROOT / "docker-compose.yml", folder)
    (folder / ".env").write_text(
        "".join(f"GESTURED_{k.upper()}={v}\n" for k, v in settings.items())
    )
    command = [need("docker-compose"), "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=folder))


def start_prometheus(folder, project, triton):
    config, port = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text()), free_port()
    target = project["configs"]["gateway_target"]["content"]
    (folder / "targets.yml").write_text(target.replace("gateway:", "127.0.0.1:"))
    (folder / "key").write_text("k")
    config |= {"global": {"scrape_interval": "1s"}, "rule_files": [str(PROMETHEUS / "alerts.yml")]}
    ours, theirs = config["scrape_configs"]
    ours["authorization"]["credentials_file"] = str(folder / "key")
    ours["file_sd_configs"] = [{"files": [str(folder / "targets.yml")]}]
    theirs["static_configs"] = [{"targets": [f"127.0.0.1:{triton.metrics_port}"]}]
    (folder / "config.yml").write_text(yaml.safe_dump(config))
    flags = f"--config.file={folder}/config.yml --storage.tsdb.path={folder}/data"
    flags += f" --web.listen-address=127.0.0.1:{port}"
    return Server([need("prometheus"), *flags.split()], port)


def test_under_load_every_dashboard_and_alert_query_has_data(triton, redis_server, tmp_path):
    flags = "--triton", triton.grpc, "--redis", redis_server.url, "--api-keys", "k"
    with ExitStack() as stack:
        one = stack.enter_context(Gateway(*flags, "--processes", 2))
        project = compose(tmp_path, http_port=one.port)
        prometheus = stack.enter_context(start_prometheus(tmp_path, project, triton))

        def query(expression):
            answer = httpx.get(f"{prometheus.url}/api/v1/query", params={"query": expression})
            return answer.is_success and answer.json()["data"]["result"]

        wait_for(lambda: query("sum(up) == 2 and count(gestured_uploads) == 2"))
        httpx.post(f"{one.url}/v1/streams", json={"rtp": {"codec": "h264"}}, headers=bearer("k"))
        # Time is judged by the benchmarks; here the objectives are only the answers.
        passed = locust(
            one,
            "mix",
            "--seconds",
            "6",
            "--clip-ms",
            "60000",
            "--frame-ms",
            "60000",
            "--failures",
            "0.1",
        )
        assert (passed.returncode, passed.stdout.strip().splitlines()[-1]) == (
            0,
            "Objectives met.",
        ), passed.stderr

        panels = json.loads((ROOT / "deploy/grafana/dashboards/gestured.json").read_text())[
            "panels"
        ]
        rules = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"][0]["rules"]
        expressions = [target["expr"] for panel in panels for target in panel["targets"]]
        expressions += [re.sub(r" [<>] [\d.]+$", "", rule["expr"]) for rule in rules]
        assert [expression for expression in expressions if not query(expression)] == []

        (redis_down,) = (rule["expr"] for rule in rules if rule["alert"] == "RedisDown")
        assert not query(redis_down)
        redis_server.kill()
        wait_for(lambda: query(redis_down))
        missed = locust(one, "uploads", "--seconds", "2", "--clip-ms", "0.01")
        assert (missed.returncode, "Objectives missed: a clip's p99" in missed.stdout) == (1, True)


def test_tls_from_the_env_file_reaches_the_gateway_its_probe_and_prometheus(triton, tmp_path):
    files = {"tls_cert": tmp_path / "tls.crt", "tls_key": tmp_path / "tls.key"}
    options = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=public.example"
    )
    command = [
        need("openssl"),
        *options.split(),
        "-out",
        files["tls_cert"],
        "-keyout",
        files["tls_key"],
    ]
    subprocess.run(command, check=True, capture_output=True)
    gateway = Gateway()
    project = compose(tmp_path, **files, http_port=gateway.port, metrics_key="k", max_streams=7)
    service = project["services"]["gateway"]
    assert service["environment"]["GESTURED_MAX_STREAMS"] == "7"
    assert {"/secrets"} < {volume["target"] for volume in service["volumes"]}
    local = {"HOST": "127.0.0.1", "TRITON": triton.grpc, "REDIS": "", "PROCESSES": "1"}
    gateway.env |= service["environment"] | {f"GESTURED_{k}": v for k, v in local.items()}
    _, _, probe = service["healthcheck"]["test"]
    cli(probe, env=gateway.env, ok=False)
    with gateway, start_prometheus(tmp_path, project, triton) as prometheus:
        cli(probe, env=gateway.env)
        asked = {"url": f"{prometheus.url}/api/v1/query", "params": {"query": "gestured_uploads"}}
        wait_for(lambda: '"value"' in httpx.get(**asked).text)
        with pytest.raises(httpx.ConnectError, match="CERTIFICATE"):
            httpx.get(
                f"https://127.0.0.1:{gateway.port}/readyz", verify=ssl.create_default_context()
            )


def test_with_no_gpu_the_gpu_configs_fail_loudly(tmp_path):
    _, probe = compose(tmp_path)["services"]["triton"]["healthcheck"]["test"]
    others = shutil.ignore_patterns("hands*", "signs*")
    models = shutil.copytree(shipped_repository(), tmp_path / "models", ignore=others)
    for name, is_healthy in (("gpu", False), ("plain", True)):
        http = (
            "--allow-http=true",
            "--http-address=127.0.0.1",
            f"--http-port={(port := free_port())}",
        )
        with Triton(models, f"--model-config-name={name}", *http) as triton:
            own_probe = ["curl", "-fsS", f"http://127.0.0.1:{port}/v2/health/ready"]
            wait_for(lambda: not subprocess.run(own_probe).returncode)  # noqa: B023
            probed = subprocess.run(probe.replace(":8000", f":{port}"), shell=True)
            assert (probed.returncode == 0) == is_healthy
            printed = cli("verify", "--triton", triton.grpc, "--gpu", ok=False).stdout
            assert ("runs on the CPU" if is_healthy else "no GPUs are available") in printed


def test_gateways_that_share_ports_act_as_one(redis_server):
    ports = free_udp_range(16)
    flags = (
        "--processes",
        2,
        "--redis",
        redis_server.url,
        "--stream-limit",
        24,
        "--models",
        shipped_repository(),
    )
    flags += "--rtp-ports", f"{ports[0]}-{ports[-1]}", "--default-model", "cabin"
    with Gateway(*flags) as gateway, ExitStack() as stack:
        wait_for(lambda: len(gateway.series("gestured_uploads")) == 2)
        assert "Cannot listen" in cli("serve", *flags, "--http-port", gateway.port, ok=False).stderr
        opened = [
            httpx.post(f"{gateway.url}/v1/streams", json={"rtp": {"codec": "h264"}}) for _ in "12"
        ]
        assert len({response.json()["rtp"]["port"] for response in opened}) == 2
        calls = [stack.enter_context(Call(gateway.grpc, replay=True)) for _ in range(22)]
        ids = [call.until("started").stream_id for call in calls]
        with Call(gateway.grpc) as extra:
            assert extra.failure()[1] == "too_many_streams"
        each = gateway.series('gestured_streams{process="0",transport="grpc"')
        assert 0 < each[0] < 22
        assert {httpx.get(f"{gateway.url}/v1/streams/{id}").json()["state"] for id in ids} == {
            "live"
        }
        calls[0].send(frames(footage.drive().jpegs))
        assert labels(calls[0].finish()) == footage.drive().labels

        def children():
            found = psutil.Process(gateway.process.pid).children()
            return [child for child in found if "spawn_main" in " ".join(child.cmdline())]

        killed, survivor = children()
        killed.kill()
        wait_for(lambda: gateway.log.count("Serving on") == 3)
        remaining = children()
        assert survivor in remaining
        gateway.process.terminate()
        assert {call.failure()[1] for call in calls[1:]} == {None, "draining"}
        assert gateway.process.wait(30) == 0
        assert not any(child.is_running() for child in remaining)
        assert "Traceback" not in gateway.log


def test_several_processes_need_redis_and_stop_if_none_can_start(tmp_path):
    assert "--redis" in cli("serve", "--processes", 2, ok=False).stderr
    flags = (
        "--processes",
        2,
        "--redis",
        f"redis://127.0.0.1:{free_port()}",
        "--models",
        tmp_path / "no",
    )
    said = cli("serve", *flags, "--http-port", 0, "--grpc-port", 0, ok=False, timeout=60).stderr
    assert "does not exist" in said


def test_measure_reports_what_a_deployment_holds(triton):
    with Gateway("--triton", triton.grpc, "--api-keys", "k") as gateway:
        flags = "--server", gateway.grpc, "--api-key", "k", "--model", "cabin", "--seconds", 1
        flags += (
            "--most-streams",
            2,
            "--triton-metrics",
            f"http://127.0.0.1:{triton.metrics_port}/metrics",
        )
        printed = cli("measure", SAMPLE, *flags).stdout
        assert gateway.metric('gestured_frames_total{outcome="received"', "k") >= 24
    assert float(re.search(r"Clips: (\S+) a second", printed)[1]) > 0
    held = int(re.search(r"Streams: (\d)", printed)[1])
    assert ("cabin.1.head on the CPU" in printed, "Plan on 1" in printed) == (held > 0,) * 2
