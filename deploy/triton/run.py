#!/usr/bin/env python3
"""Run a real Triton on the CPU without Docker, installing it on first use.

Options that are not listed here go to tritonserver. The hand tracker, and the torch
for TorchScript models, come from the Python that runs this script.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
HOME = ROOT / ".cache" / "triton"
PYTHON = "3.11"
"""Triton's own, whatever runs this. Its Python backend needs NumPy 1, which ends at 3.12."""
SERVER = HOME / "lib" / f"python{PYTHON}" / "site-packages" / "pytriton" / "tritonserver"


def obstacle() -> str | None:
    """Why NVIDIA's wheel cannot run here."""
    library, version = platform.libc_ver()
    is_recent = library == "glibc" and tuple(map(int, version.split(".")[:2])) >= (2, 35)
    if is_recent and platform.machine() == "x86_64":
        return None
    return "Triton's wheel needs x86-64 Linux with glibc 2.35 or later"


def install() -> None:
    requirements, installed = HERE / "requirements.txt", HOME / "installed.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--no-project", "-p", PYTHON, HOME], check=True)
        packages = "--no-deps", "--link-mode=copy", "-r", requirements
        subprocess.run([*uv, "pip", "install", "-p", HOME, *packages], check=True)
        stub = SERVER / "python_backend_stubs" / PYTHON / "triton_python_backend_stub"
        Path(shutil.copy(stub, SERVER / "backends" / "python")).chmod(0o755)
        (SERVER / "bin" / "tritonserver").chmod(0o755)
        shutil.copy(requirements, installed)
    for backend in ("onnxruntime", "pytorch"):
        link = SERVER / "backends" / backend / "model.py"
        if link.resolve() != HERE / "backend.py":
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(HERE / "backend.py")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--models", type=Path, default=ROOT / "model_repository")
    parser.add_argument("--port", type=int, default=8001, help="for gRPC, on loopback")
    parser.add_argument("--metrics-port", type=int, default=8002)
    parser.add_argument("--install-only", action="store_true")
    args, rest = parser.parse_known_args()
    if reason := obstacle():
        print(f"{reason}. Tests that use it are skipped.", file=sys.stderr)
        sys.exit(not args.install_only)
    install()
    if args.install_only:
        return
    own = (HOME / "bin" / "python").resolve().parents[1] / "lib"
    libraries = [str(own), os.environ.get("LD_LIBRARY_PATH")]
    environment = os.environ | {
        "PATH": f"{HOME / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, libraries)),
        "GESTURED_PYTHON": sys.executable,
        "OPENBLAS_NUM_THREADS": "1",
    }
    tracker = ROOT / ".cache" / "tracker"
    tracker.mkdir(exist_ok=True)
    # Without the tracker, Triton still serves the models that do not need it.
    subprocess.run([sys.executable, "-m", "gestured", "tracker", "--triton-repository", tracker])
    command = [
        str(SERVER / "bin" / "tritonserver"),
        f"--model-repository={args.models.resolve()}",
        f"--model-repository={tracker}",
        f"--backend-directory={SERVER / 'backends'}",
        "--model-control-mode=poll",
        "--repository-poll-secs=1",
        "--exit-on-error=false",
        "--strict-readiness=false",
        "--disable-auto-complete-config",
        "--exit-timeout-secs=5",
        "--allow-http=false",
        "--grpc-address=127.0.0.1",
        f"--grpc-port={args.port}",
        "--metrics-address=127.0.0.1",
        f"--metrics-port={args.metrics_port}",
        *rest,
    ]
    os.execve(command[0], command, environment)


if __name__ == "__main__":
    main()
