"""IsInRow, IndexOf and SearchSorted: against the reference on every type, and against NumPy at size."""

import re

import numpy as np
import pytest

from onnx_ops.cli.feeds import run_session
from tests.large_cases import DISTRIBUTIONS, draw, numpy_index_of
from tests.support import (
    ANY_DTYPES,
    NUMERIC_DTYPES,
    assert_identical,
    assert_matches_reference,
    edge_values,
    model_of,
    node,
    run_op,
    run_reference,
    session_of,
    tensor,
    value_pool,
)

pytestmark = pytest.mark.filterwarnings("ignore:invalid value")

LENGTHS = [0, 1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 129, 257, 1023, 1025, 2500]
SHAPES = [
    ((), (5,)),
    ((2, 3, 4), (5,)),
    ((4,), (3, 5)),
    ((3, 4), (3, 5)),
    ((3, 4), (1, 5)),
    ((1, 4), (3, 5)),
    ((3, 1), (3, 200)),
    ((2, 3, 4), (3, 5)),
    ((2, 3, 4), (2, 1, 70)),
    ((2, 1, 4), (3, 5)),
    ((2, 1, 3, 2, 4), (4, 1, 2, 5)),
    ((3, 0), (3, 5)),
    ((3, 4), (3, 0)),
    ((0, 4), (1, 5)),
    ((4,), (0, 5)),
]


def cases(x, searched):
    """Yield each op that takes the type, with its inputs, the position of the searched input, and its attributes."""
    yield from (("IsInRow", [x, searched], 1, {"invert": invert}) for invert in (0, 1))
    yield "IndexOf", [x, searched], 1, {}
    if x.dtype in NUMERIC_DTYPES:
        ordered = run_reference("Sort", searched)[0]
        yield from (("SearchSorted", [ordered, x], 0, {"side": side}) for side in ("left", "right"))


def session_with_constant(op, inputs, position, **attributes):
    names = ["x", "x"]
    names[position] = "constant"
    nodes = [node(op, names, ["out"], **attributes)]
    return session_of(model_of(nodes, [tensor("x", inputs[0].dtype)], ["out"], {"constant": inputs[position]}))


@pytest.mark.parametrize("dtype", ANY_DTYPES, ids=str)
def test_row_lengths(rng, dtype):
    for x_length, length in zip(LENGTHS * 2, rng.permutation(LENGTHS * 2), strict=True):
        pool = value_pool(rng, dtype, length + 2)
        for op, inputs, _, attributes in cases(rng.choice(pool, (2, x_length)), rng.choice(pool, (2, length))):
            assert_matches_reference(op, *inputs, **attributes)


@pytest.mark.parametrize("dtype", ANY_DTYPES, ids=str)
def test_edge_values(rng, dtype):
    edges = edge_values(dtype)
    for padding, repeats in [(0, 1), (100, 1), (100, 200)]:
        rows = np.concatenate([edges[:, None], rng.choice(value_pool(rng, dtype, 200), (len(edges), padding))], 1)
        for op, inputs, _, attributes in cases(np.tile(edges, repeats), rows):
            assert_matches_reference(op, *inputs, **attributes)


@pytest.mark.parametrize("dtype", ["int8", "float32", "int64", object], ids=str)
@pytest.mark.parametrize(("x_shape", "shape"), SHAPES, ids=str)
def test_broadcasting_fed_and_constant(rng, dtype, x_shape, shape):
    pool = value_pool(rng, dtype, 9)
    x, searched = (rng.choice(pool, np.prod(each, dtype=int)).reshape(each) for each in (x_shape, shape))
    for op, inputs, position, attributes in cases(x, searched):
        expected = run_reference(op, *inputs, **attributes)
        assert_identical(run_op(op, *inputs, **attributes), expected)
        assert_identical(run_session(session_with_constant(op, inputs, position, **attributes), {"x": x}), expected)


@pytest.mark.sampled
@pytest.mark.parametrize("dtype", ["int8", "float16", "int32", "float32", "uint64", "float64"])
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_long_rows(rng, distribution, dtype):
    values = draw(distribution, rng, dtype, 150_000)
    for x_length, length in [(150_000, 100), (150_000, 70_000), (300, 150_000)]:
        x, keys = values[:x_length], rng.choice(values, length)
        positions = numpy_index_of(x, keys)
        assert_identical(run_op("IndexOf", x, keys), [positions])
        assert_identical(run_op("IsInRow", x, keys), [positions >= 0])
        exact = np.float32 if dtype == "float16" else dtype
        ordered, side = keys[np.argsort(keys.astype(exact))], str(rng.choice(["left", "right"]))
        expected = np.searchsorted(ordered.astype(exact), x.astype(exact), side)
        assert_identical(run_op("SearchSorted", ordered, x, side=side), [expected])


