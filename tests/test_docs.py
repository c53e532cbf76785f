"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from gestured import cli
from loadtests.processes import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return [
        (page.name, code)
        for page in PAGES
        for code in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    ]


LINES = [
    (page, line) for page, code in blocks("sh") for line in code.replace("\\\n", "").splitlines()
]
ON_THE_SAMPLE = [
    (page, line)
    for page, line in LINES
    if "samples/" in line and line.startswith(("curl", "gestured")) and "--mqtt" not in line
]


@pytest.fixture
def run(gateway, triton, tmp_path):
    """In a folder like a checkout, with the servers where the manual has them."""
    for name in ("samples", "model_repository"):
        (tmp_path / name).symlink_to(ROOT / name)
    ports = {"8080": f"127.0.0.1:{gateway.port}", "50051": gateway.grpc, "8001": triton.grpc}
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def run(program, code):
        code = re.sub(r"localhost:(\d+)", lambda match: ports[match[1]], code)
        command = [program, "-c", code]
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ | path, text=True)

    return run


@pytest.mark.parametrize(("page", "code"), [b for b in blocks("python") if "samples/" in b[1]])
def test_python_examples_find_the_samples_swipe(run, page, code):
    assert "swipe_left" in run("python", code)


@pytest.mark.parametrize(("page", "line"), ON_THE_SAMPLE)
def test_commands_find_the_samples_swipe(run, page, line):
    assert re.search(r'(  |": ?")swipe_left', run("sh", line))


def test_every_command_and_option_exists():
    commands = typer.main.get_command(cli.build()).commands
    called = [
        m[0] for _, line in LINES if (m := re.search(r"(?<![\w/-])gestured (?!deploy).*", line))
    ]
    assert len(called) > 30
    for line in called:
        _, name, *words = shlex.split(line, comments=True)
        known = {flag for parameter in commands[name].params for flag in parameter.opts}
        assert {w.strip("[]") for w in words if w.lstrip("[").startswith("--")} <= known, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
