"""`make test-gpu`: builds for this machine's GPU, then tests, times and sanitizes the kernels. It downloads nothing.

A step that fails doesn't stop those after it, so that one visit to a GPU tells as much as it can.
"""

import argparse
import importlib.metadata
import os
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build" / "gpu"
STEP_SECONDS = 470
PYTEST_OPTIONS = ["-q", "--maxfail", "10", "-p", "no:cacheprovider"]
CONFORMANCE = ["tests/conformance", "tests/cuda/device_code/boundaries.py"]
UNDER_THE_PROVIDER = [f"tests/cuda/provider/{name}.py" for name in ("graphs", "memory", "capture")]
# The sanitizer slows kernels greatly, so it gets every op and path, but few types and large inputs.
SANITIZED = [
    *(f"tests/conformance/test_{name}.py" for name in ("placement", "errors", "properties")),
    "tests/cuda/device_code/boundaries.py",
    "-k",
    "not (uint or 16 or float64 or int32 or object or bool or each_choice or collide or long_vector)",
]
# Importing PyTorch loads its CUDA libraries, wherever they are, and the provider then finds them.
WITH_CUDA_LIBRARIES = "import torch, onnx_ops.runtime.cuda as cuda; cuda.load_cuda_libraries(); "


class Failure(Exception):
    pass


class Skip(Exception):
    pass


def run(deadline, *command, **environment):
    environment = os.environ | {"PYTHONUNBUFFERED": "1"} | environment
    with subprocess.Popen(command, cwd=ROOT, env=environment, start_new_session=True) as process:
        try:
            if process.wait(deadline - time.monotonic()):
                raise Failure(f"exit status {process.returncode}")
        except subprocess.TimeoutExpired:
            raise Failure(f"not done in {STEP_SECONDS} s") from None
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def installed_version(name):
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return None


def environment_of(name):
    library = BUILD / name / "onnx_ops" / "libonnx_ops.so"
    if not library.exists():
        raise Failure("the step `build` must pass first")
    path = os.pathsep.join(filter(None, [str(BUILD / name), os.environ.get("PYTHONPATH")]))
    return {"PYTHONPATH": path, "ONNX_OPS_TEST_LIBRARY": str(library)}


def build(deadline):
    """Check the build tools' versions, which pip doesn't without isolation, and make the staged and release builds."""
    for need in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["build-system"]["requires"]):
        version = installed_version(need.name)
        if version is None or version not in need.specifier:
            raise Failure(f"it needs {need}, but this environment has {version or 'none'}")
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-build-isolation", "--no-deps", "--no-index"]
    pip += [f"-Cbuild-dir={BUILD / 'objects'}", "-Ccmake.define.ONNX_OPS_BASELINE_ONLY=ON"]
    for name, is_staged in [("staged", "ON"), ("release", "OFF")]:
        shutil.rmtree(BUILD / name, ignore_errors=True)
        command = [*pip, f"-Ccmake.define.ONNX_OPS_STAGED={is_staged}", "--target", BUILD / name, "."]
        run(deadline, *command, ONNX_OPS_CUDA="1", CUDAARCHS=os.environ.get("CUDAARCHS", "native"))


def kernels(deadline):
    run(deadline, sys.executable, "-m", "pytest", *PYTEST_OPTIONS, *CONFORMANCE, **environment_of("staged"))


def provider(deadline):
    import onnxruntime

    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        raise Skip("onnxruntime-gpu is not installed")
    environment = environment_of("release") | {"ONNX_OPS_TEST_PROVIDER": "CUDAExecutionProvider"}
    pytest = [sys.executable, "-c", WITH_CUDA_LIBRARIES + "import pytest; exit(pytest.main())", *PYTEST_OPTIONS]
    # If the provider doesn't start, all the rest would pass on the CPU.
    run(deadline, *pytest, "tests/conformance/test_placement.py", **environment)
    run(deadline, *pytest, "tests/conformance", **environment)
    run(deadline, *pytest, *UNDER_THE_PROVIDER, **environment)


def benchmark(deadline):
    run(deadline, sys.executable, "-m", "benchmarks.gpu", **environment_of("staged"))


def sanitizer(deadline):
    if not shutil.which("compute-sanitizer"):
        raise Skip("PATH has no compute-sanitizer")
    sanitized = ["compute-sanitizer", "--error-exitcode", "1", sys.executable]
    try:
        run(deadline, *sanitized, "-c", "import torch; torch.ones(1, device='cuda').item()")
    except Failure:
        raise Skip("this machine refuses compute-sanitizer, even on PyTorch alone") from None
    run(deadline, *sanitized, "-m", "pytest", *PYTEST_OPTIONS, *SANITIZED, **environment_of("staged"))


STEPS = {step.__name__: step for step in (build, kernels, provider, benchmark, sanitizer)}


def outcome_of(step):
    started = time.monotonic()
    try:
        step(started + STEP_SECONDS)
    except Failure as failure:
        return f"FAILED: {failure}"
    except Skip as reason:
        return f"skipped: {reason}"
    return f"passed in {time.monotonic() - started:.0f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", help=f"any of {', '.join(STEPS)}; all by default")
    names = parser.parse_args().steps or list(STEPS)
    if unknown := set(names) - set(STEPS):
        parser.error(f"there is no step {', '.join(unknown)}; there are {', '.join(STEPS)}")
    if names != ["build"] and not shutil.which("nvidia-smi"):
        sys.exit("this needs a GPU, but PATH has no nvidia-smi")
    # A step has a process session of its own, so only the cleanup in `run` can stop it.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    lines = []
    for name in names:
        print(f"== {name}", flush=True)
        lines.append(f"{name}: {outcome_of(STEPS[name])}")
        print(f"== {lines[-1]}", flush=True)
    print("", *lines, sep="\n")
    sys.exit(any("FAILED" in line for line in lines))


if __name__ == "__main__":
    main()
