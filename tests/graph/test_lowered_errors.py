"""What a kernel refuses, a lowered model and a fallback refuse too, and for the same cause."""

import re

import numpy as np
import pytest
from onnx import helper

import onnx_ops
from onnx_ops.cli.feeds import run_session
from tests.support import FLOAT_DTYPES, assert_identical, model_of, node, run_op, stock_session, tensor

each_rewrite = pytest.mark.parametrize("rewrite", [onnx_ops.lower, onnx_ops.with_fallback])
each_opset = pytest.mark.parametrize("opset", [11, 19])
DTYPES = [np.dtype(each) for each in ("int8", "int64", "uint64", "float16", "float64")]

CAUSES = (
    r"axis -?\d+ is out of range",
    *("is out of range", "is repeated", "is fractional", "is not a number", "not in ascending order"),
    *("must be a vector", "without an axis", "must have rank 1 or more", "can be a scalar only", "don't broadcast"),
)


def session_for(rewrite, op, arrays, opset, declared, **attributes):
    """Return a session for the rewritten op. `declared` is what it says of shapes: "nothing", "ranks" or "lengths"."""
    shapes = [{"nothing": None, "ranks": [None] * x.ndim, "lengths": x.shape}[declared] for x in arrays]
    inputs = [tensor(f"in{index}", x.dtype, shapes[index]) for index, x in enumerate(arrays)]
    output = tensor("y", arrays[0].dtype, shapes[0]) if op == "InvertPermutation" else "y"
    nodes = [node(op, [each.name for each in inputs], ["y"], **attributes)]
    return stock_session(rewrite(model_of(nodes, inputs, [output], opset_version=opset)))


def assert_as_the_kernel(rewrite, op, cases, opset, declared="nothing", **attributes):
    """Assert that each case has the kernel's result or its cause of failure. Return how many are refused."""
    session, refused = session_for(rewrite, op, cases[0], opset, declared, **attributes), 0
    for case in cases:
        feeds = {f"in{index}": x for index, x in enumerate(case)}
        try:
            expected = run_op(op, *case, wanted=(0,), **attributes)
        except Exception as error:
            cause = next(found[0] for each in CAUSES if (found := re.search(each, str(error))))
            with pytest.raises(Exception, match=f"{op}: .*{re.escape(cause)}"):
                run_session(session, feeds)
            refused += 1
        else:
            assert_identical(run_session(session, feeds), expected)
    return refused


def arrays_of(dtype, *lists):
    return [np.array(each).astype(dtype) for each in lists]


def zeros(*shapes):
    return [np.zeros(shape, np.float32) for shape in shapes]


@each_rewrite
@each_opset
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_values_that_are_no_permutation(rewrite, opset, dtype):
    faulty = [[2, 0, 2], [0, 1, 3], [-1, 0], [1], [[1, 1]]]
    if dtype in FLOAT_DTYPES:
        faulty += [[1, 0.5], [np.nan, 0], [0, np.inf], [0, -np.inf], [0, -0.0], [-0.5, 1]]
    if dtype.itemsize == 8:
        faulty += [[0, 2**32 + 1], [2**32, 1], [-(2**63), 1]]
    cases = [[x] for x in arrays_of(dtype, *faulty, [2, 0, 1], [1, -0.0], [])]
    assert assert_as_the_kernel(rewrite, "InvertPermutation", cases, opset) == len(faulty)


@each_rewrite
@each_opset
@pytest.mark.parametrize("declared", ["ranks", "lengths"])
def test_each_lane_must_be_a_permutation(rewrite, opset, declared):
    cases = [[x] for x in arrays_of(np.int64, [[0, 1], [0, 1]], [[0, 0], [1, 1]], [[0, 1], [2, 3]], [[0, 1], [1, 0]])]
    for axis in (0, -1):
        assert assert_as_the_kernel(rewrite, "InvertPermutation", cases, opset, declared, axis=axis) == 2


