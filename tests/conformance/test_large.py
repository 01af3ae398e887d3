"""Inputs large enough for every threaded and partitioned method, against NumPy."""

import numpy as np
import pytest

from tests.large_cases import DISTRIBUTIONS, draw, numpy_is_in, numpy_unique
from tests.support import assert_identical, assert_matches_reference, random_bits, run_op, strings

pytestmark = pytest.mark.filterwarnings("ignore:invalid value")

each_distribution = pytest.mark.parametrize("distribution", DISTRIBUTIONS)
each_width = pytest.mark.parametrize("dtype", ["int8", "float16", "int32", "float32", "uint64", "float64"])

# On both sides of where a second thread starts, a chunk ends, and one table gives way to partitions.
BOUNDARY_SIZES = [size + step for size in (16384, 32768, 65536, 131072, 262144) for step in (-1, 0, 1)]


def check_unique(x, threads):
    for is_sorted in (0, 1):
        expected = numpy_unique(x, is_sorted)
        for wanted in [(0,), (0, 1), (0, 2), (0, 3), (0, 1, 2, 3)]:
            actual = run_op("Unique", x, wanted=wanted, threads=threads, sorted=is_sorted)
            assert_identical(actual, [expected[index] for index in wanted])


def check_sets(x, y, threads):
    found = numpy_is_in(x, y)
    assert_identical(run_op("IsIn", x, y, threads=threads), [found])
    assert_identical(run_op("ListDiff", x, y, threads=threads), [x[~found], np.flatnonzero(~found)])


def check_multi_unique(rng, x, threads):
    values = numpy_unique(x, is_sorted=False)[0]
    assert run_op("MultiUnique", *np.array_split(values, 3), threads=threads) == [True]
    comparable = np.flatnonzero(values == values)
    for position in [*comparable[:1], *comparable[-1:], *rng.permutation(comparable)[:1]]:
        for target in (0, len(values)):
            with_repeat = np.insert(values, target, values[position])
            assert run_op("MultiUnique", *np.array_split(with_repeat, 3), threads=threads) == [False]


@pytest.mark.sampled
@each_width
@each_distribution
def test_every_distribution(rng, distribution, dtype):
    x = draw(distribution, rng, dtype, 280_000)
    check_unique(x, threads=2)
    check_multi_unique(rng, x, threads=2)
    for y_size in (5, 3000, 100_000):
        check_sets(x, rng.choice(x, y_size), threads=2)
    check_sets(x[:2000].copy(), x[1000:].copy(), threads=2)


@pytest.mark.parametrize("size", BOUNDARY_SIZES)
@pytest.mark.parametrize("threads", [1, 3])
def test_sizes_at_the_boundaries(rng, size, threads):
    for x in (rng.integers(-(2**63), 2**63, size), rng.permutation(size).astype(np.int32) - 9):
        check_unique(x, threads)
        check_sets(x, np.roll(x, 1) + rng.integers(2, size=size, dtype=x.dtype), threads)
        check_multi_unique(rng, x, threads)


@pytest.mark.parametrize("distinct", [32767, 32768, 32769])
def test_group_counts_at_the_boundary(rng, distinct):
    values = rng.integers(-(2**63), 2**63, distinct)
    check_unique(np.resize(values, 300_000), threads=2)
    check_unique(np.repeat(values, 9), threads=2)


@pytest.mark.parametrize("dtype", ["int32", "uint64", "float32"])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        *(((size,), 0) for size in (65535, 65536, 65537, 300_001, 2_200_000)),
        ((256, 196), 1),
        ((256, 196), 0),
        ((3, 70_000), 1),
        ((2, 40_000, 3), 1),
        ((2, 70_000), 0),
    ],
)
def test_invert_permutation(rng, dtype, shape, axis):
    x = rng.permuted(np.indices(shape)[axis], axis=axis)
    assert_identical(run_op("InvertPermutation", x.astype(dtype), axis=axis), [x.argsort(axis).astype(dtype)])


def test_many_strings_and_slices(rng):
    words = np.array([f"https://example.org/{number:x}" for number in rng.integers(60_000, size=140_000)], dtype=object)
    assert_matches_reference("Unique", words)
    assert_matches_reference("ListDiff", words, words[::7].copy())
    assert_matches_reference("Unique", rng.integers(300, size=(140_000, 2)), axis=0)


@pytest.mark.parametrize("shared", [0, 7, 8, 59, 70, 300])
def test_sorting_records_that_start_alike(rng, shared):
    assert_matches_reference("Unique", strings(*("x" * shared + tail for tail in random_bits(rng, object, 3000))))
    rows = rng.choice(np.float32([-1, -0.0, 0, np.nan]), (3000, shared // 8 + 4), p=[0.4, 0.2, 0.3, 0.1])
    rows[:, : shared // 8] = rng.choice(np.float32([0, -0.0]), (3000, shared // 8))
    assert_matches_reference("Unique", rows[:1200].reshape(2, 600, -1).astype(np.float16), axis=1)
    assert_matches_reference("Unique", rows, axis=0)
    assert_matches_reference("Unique", rows.T.copy(), axis=1)


def test_a_thousand_inputs(rng):
    values = rng.integers(-(2**63), 2**63, 200_000)
    cuts = np.sort(rng.integers(len(values), size=999))
    assert run_op("MultiUnique", *np.split(values, cuts)) == [True]
    values[-1] = values[77_777]
    assert run_op("MultiUnique", *np.split(values, cuts)) == [False]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int32", "int64", "uint64"])
@pytest.mark.parametrize("width", [2, 3, 4, 8, 9, 64, 65])
def test_slices_whose_range_just_fits_one_key_or_not(rng, dtype, width):
    for spread in (1, 2 ** min(31, 64 // width), 2 ** min(31, 64 // width) + 1):
        values = (np.array([0, 1, spread // 2, spread - 2, spread - 1]).clip(0, spread - 1) - spread // 2).astype(dtype)
        rows = rng.choice(rng.choice(values, (60, width)), 200)
        for is_sorted in (0, 1):
            assert_matches_reference("Unique", rows, axis=0, sorted=is_sorted)
        assert_matches_reference("Unique", rows.T.copy(), axis=1)
