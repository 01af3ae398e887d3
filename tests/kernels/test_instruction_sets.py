"""The conformance tests again, with each instruction set that this processor has beside its best."""

import itertools

import numpy as np
import pytest

import onnx_ops
from tests.support import INSTRUCTION_SETS, assert_identical, assert_succeeded, run_python


@pytest.mark.parametrize("name", INSTRUCTION_SETS[:-1])
def test_conformance(name):
    assert f" {name}\n" in run_python("-m", "onnx_ops", "info", ONNX_OPS_ISA=name).stdout
    cases = ["--few"] if name == "baseline" else ["--sample"]
    assert_succeeded(run_python("-m", "pytest", "-xq", *cases, "tests/conformance", ONNX_OPS_ISA=name))


def sort_short_rows_of_zeros_and_nans():
    rng = np.random.default_rng(0)
    for dtype, length in itertools.product(["float16", "float32"], range(1, 70)):
        x = rng.choice(np.array([-0.0, 0, -1, 1, np.nan, -np.nan], dtype), (20, length))
        expected = np.take_along_axis(x, x.argsort(stable=True), -1)
        assert_identical([onnx_ops.sort(x), onnx_ops.sort(x[0])], [expected, expected[0]])


@pytest.mark.parametrize("name", INSTRUCTION_SETS)
def test_the_flags_past_a_short_row_are_ignored(name):
    """They hold what was left on the stack, and choose the elements whose bits are restored."""
    script = f"import {__name__} as test; test.sort_short_rows_of_zeros_and_nans()"
    assert_succeeded(run_python("-c", script, ONNX_OPS_ISA=name))


# Asking for a path is not a use: only onnxruntime-extensions' path needs our library to be loaded first.
USES = {
    "array": "unique([1])",
    "session": "SessionOptions().register_custom_ops_library(get_library_path())",
    "standalone": "SessionOptions().register_custom_ops_library(get_standalone_library_path())",
}


@pytest.mark.parametrize("use", USES)
def test_an_unknown_one_is_an_error(use):
    imports = "from onnxruntime import SessionOptions; from onnx_ops import get_library_path, "
    process = run_python("-c", f"{imports}get_standalone_library_path, unique; {USES[use]}", ONNX_OPS_ISA="sse9")
    assert "ONNX_OPS_ISA is 'sse9', but this processor offers: baseline" in process.stderr