@each_rewrite
@each_opset
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_rows_out_of_order(rewrite, opset, dtype):
    faulty, valid = [[9, 1, 5], [[1, 2], [2, 1]], [*range(70), 3]], [[1, 1, 2], [[3, 4], [1, 2]], [7], []]
    if dtype in FLOAT_DTYPES:
        faulty, valid = [*faulty, [np.nan, 1], [np.nan, np.inf]], [*valid, [0, -0.0, np.inf, np.nan, -np.nan]]
    else:
        faulty += [[1, -1] if dtype.kind == "i" else [-1, 1]]
    cases = [arrays_of(dtype, rows, x) for rows in faulty + valid for x in ([4], [])]
    assert assert_as_the_kernel(rewrite, "SearchSorted", cases, opset) == 2 * len(faulty)


@each_rewrite
@pytest.mark.parametrize("x", [[4], []])
def test_few_edges_out_of_order(rewrite, x):
    cases = [arrays_of(np.float32, rows, x) for rows in ([9, 1, 5], [1, np.nan, 5], [1, 5, np.nan])]
    assert assert_as_the_kernel(rewrite, "SearchSorted", cases, 19, "lengths", side="right") == 2


@each_rewrite
@each_opset
@pytest.mark.parametrize("op", ["ListDiff", "IndexOf", "IsInRow", "SearchSorted"])
def test_pairs_of_shapes(rewrite, opset, op):
    shapes = [(), (2,), (0,), (2, 3), (4, 3), (0, 3), (1, 3), (2, 0), (2, 1, 3)]
    assert assert_as_the_kernel(rewrite, op, [zeros(one, other) for one in shapes for other in shapes], opset) > 20


@pytest.mark.parametrize("op", ["IsInRow", "SearchSorted"])
def test_short_rows_that_do_not_pair_up(op):
    inputs = [tensor(name, np.float32, [None, 3]) for name in "ab"]
    session = stock_session(onnx_ops.lower(model_of([node(op, ["a", "b"], ["y"])], inputs, "y")))
    for count in (0, 4):
        with pytest.raises(Exception, match=f"{op}: the rows don't broadcast"):
            session.run(None, dict(zip("ab", zeros((2, 3), (count, 3)), strict=True)))


@each_rewrite
@each_opset
@pytest.mark.parametrize("op", ["Sort", "Unique", "InvertPermutation"])
@pytest.mark.parametrize("axis", [1, -2])
def test_axes(rewrite, opset, op, axis):
    cases = [zeros(shape) for shape in [(), (1,), (0,), (1, 1), (0, 0)]]
    assert assert_as_the_kernel(rewrite, op, cases, opset, axis=axis) == 3


@each_rewrite
@each_opset
def test_a_permutation_without_an_axis(rewrite, opset):
    matrices = [zeros(shape) for shape in [(2, 3), (0, 0), (0, 3), (1, 0), (1, 1)]]
    assert assert_as_the_kernel(rewrite, "InvertPermutation", matrices, opset, "ranks") == 3
    others = [zeros(shape) for shape in [(), (1, 1, 1), (1,)]]
    assert assert_as_the_kernel(rewrite, "InvertPermutation", matrices + others, opset) == 5


@each_rewrite
@pytest.mark.parametrize(
    ("op", "inputs", "cause"), [("InvertPermutation", "c", "is repeated"), ("SearchSorted", "cx", "ascending order")]
)
def test_a_faulty_constant(rewrite, op, inputs, cause):
    model = model_of([node(op, list(inputs), ["y"])], [tensor("x", np.int64, [1])], "y", {"c": [2, 0, 2]})
    with pytest.raises(Exception, match=cause):
        stock_session(rewrite(model)).run(None, {"x": np.array([1])})


@each_rewrite
def test_an_input_of_another_type_after_an_op_that_onnx_does_not_know(rewrite):
    nodes = [helper.make_node("Gelu", ["y"], ["smooth"], domain="com.microsoft"), node("IsIn", ["x", "smooth"], ["z"])]
    inputs = [tensor("x", np.int32, [3]), tensor("y", np.float32, [3])]
    portable = rewrite(model_of(nodes, inputs, "z", opset_imports=[helper.make_opsetid("com.microsoft", 1)]))
    with pytest.raises(Exception, match=r"Type Error.*int32.*smooth"):
        stock_session(portable)
