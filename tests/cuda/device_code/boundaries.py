"""Sizes on both sides of where the device kernels change method. It is run with tests/conformance."""

import itertools

import numpy as np
import pytest

import onnx_ops
from tests.conformance.test_rows import session_with_constant
from tests.conformance.test_segment_reduce import IDS, numbers
from tests.large_cases import draw, numpy_index_of, numpy_sort, numpy_top_k, numpy_unique
from tests.support import assert_identical, assert_matches_reference, edge_values, random_bits, run_op, value_pool

each_width = pytest.mark.parametrize("dtype", ["int8", "float16", "uint32", "float32", "int64", "float64"])


def drawn(rng, dtype, shape, distinct=40):
    return rng.choice(np.concatenate([value_pool(rng, dtype, distinct), edge_values(dtype)]), shape)


@each_width
@pytest.mark.parametrize("descending", [0, 1])
def test_short_and_long_lanes(rng, dtype, descending):
    shapes = [(700, 1), (300, 2), (9, 129), (3, 512), (2, 513), (2, 2048), (1, 2049), (2, 2049), (3, 2049, 3)]
    for shape in shapes:
        assert_matches_reference("Sort", drawn(rng, dtype, shape, 300), axis=1, descending=descending)


def assert_top_k(x, k, **attributes):
    assert_identical(run_op("TopK", x, k, **attributes), numpy_top_k(x, k, **attributes))


@pytest.mark.parametrize("dtype", ["float16", "float32", "int64"])
def test_each_method_of_top_k(rng, dtype):
    """The emulator's GPU is full with eight blocks. A lane of 8,200 ends with a span that is shorter than k."""
    short = [((260, 7), 7), ((9, 256), 16), ((9, 256), 17), ((5, 257), 1), ((3, 512), 2), ((2, 2048), 257)]
    filtered = [((2, 513), 256), ((1, 2049), 95), ((2, 8200, 2), 96), ((1, 6200), 257), ((1, 17_000), 1024)]
    by_threshold = [((1, 2049), 1025), ((1, 2049), 2049), ((2, 4500, 2), 1100), ((1, 7000), 2049)]
    for shape, k in short + filtered + by_threshold:
        x = drawn(rng, dtype, shape, rng.choice([5, 5000]))
        for is_sorted in (0, 1):
            assert_top_k(x, k, axis=1, largest=int(rng.integers(2)), sorted=is_sorted)


