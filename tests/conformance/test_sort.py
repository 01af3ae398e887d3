"""Sort: against the reference on every type, and against NumPy's stable sort at size."""

import numpy as np
import pytest

from tests.large_cases import DISTRIBUTIONS, draw, numpy_sort
from tests.support import (
    ANY_DTYPES,
    assert_identical,
    assert_matches_reference,
    edge_values,
    run_op,
    run_reference,
    value_pool,
)

pytestmark = [pytest.mark.filterwarnings("ignore:invalid value"), pytest.mark.parametrize("descending", [0, 1])]

LENGTHS = [0, 1, 2, 3, 8, 9, 16, 17, 25, 33, 40, 41, 49, 64, 65, 127, 128, 129, 255, 256, 257, 1025, 2500]


def check(x, expected, **attributes):
    assert_identical(run_op("Sort", x, **attributes), expected)
    assert_identical(run_op("Sort", x, wanted=(0,), **attributes), expected[:1])


@pytest.mark.parametrize("dtype", ANY_DTYPES, ids=str)
def test_lengths(rng, dtype, descending):
    for length in LENGTHS:
        for pool in (value_pool(rng, dtype, rng.choice([3, length + 1])), edge_values(dtype)):
            x = rng.choice(pool, length)
            check(x, run_reference("Sort", x, descending=descending), descending=descending)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64", object], ids=str)
def test_every_axis(rng, dtype, descending):
    for shape in [(4, 7), (2, 300, 3), (300, 17), (3, 1, 2), (0, 4), (2, 0, 2)]:
        x = rng.choice(value_pool(rng, dtype, 40), shape)
        for axis in range(-1, len(shape)):
            assert_matches_reference("Sort", x, axis=axis, descending=descending)


@pytest.mark.parametrize("dtype", ["int8", "int16", "float16", "int32", "float32", "uint64", "float64"])
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_every_distribution(rng, distribution, dtype, descending):
    x = draw(distribution, rng, dtype, 150_000)
    for subset in (x, x[:9000]):
        check(subset, numpy_sort(subset, -1, descending), descending=descending)


@pytest.mark.parametrize("dtype", ["int16", "int32", "float32", "int64", "float64"])
def test_short_rows_of_every_length(rng, dtype, descending):
    """Several short rows share a sorting network, and their keys' prefixes tie in every way."""
    names = ("scattered", "far clusters", "many scales", "mostly edge values", "dense with outliers")
    pools = [draw(name, rng, dtype, 2000) for name in names]
    for length in [*range(1, 70), *range(70, 300, 7)]:
        for pool in pools:
            x = rng.choice(pool[: rng.choice([9, 2000])], (rng.integers(1, 3 + 600 // length), length))
            check(x, numpy_sort(x, -1, descending), descending=descending)


@pytest.mark.parametrize("length", [100, 4096, 4097, 70_000])
def test_keys_that_tie_at_every_digit(rng, length, descending):
    """Each of six far-apart bits splits a group in two, and the groups come as sorted runs or in no order."""
    x = (rng.integers(2, size=(length, 6), dtype=np.uint64) << np.uint64([63, 47, 33, 19, 7, 0])).sum(1)
    for keys in (x, np.tile(np.sort(x[::2]), 2)):
        check(keys, numpy_sort(keys, -1, descending), descending=descending)


@pytest.mark.parametrize("common", [0, 7, 8, 70, 200])
def test_strings_with_a_common_prefix(rng, common, descending):
    """Some end within the prefix of others, some differ only by trailing NULs, and some repeat."""
    stems = [stem * common + tail for stem in "xé" for tail in ("", "\0", "\0" * 9, "\0" * 90, "\0a", "a", "a" * 90)]
    for pool in (stems[:1], stems[:4], stems[2:7], stems, [stem + str(n) for stem in stems for n in range(40)]):
        x = rng.choice(np.array(pool, object), 1500)
        order = sorted(range(len(x)), key=lambda at, x=x: x[at].encode(), reverse=bool(descending))
        check(x, [x[order], np.array(order)], descending=descending)


def test_values_of_32_bits_at_every_remainder_of_a_vector(rng, descending):
    for length in range(150, 560, 3):
        spread = rng.integers(2**32, size=length, dtype=np.uint32)
        extremes = rng.choice(np.uint32([0, 1, 2**32 - 2, 2**32 - 1]), length, p=rng.dirichlet([0.3] * 4))
        rows = np.stack([spread, np.sort(spread), extremes, np.where(spread % 3, extremes, spread)])
        assert_identical(run_op("Sort", rows, wanted=(0,), descending=descending), numpy_sort(rows, 1, descending)[:1])


@pytest.mark.parametrize("shape", [(2000, 33), (100, 1500), (3, 40_000), (2, 300_000)], ids=str)
@pytest.mark.parametrize("axis", [0, 1])
def test_many_lanes_on_threads(rng, shape, axis, descending):
    x = rng.standard_normal(shape, np.float32).round(3)
    check(x, numpy_sort(x, axis, descending), axis=axis, descending=descending, threads=3)


def test_a_scalar_has_no_axis(descending):
    with pytest.raises(Exception, match="Sort: axis -1 is out of range for an input of rank 0"):
        run_op("Sort", np.array(1), descending=descending)
