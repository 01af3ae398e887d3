"""Varies one thing at a time, to find cliffs between methods and places where a peer is faster."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from benchmarks.chart import draw_speed_ups
from benchmarks.compare import Comparison, compare
from benchmarks.report import count, row, table, times
from benchmarks.work import (
    ON_ONE_VECTOR,
    M,
    Work,
    dense_keys,
    distinct_keys,
    first_seen_with_inverse,
    four_inputs,
    lookups,
    repeated,
    rng,
)
from onnx_ops.cli.timing import duration, seconds_per_call

_SIZES = (16, 256, 3000, 10_000, 30_000, 100_000, 300_000, M, 10 * M)

_BY_SIZE: dict[str, Callable[[int, DTypeLike], Work]] = {
    "IsIn": lambda size, dtype: lookups("IsIn", size, size // 10, dtype=dtype),
    "ListDiff": lambda size, dtype: lookups("ListDiff", size, size // 10, dtype=dtype),
    "MultiUnique": lambda size, dtype: four_inputs(distinct_keys(size, dtype)),
    "Unique, first-seen": lambda size, dtype: first_seen_with_inverse(repeated(size, size // 10, dtype=dtype)),
    "Unique, values": lambda size, dtype: Work("Unique", [distinct_keys(size, dtype)]),
    "IndexOf": lambda size, dtype: lookups("IndexOf", size, size // 10, dtype=dtype),
    "SearchSorted": lambda size, dtype: ON_ONE_VECTOR["SearchSorted"](distinct_keys(size, dtype)),
    "Sort": lambda size, dtype: ON_ONE_VECTOR["Sort"](distinct_keys(size, dtype)),
    "InvertPermutation": lambda size, dtype: Work("InvertPermutation", [dense_keys(size, dtype)]),
    "HashCode": lambda size, dtype: Work("HashCode", [distinct_keys(size, dtype)]),
}


def _start(title: str) -> None:
    table(title, "Work", "1 thread", "All cores", "Per element", "Fastest peer", "Speed-up")


def _measure(name: str, work: Work) -> Comparison:
    one_thread = seconds_per_call(work.runner(threads=1), 0.12)
    result = compare(work, budget=0.12)
    per_element = f"{1e9 * result.ours / sum(x.size for x in work.inputs):.2f} ns"
    speed_up = times(result.ratio) + " (slower)" * (result.ratio < 1)
    row(name, duration(one_thread), duration(result.ours), per_element, result.fastest_peer, speed_up)
    return result


def sizes() -> None:
    _start("By size, int64")
    speed_ups = {
        name: [_measure(f"{name}, {count(size)}", work_of(size, np.int64)).ratio for size in _SIZES]
        for name, work_of in _BY_SIZE.items()
    }
    draw_speed_ups(_SIZES, speed_ups)


def sets() -> None:
    _start("By the size of the set and the share of hits, for 1M lookups")
    for kind, keys in (("random", distinct_keys), ("dense", dense_keys)):
        for members in (1, 8, 16, 17, 100, 3000, 30_000, 300_000, 500_000, 550_000, 4 * M, 4_100_000, 10 * M):
            _measure(f"IsIn, {count(members)} {kind}", lookups("IsIn", M, members, keys))
        for hits in (0, 0.1, 0.5, 0.9, 1):
            _measure(f"ListDiff, 100k {kind}, {hits:.0%} hits", lookups("ListDiff", M, 100_000, keys, hits=hits))


def duplicates() -> None:
    _start("By the number of distinct values, among 1M")
    for name in ("Unique, first-seen", "Unique, counts", "Unique, values"):
        for kind, keys in (("random", distinct_keys), ("dense", dense_keys)):
            for distinct in (1, 100, 10_000, 32_000, 34_000, 300_000, M):
                _measure(f"{name}, {count(distinct)} {kind}", ON_ONE_VECTOR[name](repeated(M, distinct, keys)))


def types() -> None:
    _start("By type")
    for label, dtype in (("int32", np.int32), ("float32", np.float32), ("string", object)):
        for name, work_of in _BY_SIZE.items():
            if dtype is not object or name not in ("SearchSorted", "Sort", "InvertPermutation", "HashCode"):
                for size in (10_000, 100_000, M):
                    _measure(f"{name}, {count(size)} {label}", work_of(size, dtype))


def batches() -> None:
    _start("Along an axis")
    for shape, axis in (((256, 196), 1), ((256, 196), 0), ((100_000, 8), 1), ((16, 100_000), 1), ((100_000, 16), 0)):
        x = rng.permuted(np.indices(shape)[axis], axis=axis)
        _measure(f"InvertPermutation, {shape}, axis {axis}", Work("InvertPermutation", [x], attributes={"axis": axis}))
    for rows, columns in ((256, 196), (500_000, 2), (50_000, 16)):
        x = rng.integers(1000, size=(rows // 4, columns))[rng.integers(rows // 4, size=rows)]
        _measure(f"Unique, {x.shape}, axis 0", Work("Unique", [x], attributes={"axis": 0}))
