"""Run a locust scenario headless. The exit status is non-zero if an objective is missed.

Options that are not listed here go to locust: --grpc, --key, --clip-ms, --frame-ms, --failures.
"""

import argparse
import os
import subprocess
import sys
from contextlib import ExitStack

from loadtests.processes import ROOT, Gateway

SCENARIOS = {"uploads": ["Uploader"], "streams": ["HeadUnit"], "mix": ["Uploader", "HeadUnit"]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("scenario", nargs="?", default="mix", choices=SCENARIOS)
    parser.add_argument("--users", type=int, default=20)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--host", help="A gateway's URL, with --grpc; by default one is started.")
    args, rest = parser.parse_known_args()
    with ExitStack() as stack:
        target = ["--host", args.host]
        if not args.host:
            gateway = stack.enter_context(Gateway())
            target = ["--host", gateway.url, "--grpc", gateway.grpc]
        command = [sys.executable, "-m", "locust", "-f", str(ROOT / "loadtests" / "locustfile.py")]
        command += ["--headless", "--only-summary", "--stop-timeout", "20", "--spawn-rate", "10"]
        command += ["--users", str(args.users), "--run-time", f"{args.seconds}s"]
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        return subprocess.call(
            [*command, *target, *rest, *SCENARIOS[args.scenario]], env=environment
        )


if __name__ == "__main__":
    sys.exit(main())
