"""What a run costs when there is little to do: tiny inputs, and few lookups in a constant set."""

import statistics
import timeit
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from benchmarks.compare import compare
from benchmarks.peers import peers_for
from benchmarks.report import count, row, table, times
from benchmarks.work import ON_ONE_VECTOR, Work, dense_keys, distinct_keys, lookups, summing
from onnx_ops.cli.timing import duration, seconds_in_turns, seconds_per_call

_MORE_NODES = 16


def _in_turns(*functions: Callable[[], object]) -> list[float]:
    """Return each function's median time over many short turns, since they differ by less than a machine drifts."""
    turns = [[timeit.timeit(function, number=100) / 100 for function in functions] for _ in range(500)]
    return [statistics.median(seconds) for seconds in zip(*turns, strict=True)]


def tiny() -> None:
    table("16 elements, beside `Identity`", "Op", "onnx-ops", "`Identity`", "Ratio", "`Identity` fed the same inputs")
    x = distinct_keys(16)
    for work in (
        lookups("ListDiff", 16, 16),
        Work("InvertPermutation", [dense_keys(16)]),
        Work("HashCode", [x]),
        Work("MultiUnique", [x]),
        lookups("IsIn", 16, 16),
        Work("Unique", [x]),
        lookups("IsInRow", 16, 16),
        lookups("IndexOf", 16, 16),
        Work("SearchSorted", [np.sort(x), x]),
        Work("Sort", [x]),
        Work("HashBucket", [x], attributes={"buckets": 1000}),
        Work("Fingerprint", [x]),
        Work("TopK", [x, np.array(4)]),
        summing(x, x % 4, 4),
    ):
        identity = Work("Identity", work.inputs[:1]).model(domain="")
        one_input = work.runner(identity)
        identity.graph.input.extend(work.model().graph.input[1:])
        ours, alone, fed_alike = _in_turns(work.runner(), one_input, work.runner(identity))
        row(f"`{work.op}`", duration(ours), duration(alone), times(ours / alone), times(ours / fed_alike))


def _small_work(size: int) -> dict[str, Work]:
    return {
        **{name: make(distinct_keys(size)) for name, make in ON_ONE_VECTOR.items()},
        "Unique, values, float32": Work("Unique", [distinct_keys(size, np.float32)]),
        "IsInRow": Work("IsInRow", [x.reshape(10, -1) % 10**9 for x in lookups("IsIn", size, size // 10).inputs]),
        "InvertPermutation": Work("InvertPermutation", [dense_keys(size)]),
        "SegmentReduce": summing(distinct_keys(size, np.float32), dense_keys(size) // 10, size // 10),
        "HashBucket": Work("HashBucket", [distinct_keys(size)], attributes={"buckets": 1000}),
        "Fingerprint": Work("Fingerprint", [distinct_keys(size)]),
        "HashCode": Work("HashCode", [distinct_keys(size)]),
    }


def small() -> None:
    """Time small inputs. A node's own time is what one more copy of it adds to a run."""
    table("Small inputs", "Work", "Whole run", "Node", "Fastest peer", "The node's speed-up")
    for size in (1000, 10_000):
        for name, work in _small_work(size).items():
            peers = dict(peers_for(work))
            peer = compare(work, peers.items(), budget=0.03).fastest_peer
            runs = (work.runner(), work.repeating_runner(1), work.repeating_runner(1 + _MORE_NODES), peers[peer])
            whole, one, many, theirs = seconds_in_turns(runs, 0.02, 5)
            node = (many - one) / _MORE_NODES
            cells = (duration(whole), duration(node), f"{peer}, {duration(theirs)}", times(theirs / node))
            row(f"{name}, {count(size)}", *cells)


def constant() -> None:
    table("1,000 lookups in a set of 1M", "Op", "Set as an initializer", "Set as an input")
    for op in ("IsIn", "ListDiff", "IndexOf"):
        work = lookups(op, 1000, 1_000_000)
        both = (replace(work, constant=1), work)
        row(f"`{op}`", *(duration(seconds_per_call(each.runner())) for each in both))
