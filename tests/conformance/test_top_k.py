"""TopK: against the reference on every type, and against NumPy's stable sort at size."""

import numpy as np
import pytest

from tests.large_cases import DISTRIBUTIONS, draw, numpy_top_k
from tests.support import (
    NUMERIC_DTYPES,
    assert_identical,
    assert_matches_reference,
    edge_values,
    run_op,
    run_reference,
    value_pool,
)

pytestmark = pytest.mark.filterwarnings("ignore:invalid value")
both_directions = pytest.mark.parametrize("largest", [0, 1])


def check(x, k, largest, threads=2, axis=-1):
    values, indices = numpy_top_k(x, k, axis, largest)
    options = {"largest": largest, "threads": threads, "axis": axis}
    assert_identical(run_op("TopK", x, k, **options), [values, indices])
    assert_identical(run_op("TopK", x, k, wanted=(0,), **options), [values])
    indices = np.sort(indices, axis)
    assert_identical(run_op("TopK", x, k, sorted=0, **options), [np.take_along_axis(x, indices, axis), indices])


@both_directions
@pytest.mark.parametrize("dtype", NUMERIC_DTYPES, ids=str)
def test_lengths(rng, dtype, largest):
    for length in [0, 1, 2, 9, 64, 65, 129, 257, 700, 2500]:
        for pool in (value_pool(rng, dtype, rng.choice([3, length + 1])), edge_values(dtype)):
            x = rng.choice(pool, length)
            ordered = run_reference("Sort", x, descending=largest)
            for k in {0, min(1, length), length // 9, rng.integers(length + 1), length}:
                assert_identical(run_op("TopK", x, k, largest=largest), [each[:k] for each in ordered])
            assert_matches_reference("TopK", x, np.array([length // 3]), largest=largest, sorted=0)


@both_directions
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
def test_every_axis(rng, dtype, largest):
    for shape in [(4, 7), (2, 300, 3), (300, 17), (3, 1, 2), (0, 4), (2, 0, 2)]:
        x = rng.choice(value_pool(rng, dtype, 40), shape)
        for axis in range(-1, len(shape)):
            for k in {0, min(2, shape[axis]), shape[axis] * 2 // 3}:
                check(x, k, largest, axis=axis)


@both_directions
@pytest.mark.parametrize("dtype", ["int8", "float16", "uint32", "float32", "float64"])
def test_short_rows(rng, dtype, largest):
    """The edge values include the one that marks a key as taken in the selection sort."""
    edges = edge_values(dtype)
    for length in [2, 3, 8, 15, 16, 17, 33, 64, 100, 256, 512]:
        for pool in (rng.choice(edges, 2), edges, draw("scattered", rng, dtype, 2000)):
            x = rng.choice(pool, (rng.integers(8, 40), length))
            check(x, rng.integers(1, min(length, 17) + 1), largest)
        check(x, rng.integers(length // 2, length + 1), largest)


@both_directions
@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
def test_each_edge_value_as_the_threshold(rng, dtype, largest):
    edges = edge_values(dtype)
    for value in edges:
        x = np.where(rng.random(3000) < 0.003, rng.choice(edges, 3000), value)
        check(x, 20, largest)
    check(rng.choice(np.array([0.0, -0.0, 1, -1]), 3000, p=[0.497, 0.497, 0.003, 0.003]).astype(dtype), 30, largest)


@both_directions
def test_a_sample_that_misleads(rng, largest):
    """The sample has the ends of the lane, and the best keys ascend between them."""
    x = np.concatenate([np.zeros(200), np.arange(30_000) // 3, np.zeros(200)]).astype(np.float32)
    for k in (1, 5, 40):
        check(x if largest else -x, k, largest)


@both_directions
@pytest.mark.parametrize("dtype", ["int8", "float16", "int32", "float32", "uint64", "float64"])
def test_every_distribution(rng, dtype, largest):
    for distribution in DISTRIBUTIONS:
        x = draw(distribution, rng, dtype, 140_000)
        values, indices = numpy_top_k(x, len(x), largest=largest)
        for k in (1, 50, 3000, 30_000, 120_000):
            assert_identical(run_op("TopK", x, k, largest=largest), [values[:k], indices[:k]])
            assert_identical(run_op("TopK", x, k, largest=largest, sorted=0)[1:], [np.sort(indices[:k])])


@pytest.mark.parametrize("threads", [1, 3, 8])
def test_on_threads(rng, threads):
    x = rng.integers(5000, size=600_000).astype(np.float32)
    for shape, k in [((-1,), 700), ((3, -1), 40), ((-1, 60), 8), ((-1, 1000), 5)]:
        assert_identical(run_op("TopK", x.reshape(shape), k, threads=threads), numpy_top_k(x.reshape(shape), k))


@pytest.mark.parametrize(
    ("shape", "k", "message"),
    [
        ((2, 5), 6, r"k = 6 is out of range \[0, 5\]"),
        ((2, 5), -1, r"k = -1 is out of range \[0, 5\]"),
        ((0, 5), 2**62, f"k = {2**62} is out of range"),
        ((2, 5), np.array([1, 1]), "k must have one element, but has 2"),
        ((2, 5), np.zeros(0, np.int64), "k must have one element, but has 0"),
        ((), 0, "axis -1 is out of range for an input of rank 0"),
    ],
)
def test_errors(shape, k, message):
    with pytest.raises(Exception, match=f"TopK: {message}"):
        run_op("TopK", np.zeros(shape, np.float32), k)
    assert run_op("TopK", np.float32([1, 3, 2]), 1)[1].tolist() == [1]
