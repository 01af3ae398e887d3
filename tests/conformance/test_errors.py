"""Bad data fails one run, with a message that names the op, the cause and the position."""

import re

import numpy as np
import pytest

from tests.support import FLOAT_DTYPES, NUMERIC_DTYPES, assert_identical, run_op


def assert_fails(message, op, *inputs, **attributes):
    with pytest.raises(Exception, match=re.escape(f"{op}: {message}")):
        run_op(op, *inputs, **attributes)


def assert_not_a_permutation(fault, x, **attributes):
    assert_fails(f"not a permutation: {fault}", "InvertPermutation", x, **attributes)


@pytest.mark.parametrize("dtype", NUMERIC_DTYPES, ids=str)
def test_faulty_permutation_fails_only_its_own_run(dtype):
    assert_not_a_permutation("x[2] = 3 is out of range [0, 3)", np.array([0, 1, 3], dtype))
    assert_not_a_permutation("x[2] = 1 is repeated", np.array([1, 0, 1, 9], dtype))
    assert_not_a_permutation("x[1] = 9 is out of range [0, 4)", np.array([1, 9, 1, 0], dtype))
    assert_identical(run_op("InvertPermutation", np.array([2, 0, 1], dtype)), [np.array([1, 2, 0], dtype)])


def test_every_short_vector_is_judged_rightly():
    for x in np.indices((4,) * 4).reshape(4, -1).T.copy():
        repeats = [index for index in range(4) if x[index] in x[:index]]
        if repeats:
            assert_not_a_permutation(f"x[{repeats[0]}] = {x[repeats[0]]} is repeated", x)
        else:
            assert_identical(run_op("InvertPermutation", x), [x.argsort()])


@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
def test_floats_must_be_whole_numbers(dtype):
    assert_not_a_permutation("x[1] = 0.5 is fractional", np.array([1, 0.5], dtype))
    assert_not_a_permutation("x[0] = NaN is not a number", np.array([np.nan, 0], dtype))
    assert_not_a_permutation("x[1] = inf is out of range", np.array([0, np.inf], dtype))
    assert_not_a_permutation("x[1] = -1 is out of range", np.array([0, -1], dtype))
    assert_not_a_permutation("x[1] = -0 is repeated", np.array([0, -0.0], dtype))
    assert_not_a_permutation("x[0] = ", np.ones(1, f"u{dtype.itemsize}").view(dtype))
    assert_identical(run_op("InvertPermutation", np.array([1, -0.0], dtype)), [np.array([1, 0], dtype)])


def test_values_are_not_truncated():
    assert_not_a_permutation("x[1] = 4294967297 is out of range", np.array([0, 2**32 + 1]))
    assert_not_a_permutation("x[0] = -9223372036854775808 is out of range", np.array([-(2**63), 1]))
    assert_not_a_permutation("x[0] = 18446744073709551615 is out of range", np.array([2**64 - 1, 0], np.uint64))


def test_a_lane_longer_than_its_type_can_count():
    assert_not_a_permutation("x[128] = -128 is out of range [0, 256)", np.arange(256).astype(np.int8))
    assert_not_a_permutation("x[256] = 0 is repeated", np.arange(257).astype(np.uint8))
    assert_not_a_permutation("x[2049] = 2048 is repeated", np.arange(2050).astype(np.float16))


def test_the_position_is_given_by_coordinates():
    x = np.array([[0, 1, 2], [2, 0, 2]])
    assert_not_a_permutation("x[1, 2] = 2 is repeated", x, axis=1)
    assert_not_a_permutation("x[0, 2] = 2 is out of range [0, 2)", x, axis=0)


@pytest.mark.parametrize("size", [70_000, 2_200_000])
def test_the_first_fault_of_a_long_vector_is_named(rng, size):
    valid = rng.permutation(size)
    for source, target in [(0, size - 1), (0, 1), (size // 2, size - 5)]:
        x = valid.copy()
        x[target] = x[source]
        assert_not_a_permutation(f"x[{target}] = {x[source]} is repeated", x)
    x[size // 3] = size
    assert_not_a_permutation(f"x[{size // 3}] = {size} is out of range", x)
    valid[-1] += 2**32
    assert_not_a_permutation(f"x[{size - 1}] = {valid[-1]} is out of range", valid)


def test_wrong_shapes():
    vector, matrix, scalar = np.arange(2), np.zeros((2, 3), np.int64), np.array(0)
    rule = "without an axis, x must have shape [N], [1, N] or [N, 1]"
    assert_fails("x must be a vector (rank 1), but has rank 2", "ListDiff", matrix, vector)
    assert_fails("y must be a vector (rank 1), but has rank 0", "ListDiff", vector, scalar)
    assert_fails(f"{rule}, but has shape [2, 3]", "InvertPermutation", matrix)
    assert_fails(f"{rule}, but has rank 0", "InvertPermutation", scalar)
    for op in ("InvertPermutation", "Unique"):
        assert_fails("axis 2 is out of range for an input of rank 2", op, matrix, axis=2)
        assert_fails("axis -3 is out of range for an input of rank 2", op, matrix, axis=-3)
        assert_fails("axis 0 is out of range for an input of rank 0", op, scalar, axis=0)
