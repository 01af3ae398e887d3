"""The kernels and the adapter in the checked build: invariants, bounds checks, and the address and UB sanitizers."""

import re

import pytest

from tests.builds import build_library, runtime_library
from tests.stress.scale import SCALE
from tests.support import INSTRUCTION_SETS, assert_succeeded, run_python

pytestmark = pytest.mark.builds

TESTS = [
    "tests/conformance",
    "tests/kernels/test_methods.py::test_slices_whose_hashes_collide_stay_apart",
    "tests/kernels/test_methods.py::test_strings_whose_hashes_collide_stay_apart",
    "tests/kernels/test_methods.py::test_strings_of_many_lengths_on_any_workers",
    "tests/kernels/test_methods.py::test_a_table_is_the_same_whoever_fills_it",
    "tests/kernels/test_methods.py::test_sorts_on_a_few_workers[float32-2]",
    "tests/kernels/test_methods.py::test_sorts_on_a_few_workers[uint64-1]",
    "tests/kernels/test_methods.py::test_unique_whatever_its_sample_suggests",
    "tests/kernels/test_methods.py::test_index_of_in_keys_that_are_mostly_repeats",
    "tests/runtime/test_sessions.py",
    "tests/runtime/test_bound_memory.py",
    "tests/stress/test_concurrency.py::test_one_session",
    "tests/stress/test_malformed.py::test_malformed_nodes",
]


@pytest.fixture(scope="module")
def checked():
    """The environment in which the package itself uses the checked library."""
    library = build_library("checked", "ONNX_OPS_CHECKED=ON")
    # The C++ library must be there when the sanitizer starts, or it can't follow exceptions.
    runtimes = [runtime_library("libasan.so"), runtime_library("libstdc++.so")]
    return {
        "LD_PRELOAD": " ".join([*runtimes, str(library)]),
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0",
        "ONNX_OPS_TEST_LIBRARY": str(library),
    }


@pytest.mark.parametrize(
    ("op", "report"),
    [("HashCode", "a view lies within its buffer"), ("Fingerprint", "AddressSanitizer: heap-buffer-overflow")],
)
def test_the_checked_build_notices_an_overrun(checked, op, report):
    """HashCode reads its input through a view, and Fingerprint through a pointer.

    The overrun is of one element, since memory that is further off may not be poisoned.
    """
    script = f"""
import numpy
from onnx_ops import _native
_native.run(b"{op}", 7, [((4001,), 7, numpy.zeros(4000, "i8"))], lambda *_: numpy.empty(4001, "i8"), 1, 1, {{}})
"""
    assert report in run_python("-c", script, **checked).stderr


@pytest.mark.parametrize("seed", range(SCALE))
@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
def test_under_the_sanitizers(checked, instruction_set, seed):
    environment = checked | {
        "ONNX_OPS_ISA": instruction_set,
        "ONNX_OPS_TEST_SEED": str(seed),
        "ONNX_OPS_STRESS_SCALE": "1",
    }
    # The sets differ only in their primitives. AVX2 has those that write past their results, so it runs every test.
    is_whole = SCALE > 1 or instruction_set == INSTRUCTION_SETS[:2][-1]
    # Under AddressSanitizer, ONNX Runtime aborts where it can't allocate a huge output.
    cases = ["-k", "not (extensions or huge_count)", *TESTS] if is_whole else ["--few", "tests/conformance"]
    cases += ["--sample"] * (is_whole and SCALE == 1)
    process = run_python("-m", "pytest", "-xqs", *cases, timeout=1800, **environment)
    assert re.findall("broken invariant.*", process.stderr) == []
    assert_succeeded(process)
