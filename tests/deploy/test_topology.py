"""The production topology as plain processes, under locust."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack

import httpx
import yaml

from loadtests.processes import ROOT, Gateway, Server, free_port, wait_for
from tests.helpers import bearer, need

PROMETHEUS = ROOT / "deploy" / "prometheus"


def locust(gateway, other, *arguments):
    target = ["--host", gateway.url, "--grpc", other.grpc, "--key", "k", "--users", "4"]
    return subprocess.run(
        [sys.executable, "-m", "loadtests.load", *arguments, *target],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )


def start_prometheus(folder, gateways, triton):
    config, port = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text()), free_port()
    (folder / "key").write_text("k")
    config |= {"global": {"scrape_interval": "1s"}, "rule_files": [str(PROMETHEUS / "alerts.yml")]}
    ours, theirs = config["scrape_configs"]
    ours["authorization"]["credentials_file"] = str(folder / "key")
    ours["static_configs"] = [{"targets": [f"127.0.0.1:{gateway.port}" for gateway in gateways]}]
    theirs["static_configs"] = [{"targets": [f"127.0.0.1:{triton.metrics_port}"]}]
    (folder / "config.yml").write_text(yaml.safe_dump(config))
    flags = f"--config.file={folder}/config.yml --storage.tsdb.path={folder}/data"
    flags += f" --web.listen-address=127.0.0.1:{port}"
    return Server([need("prometheus"), *flags.split()], port)


def test_under_load_every_dashboard_and_alert_query_has_data(triton, redis_server, tmp_path):
    flags = "--triton", triton.grpc, "--redis", redis_server.url, "--api-keys", "k"
    with ExitStack() as stack:
        one, two = (stack.enter_context(Gateway(*flags)) for _ in range(2))
        prometheus = stack.enter_context(start_prometheus(tmp_path, (one, two), triton))

        def query(expression):
            answer = httpx.get(f"{prometheus.url}/api/v1/query", params={"query": expression})
            return answer.is_success and answer.json()["data"]["result"]

        wait_for(lambda: query("sum(up) == 3"))
        httpx.post(f"{one.url}/v1/streams", json={"rtp": {"codec": "h264"}}, headers=bearer("k"))
        # Time is judged by the benchmarks; here the objectives are only the answers.
        passed = locust(
            one,
            two,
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
        missed = locust(one, two, "uploads", "--seconds", "2", "--clip-ms", "0.01")
        assert (missed.returncode, "Objectives missed: a clip's p99" in missed.stdout) == (1, True)
