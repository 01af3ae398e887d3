"""Keys that defeat naive hashing, sorting or bitmaps, timed against random keys of the same type."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import DTypeLike

from benchmarks.report import count, row, table, times
from benchmarks.timing import ratio_by_turns
from benchmarks.work import (
    ON_ONE_VECTOR,
    Work,
    dense_keys,
    distinct_keys,
    first_seen_with_inverse,
    rng,
    sorted_with_counts,
    summing,
    with_indices,
)
from onnx_ops.arrays.operands import Array

_GOLDEN_RATIO_MULTIPLIER = 0x9E3779B97F4A7C15
Patterns = Mapping[str, Callable[[int], Array]]
Works = Mapping[str, Callable[[Array], Work]]


def _with_one(x: Array, value: float) -> Array:
    x[len(x) // 2] = value
    return x


def _against_a_multiplier(size: int) -> Array:
    """Return keys that defeat Fibonacci hashing: times its multiplier they are 0, 1, 2..., with the same top bits."""
    return (dense_keys(size, np.uint64) * np.uint64(pow(_GOLDEN_RATIO_MULTIPLIER, -1, 2**64))).view(np.int64)


def _zipf(size: int, dtype: DTypeLike = np.int64) -> Array:
    return distinct_keys(size, dtype)[rng.zipf(1.2, size) % size]


def _floats(size: int) -> Array:
    return distinct_keys(size, np.float32)


def _half_negative_zeros(x: Array) -> Array:
    return x * (x > 0)


NUMBERS: Patterns = {
    "multiples of 2^40": lambda size: dense_keys(size) << 40,
    "against a multiplier": _against_a_multiplier,
    "dense, one outlier": lambda size: _with_one(dense_keys(size), 2**62),
    "all equal": lambda size: np.full(size, 2**50),
    "90% padding": lambda size: distinct_keys(size) * (rng.random(size) < 0.1),
    "padding at the end": lambda size: np.pad(distinct_keys(size // 2), (0, size // 2), constant_values=-1),
    "sorted": lambda size: np.sort(distinct_keys(size)),
    "100 tiles": lambda size: np.tile(distinct_keys(size // 100), 100),
    "9 sorted runs": lambda size: np.resize(np.sort(distinct_keys(size // 9)), size),
    "Zipf ids": _zipf,
    "Zipf ranks": lambda size: rng.zipf(1.2, size),
    "user and item in one id": lambda size: rng.choice(distinct_keys(size // 10) << 32, size) + dense_keys(size),
    "ten far clusters": lambda size: rng.choice(distinct_keys(10) // 2, size) + dense_keys(size) * 1000,
    "whole floats": lambda size: dense_keys(size, np.float64),
    "all NaN": lambda size: np.full(size, np.nan),
    "one zero": lambda size: _with_one(_floats(size), -0.0),
    "one NaN": lambda size: _with_one(_floats(size), np.nan),
    "after a ReLU": lambda size: np.maximum(_floats(size), 0),
    "times a mask": lambda size: _half_negative_zeros(_floats(size)),
    "half masked by -inf": lambda size: np.where(rng.random(size) < 0.5, _floats(size), -np.inf),
    "probabilities": lambda size: np.exp(4 * _floats(size)) / size,
}
ON_NUMBERS: Works = {
    **ON_ONE_VECTOR,
    "IndexOf, many keys": lambda x: Work("IndexOf", [x[::10].copy(), x]),
    "Sort, values": lambda x: Work("Sort", [x]),
    "Sort, rows of 50": lambda x: with_indices(x.reshape(-1, 50)),
    "Sort, rows of 1,000": lambda x: with_indices(x.reshape(-1, 1000)),
    "IsInRow": lambda x: Work("IsInRow", [x.reshape(-1, 1000), x.reshape(-1, 1000)[:, ::5].copy()]),
    "IndexOf, rows": lambda x: Work("IndexOf", [x.reshape(-1, 1000), x.reshape(-1, 1000)[:, ::5].copy()]),
}


def _slices(size: int, varying: int = 16) -> Array:
    return np.pad(distinct_keys(size * varying).reshape(size, -1), [(0, 0), (16 - varying, 0)], constant_values=7)


SLICES: Patterns = {
    "Zipf rows": lambda size: _slices(size)[rng.zipf(1.2, size) % size],
    "Zipf ids in each column": lambda size: _zipf(16 * size).reshape(size, -1),
    "only the last column differs": lambda size: _slices(size, 1),
}
ON_SLICES: Works = {
    "Unique, sorted": lambda x: Work("Unique", [x], (0, 2, 3), {"axis": 0}),
    "Unique, first-seen": lambda x: Work("Unique", [x], (0, 2), {"axis": 0, "sorted": 0}),
}
_PADDING = "https://example.com/" + "catalog/" * 12


def _strings(size: int) -> Array:
    """Return strings that differ at their start, and are as long as those that differ at their end."""
    return distinct_keys(size, object) + _PADDING


STRINGS: Patterns = {
    "a common prefix of 116 bytes": lambda size: _PADDING + distinct_keys(size, object),
    "ten such prefixes": lambda size: rng.choice(_strings(10), size) + distinct_keys(size, object),
    "Zipf strings": lambda size: _zipf(size, object) + _PADDING,
}
ON_STRINGS: Works = {
    "IsIn": ON_ONE_VECTOR["IsIn"],
    "IndexOf": ON_ONE_VECTOR["IndexOf"],
    "Unique, first-seen": first_seen_with_inverse,
    "Unique, counts": sorted_with_counts,
    "Sort": with_indices,
}


def _segment_ids(size: int, _: DTypeLike = None) -> Array:
    return rng.integers(size // 10, size=size)


def _summing_rows_of(*row: int) -> Callable[[Array], Work]:
    return lambda ids: summing(rng.random((len(ids), *row), np.float32), ids, len(ids) // 10)


SEGMENT_IDS: Patterns = {
    "sorted": lambda size: np.sort(_segment_ids(size)),
    "descending": lambda size: np.sort(_segment_ids(size))[::-1].copy(),
    "all equal": lambda size: np.full(size, 7),
    "90% padding": lambda size: _segment_ids(size) * (rng.random(size) < 0.1),
    "Zipf ranks": lambda size: rng.zipf(1.2, size) % (size // 10),
    "multiples of 1,024": lambda size: _segment_ids(size) // 1024 * 1024,
}
ON_SEGMENT_IDS: Works = {
    "scalars": _summing_rows_of(),
    "rows of 3": _summing_rows_of(3),
    "rows of 64": _summing_rows_of(64),
}


def _table(
    title: str, patterns: Patterns, works: Works, sizes: tuple[int, ...], random_keys: Callable[[int, DTypeLike], Array]
) -> None:
    table(f"Time with awkward {title}, over the time with random ones, on one thread", "Keys", "Size", *works)
    for size in sizes:
        for name, make_keys in patterns.items():
            x = make_keys(size)
            both = (x, random_keys(size, x.dtype))
            ratios = (ratio_by_turns(*(on(keys).node_runner(threads=1) for keys in both)) for on in works.values())
            row(name, count(size), *map(times, ratios))


def bad_keys() -> None:
    _table("numbers", NUMBERS, ON_NUMBERS, (50_000, 2_000_000), distinct_keys)
    _table("slices of 16 int64", SLICES, ON_SLICES, (10_000, 300_000), lambda size, _: _slices(size))
    _table("strings", STRINGS, ON_STRINGS, (10_000, 300_000), lambda size, _: _strings(size))
    _table("segment ids", SEGMENT_IDS, ON_SEGMENT_IDS, (50_000, 1_000_000), _segment_ids)
