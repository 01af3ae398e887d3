"""Sorting and searching in converted graphs, against TensorFlow itself."""

import numpy as np
import pytest
import tensorflow as tf

import onnx_ops
from onnx_ops.tensorflow import from_function
from tests.frameworks.tensorflow_support import assert_converts, run, spec
from tests.graph.portable import op_types
from tests.support import assert_identical, our_ops

pytestmark = pytest.mark.frameworks

DIRECTIONS = ("ASCENDING", "DESCENDING")


def with_ties(rng, dtype, shape):
    if np.issubdtype(dtype, np.integer):
        extremes = [np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).max - 1]
    else:
        extremes = [-np.inf, -0.0, -2.5, 0.1, np.inf]
    return rng.choice(np.array([*extremes, 0, 1, 2, 100], dtype), shape)


@pytest.mark.parametrize(
    "dtype", [np.float16, np.float32, np.float64, np.int8, np.int32, np.int64, np.uint8, np.uint64]
)
def test_a_sort_along_any_axis_is_one_node(rng, dtype):
    def function(x):
        return [sort(x, axis, way) for sort in (tf.sort, tf.argsort) for axis in (0, -2, -1) for way in DIRECTIONS]

    cases = [[with_ties(rng, dtype, shape)] for shape in [(3, 5, 70), (1, 5, 1), (0, 5, 2)]]
    model = assert_converts(function, [spec(dtype, None, 5, None)], cases)
    assert op_types(model) - {"Identity"} == {"Sort", "Cast"}


def negated_top(x):
    values, indices = tf.math.top_k(negated := -x, tf.shape(negated)[-1])
    return values, -values, indices


def swapped_top(x):
    values, indices = tf.math.top_k(tf.transpose(x), tf.shape(x)[0], index_type=tf.int64)
    return tf.transpose(values), indices


SORTS = {
    "negation that is not undone": negated_top,
    "swap that is not undone": swapped_top,
    "negations of the caller": lambda x: (-tf.sort(-x), tf.argsort(-x), tf.sort(-x, 0, "DESCENDING")),
    "sort of a sort": lambda x: (tf.sort(tf.sort(x, 0)), tf.sort(tf.sort(x)), tf.argsort(tf.argsort(x, 0), 0)),
    "by size": lambda x: tuple(tf.math.top_k(row := x[0], tf.size(row))),
    "in a branch and a loop": lambda x: tf.cond(x[0, 0] > 0, lambda: tf.map_fn(tf.sort, x), lambda: tf.sort(x, 0)),
}


@pytest.mark.parametrize("name", SORTS)
def test_sorts_among_other_nodes(rng, name):
    cases = [[rng.integers(1, 5, (6, 9)).astype(np.float32) * sign] for sign in (1, -1)]
    assert "TopK" not in op_types(assert_converts(SORTS[name], [spec(tf.float32, None, None)], cases))


def test_a_top_k_of_part_of_a_row_is_no_sort(rng):
    def function(x):
        counts = [2, tf.shape(x)[0], tf.shape(x)[1] - 1, tf.shape(x[:, 1:])[1]]
        return [tuple(tf.math.top_k(x, count)) for count in counts], tf.math.top_k(x[:3, :4], 3).values

    assert (
        our_ops(assert_converts(function, [spec(tf.float32, None, None)], [[rng.random((3, 7), np.float32)]]))
        == ["TopK"] * 5
    )


def test_nan_is_sorted_as_the_largest_where_tensorflow_leaves_it_anywhere():
    x = np.float32([2, np.nan, 1, 3])
    model = from_function(lambda x: [tf.argsort(x, direction=way) for way in DIRECTIONS], [spec(tf.float32)])
    assert_identical(run(onnx_ops.create_session(model), [x]), np.int32([[2, 0, 3, 1], [1, 3, 0, 2]]))
    assert not np.isnan(tf.sort(x)[-1])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int32, np.int64, np.uint8])
def test_searchsorted(rng, dtype):
    fixed = np.sort(with_ties(rng, dtype, 30))

    def function(rows, x):
        forms = [("left", tf.int32), ("right", tf.int64)]
        return [tf.searchsorted(*pair, *form) for pair in [(rows, x), (fixed, x[0, 0])] for form in forms]

    cases = [
        [np.sort(with_ties(rng, dtype, (2, 3, n))), with_ties(rng, dtype, (2, 3, m))] for n, m in [(9, 40), (1, 1)]
    ]
    if np.issubdtype(dtype, np.floating):
        cases[0][1][..., ::7] = np.nan
    assert our_ops(assert_converts(function, [spec(dtype, 2, 3, None)] * 2, cases)) == ["SearchSorted"] * 4


def test_searchsorted_refuses_a_row_that_is_out_of_order():
    session = onnx_ops.create_session(from_function(tf.searchsorted, [spec(tf.int64)] * 2))
    with pytest.raises(Exception, match="SearchSorted"):
        run(session, [np.array([1, 3, 2]), np.array([2])])
    with pytest.raises(ValueError, match=r"does not load.*SearchSorted"):
        from_function(lambda x: tf.searchsorted(np.array([1, 3, 2]), x), [spec(tf.int64)])


@pytest.mark.parametrize(
    "x",
    [
        np.float32([np.nan, -np.inf, np.inf, -0.0, 0, 0.1, 1, -2.5, 7]),
        np.float64([np.nan, 0.1, np.float32(0.1), 1 - 1e-12, -0.0, 1e300]),
        np.int32([-(2**31), -3, -2, 0, 1, 2**24 + 2, 2**24 + 3, 2**31 - 1]),
        np.int64([-(2**63), 0, 1, 2**24 + 3, 2**40 - 1, 2**40 - 2**16, 2**63 - 1]),
    ],
    ids=lambda x: x.dtype.name,
)
def test_bucketize_compares_as_tensorflow_does(x):
    def function(x):
        lists = [-2.5, 0.0, 0.1, 1.0, 1.0, 2.0**24 + 4, 2.0**40, np.inf], [-0.0], []
        return [tf.raw_ops.Bucketize(input=each, boundaries=edges) for edges in lists for each in (x, x[0])]

    assert_converts(function, [spec(x.dtype)], [[x], [x[3:]]])
