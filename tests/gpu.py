"""`make test-gpu`: build for this machine's GPU, then test, sanitize and benchmark. It downloads nothing."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
BUILD = ROOT / "build" / "gpu"
PYTEST = [sys.executable, "-m", "pytest", "-xq", "-p", "no:cacheprovider"]
# The sanitizer slows kernels greatly, so it gets every op, width and error path, but few large inputs.
SANITIZED = [
    *("tests/conformance/test_properties.py", "tests/conformance/test_errors.py", "-k"),
    "(int8 or float16 or float32 or int64) and not uint and not bfloat and not 16_bit and not each_choice",
]


def step(title, command, **environment):
    print(f"== {title}", flush=True)
    started = time.monotonic()
    if subprocess.run(command, cwd=ROOT, env=os.environ | environment).returncode:
        sys.exit(f"failed: {title}")
    print(f"== passed in {time.monotonic() - started:.0f} s: {title}", flush=True)


def install(name, test_device):
    """The environment in which the tests use this build. Both builds share their objects."""
    site = BUILD / name
    shutil.rmtree(site, ignore_errors=True)
    offline = ["--no-build-isolation", "--no-deps", "--no-index"]
    settings = [f"-Cbuild-dir={BUILD / 'objects'}", f"-Ccmake.define.ONNX_OPS_TEST_DEVICE={test_device}"]
    command = [sys.executable, "-m", "pip", "install", "-q", *offline, *settings, "--target", site, "."]
    step(f"build ({name})", command, ONNX_OPS_CUDA="1", CUDAARCHS=os.environ.get("CUDAARCHS", "native"))
    return {"PYTHONPATH": str(site), "ONNX_OPS_TEST_LIBRARY": str(site / "onnx_ops" / "libonnx_ops.so")}


def main():
    import onnxruntime

    if missing := [tool for tool in ("nvidia-smi", "compute-sanitizer") if not shutil.which(tool)]:
        sys.exit(f"this needs a GPU and the CUDA toolkit, but PATH has no {' or '.join(missing)}")
    staged = install("staged", "staged")
    if has_provider := "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        real = install("provider", "") | {"ONNX_OPS_TEST_PROVIDER": "CUDAExecutionProvider"}
        step("conformance under the real CUDA provider", [*PYTEST, "tests/conformance"], **real)
    else:
        step("conformance of the device kernels, staged", [*PYTEST, "tests/conformance"], **staged)
    step("compute-sanitizer", ["compute-sanitizer", "--error-exitcode", "1", *PYTEST, *SANITIZED], **staged)
    step("benchmark", [sys.executable, "-m", "benchmarks.gpu"], **staged)
    print("The real provider was tested." if has_provider else "The real provider was not tested: no onnxruntime-gpu.")


if __name__ == "__main__":
    main()