@pytest.mark.parametrize(("rows", "x_length", "length"), [(3000, 40, 20), (40, 3000, 500), (3, 300_000, 250_000)])
@pytest.mark.parametrize("spread", [1, 2**40])
def test_many_rows_on_threads(rng, rows, x_length, length, spread):
    x, keys = (rng.integers(2 * length, size=(rows, each)) * spread for each in (x_length, length))
    positions = np.stack([numpy_index_of(*pair) for pair in zip(x, keys, strict=True)])
    assert_identical(run_op("IndexOf", x, keys, threads=3), [positions])
    assert_identical(run_op("IsInRow", x, keys, threads=3), [positions >= 0])
    keys.sort()
    expected = np.stack([np.searchsorted(*pair) for pair in zip(keys, x, strict=True)])
    assert_identical(run_op("SearchSorted", keys, x, threads=3), [expected])


def assert_out_of_order(position, ordered, x):
    with pytest.raises(Exception, match=re.escape(f"SearchSorted: not in ascending order: sorted[{position}] ")):
        run_op("SearchSorted", ordered, x)


@pytest.mark.parametrize("dtype", NUMERIC_DTYPES, ids=str)
def test_the_first_element_out_of_order_is_named(dtype):
    rows = np.array([[5, 6, 6], [1, 3, 2], [2, 1, 0]], dtype)
    assert_out_of_order("1, 2", rows, np.ones(1, dtype))
    assert_out_of_order("1, 2", rows, np.ones(0, dtype))
    assert_out_of_order("1", rows[2], np.ones((), dtype))


def test_order_is_checked_throughout():
    assert_out_of_order("1", np.array([np.nan, 1]), np.ones(1))
    assert_identical(run_op("SearchSorted", np.array([0.0, -0.0, np.nan, -np.nan]), np.ones(1)), [np.array([2])])
    for shape, faults in [((300_000,), [65536, 299_999]), ((3000, 100), [150_001, 299_999])]:
        rows = np.arange(300_000)
        rows[faults] = 0
        assert_out_of_order(
            str(list(map(int, np.unravel_index(faults[0], shape))))[1:-1], rows.reshape(shape), rows[:1]
        )


@pytest.mark.parametrize("length", [3, 300])
def test_a_constant_that_is_out_of_order_fails_the_load(length):
    rows = np.arange(2 * length).reshape(2, -1)
    rows[1, 2] = 0
    with pytest.raises(Exception, match=re.escape("not in ascending order: sorted[1, 2] ")):
        session_with_constant("SearchSorted", [rows, rows], 0)


@pytest.mark.parametrize(
    ("x_shape", "shape", "message"),
    [
        ((3,), (), "keys must have rank 1 or more, but is a scalar"),
        ((), (2, 3), "x can be a scalar only if keys is a vector"),
        ((2, 3), (4, 3), "the rows of x and keys don't broadcast: one axis has lengths 2 and 4"),
        ((0, 3), (2, 3), "the rows of x and keys don't broadcast: one axis has lengths 0 and 2"),
    ],
)
def test_wrong_shapes(x_shape, shape, message):
    with pytest.raises(Exception, match=f"IndexOf: {message}"):
        run_op("IndexOf", np.zeros(x_shape), np.zeros(shape))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.int64, np.uint64, np.float32])
@pytest.mark.parametrize("length", [0, 1, 9, 300, 5000])
@pytest.mark.parametrize("side", ["left", "right"])
def test_consecutive_probes(rng, dtype, length, side):
    """Offsets become segment ids so. The probes also cross 0 and the type's ends, and have a gap or a swap."""
    bits = np.dtype(f"u{np.dtype(dtype).itemsize}")
    for middle in (400, 0, np.iinfo(bits).max // 2 + 1)[: 1 if dtype == np.float32 else 3]:
        run = (np.arange(-400, 400).astype(bits) + np.uint64(middle).astype(bits)).view(dtype)
        row = np.sort(rng.choice(run[rng.integers(200) : -rng.integers(1, 200)], length))
        for probes in (
            run,
            run[:65],
            run[:400],
            run[:399],
            np.tile(run, 6),
            np.delete(run, 300),
            run[[*range(50), 51, 50, *range(52, 800)]],
        ):
            assert_identical(run_op("SearchSorted", row, probes, side=side), [np.searchsorted(row, probes, side)])
