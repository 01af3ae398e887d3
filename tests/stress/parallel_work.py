"""Runs each method and parallel loop, for test_races.py and test_small_stack.py. Other tests check the results."""

import contextlib

import numpy as np

from onnx_ops.arrays.kernels import run_kernel

SIZE = 300_000
rng = np.random.default_rng(0)


def run_on_workers(op, *inputs, outputs=1, workers=8, **attributes):
    return run_kernel(op, inputs, [True] * outputs, workers=workers, **attributes)[0][0]


def vectors():
    """Between them, they get each method of each op."""
    scattered = rng.integers(2**62, size=SIZE)
    yield scattered
    yield rng.choice(scattered[:900], SIZE)
    yield rng.choice(scattered[:40_000], SIZE).astype(np.int32)
    yield rng.integers(3000, size=SIZE)
    yield rng.integers(3_000_000, size=SIZE).astype(np.int32)
    yield np.where(rng.random(SIZE) < 0.6, 0, rng.standard_normal(SIZE)).astype(np.float32)
    yield rng.standard_normal(SIZE).astype(np.float16)
    yield np.char.mod("https://example.com/%d", rng.integers(20_000, size=SIZE // 8)).astype(object)


def run_set_ops(run, x):
    for y in (x[:3], x[:2000], x[::2].copy()):
        run("ListDiff", x, y, outputs=2)
        run("IndexOf", x, y)
    run("IsIn", x[:20_000], x)
    run("IndexOf", x[:20_000], x)
    for op in ("IsInRow", "IndexOf"):
        run(op, x.reshape(100, -1), x[:5000].reshape(100, -1))
    distinct = run("Unique", x)
    run("MultiUnique", distinct)
    run("MultiUnique", distinct, distinct[:1])
    for is_sorted in (False, True):
        run("Unique", x, outputs=4, sorted=is_sorted)
    run("Unique", x.reshape(-1, 2), outputs=4, axis=0)


def run_sorts(run, x):
    ordered = run("Sort", x)
    run("Sort", x, workers=3)
    run("Sort", x, outputs=2, workers=64)
    for lanes, axis in [(x.reshape(-1, 50), 1), (x.reshape(50, -1), 1), (x.reshape(-1, 50), 0)]:
        run("Sort", lanes, outputs=2, axis=axis)
    if x.dtype != object:
        run("SearchSorted", ordered, x)
        for shape, k in [((-1,), 50), ((-1,), 40_000), ((-1,), 250_000), ((-1, 50), 4), ((-1, 50), 40), ((50, -1), 9)]:
            run("TopK", x.reshape(shape), np.array(k), outputs=2)
        run("TopK", x.reshape(-1, 50), np.array(9), outputs=2, axis=0, sorted=0)


def run_hashes(run, x):
    run("Fingerprint", x)
    if x.dtype.kind != "f":
        run("HashBucket", x, buckets=1000)
    if x.dtype != object:
        run("HashCode", x)


def run_permutations(run):
    """An input with repeats makes threads write one element, by design."""
    long, short = rng.permutation(2_200_000), rng.permutation(SIZE)
    rows = rng.permuted(np.tile(np.arange(100), (3000, 1)), axis=1)
    columns = np.stack([short, short[::-1]], axis=1)
    for x, axis in [(long, 0), (short, 0), (short.astype(np.float32), 0), (rows, 1), (columns, 0)]:
        run("InvertPermutation", x, axis=axis)
        run("InvertPermutation", x, axis=axis, workers=3)
        with contextlib.suppress(ValueError):
            run("InvertPermutation", x // 2, axis=axis)


def run_segments(run):
    """The ids get parts that scan, parts that search, slices of columns, and a fault."""
    scattered, table = rng.integers(3000, size=SIZE // 10), rng.random((100, 300))
    indices, count = scattered % 100, np.array(3000)
    for ids in (scattered, np.sort(scattered), np.where(scattered < 2900, 7, scattered), scattered + 1):
        for data in (table.astype(np.float16), table.astype(np.float32), table[:, 0].copy()):
            with contextlib.suppress(ValueError):
                run("SegmentReduce", data, ids, count, indices, ids.astype(data.dtype), outputs=2, reduction="mean")
                run("SegmentReduce", data, ids, count, indices, reduction="max")
        with contextlib.suppress(ValueError):
            run("SegmentReduce", ids.astype(np.float32), ids, count)


def run_everything(run):
    for x in vectors():
        run_set_ops(run, x)
        run_sorts(run, x)
        run_hashes(run, x)
    # Each column splits the slices in two, which takes the sort of records to its deepest.
    halving = (np.arange(2**14)[:, None] >> np.arange(14) & 1) << 40
    run("Unique", halving, outputs=4, axis=0)
    run("Sort", np.array(["".join(f"{bit:20}" for bit in row) for row in halving], object))
    run("IsIn", np.full(2_000_000, 2, np.uint8).view(bool), np.ones(1, bool))
    run_permutations(run)
    run_segments(run)


if __name__ == "__main__":
    run_everything(run_on_workers)
