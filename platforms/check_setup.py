"""Names all that this machine lacks for a build, before pip spends minutes finding out. Older Pythons run it too."""

import importlib.util
import os
import platform
import re
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path


def _version_fault() -> str:
    project = (Path(__file__).resolve().parents[1] / "pyproject.toml").read_text()
    least = re.search(r'requires-python = ">=([\d.]+)"', project).group(1)
    if sys.version_info >= tuple(map(int, least.split("."))):
        return ""
    remedy = f"name another, as in `make demo PYTHON=python{least}`"
    is_leftover = Path(sys.prefix).resolve().parent == Path.cwd() and sys.prefix != sys.base_prefix
    remedy = f"remove {sys.prefix}, and {remedy}" if is_leftover else remedy
    return f"Python {least} or later, but {sys.executable} is {platform.python_version()}: {remedy}"


def _venv_fault() -> str:
    if all(map(importlib.util.find_spec, ("venv", "ensurepip"))):
        return ""
    return "Python's modules venv and ensurepip: on Debian or Ubuntu, `apt install python3-venv`"


def _headers_fault() -> str:
    if Path(sysconfig.get_path("include"), "Python.h").exists():
        return ""
    return "Python's C headers: on Debian or Ubuntu, `apt install python3-dev`"


def _compiler_fault() -> str:
    compiler = os.environ.get("CC") or "cc"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "trial.c").write_text("#include <stdlib.h>\nint main(void) { return EXIT_SUCCESS; }\n")
        try:
            subprocess.check_output([*shlex.split(compiler), "trial.c"], cwd=folder, stderr=subprocess.STDOUT)
        except (OSError, subprocess.CalledProcessError):
            remedy = "set CC or, on Debian or Ubuntu, `apt install build-essential`"
            return f"a C compiler, but `{compiler}` builds no program: {remedy}"
    return ""


if __name__ == "__main__":
    faults = filter(None, [_version_fault(), _venv_fault(), _headers_fault(), _compiler_fault()])
    sys.exit("\n".join(f"onnx-ops needs {fault}" for fault in faults) or None)
