"""What only the kernels' private entry can vary: the number of workers, the seed, and its statistics."""

import numpy as np
import pytest

from onnx_ops.arrays.kernels import run_kernel
from tests.large_cases import DISTRIBUTIONS, draw, numpy_index_of, numpy_is_in, numpy_sort, numpy_unique
from tests.support import assert_identical, edge_values, strings

pytestmark = pytest.mark.filterwarnings("ignore:invalid value")

ALL = (True,) * 4
MASK = 2**64 - 1


def outputs_of(op, *inputs, wanted=(True,), **options):
    outputs, _ = run_kernel(op, inputs, wanted, **options)
    return [outputs[index] for index in sorted(outputs)]


@pytest.mark.parametrize("dtype", ["int32", "float64"])
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_many_workers_give_the_same_results(rng, distribution, dtype):
    x = draw(distribution, rng, dtype, 700_000)
    options = {"workers": int(rng.integers(3, 65))}
    for is_sorted in (False, True):
        expected = numpy_unique(x, is_sorted)
        assert_identical(outputs_of("Unique", x, wanted=ALL, sorted=is_sorted, **options), expected)
        assert_identical(outputs_of("Unique", x, sorted=is_sorted, **options), expected[:1])
    y = rng.choice(x, 600_000)
    assert_identical(outputs_of("ListDiff", x, y, **options), [x[~numpy_is_in(x, y)]])
    assert outputs_of("MultiUnique", expected[0], **options) == [True]
    assert outputs_of("MultiUnique", expected[0], expected[0][:1], **options) == [np.isnan(expected[0][0])]
    assert_identical(outputs_of("IndexOf", x, y, **options), [numpy_index_of(x, y)])
    for lanes in (x, x[:200_000].reshape(100, -1)):
        assert_identical(outputs_of("Sort", lanes, wanted=ALL[:2], **options), numpy_sort(lanes, -1, False))


@pytest.mark.sampled
@pytest.mark.parametrize("workers", [1, 2, 5, 64])
@pytest.mark.parametrize("dtype", ["float16", "int32", "float32", "int64"])
def test_a_table_is_the_same_whoever_fills_it(rng, dtype, workers):
    """Each worker fills a copy of a small one, and all share the filling of a large one."""
    x = draw("scattered", rng, dtype, 600_000)
    for size in (3000, 40_000, 280_000):
        y = rng.choice(x[::2], size)
        assert_identical(outputs_of("IsIn", x, y, workers=workers), [numpy_is_in(x, y)])
        assert_identical(outputs_of("IndexOf", x, y, workers=workers), [numpy_index_of(x, y)])


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_many_workers_search_and_sort_alike(rng, distribution):
    x, workers = draw(distribution, rng, "float32", 300_000), int(rng.integers(3, 65))
    ordered, _ = numpy_sort(x, -1, False)
    assert_identical(outputs_of("Sort", x, workers=workers), [ordered])
    assert_identical(outputs_of("SearchSorted", ordered, x, workers=workers), [np.searchsorted(ordered, x)])


