"""`top_k` and `segment_reduce` on arrays and in onnxscript, against NumPy."""

import re
import tracemalloc

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from onnxscript import FLOAT, INT32, INT64, opset19, script

import onnx_ops
from onnx_ops import domain, opset, segment_reduce, top_k
from tests.support import assert_identical, dtypes_of


@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("largest", [True, False])
def test_top_k_is_the_start_of_a_stable_sort(rng, axis, largest):
    x = rng.integers(9, size=(12, 30)).astype(">i2")[::-1, ::2].T
    order = np.argsort(-x if largest else x, axis, stable=True).take(range(5), axis)
    for is_sorted, positions in ((True, order), (False, np.sort(order, axis))):
        expected = [np.take_along_axis(x, positions, axis).astype(np.int16), positions]
        assert_identical(top_k(x, 5, axis=axis, largest=largest, sorted=is_sorted), expected)


@pytest.mark.parametrize("k", [2, np.uint8(2), np.array(2), np.array([[2]], np.int32)], ids=repr)
def test_a_length_may_be_any_one_integer(k):
    assert_identical(top_k([2**63 + 1, 1, 2**63 + 2], k), [np.uint64([2**63 + 2, 2**63 + 1]), [2, 0]])
    assert_identical([segment_reduce([1, 2], [1, 1], k)], [[0, 3]])


@pytest.mark.parametrize("dtype", ["M8[ns]", "m8[D]"])
def test_top_k_of_times_counts_nat_as_the_largest(dtype):
    times = np.array([5, "NaT", -3, 2**62], dtype)
    assert_identical(top_k(times, 3), [times[[1, 3, 0]], [1, 3, 0]])
    assert_identical(top_k(times, 3, largest=False), [np.sort(times)[:3], [2, 0, 3]])


def test_empty_lists():
    assert_identical(top_k([], 0), [np.empty(0), np.empty(0, np.int64)])
    assert_identical(segment_reduce([], [], 2, weights=[], return_sizes=True), [np.zeros(2), [0, 0]])
    assert_identical([segment_reduce(np.ones((3, 2), np.int8), [], 1, indices=[], weights=[])], [np.int8([[0, 0]])])


@pytest.mark.parametrize(
    "column",
    [list, pd.Series, pd.Categorical, pd.array, pl.Series, pa.array, lambda x: pa.chunked_array([x[:1], x[1:]])],
)
def test_columns(column):
    data, ids = column([2**53 + 1, 7, 2]), column([1, 0, 1])
    assert_identical([segment_reduce(data, ids, 2, weights=column([1, 2, 3]))], [[14, 2**53 + 7]])
    assert_identical(top_k(data, 1), [[2**53 + 1], [0]])


@pytest.mark.parametrize(("reduction", "ufunc"), {"sum": np.add, "prod": np.multiply, "max": np.maximum}.items())
def test_views_give_what_a_ufunc_gives(rng, reduction, ufunc):
    data, initial = rng.standard_normal((3, 80)).T[::2], rng.standard_normal((3, 7)).T
    ids, indices = rng.integers(-7, 7, 100)[::2], rng.integers(-40, 40, 50)[::-1]
    expected = initial.copy()
    ufunc.at(expected, ids, data[indices])
    actual = segment_reduce(data, ids, 7, reduction=reduction, negative="wrap", indices=indices, initial=initial)
    assert_identical([actual], [expected])


@pytest.mark.parametrize("dtype", dtypes_of(domain.INTEGERS), ids=str)
def test_ids_of_any_integer_type_are_taken_exactly(dtype):
    assert segment_reduce([1, 2, 4], np.array([1, 1], dtype), 2, indices=np.array([2, 0], dtype)).tolist() == [0, 5]
    highest = np.iinfo(dtype).max
    with pytest.raises(ValueError, match=re.escape(f"segment_ids[1] = {highest} is out of range")):
        segment_reduce([1, 2], np.array([0, highest], dtype), 2, negative="wrap")


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        (np.float32([1, 2]), {"weights": np.array([0.1, 0])}, np.float32([0.1])),
        (np.float16([1, 2]), {"weights": [True, False], "initial": [3]}, np.float16([4])),
        (np.ones(2, ml_dtypes.bfloat16), {"weights": [0.5, np.inf]}, np.array([np.inf], ml_dtypes.bfloat16)),
        (np.int8([1, 2]), {"weights": np.array([2.0, -3.0])}, np.int8([-4])),
        ([1, 2], {"weights": [0.5, 0.25]}, [1.0]),
        ([100, 100], {"weights": np.int8([1, 1])}, [200]),
        ([1, 2], {"reduction": "max", "initial": [-np.inf]}, [2.0]),
        ([1, 2], {"reduction": "mean"}, [1.5]),
    ],
)
def test_the_result_has_the_type_of_the_data(data, options, expected):
    assert_identical([segment_reduce(data, [0, 0], 1, **options)], [expected])


