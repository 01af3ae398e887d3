"""SegmentReduce: against the reference on every type and option, and against NumPy and ScatterElements at size."""

import numpy as np
import pytest
from onnx import helper

from tests.support import (
    FLOAT_DTYPES,
    NUMERIC_DTYPES,
    ON_DEVICE,
    assert_identical,
    edge_values,
    model_of,
    random_bits,
    run_op,
    run_reference,
    stock_session,
    tensor,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# Between them, these reach each shape of tile, filled and partly filled, for each size of element.
WIDTHS = [1, 2, 3, 5, 8, 13, 16, 27, 32, 47, 64, 65, 139, 290]
FORMS = [
    *(("sum", each) for each in ("", "weights", "initial", "weights initial")),
    *(("mean", each) for each in ("", "weights")),
    *((reduction, each) for reduction in ("max", "min", "prod") for each in ("", "initial")),
]


def numbers(rng, dtype, shape, reduction="sum"):
    """Floats whose results depend on the order of the rows, except on a GPU, which may take another."""
    if np.dtype(dtype) not in FLOAT_DTYPES:
        return random_bits(rng, dtype, int(np.prod(shape))).reshape(shape) | (reduction == "prod")
    if ON_DEVICE:
        return rng.choice([-1, 1] if reduction == "prod" else [-2, -1, 1, 2, 3], shape).astype(dtype)
    return (rng.standard_normal(shape) / 8 + (reduction == "prod")).astype(dtype)


def with_one_nan(array):
    return np.where(array != array, array.dtype.type(np.nan), array) if array.dtype in FLOAT_DTYPES else array


def check(*inputs, **attributes):
    y, sizes = run_reference("SegmentReduce", *inputs, **attributes)
    ours, our_sizes = run_op("SegmentReduce", *inputs, **attributes)
    assert_identical([with_one_nan(ours), our_sizes], [with_one_nan(y), sizes])
    assert_identical([with_one_nan(*run_op("SegmentReduce", *inputs, wanted=(0,), **attributes))], [with_one_nan(y)])


def index_vector(rng, values):
    return values.astype(rng.choice(["int32", "int64"]))


@pytest.mark.parametrize("dtype", NUMERIC_DTYPES, ids=str)
def test_every_form_and_width(rng, dtype):
    for reduction, optional in FORMS:
        if reduction == "mean" and dtype not in FLOAT_DTYPES:
            continue
        id_type, index_type = rng.choice(["int32", "int64"]), rng.choice(["int32", "int64", None])
        for width in WIDTHS if not ON_DEVICE else rng.choice(WIDTHS, 3):
            rows, count = rng.integers(1, 30), rng.integers(1, 9)
            ids = rng.integers(count, size=rows).astype(id_type)
            data = numbers(rng, dtype, (7 if index_type else rows, width), reduction)
            check(
                data,
                np.sort(ids) if rng.integers(2) else ids,
                count,
                rng.integers(7, size=rows).astype(index_type) if index_type else None,
                numbers(rng, dtype, rows) if "weights" in optional else None,
                numbers(rng, dtype, (count, width), reduction) if "initial" in optional else None,
                reduction=reduction,
            )


@pytest.mark.parametrize("reduction", ["max", "min"])
@pytest.mark.parametrize("dtype", NUMERIC_DTYPES, ids=str)
def test_extremes_of_edge_values(rng, dtype, reduction):
    for shape in [(120,), (40, 19)]:
        data, ids = rng.choice(edge_values(dtype), shape), rng.integers(shape[0] // 2, size=shape[0])
        check(data, ids, shape[0] // 2, reduction=reduction)
        check(data, ids, shape[0], None, None, rng.choice(edge_values(dtype), shape), reduction=reduction)
    if dtype in FLOAT_DTYPES:
        check(rng.choice([0.0, -0.0], (60, 9)).astype(dtype), rng.integers(9, size=60), 9, reduction=reduction)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_half_is_widened_and_rounded(rng, dtype):
    halves = np.arange(2**16, dtype=np.uint16).view(dtype)
    pairs = np.stack([halves, rng.permutation(halves), np.roll(halves, 3000)])
    for rows in ([0], [0, 1], [0, 2]):
        check(pairs, np.zeros(len(rows), np.int64), 1, np.array(rows))
    assert run_op("SegmentReduce", np.ones(4096, dtype), np.zeros(4096, np.int32), 1)[0].tolist() == [4096]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("width", [1, 8, 64])
def test_a_weighted_row_is_rounded_before_it_is_added(dtype, width):
    near_one = np.array([1 + np.finfo(dtype).eps], dtype)
    data, initial = np.full((1, width), near_one), np.full((1, width), -(near_one**2))
    assert not run_op("SegmentReduce", data, np.array([0]), 1, None, near_one, initial)[0].any()


def test_a_mean_is_0_where_its_weights_cancel():
    data, ids = np.float32([np.inf, 2, 3, 5]), np.array([0, 0, 2, 2])
    y, _ = run_op("SegmentReduce", data, ids, 3, None, np.float32([1, -1, 1, 3]), reduction="mean")
    assert y.tolist() == [0, 0, 4.5]


@pytest.mark.parametrize("negative", ["drop", "wrap"])
@pytest.mark.parametrize("shape", [(), (9,)])
def test_negative_ids_and_indices(rng, negative, shape):
    for arrange in (np.sort, np.asarray):
        ids, indices = (
            index_vector(rng, each) for each in (arrange(rng.integers(-9, 9, 700)), rng.integers(-5, 5, 700))
        )
        weights = numbers(rng, "float32", 700)
        check(numbers(rng, "float32", (700, *shape)), ids, 9, negative=negative)
        check(numbers(rng, "float32", (5, *shape)), ids, 9, indices, weights, negative=negative, reduction="mean")


def test_nothing_of_a_dropped_row_is_checked():
    ids, indices = np.array([-(2**63), 2**63 - 1, 1, -1, 7]), np.array([2**63 - 1, -(2**63), 0, 9, -1])
    y, sizes = run_op("SegmentReduce", np.int8([5]), ids, 2, indices, negative="drop")
    assert (y.tolist(), sizes.tolist()) == ([0, 5], [0, 1])
    check(np.zeros((0, 2), np.int8), np.array([-1]), 0, np.array([3]), negative="drop")


@pytest.mark.parametrize("reduction", ["sum", "mean", "max", "prod"])
def test_empty_shapes_and_high_ranks(rng, reduction):
    for shape, count in [((0,), 0), ((0,), 3), ((0, 2, 3), 2), ((4, 0), 2), ((4, 2, 0), 5), ((4, 2, 1, 3), 3)]:
        ids = rng.integers(max(count, 1), size=shape[0])
        check(numbers(rng, "float16", shape), ids, np.array([[count]]), reduction=reduction)
    y = run_op("SegmentReduce", np.zeros((1, 0), np.float32), np.array([2**59]), 2**60, wanted=(0,))[0]
    assert y.shape == (2**60, 0)


IDS = {
    "uniform": lambda rng, rows, count: rng.integers(count, size=rows),
    "ascending": lambda rng, rows, count: np.sort(rng.integers(count, size=rows)),
    "descending": lambda rng, rows, count: np.sort(rng.integers(count, size=rows))[::-1],
    "ascending but for the last": lambda rng, rows, count: np.roll(np.sort(rng.integers(count, size=rows)), -1),
    "Zipf": lambda rng, rows, count: rng.zipf(1.3, rows) * 7919 % count,
    "one heavy": lambda rng, rows, count: np.where(rng.random(rows) < 0.9, count - 1, rng.integers(count, size=rows)),
    "all equal": lambda rng, rows, count: np.full(rows, count // 2),
}
LARGE = [(150_000, 1, 9000), (40_000, 3, 300_000), (12_000, 32, 900), (3000, 200, 40)]


@pytest.mark.parametrize("distribution", IDS)
@pytest.mark.parametrize(("rows", "width", "count"), LARGE)
def test_large_sums_have_the_bits_of_scatter_elements(rng, distribution, rows, width, count):
    ids, data = IDS[distribution](rng, rows, count), numbers(rng, "float32", (rows, width))
    inputs = [tensor("initial", np.float32), tensor("ids", np.int64), tensor("data", np.float32)]
    scatter = helper.make_node("ScatterElements", ["initial", "ids", "data"], ["y"], reduction="add")
    feeds = {"initial": numbers(rng, "float32", (count, width)), "ids": ids[:, None].repeat(width, 1), "data": data}
    expected = [*stock_session(model_of([scatter], inputs, ["y"])).run(None, feeds), np.bincount(ids, minlength=count)]
    for threads in (1, 2, 7):
        ours = run_op(
            "SegmentReduce", data, index_vector(rng, ids), count, None, None, feeds["initial"], threads=threads
        )
        assert_identical(ours, expected)


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "float64"])
def test_large_vectors_of_each_width_with_dropped_rows(rng, dtype):
    ids, data = rng.integers(-300, 3000, 30_000 + rng.integers(64)), numbers(rng, dtype, 30_064)
    data, is_kept = data[: len(ids)], ids >= 0
    for reduction, ufunc in [("sum", np.add), ("max", np.maximum)]:
        initial = numbers(rng, dtype, 3000)
        inputs, expected = (data, index_vector(rng, ids), 3000, None, None, initial), initial.copy()
        ufunc.at(expected, ids[is_kept], data[is_kept])
        for threads in (1, 3):
            ours = run_op("SegmentReduce", *inputs, reduction=reduction, negative="drop", threads=threads)
            assert_identical(ours, [expected, np.bincount(ids[is_kept], minlength=3000)])


@pytest.mark.parametrize("distribution", IDS)
@pytest.mark.parametrize(("rows", "width", "count"), LARGE)
def test_large_means_and_minima_of_gathered_rows(rng, distribution, rows, width, count):
    ids, indices = IDS[distribution](rng, rows, count), index_vector(rng, rng.integers(500, size=rows))
    table, weights = numbers(rng, "float16", (500, width)), numbers(rng, "float16", rows)
    sums, divisors = np.zeros((count, width), np.float32), np.zeros((count, 1), np.float32)
    np.add.at(sums, ids, table[indices].astype(np.float32) * weights[:, None])
    np.add.at(divisors[:, 0], ids, weights.astype(np.float32))
    ours = run_op("SegmentReduce", table, ids, count, indices, weights, reduction="mean", threads=5, wanted=(0,))
    assert_identical(ours, [np.where(divisors != 0, sums / divisors, 0).astype(np.float16)])
    table, least = numbers(rng, "int16", (500, width)), np.full((count, width), 2**15 - 1, np.int16)
    np.minimum.at(least, ids, table[indices])
    least[np.bincount(ids, minlength=count) == 0] = 0
    assert_identical(run_op("SegmentReduce", table, ids, count, indices, reduction="min", wanted=(0,)), [least])


@pytest.mark.parametrize("negative", ["error", "drop", "wrap"])
@pytest.mark.parametrize("arrange", [np.sort, np.asarray])
@pytest.mark.parametrize("rows", [9, 30_000])
def test_the_first_faulty_row_is_named(rng, negative, arrange, rows):
    table, ids, indices = np.ones((5, 8), np.float32), arrange(rng.integers(7, size=rows)), rng.integers(5, size=rows)
    for name, limit in [("segment_ids", 7), ("indices", 5)]:
        least = -limit if negative == "wrap" else 0
        for value in [limit, 2**32 + 1, 2**63 - 1] + [least - 1, -(2**32), -(2**63)] * (negative != "drop"):
            position = rng.choice([0, rng.integers(rows), rows - 1])
            faulty = {"segment_ids": ids.copy(), "indices": indices.copy()}
            faulty["indices"][-1] = 99
            faulty[name][position] = value
            message = rf"SegmentReduce: {name}\[{position}\] = {value} is out of range \[{least}, {limit}\)"
            with pytest.raises(Exception, match=message):
                run_op("SegmentReduce", table, faulty["segment_ids"], 7, faulty["indices"], negative=negative)


DATA, THREE = np.ones((3, 2), np.float32), np.arange(3)


def test_a_huge_count_fails_only_its_run():
    with pytest.raises(Exception, match="SegmentReduce: cannot allocate output 0"):
        run_op("SegmentReduce", DATA, THREE, 2**47)
    assert run_op("SegmentReduce", DATA, THREE, 3)[0].tolist() == DATA.tolist()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ((DATA, THREE, -1), "count = -1 is negative"),
        ((DATA, THREE, 0), r"segment_ids\[0\] = 0 is out of range \[0, 0\)"),
        ((DATA[:, :0], THREE, 2), r"segment_ids\[2\] = 2 is out of range"),
        ((DATA[:0], THREE, 3, THREE), r"indices\[0\] = 0 is out of range \[0, 0\)"),
        ((DATA, THREE, THREE), "count must have one element, but has 3"),
        ((DATA, THREE, 2**63 - 1), "cannot allocate output 0"),
        ((DATA[0, 0], THREE, 3), "data must have rank 1 or more"),
        ((DATA, THREE[:2], 3), "segment_ids has length 2, but data has length 3"),
        ((DATA, THREE, 3, THREE[:2]), "segment_ids has length 3, but indices has length 2"),
        ((DATA, THREE[None], 3), r"segment_ids must be a vector \(rank 1\), but has rank 2"),
        ((DATA, THREE, 3, THREE[0]), r"indices must be a vector \(rank 1\), but has rank 0"),
        ((DATA, THREE, 3, None, DATA[0]), "weights has length 2, but data has length 3"),
        ((DATA, THREE, 4, None, None, DATA), "initial must have length 4 along axis 0, but has 3"),
        ((DATA, THREE, 3, None, None, DATA[:, :1].copy()), "initial must have length 2 along axis 1, but has 1"),
        ((DATA, THREE, 3, None, None, DATA[0]), "initial must have rank 2, but has 1"),
        ((DATA, THREE.astype(np.int16), 3), "segment_ids cannot have ONNX type 5"),
        ((DATA, THREE, 3, THREE.astype(np.uint64)), "indices cannot have ONNX type 13"),
    ],
)
def test_errors(inputs, message):
    with pytest.raises(Exception, match=f"SegmentReduce: {message}"):
        run_op("SegmentReduce", *inputs)
    assert run_op("SegmentReduce", DATA, THREE // 2, 2)[1].tolist() == [2, 1]


@pytest.mark.parametrize(
    ("reduction", "inputs", "message"),
    [
        ("mean", (THREE, THREE, 3), "cannot take ONNX type 7"),
        ("mean", (DATA, THREE, 3, None, None, DATA), "takes no initial"),
        *((each, (THREE, THREE, 3, None, THREE), "takes no weights") for each in ("max", "min", "prod")),
    ],
)
def test_what_a_reduction_refuses(reduction, inputs, message):
    with pytest.raises(Exception, match=f"SegmentReduce: reduction '{reduction}' {message}"):
        run_op("SegmentReduce", *inputs, reduction=reduction)
