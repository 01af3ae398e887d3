"""The rows of the main table. Each is a function of a scale `m`: a million, or less for a trial of the peers."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from benchmarks.work import (
    Keys,
    M,
    Work,
    best_of,
    dense_keys,
    distinct_keys,
    first_seen_with_inverse,
    four_inputs,
    lookups,
    repeated,
    rng,
    sorted_with_counts,
    summing,
    with_indices,
)
from onnx_ops.arrays.operands import Array

Rows = dict[str, Callable[[int], Work]]


def _searching(size: int, length: int, dtype: DTypeLike = np.int64, rows: tuple[int, ...] = ()) -> Work:
    ordered, x = (distinct_keys(math.prod(rows) * each, dtype).reshape(*rows, each) for each in (length, size))
    return Work("SearchSorted", [np.sort(ordered), x])


def _seen_lists(users: int, candidates: int, seen: int) -> Work:
    y = rng.integers(10**9, size=(users, seen))
    hits = np.take_along_axis(y, rng.integers(seen, size=(users, candidates)), 1)
    return Work("IsInRow", [np.where(rng.random(hits.shape) < 0.5, hits, rng.integers(10**9, size=hits.shape)), y])


def _bucketing(x: Array) -> Work:
    return Work("HashBucket", [x], attributes={"buckets": 100_003})


def _against_a_tenth(op: str, millions: int, keys: Keys) -> Callable[[int], Work]:
    return lambda m: lookups(op, millions * m, millions * m // 10, keys)


def _voxels(count: int) -> Work:
    return Work("Unique", [rng.integers(400, size=(count, 3), dtype=np.int32)], attributes={"axis": 0})


def _logits(k: int, rows: int, length: int) -> Callable[[int], Work]:
    return lambda m: best_of(rng.standard_normal((math.ceil(rows * m / M), length), np.float32), k)


def _scattering(rows: int, count: int, *width: int) -> Work:
    return summing(rng.random((rows, *width), np.float32), rng.integers(count, size=rows), count)


def _gathering(ids: Array, count: int, table_rows: int) -> Work:
    return summing(rng.random((table_rows, 64), np.float32), ids, count, rng.integers(table_rows, size=len(ids)))


def _bags(bags: int, table_rows: int) -> Work:
    return _gathering(np.arange(bags).repeat(50), bags, table_rows)


_SETS: Rows = {
    **{
        f"`{op}`, {kind}, {sizes}": _against_a_tenth(op, millions, keys)
        for kind, keys in (("random", distinct_keys), ("dense", dense_keys))
        for op in ("IsIn", "ListDiff")
        for millions, sizes in ((1, "1M against 100k"), (10, "10M against 1M"))
    },
    "`IsIn`, 1M against 100k constant keys": lambda m: replace(lookups("IsIn", m, m // 10), constant=1),
    "`IsIn`, 4M against 8": lambda m: lookups("IsIn", 4 * m, 8),
    "`IsInRow`, 64 rows of 10,000 against 500": lambda m: _seen_lists(64 * m // M, 10_000, 500),
    "`IsInRow`, 4,096 rows of 100 against 20": lambda m: _seen_lists(4096 * m // M, 100, 20),
}
_DISTINCT: Rows = {
    "`MultiUnique`, 10M random": lambda m: four_inputs(distinct_keys(10 * m)),
    "`MultiUnique`, 4M dense int32": lambda m: four_inputs(dense_keys(4 * m, np.int32)),
    "`Unique`, 4M with 400k distinct, first-seen, inverse": lambda m: first_seen_with_inverse(
        repeated(4 * m, 4 * m // 10)
    ),
    "`Unique`, the same, sorted, inverse and counts": lambda m: sorted_with_counts(repeated(4 * m, 4 * m // 10)),
    "`Unique`, 1M all distinct, sorted, inverse and counts": lambda m: sorted_with_counts(distinct_keys(m)),
    "`Unique`, 4M all distinct, sorted values": lambda m: Work("Unique", [distinct_keys(4 * m)]),
    "`Unique`, 30k float32, sorted values": lambda m: Work("Unique", [distinct_keys(3 * m // 100, np.float32)]),
    "`Unique`, 100k int32, sorted values": lambda m: Work("Unique", [distinct_keys(m // 10, np.int32)]),
    "`Unique`, 150k rows of 3 int32 below 400": lambda m: _voxels(15 * m // 100),
}
_LOOKUPS: Rows = {
    "`IndexOf`, 1M in 100k constant keys": lambda m: replace(lookups("IndexOf", m, m // 10), constant=1),
    "`IndexOf`, 1M in 2M constant keys": lambda m: replace(lookups("IndexOf", m, 2 * m), constant=1),
    "`IndexOf`, 1M in 100k fed keys": lambda m: lookups("IndexOf", m, m // 10),
    "`SearchSorted`, 1M in 100": lambda m: _searching(m, 100),
    "`SearchSorted`, 1M in 100k": lambda m: _searching(m, m // 10),
    "`SearchSorted`, 1M in 100k, float32": lambda m: _searching(m, m // 10, np.float32),
    "`SearchSorted`, 4M in 4M": lambda m: _searching(4 * m, 4 * m),
    "`SearchSorted`, 4,096 rows of 128 in 64, float32": lambda m: _searching(128, 64, np.float32, (4096 * m // M,)),
}
_ORDER: Rows = {
    "`Sort` with indices, 1M": lambda m: with_indices(distinct_keys(m)),
    "`Sort` with indices, 1M float32": lambda m: with_indices(distinct_keys(m, np.float32)),
    "`Sort` with indices, 150k float32": lambda m: with_indices(distinct_keys(15 * m // 100, np.float32)),
    "`Sort` with indices, 1M below 128": lambda m: with_indices(rng.integers(128, size=m)),
    "`Sort` with indices, 256 rows of 196 float32": lambda m: with_indices(rng.random((256, 196), np.float32)),
    "`InvertPermutation`, 1M": lambda m: Work("InvertPermutation", [dense_keys(m)]),
    "`InvertPermutation`, 10M": lambda m: Work("InvertPermutation", [dense_keys(10 * m)]),
}
BEST: Rows = {
    "`TopK`, 50 of 150k float32": _logits(50, 1, 150_000),
    "`TopK`, 50 of each of 32 rows of 50k": _logits(50, 32, 50_000),
    "`TopK`, 10 of each of 64 rows of 20k": _logits(10, 64, 20_000),
    "`TopK`, 500 of each of 64 rows of 20k": _logits(500, 64, 20_000),
    "`TopK`, 1,000 of 1M": _logits(1000, 1, M),
    "`TopK`, 8 of each of 16,384 rows of 64": _logits(8, 16_384, 64),
}
POOLING: Rows = {
    "`SegmentReduce`, 1M float32 into 100k": lambda m: _scattering(m, m // 10),
    "`SegmentReduce`, 500k rows of 32 into 50k": lambda m: _scattering(m // 2, m // 20, 32),
    "`SegmentReduce`, 4,096 bags of 50 from 500k rows of 64": lambda m: _bags(4096 * m // M, m // 2),
    "`SegmentReduce`, 500k edges of 50k nodes of 64": lambda m: _gathering(
        rng.integers(m // 20, size=m // 2), m // 20, m // 20
    ),
}
_HASHES: Rows = {
    "`HashBucket`, 1M below 10^9": lambda m: _bucketing(rng.integers(10**9, size=m)),
    "`Fingerprint`, 100k rows of 512 bytes": lambda m: Work("Fingerprint", [rng.random((m // 10, 128), np.float32)]),
    "`HashCode`, 256 MB of float32": lambda m: Work("HashCode", [rng.random(64 * m, np.float32)]),
}
NUMBERS = _SETS | _DISTINCT | _LOOKUPS | _ORDER | BEST | POOLING | _HASHES
STRINGS: Rows = {
    "`IsIn`, 1M against 100k": lambda m: lookups("IsIn", m, m // 10, dtype=object),
    "`IndexOf`, 1M in 100k fed keys": lambda m: lookups("IndexOf", m, m // 10, dtype=object),
    "`Unique`, 1M with 100k distinct, first-seen, inverse": lambda m: first_seen_with_inverse(
        repeated(m, m // 10, dtype=object)
    ),
    "`HashBucket`, 1M": lambda m: _bucketing(distinct_keys(m, object)),
}