@pytest.mark.parametrize(
    "view", [lambda x: x, lambda x: x[:, :8], np.transpose], ids=["whole", "columns", "transposed"]
)
@pytest.mark.parametrize(("negative", "last"), [("error", 1), ("wrap", -1), ("drop", -(2**40))])
def test_a_table_is_not_copied_for_a_few_of_its_rows(rng, view, negative, last):
    table = view(rng.random((20_000, 16), np.float32))
    tracemalloc.start()
    pooled = segment_reduce(table, [0, 0, 1], 2, indices=[3, 5, last], weights=np.ones(3), negative=negative)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.nbytes / 2
    assert_identical(pooled, [table[3] + table[5], table[0] * 0 if negative == "drop" else table[last]])
    with pytest.raises(ValueError, match=re.escape("indices[1] = 30000 is out of range")):
        segment_reduce(table, [0, 0], 2, indices=[3, 30_000], negative=negative)


def pool(data=(1.0, 2.0), ids=(0, 1), count=2, **options):
    return segment_reduce(data, ids, count, **options)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: top_k([1, 2], 3), ValueError, "TopK: k = 3 is out of range [0, 2]"),
        (lambda: top_k([1, 2], 1.0), TypeError, "TopK: k must be an integer, but is 1.0"),
        (lambda: top_k([1, 2], 2**64), ValueError, "is out of range"),
        (lambda: top_k([1, 2], np.array([1, 1])), ValueError, "k must have one element, but has 2"),
        (lambda: top_k([1, 2], 1, axis=None), TypeError, "axis must be an integer"),
        (lambda: top_k([1, 2], 1, largest="no"), TypeError, "largest must be True or False"),
        (lambda: top_k(np.datetime64("2020"), 1), ValueError, "axis -1 is out of range"),
        (lambda: top_k(pa.array(["a"]), 1), TypeError, "TopK: the input cannot have type"),
        (lambda: pool(count=-1), ValueError, "SegmentReduce: count = -1 is negative"),
        (lambda: pool(count=2**60), MemoryError, "SegmentReduce"),
        (lambda: pool(reduction="avg"), ValueError, "reduction must be 'sum' or 'mean'"),
        (lambda: pool(negative=None), ValueError, "negative must be 'error' or"),
        (lambda: pool(return_sizes="yes"), TypeError, "return_sizes must be True or False"),
        (lambda: pool(ids=[0.0, 1.0]), TypeError, "segment_ids must be integers, but has type float64"),
        (lambda: pool(ids=pa.array(["a", "b"])), TypeError, "segment_ids must be integers"),
        (lambda: pool(ids=pd.array([0, None])), TypeError, "element 1 is null"),
        (lambda: pool(ids=[0]), ValueError, "segment_ids has length 1, but data has length 2"),
        (lambda: pool(indices=[True, False]), TypeError, "indices must be integers, but has type bool"),
        (lambda: pool(np.ones((4, 2)).T, indices=0), ValueError, "indices must be a vector"),
        (lambda: pool(3.0), ValueError, "data must have rank 1 or more"),
        (lambda: pool([True, False]), TypeError, "cannot have type bool"),
        (lambda: pool(pa.array(["a", "b"]), weights=[0.5, 1]), TypeError, "the input cannot have type"),
        (lambda: pool(np.int32([1, 2]), reduction="mean"), TypeError, "reduction 'mean' cannot take type int32"),
        (lambda: pool([2**53 + 1, 2], reduction="mean"), TypeError, "reduction 'mean' cannot take type int64"),
        (lambda: pool(np.int32([1, 2]), weights=[0.5, 1]), TypeError, "weights has values that data's type, int32,"),
        (lambda: pool(np.uint8([1, 2]), initial=[-1, 1]), TypeError, "initial has values that data's type, uint8,"),
        (lambda: pool(np.float16([1, 2]), weights=[1e6, 1]), TypeError, "weights has values that data's type, float16"),
        (lambda: pool(weights=["1", "2"]), TypeError, "weights must be numbers"),
        (lambda: pool(weights=[1, 2], reduction="min"), ValueError, "reduction 'min' takes no weights"),
        (lambda: pool(initial=[1]), ValueError, "initial must have length 2 along axis 0, but has 1"),
        (lambda: opset.TopK([1.0]), TypeError, "TopK: its input 'k' is missing"),
        (lambda: opset.TopK([1.0], 1.0), TypeError, "TopK: k must be integers"),
        (lambda: opset.SegmentReduce([1], [0], 1, reduction="mean"), TypeError, "'mean' cannot take type int64"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=re.escape(message)):
        call()


@script(default_opset=opset19)
def best_segments(
    data: FLOAT[3],
    ids: INT32[3],
    count: INT64,
    weights: FLOAT[3],
) -> tuple[FLOAT[2], INT64[2], INT64[None]]:
    sums, _ = opset.SegmentReduce(data, ids, count, None, weights)
    twice, sizes = opset.SegmentReduce(data, ids, count, initial=sums, weights=weights, negative="drop")
    values, positions = opset.TopK(twice, 2, largest=0)
    return values, positions, sizes


def test_a_script_runs_eagerly_and_as_a_model():
    feeds = {
        "data": np.float32([1, 2, 4]),
        "ids": np.int32([2, 0, 2]),
        "count": np.array(3),
        "weights": np.float32([1, -1, 2]),
    }
    expected = [np.float32([-4, 0]), [0, 1], [1, 0, 2]]
    assert_identical(best_segments(*feeds.values()), expected)
    session = onnx_ops.create_session(onnx_ops.make_model(best_segments.to_model_proto().graph))
    assert_identical(session.run(None, feeds), expected)
