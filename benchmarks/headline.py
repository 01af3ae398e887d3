"""The main table: each op beside the fastest peer, its target, and the floor that memory sets."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.compare import compare
from benchmarks.peers import Peer
from benchmarks.report import count, row, table, times
from benchmarks.timing import duration, seconds_per_call
from benchmarks.work import (
    Work,
    dense_keys,
    distinct_keys,
    first_seen_with_inverse,
    four_inputs,
    lookups,
    repeated,
    rng,
    sorted_with_counts,
)

M = 1_000_000
Row = tuple[str, Work, str, list[Peer] | None]


def read_bandwidth() -> float:
    """Bytes per second, with each core reading 512 MB of its own."""
    pieces = [np.ones(2**27, np.uint32) for _ in os.sched_getaffinity(0)]
    with ThreadPoolExecutor(len(pieces)) as pool:
        return sum(piece.nbytes for piece in pieces) / seconds_per_call(lambda: list(pool.map(np.max, pieces)), 2)


def _rows() -> Iterator[Row]:
    for kind, keys, target in (("random", distinct_keys, "6x, 12x"), ("dense", dense_keys, "2.5x, 5x")):
        for op in ("IsIn", "ListDiff"):
            for size in (M, 10 * M):
                name = f"`{op}`, {kind}, {count(size)} against {count(size // 10)}"
                yield name, lookups(op, size, size // 10, keys), target, None
    yield "`IsIn`, 4M against 8", lookups("IsIn", 4 * M, 8), "3x, floor", None
    for size, target in ((M, "1.5x, 4x"), (10 * M, "2.5x, 4x")):
        yield f"`InvertPermutation`, {count(size)}", Work("InvertPermutation", [dense_keys(size)]), target, None
    yield "`MultiUnique`, 10M random", four_inputs(distinct_keys(10 * M)), "2.5x, 5x", None
    yield "`MultiUnique`, 4M dense int32", four_inputs(dense_keys(4 * M, np.int32)), "4x, 10x", None
    x = repeated(4 * M, 400_000)
    yield "`Unique`, 4M with 400k distinct, first-seen, inverse", first_seen_with_inverse(x), "4x, 10x", None
    yield "`Unique`, the same, sorted, inverse and counts", sorted_with_counts(x), "3x, 10x", None
    yield "`Unique`, 4M all distinct, sorted values", Work("Unique", [distinct_keys(4 * M)]), "1x, 2x", None
    work = Work("Unique", [repeated(M, 100_000)], (0, 1, 2, 3))
    standard = work.runner(work.model(domain=""))
    peers: list[Peer] = [("ONNX Runtime's own", lambda: tuple(standard()))]
    yield "`Unique`, 1M with 100k distinct, all outputs", work, "30x, 100x", peers
    yield "`HashCode`, 256 MB of float32", Work("HashCode", [rng.random(2**26, np.float32)]), "1.2x, floor", None


def headline() -> None:
    bandwidth = read_bandwidth()
    title = f"Beside the fastest peer (the floor is at {bandwidth / 1e9:.0f} GB/s)"
    table(title, "Work", "onnx-ops", "Fastest peer", "Speed-up", "Least, aim", "Over the floor")
    for name, work, target, peers in _rows():
        result = compare(work, peers, budget=1.5)
        peer = f"{result.fastest_peer}, {duration(result.peers[result.fastest_peer])}"
        over_floor = times(result.ours * bandwidth / result.bytes_moved)
        row(name, duration(result.ours), peer, times(result.ratio), target, over_floor)
