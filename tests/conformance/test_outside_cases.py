"""Results that others computed: libnd4j's hash codes, and the Unique and TopK cases that ship with onnx."""

import hashlib
import importlib
import json

import numpy as np
import pytest
from onnx import helper
from onnx.backend.test.case import node as onnx_cases

from tests.support import DATA, assert_identical, run_op, run_reference

HASH_CASES = json.loads((DATA / "hashcode.json").read_text())["cases"]

# For each float type: the bits of significand to keep, the lowest exponent, and how many exponents.
FLOAT_RECIPES = {
    "float16": (12, -24, 29),
    "bfloat16": (9, -30, 61),
    "float32": (25, -45, 61),
    "float64": (54, -110, 121),
}


def formula_input(dtype, length):
    index = np.arange(length)
    unsigned = (index + 1).astype(np.uint64) * np.uint64(11400714819323198485)
    if dtype.name in FLOAT_RECIPES:
        kept, lowest, exponents = FLOAT_RECIPES[dtype.name]
        return np.ldexp(unsigned.view(np.int64) >> (64 - kept), lowest + 7 * index % exponents).astype(dtype)
    source = unsigned if dtype.kind == "u" else unsigned.view(np.int64)
    return (source >> (64 - 8 * dtype.itemsize)).astype(dtype)


def hash_input(case):
    dtype = np.dtype(case["dtype"])
    if "bits_hex" in case:
        return np.array([int(bits, 16) for bits in case["bits_hex"]], f"u{dtype.itemsize}").view(dtype)
    if "values" in case:
        return np.array(case["values"], dtype)
    if case["pattern"] == "zeros":
        return np.zeros(case["length"], dtype)
    if case["pattern"] == "ramp":
        return (case["start"] + np.arange(case["length"])).astype(dtype)
    x = formula_input(dtype, case["length"])
    assert hashlib.sha256(x.tobytes()).hexdigest().startswith(case["input_sha256_16"])
    return x


@pytest.mark.parametrize("run", [run_op, run_reference])
@pytest.mark.parametrize("algorithm", ["tree", "legacy"])
def test_libnd4j_hash_codes(run, algorithm):
    actual = [int(run("HashCode", hash_input(case), algorithm=algorithm)[0]) for case in HASH_CASES]
    assert actual == [case[algorithm] for case in HASH_CASES]


def test_the_collisions_that_the_docs_name(rng):
    matrix = rng.integers(1000, size=(32, 32))
    assert run_op("HashCode", np.array([0, 31])) == run_op("HashCode", np.array([1, 0]))
    assert run_op("HashCode", matrix) == run_op("HashCode", matrix.T.copy())


@pytest.mark.parametrize("run", [run_op, run_reference])
@pytest.mark.parametrize(("op", "module", "prefix"), [("Unique", "unique", "unique"), ("TopK", "topk", "top_k")])
def test_onnx_cases(run, op, module, prefix):
    # Importing a module of cases generates them. onnx's public function would generate those of every op.
    importlib.import_module(f"onnx.backend.test.case.node.{module}")
    cases = [case for case in onnx_cases._NodeTestCases if case.name.startswith(f"test_{prefix}")]
    assert len(cases) >= 5
    for case in cases:
        attributes = {each.name: helper.get_attribute_value(each) for each in case.model.graph.node[0].attribute}
        for inputs, outputs in case.data_sets:
            assert_identical(run(op, *inputs, **attributes)[: len(outputs)], outputs)
