"""`make` names what the machine lacks, and installs nothing then."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.builds


@pytest.fixture
def make(tmp_path):
    shutil.copytree(ROOT / "platforms", tmp_path / "platforms")
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)

    def run(*settings, startup=""):
        (tmp_path / "sitecustomize.py").write_text(startup)
        command = ["make", "demo", f"PYTHON={sys.executable}", *settings]
        environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(tmp_path)}
        process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert process.returncode and not (tmp_path / ".venv").exists()
        return [line for line in process.stderr.splitlines() if not line.startswith(("make", "find"))]

    return run


def test_all_that_is_missing_is_named_together(make):
    startup = (
        "import sys, sysconfig; sys.version_info = (3, 10, 9); sys.modules['ensurepip'] = None;"
        "sysconfig.get_path = lambda name: 'nowhere'"
    )
    lines = make("CC=false", startup=startup)
    for line, need in zip(lines, ["Python 3.11 or later", "python3-venv", "python3-dev", "a C compiler"], strict=True):
        assert need in line


@pytest.mark.parametrize(("setting", "message"), [("CC=absent", "`absent` builds no"), ("PYTHON=absent", "no absent")])
def test_a_program_that_is_not_there(make, setting, message):
    [line] = make(setting)
    assert message in line
