"""Every op and type against the reference, on seeded data of sizes around each vector and block length."""

import itertools

import numpy as np
import pytest

from tests.support import (
    ANY_DTYPES,
    FIXED_WIDTH_DTYPES,
    NUMERIC_DTYPES,
    assert_identical,
    assert_matches_reference,
    edge_values,
    random_bits,
    run_op,
    run_reference,
    value_pool,
)

SIZES = [0, 1, 2, 7, 8, 9, 16, 17, 24, 25, 31, 32, 33, 63, 64, 65, 255, 256, 257, 1023, 1024, 1025, 2500]
UNIQUE_OUTPUTS = [(0, *extra) for count in range(4) for extra in itertools.combinations((1, 2, 3), count)]


def each(dtypes):
    return pytest.mark.parametrize("dtype", dtypes, ids=str)


def distinct(values):
    return run_reference("Unique", values, sorted=0)[0]


@each(ANY_DTYPES)
def test_list_diff_and_is_in(rng, dtype):
    for x_size, y_size in zip(SIZES * 3, rng.permutation(SIZES * 3), strict=True):
        pool = value_pool(rng, dtype, 2 * y_size + 2)
        x, y = rng.choice(pool, x_size), rng.choice(pool, y_size)
        assert_matches_reference("ListDiff", x, y)
        assert_matches_reference("IsIn", x, y, invert=int(rng.integers(2)))


@each(ANY_DTYPES)
def test_each_edge_value_equals_only_what_it_should(rng, dtype):
    edges = edge_values(dtype)
    for padding in (0, 100):
        others = random_bits(rng, dtype, padding)
        for value in edges.reshape(-1, 1):
            assert_matches_reference("IsIn", edges, np.concatenate([value, others]))
            assert_matches_reference("ListDiff", edges, np.concatenate([others, value]))
            assert_matches_reference("MultiUnique", distinct(np.concatenate([edges, others])), value)


@each(ANY_DTYPES)
def test_is_in_takes_any_shapes(rng, dtype):
    pool = value_pool(rng, dtype, 12)
    for x_shape, y_shape in itertools.product([(), (0, 3), (2, 3, 4)], repeat=2):
        x, y = (rng.choice(pool, np.prod(shape, dtype=int)).reshape(shape) for shape in (x_shape, y_shape))
        assert_matches_reference("IsIn", x, y)


@each(ANY_DTYPES)
def test_multi_unique(rng, dtype):
    for size in SIZES:
        values = rng.permutation(distinct(value_pool(rng, dtype, size)))
        with_repeat = rng.permutation(np.concatenate([values, rng.permutation(values)[:1]]))
        for data in (values, with_repeat):
            pieces = np.split(data, np.sort(rng.integers(len(data) + 1, size=rng.integers(4))))
            assert_matches_reference("MultiUnique", *(piece.reshape(1, -1) for piece in pieces))


@each(ANY_DTYPES)
@pytest.mark.parametrize("is_sorted", [0, 1])
def test_unique_with_each_choice_of_outputs(rng, dtype, is_sorted):
    for size in SIZES:
        x = rng.choice(value_pool(rng, dtype, rng.choice([1, 5, size + 1, 4 * size + 1])), size)
        expected = run_reference("Unique", x, sorted=is_sorted)
        for wanted in UNIQUE_OUTPUTS:
            actual = run_op("Unique", x, wanted=wanted, sorted=is_sorted)
            assert_identical(actual, [expected[index] for index in wanted])


@each(ANY_DTYPES)
@pytest.mark.parametrize("is_sorted", [0, 1])
def test_unique_slices(rng, dtype, is_sorted):
    shapes = [(9,), (40, 1), (40, 2), (3, 50), (2, 30, 2), (1500, 3), (0, 3), (3, 0), (2, 0, 2), (1, 1, 1)]
    for shape in shapes:
        for pool in (rng.choice(value_pool(rng, dtype, 3), 2), edge_values(dtype)):
            x = rng.choice(pool, shape)
            for axis in range(-1, len(shape)):
                assert_matches_reference("Unique", x, axis=axis, sorted=is_sorted)
    assert_matches_reference("Unique", x.reshape(()), sorted=is_sorted)


def longest_permutation(dtype):
    return {"int8": 128, "uint8": 256, "bfloat16": 257, "float16": 2049}.get(dtype.name, 2500)


@each(NUMERIC_DTYPES)
def test_invert_permutation(rng, dtype):
    for size in sorted({min(size, longest_permutation(dtype)) for size in SIZES}):
        for shape in [(size,), (1, size), (size, 1)]:
            assert_matches_reference("InvertPermutation", rng.permutation(size).astype(dtype).reshape(shape))
    for shape in [(5,), (4, 7), (3, 1, 6), (2, 33, 3, 2), (0, 4), (4, 0)]:
        for axis in range(-len(shape), len(shape)):
            assert_matches_reference("InvertPermutation", rng.random(shape).argsort(axis).astype(dtype), axis=axis)


@each(FIXED_WIDTH_DTYPES)
@pytest.mark.parametrize("algorithm", ["tree", "legacy"])
def test_hash_code(rng, dtype, algorithm):
    for size in [*SIZES, 32767, 32768, 32769, 131073]:
        assert_matches_reference("HashCode", random_bits(rng, dtype, size), algorithm=algorithm)
    assert_matches_reference("HashCode", rng.choice(edge_values(dtype), (50, 3, 20)), algorithm=algorithm)
    assert_matches_reference("HashCode", edge_values(dtype)[-1:].reshape(()), algorithm=algorithm)


@each([dtype for dtype in NUMERIC_DTYPES if dtype.itemsize == 2])
def test_every_16_bit_pattern(rng, dtype):
    patterns = rng.permutation(1 << 16).astype(np.uint16).view(dtype)
    assert_matches_reference("HashCode", patterns)
    assert_matches_reference("Unique", patterns)
    assert_matches_reference("ListDiff", patterns, patterns[::2].copy())
    assert_matches_reference("MultiUnique", patterns)