@pytest.mark.parametrize("dtype", ["float32", "uint64"])
def test_spans_in_which_every_tile_tightens_the_bound(rng, dtype):
    """Eight lanes get a block each, and one lane goes through three launches."""
    x = np.minimum(np.arange(12_500), 3 * np.arange(12_500)[::-1]).astype(dtype)
    assert_top_k(np.stack([x, x[::-1], x // 3000, 0 * x, *rng.permuted([x] * 4, axis=1)]), 40)
    assert_top_k(np.arange(70_000).astype(dtype), 600)


def test_a_long_vector_of_logits(rng):
    """A real GPU splits it into more spans than a block has threads."""
    x = np.where(rng.random(3_000_000) < 0.5, -np.inf, rng.standard_normal(3_000_000)).astype(np.float32)
    values, indices = numpy_top_k(x, 2_000_000)
    for k in (50, 1000, 2_000_000):
        assert_identical(run_op("TopK", x, k, sorted=0)[1:], [np.sort(indices[:k])])
    assert_identical(run_op("TopK", x, 5000), [values[:5000], indices[:5000]])


@pytest.mark.parametrize(("dtype", "width"), [("float32", 1), ("float32", 4), ("float16", 4), ("float64", 2)])
def test_an_ordinary_segment_has_the_bits_of_a_plain_loop(rng, dtype, width):
    ids = np.repeat(np.arange(7), [3, 256, 0, 255, 256, 9, 256])
    data, weights = (rng.standard_normal(shape).astype(dtype) for shape in [(len(ids), width), len(ids)])
    assert_matches_reference("SegmentReduce", data, ids, 7, None, weights, reduction="mean")
    assert_matches_reference("SegmentReduce", data, rng.permutation(ids), 7)


@pytest.mark.parametrize(("dtype", "width"), [("int8", 3), ("float16", 4), ("float32", 1), ("uint64", 1)])
def test_long_segments_that_are_reduced_in_parts(rng, dtype, width):
    """Parts have 32 or 1,024 rows. The dropped rows that come last name a long segment."""
    ids = np.repeat([0, 1, 2, 3, 5, 3], [31, 257, 700, 1200, 3, 70])
    indices = np.where(np.arange(len(ids)) < len(ids) - 70, rng.integers(50, size=len(ids)), -1)
    for order in (np.arange(len(ids)), rng.permutation(len(ids))):
        for reduction in ("sum", "max", "prod", "mean" if "float" in dtype else "min"):
            weights = numbers(rng, dtype, len(ids)) if reduction in ("sum", "mean") else None
            inputs = numbers(rng, dtype, (50, width), reduction), ids[order], 6, indices[order], weights
            assert_matches_reference("SegmentReduce", *inputs, reduction=reduction, negative="drop")


def test_a_long_segment_keeps_the_first_zero_and_the_last_nan(rng):
    data, ids = np.zeros((2100, 3), np.float32), np.zeros(2100, np.int32)
    data[:, 0], data[1:, 1], data[[40, 1500], 2] = -0.0, -0.0, edge_values("float32")[[-1, -3]]
    for reduction in ("max", "min"):
        assert_matches_reference("SegmentReduce", data, ids, 1, reduction=reduction)
    assert_matches_reference("SegmentReduce", data[:, :2].copy(), ids, 1, None, None, np.float32([[-0.0, -0.0]]))


@pytest.mark.parametrize("rows", [1023, 1024, 1025, 2048])
def test_ids_that_descend_only_between_two_tiles(rng, rows):
    assert_matches_reference("SegmentReduce", random_bits(rng, np.int32, rows), np.arange(rows) % 1024 // 3, 342)


@pytest.mark.parametrize("distribution", ["ascending", "Zipf", "one heavy"])
def test_inexact_sums_are_the_same_in_every_run(rng, distribution):
    ids, data = IDS[distribution](rng, 40_000, 3), rng.standard_normal((40_000, 4)).astype(np.float32)
    first, again = (run_op("SegmentReduce", data, ids, 3) for _ in range(2))
    assert_identical(first, again)
    exact = [data[ids == segment].sum(0, np.float64) for segment in range(3)]
    np.testing.assert_allclose(first[0], exact, atol=1e-3)


def test_a_long_vector_of_indices_to_wide_rows(rng):
    """So much work gets parts of more rows."""
    table, indices = numbers(rng, "float32", (9, 1024)), rng.integers(9, size=140_000)
    expected = np.bincount(indices).astype(np.float32) @ table
    assert_identical(run_op("SegmentReduce", table, 0 * indices, 1, indices, wanted=(0,)), [expected[None]])


def test_more_long_lanes_than_a_key_has_values(rng):
    x = random_bits(rng, np.int8, 257 * 2049).reshape(257, 2049)
    assert_identical(run_op("Sort", x), [np.sort(x), np.argsort(x, kind="stable")])


@each_width
@pytest.mark.parametrize("length", [0, 1, 8, 64, 65, 700])
def test_rows_that_are_scanned_or_hashed(rng, dtype, length):
    x, keys = np.split(drawn(rng, dtype, (3, 90 + length), length), [90], axis=1)
    for pair in [(x.copy(), keys.copy()), (x[:2, None].copy(), keys.copy()), (x.copy(), keys[0].copy())]:
        assert_matches_reference("IsInRow", *pair, invert=length % 2)
        assert_matches_reference("IndexOf", *pair)
        for side in ("left", "right"):
            assert_matches_reference("SearchSorted", run_op("Sort", pair[1])[0], pair[0], side=side)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "float32", "int64", "uint64", "float64"])
@pytest.mark.parametrize("shape", [(1, 9), (1, 17_000), (170, 100)], ids=str)
def test_keys_that_are_just_dense_enough_or_not(rng, dtype, shape):
    """For a dense range, each 32-bit cell of a row's table holds one position (IndexOf) or 32 flags (IsInRow)."""
    rows, length = shape
    bits = f"u{np.dtype(dtype).itemsize}"
    slots, cells_per_slot = 2 * length + 2, max(np.dtype(dtype).itemsize // 4, 1)
    for op, room in [("IndexOf", slots * (cells_per_slot + 1)), ("IsInRow", slots * cells_per_slot * 32)]:
        for span, low in itertools.product([1, room, room + 1], rng.choice(edge_values(dtype).view(bits), 3)):
            offsets = rng.integers(span, size=shape)
            offsets[:, :2] = 0, span - 1
            keys = (offsets.astype(bits) + low).view(dtype)
            near = (np.hstack([offsets - 1, offsets, offsets + 1]).astype(bits) + low).view(dtype)
            x = np.hstack([near, np.tile(edge_values(dtype), (rows, 1))])
            positions = np.stack([numpy_index_of(*pair) for pair in zip(x, keys, strict=True)])
            expected = [positions if op == "IndexOf" else positions >= 0]
            assert_identical(run_op(op, x, keys), expected)
            assert_identical(session_with_constant(op, [x, keys], 1).run(None, {"x": x}), expected)


@each_width
@pytest.mark.parametrize("length", [32, 33, 100])
def test_slices_that_are_walked_or_shared_out(rng, dtype, length):
    """The slices differ from one another at a few positions, any of which may hold a NaN or either zero."""
    rows = np.zeros((200, length), dtype)
    rows[np.arange(200), rng.choice([0, 31, length - 1], 200)] = rng.choice(edge_values(dtype), 200)
    assert_matches_reference("Unique", rows, axis=0)
    assert_matches_reference("Unique", rows.T.copy(), axis=1, sorted=0)
    assert_matches_reference("Unique", np.stack([rows, rows]), axis=1)


def test_long_slices_whose_hashes_collide(rng):
    """Their hashes have 32 bits, so about 18 pairs of these do."""
    rows = random_bits(rng, np.uint8, 400_000 * 33).reshape(-1, 33)
    values, inverse = run_op("Unique", np.concatenate([rows, rows]), wanted=(0, 2), axis=0, sorted=0)
    assert np.array_equal(values, rows)
    assert np.array_equal(inverse, np.tile(np.arange(len(rows)), 2))


def test_counts_of_groups_that_share_a_slot_of_the_tally(rng):
    x = rng.permutation(np.concatenate([np.arange(5000), rng.choice([0, 1024, 2048, 4999], 20_000)]))
    assert_identical(run_op("Unique", x, wanted=(0, 3)), np.unique(x, return_counts=True))


@pytest.mark.parametrize("count", [63, 64, 65, 129])
def test_inputs_that_fill_a_launch(rng, count):
    sizes = rng.choice([0, 1, 511, 512, 513], count)
    sizes[[0, -1]] = 513
    inputs = np.split(rng.permutation(sizes.sum()), sizes.cumsum()[:-1])
    assert run_op("MultiUnique", *inputs) == [True]
    inputs[-1][-1] = inputs[0][-1]
    assert run_op("MultiUnique", *inputs) == [False]


@pytest.mark.parametrize("offset", [0, 1, 4])
def test_hashes_of_bytes_at_any_alignment(rng, offset):
    x = random_bits(rng, np.uint8, 40_000)[offset:]
    assert_matches_reference("HashCode", x)
    for length in (0, 3, 4, 8, 12, 16, 24, 36, 64, 65, 68, 128, 136):
        assert_matches_reference("Fingerprint", x[: 5 * length].reshape(5, length))


@pytest.mark.parametrize("dtype", ["uint8", "uint32", "uint64"])
@pytest.mark.parametrize("rows", [1, 5, 300, 1100])
def test_rows_that_fill_their_windows_or_not(rng, dtype, rows):
    """Many rows get windows of 128 bytes, and a single row one of 32,768."""
    width = np.dtype(dtype).itemsize
    for length in [32, 128, 192, 256, 320] if rows > 5 else [16384, 32768, 32832, 65536]:
        for size in (length // width, length // width + 1):
            assert_matches_reference("Fingerprint", random_bits(rng, dtype, rows * size).reshape(rows, size))


@pytest.mark.parametrize("count", [2, 3, 8, 9, 16, 17, 33, 1000, 4097])
def test_merges_of_runs_that_are_whole_or_not(rng, count):
    """Rows that differ only in having a NaN tie, and must keep their order."""
    rows = np.stack([rng.choice([0, 1, np.nan], count), rng.permutation(count)], axis=1)
    rows[np.isnan(rows[:, 0]), 1] %= 3
    assert_matches_reference("Unique", rows, axis=0)


@pytest.mark.parametrize("dtype", ["float32", "uint64"])
@pytest.mark.parametrize("name", ["scattered", "few", "a tenth distinct", "all equal", "mostly edge values"])
def test_a_table_that_is_sized_by_an_estimate(rng, dtype, name):
    """On the emulator's small cache that starts at 32,768 elements. The prefix sum here takes more than one block."""
    x = draw(name, rng, dtype, 100_000)
    assert_identical(run_op("Unique", x, sorted=0), numpy_unique(x, is_sorted=False))


@pytest.mark.parametrize("dtype", ["float32", "uint64"])
@pytest.mark.parametrize("name", ["scattered", "dense"])
def test_a_radix_sort_of_several_tiles(rng, dtype, name):
    x = draw(name, rng, dtype, 30_000)
    assert_identical(run_op("Sort", x), numpy_sort(x, 0, descending=False))


def test_a_long_vector_that_is_large_for_a_real_gpu(rng):
    """Unique's table outgrows half of an H100's cache, and Fingerprint has enough rows for its narrowest windows."""
    x = draw("few", rng, "float32", 4_000_000)
    assert_identical(run_op("Unique", x, sorted=0), numpy_unique(x, is_sorted=False))
    rows = x.reshape(-1, 50)
    assert_identical(run_op("Fingerprint", rows), [onnx_ops.fingerprint(rows)])
