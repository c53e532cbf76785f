"""The platforms that the README names."""

import os
import platform
import subprocess
import sys
import unittest

import pytest

from loadtests.processes import ROOT, Triton


@pytest.mark.parametrize(
    ("system", "extras"),
    [
        ("x86_64-manylinux_2_34", ["--extra=dev"]),
        ("aarch64-manylinux_2_34", ["--extra=train"]),
        ("aarch64-manylinux_2_35", ["--extra=dev"]),
        ("aarch64-apple-darwin", ["--extra=dev"]),
    ],
)
def test_the_install_resolves_to_wheels(system, extras):
    python = (ROOT / ".python-version").read_text().strip()
    command = [sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", *extras]
    command += ["--constraint=constraints.txt", "--only-binary=:all:", "--no-python-downloads"]
    command += [f"--python-platform={system}", f"--python-version={python}"]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    resolved = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert "\nonnxruntime==" in resolved.stdout, resolved.stderr


@pytest.mark.parametrize("library", [("glibc", "2.34"), ("", "")])
def test_where_triton_cannot_run_its_tests_skip_by_name(monkeypatch, tmp_path, library):
    monkeypatch.setattr(platform, "libc_ver", lambda: library)
    with pytest.raises(unittest.SkipTest, match="Triton's wheel needs"):
        Triton(tmp_path)
