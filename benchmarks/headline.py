"""The main table: each op against the fastest peer, and against the least time that memory bandwidth allows."""

import os
import statistics
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.compare import TURNS, Comparison, compare, promising, try_peers
from benchmarks.core_for_core import against_cpp
from benchmarks.peers import peers_for
from benchmarks.peers.ordering import top_k
from benchmarks.processes import Process
from benchmarks.report import progress, row, table, times
from benchmarks.rows import BEST, NUMBERS, POOLING, STRINGS, Rows
from benchmarks.work import M, Work, distinct_keys, repeated, with_indices
from onnx_ops import _native
from onnx_ops.cli.timing import duration, seconds_per_call

_COLUMNS = ("Work", "onnx-ops", "Fastest peer", "Speed-up")


def read_bandwidth() -> float:
    """Return the bytes per second that all cores read from memory, each reading 512 MB of its own."""
    pieces = [np.ones(2**27, np.uint32) for _ in os.sched_getaffinity(0)]
    with ThreadPoolExecutor(len(pieces)) as pool:
        return sum(piece.nbytes for piece in pieces) / seconds_per_call(lambda: list(pool.map(np.max, pieces)), 0.5)


def _print_row(name: str, result: Comparison, *more: str) -> None:
    peer = f"{result.fastest_peer}, {duration(result.peers[result.fastest_peer])}"
    row(name, duration(result.ours), peer, times(result.ratio), *more)


def _main_table(rows: Rows, screens_peers: bool, budget: float) -> None:
    instruction_set = _native.instruction_set()
    processes = [Process(instruction_set) for _ in range(TURNS)]
    avx2 = Process("avx2") if instruction_set == "avx512" else None
    bandwidth = read_bandwidth()
    title = f"Beside the fastest peer (the floor is at {bandwidth / 1e9:.0f} GB/s)"
    table(title, *_COLUMNS, "Over C++, one thread each", "By process", "Over the floor", *["With AVX2"] * bool(avx2))
    for name, make_work in progress(rows.items()):
        work, wanted = make_work(M), None
        if screens_peers:
            trial = make_work(M // 10)
            wanted = promising(try_peers(trial, trial.runner()(), peers_for(trial)))
        result = compare(work, peers_for(work, wanted), budget, processes, avx2)
        spread = f"{times(min(result.turns) / result.ours)} to {times(max(result.turns) / result.ours)}"
        with_avx2 = [times(statistics.median(np.divide(result.other_turns, result.turns)))] if avx2 else []
        match = against_cpp(work, budget)
        over_cpp = f"{times(match.theirs / match.ours)} {match.peer}" if match else ""
        _print_row(name, result, over_cpp, spread, times(result.ours * bandwidth / result.bytes_moved), *with_avx2)


def headline() -> None:
    """Print the main table quickly, leaving out the peers that are far behind on a tenth of the work."""
    _main_table(NUMBERS, screens_peers=True, budget=0.12)


def every_peer() -> None:
    _main_table(NUMBERS, screens_peers=False, budget=0.75)


def pooling() -> None:
    """Print the rows of `every_peer` for TopK and SegmentReduce."""
    _main_table(BEST | POOLING, screens_peers=False, budget=0.75)


def standard() -> None:
    table("Beside ONNX Runtime's own op", *_COLUMNS)
    work = Work("Unique", [repeated(M, 100_000)], (0, 1, 2, 3))
    theirs = work.runner(work.model(domain=""))
    _print_row("`Unique`, 1M with 100k distinct, all outputs", compare(work, [("Unique", lambda: tuple(theirs()))]))
    for dtype in (np.int64, np.float32):
        work = with_indices(distinct_keys(M, dtype))
        _print_row(f"`Sort` with indices, 1M {np.dtype(dtype)}", compare(work, [top_k(work)]))


def strings() -> None:
    table("Strings: the node's own time", *_COLUMNS, "Whole run")
    for name, make_work in STRINGS.items():
        work = make_work(M)
        _print_row(name, compare(work), duration(seconds_per_call(work.runner())))