@pytest.mark.parametrize("dtype", ["uint32", "int64", "uint64"])
def test_search_in_a_row_with_a_long_tail(rng, dtype):
    x = np.concatenate([rng.zipf(1.2, 100_000).clip(0, np.iinfo(dtype).max // 2).astype(dtype), edge_values(dtype)])
    for length in (200, 30_000):
        ordered = np.sort(x[:length])
        for side in ("left", "right"):
            assert_identical(outputs_of("SearchSorted", ordered, x, side=side), [np.searchsorted(ordered, x, side)])


@pytest.mark.parametrize("workers", [1, 3, 64])
def test_strings_of_many_lengths_on_any_workers(rng, workers):
    numbers = rng.integers(90_000, size=300_000)
    x = strings(*(f"{number:{number % 70}}" for number in numbers))
    positions = numpy_index_of(numbers, numbers[:50_000])
    assert_identical(outputs_of("IndexOf", x, x[:50_000], workers=workers), [positions])
    assert_identical(outputs_of("IsIn", x, x[:500], workers=workers), [(positions >= 0) & (positions < 500)])
    _, firsts, *facts = numpy_unique(numbers, False)
    assert_identical(outputs_of("Unique", x, wanted=ALL, sorted=False, workers=workers), [x[firsts], firsts, *facts])
    order = np.argsort(x, kind="stable")
    assert_identical(outputs_of("Sort", x, wanted=ALL[:2], workers=workers), [x[order], order])
    assert_identical(outputs_of("ListDiff", x, x[:50_000], workers=workers), [x[positions < 0]])
    pieces = np.array_split(x[firsts], 3)
    assert outputs_of("MultiUnique", x[:0], *pieces, workers=workers) == [True]
    assert outputs_of("MultiUnique", *pieces, x[-1:], workers=workers) == [False]


@pytest.mark.parametrize("workers", [1, 2, 3, 4, 64])
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_a_permutation_on_any_workers(rng, dtype, workers):
    x = rng.permutation(400_003).astype(dtype)
    assert_identical(outputs_of("InvertPermutation", x, workers=workers), [x.argsort().astype(dtype)])
    for position, value in [(0, x[1]), (-1, x[0]), (5, x[-1]), (0, -1), (-1, len(x)), (7, np.iinfo(dtype).min + x[7])]:
        faulty = x.copy()
        faulty[position] = value
        with pytest.raises(ValueError, match="not a permutation"):
            outputs_of("InvertPermutation", faulty, workers=workers)


@pytest.mark.parametrize("workers", [1, 2, 4])
@pytest.mark.parametrize("dtype", ["float32", "uint64"])
def test_sorts_on_a_few_workers(rng, dtype, workers):
    """Past 2^18 keys, one worker too takes the sample sort, in which repeats make partitions too long."""
    for distribution in DISTRIBUTIONS:
        x = draw(distribution, rng, dtype, 270_000)
        expected = numpy_sort(x, -1, False)
        assert_identical(outputs_of("Sort", x, wanted=ALL[:2], workers=workers), expected)
        assert_identical(outputs_of("Sort", x, workers=workers), expected[:1])


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_unique_whatever_its_sample_suggests(rng, dtype, workers):
    """The estimate is right for the first. It is far too low for the others, whose tables grow, or overflow."""
    pool = draw("scattered", rng, dtype, 600_000)
    heavy = rng.choice(pool[:2000], len(pool))
    for x in (
        rng.choice(pool[:35_000], len(pool)),
        *(np.where(rng.random(len(pool)) < p, pool, heavy) for p in (0.02, 0.1)),
    ):
        assert_identical(outputs_of("Unique", x, wanted=ALL, sorted=False, workers=workers), numpy_unique(x, False))


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_index_of_in_keys_that_are_mostly_repeats(rng, dtype):
    for distribution in ("Zipf", "one heavy value", "mostly edge values", "all equal"):
        keys = draw(distribution, rng, dtype, 300_000)
        for x in (keys[::50].copy(), keys[::-1].copy()):
            assert_identical(outputs_of("IndexOf", x, keys, workers=2), [numpy_index_of(x, keys)])


def test_the_parallel_loops_can_be_timed(rng):
    x, seconds = rng.integers(2**62, size=500_000), []
    assert_identical(outputs_of("Sort", x, workers=8, loop_seconds=seconds), [np.sort(x)])
    *loops, whole = seconds
    assert 0 < sum(loops) < whole
    # The work is still divided for the workers that were asked for, each of which has buffers of its own.
    peaks = [run_kernel("Sort", [x], workers=count, loop_seconds=[])[1].peak_scratch_bytes for count in (1, 8, 16)]
    assert peaks[0] < peaks[1] < peaks[2]


def hashes_collide(op, *inputs, seed=7, **options):
    """Whether the kernel itself met a collision. The hashes below are copies, which a change of ours would outdate."""
    _, stats = run_kernel(op, inputs, seed=seed, **options)
    return stats.rehashes > 0


def next_seed(seed):
    mixed = ((seed + 1) ^ 0x2545F4914F6CDD1D) * 0xD6E8FEB86659FD93 & MASK
    mixed = (mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15 & MASK
    return mixed ^ mixed >> 29


def absorb(state, word):
    product = (state ^ word) * 0x9E3779B97F4A7C15
    return (product ^ product >> 64) & MASK


def test_slices_whose_hashes_collide_stay_apart():
    """Two pairs of words take contract/keys.h's `absorb` to one state. Finding them needs the seed."""
    state = next_seed(7)
    rows = np.array([[1, absorb(state, 1)], [2, absorb(state, 2)]], np.uint64)
    assert hashes_collide("Unique", rows, axis=0)
    assert not hashes_collide("Unique", rows, axis=0, seed=8)
    assert_identical(outputs_of("Unique", rows, axis=0, seed=7), [rows])


@pytest.mark.parametrize("length", [1, 7, 8, 9, 16, 17, 23, 24, 25, 70])
def test_strings_whose_hashes_collide_stay_apart(length):
    """Every string that ends with the first seed that the kernel derives has the hash 0."""
    starts = [b"a" * length, b"a" * (length + 1), b"a" * (length - 1)]
    starts += [b"a" * at + b"b" + b"a" * (length - at - 1) for at in range(length)]
    x = strings(*(start + next_seed(7).to_bytes(8, "little") for start in starts))
    for op in ("MultiUnique", "Unique"):
        assert all(hashes_collide(op, x[[0, other]]) for other in range(1, len(x)))
        assert not hashes_collide(op, x, seed=8)
    everything = list(range(len(x)))
    assert outputs_of("IsIn", x, x[:1], seed=7)[0].nonzero()[0].tolist() == [0]
    assert outputs_of("IndexOf", x, x, seed=7)[0].tolist() == everything
    assert outputs_of("MultiUnique", x[:1], x[1:], seed=7) == [True]
    assert outputs_of("Unique", x, wanted=(True, True), sorted=False, seed=7)[1].tolist() == everything


@pytest.mark.parametrize("dtype", ["int8", "float16", "int32", "float32", "int64"])
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_scratch_stays_within_five_times_the_data(rng, distribution, dtype):
    x = draw(distribution, rng, dtype, 1_500_000)
    unique_outputs = [(True,), (True, False, False, True), (True, False, True), ALL]
    cases = [("Unique", [x], wanted, {"sorted": order}) for wanted in unique_outputs for order in (False, True)]
    cases += [
        ("IsIn", [x[:400_000], x], (True,), {}),
        ("ListDiff", [x, x], (True,), {}),
        ("MultiUnique", [x], (True,), {}),
        ("IsInRow", [x.reshape(100, -1)] * 2, (True,), {}),
        ("IndexOf", [x[:400_000], x], (True,), {}),
        ("SearchSorted", [*outputs_of("Sort", x), x[:400_000]], (True,), {}),
        *(("Sort", [each], ALL[:count], {"axis": 0}) for each in (x, x.reshape(-1, 3)) for count in (1, 2)),
    ]
    for op, inputs, wanted, options in cases:
        outputs, (scratch, _) = run_kernel(op, inputs, wanted, workers=2, **options)
        data = sum(array.nbytes for array in (*inputs, *outputs.values()))
        assert scratch <= 5 * data + 4 * 2**20, (op, wanted, options, scratch / data)
