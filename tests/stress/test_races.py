"""The parallel loops under ThreadSanitizer, with NumPy as the host: ONNX Runtime's own thread pool isn't instrumented.

ThreadSanitizer checks the C memory model, not what this processor happens to do, so the result holds for Arm too.
"""

import platform
import subprocess
import sys

import pytest

from tests.builds import build_library, runtime_library
from tests.support import INSTRUCTION_SETS, ROOT, assert_succeeded

pytestmark = pytest.mark.builds


@pytest.fixture(scope="module")
def run_watched():
    """Runs Python with the instrumented library instead of the package's own."""
    # One set of kernels is enough. AVX2's has the primitives that write past their results.
    flags = "-mavx2 -mbmi -mbmi2 -mf16c -mpopcnt" if "avx2" in INSTRUCTION_SETS else ""
    library = build_library("races", "ONNX_OPS_CHECK_RACES=ON", "ONNX_OPS_BASELINE_ONLY=ON", f"CMAKE_C_FLAGS={flags}")
    preload = f"LD_PRELOAD={runtime_library('libtsan.so')} {library}"
    # Older versions of the sanitizer fail where addresses are widely randomised. A container may forbid turning it off.
    fixed_addresses = ["setarch", platform.machine(), "--addr-no-randomize"]
    launcher = fixed_addresses if subprocess.run([*fixed_addresses, "true"]).returncode == 0 else []
    python = [*launcher, "env", preload, "TSAN_OPTIONS=halt_on_error=1"]
    return lambda *arguments: subprocess.run(
        [*python, sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True, timeout=900
    )


def test_a_race_is_noticed(run_watched):
    """The output is bound to the input, shifted by one element, so each range overwrites what the next one reads."""
    script = """
import numpy
from onnx_ops import _native
x = numpy.zeros(400_001, "i8")
_native.run(b"HashBucket", 7, [((400_000,), 7, x[:-1])], lambda *_: x[1:], 1, 8, {"buckets": 9})
"""
    assert "ThreadSanitizer: data race" in run_watched("-c", script).stderr


def test_no_parallel_loop_has_a_race(run_watched):
    assert_succeeded(run_watched("-m", "tests.stress.parallel_work"))
