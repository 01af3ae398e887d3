"""Keys that defeat naive hashing, sorting or bitmaps, timed against random keys of the same type."""

from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.report import count, row, table, times
from benchmarks.timing import seconds_per_call
from benchmarks.work import ON_ONE_VECTOR, dense_keys, distinct_keys
from onnx_ops.arrays.operands import Array

_GOLDEN_RATIO_MULTIPLIER = 0x9E3779B97F4A7C15


def _with_outlier(x: Array) -> Array:
    x[-1] = 2**62
    return x


def _against_a_multiplier(size: int) -> Array:
    """Return keys that defeat Fibonacci hashing: times its multiplier they are 0, 1, 2..., with the same top bits."""
    return (dense_keys(size, np.uint64) * np.uint64(pow(_GOLDEN_RATIO_MULTIPLIER, -1, 2**64))).view(np.int64)


_KEYS: dict[str, Callable[[int], Array]] = {
    "multiples of 2^40": lambda size: dense_keys(size) << 40,
    "all equal": lambda size: np.full(size, 2**50),
    "all NaN": lambda size: np.full(size, np.nan),
    "sorted": lambda size: np.sort(distinct_keys(size)),
    "whole floats": lambda size: dense_keys(size, np.float64),
    "dense, one outlier": lambda size: _with_outlier(dense_keys(size)),
    "against a multiplier": _against_a_multiplier,
}


def _seconds(x: Array) -> Iterator[float]:
    return (seconds_per_call(work_on(x).runner(), 0.2) for work_on in ON_ONE_VECTOR.values())


def bad_keys() -> None:
    table("Time with awkward keys, over the time with random keys", "Keys", "Size", *ON_ONE_VECTOR)
    for size in (50_000, 4_000_000):
        usual = {kind: list(_seconds(distinct_keys(size, f"{kind}8"))) for kind in "if"}
        for name, keys in _KEYS.items():
            x = keys(size)
            row(
                name,
                count(size),
                *(times(bad / good) for bad, good in zip(_seconds(x), usual[x.dtype.kind], strict=True)),
            )
