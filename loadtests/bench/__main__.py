"""Run benchmarks, print a table and write JSON. With no names, run all but `papers` and `gpu`."""

import argparse
import importlib
import json
import os
import platform
from dataclasses import asdict
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

USUAL = ("service", "live", "clips", "triton", "streams", "processes", "endurance", "wide")
OPTIONAL = ("papers", "gpu")


def processor() -> str:
    info = Path("/proc/cpuinfo")
    names = (
        [line for line in info.read_text().splitlines() if "model name" in line]
        if info.exists()
        else []
    )
    return names[0].partition(":")[2].strip() if names else platform.processor()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="|".join(USUAL + OPTIONAL))
    parser.add_argument("--out", type=Path, default=Path("bench-results"))
    args = parser.parse_args()
    if unknown := set(args.names) - {*USUAL, *OPTIONAL}:
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    args.out.mkdir(parents=True, exist_ok=True)
    machine = {"processor": processor(), "cores": os.cpu_count()}
    print(f"{machine['processor']}, {machine['cores']} cores")
    for name in args.names or USUAL:
        figures, work = [], None
        for figure in importlib.import_module(f"loadtests.bench.{name}").run():
            if figure.work != work:
                work = figure.work
                print(f"\n{work}")
            print(
                f"  {figure.subject:52}{figure.value:9.2f} {figure.unit:9}{figure.note}", flush=True
            )
            figures.append(asdict(figure))
        (args.out / f"{name}.json").write_text(json.dumps(machine | {"figures": figures}, indent=2))
    print(f"\nWrote {args.out}")


if __name__ == "__main__":
    main()
