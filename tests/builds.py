"""Builds other variants of the library."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT


def build_library(name, *definitions, **environment):
    """libonnx_ops.so, built in build/NAME. The folder is kept, so that the next time is quick."""
    folder = ROOT / "build" / name
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | environment
    options = [
        f"-D{each}" for each in ("CMAKE_BUILD_TYPE=Release", f"Python_EXECUTABLE={sys.executable}", *definitions)
    ]
    for command in (["-S", ROOT, "-B", folder, *options], ["--build", folder, "--parallel", str(os.cpu_count())]):
        subprocess.run(["cmake", *command], env=environment, check=True)
    return folder / "libonnx_ops.so"


def runtime_library(name):
    """The path of one of the C compiler's own libraries, such as a sanitizer's."""
    return subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip()
