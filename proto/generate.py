"""Write the Python code for the contract into the folder given."""

import os
import subprocess
import sys
from pathlib import Path

here, out = Path(__file__).parent, sys.argv[1]
outputs = [f"--python_out={out}", f"--grpc_python_out={out}"]
outputs += [f"--mypy_out=quiet:{out}", f"--mypy_grpc_out=quiet:{out}"]
subprocess.run(
    [
        sys.executable,
        "-m",
        "grpc_tools.protoc",
        f"-I{here}",
        *outputs,
        "gestured/v1/gestured.proto",
    ],
    env=os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
    check=True,
)
