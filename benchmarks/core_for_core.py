"""One thread of ours against one of the fastest C++ library, each less the fixed cost of a call."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from benchmarks.peers.cpp import cpp_peers_for
from benchmarks.report import count, progress, row, table, times
from benchmarks.work import (
    M,
    Work,
    dense_keys,
    distinct_keys,
    first_seen_with_inverse,
    four_inputs,
    lookups,
    repeated,
    with_indices,
)
from onnx_ops.cli.timing import duration, seconds_in_turns

_TURNS = 3


class Match(NamedTuple):
    ours: float
    peer: str
    theirs: float


def _with_one_element(work: Work) -> Work:
    """Return the least such work. A scalar input is a length, which becomes 1."""
    return replace(work, inputs=[np.full((1,) * x.ndim, x.ndim == 0, x.dtype) for x in work.inputs])


def against_cpp(work: Work, budget: float) -> Match | None:
    """Check the C++ peers' results, and time them in turns with ours. Return None if there is no such peer."""
    peers = dict(cpp_peers_for(work))
    if not peers:
        return None
    run, least = work.runner(threads=1), _with_one_element(work)
    for name, peer in peers.items():
        if not all(np.array_equal(*pair) for pair in zip(peer.results(), run(), strict=True)):
            raise AssertionError(f"{name} disagrees with onnx-ops")
    idle_peers = [peer for _, peer in cpp_peers_for(least, like=work)]
    whole = seconds_in_turns([run, *(peer.call for peer in peers.values())], budget / _TURNS, _TURNS)
    fixed = seconds_in_turns([least.runner(threads=1), *(peer.call for peer in idle_peers)], 0.01, 1)
    ours, *theirs = np.subtract(whole, fixed)
    return Match(ours, list(peers)[np.argmin(theirs)], min(theirs))


def _sorting(shape: tuple[int, ...], dtype: DTypeLike, outputs: int) -> tuple[str, Callable[[], Work]]:
    size = count(shape[0]) if len(shape) == 1 else f"{shape[0]:,} rows of {shape[1]:,}"
    name = f"`Sort`{', values' if outputs == 1 else ' with indices'}, {size} {np.dtype(dtype)}"
    make = with_indices if outputs == 2 else lambda x: Work("Sort", [x])
    return name, lambda: make(distinct_keys(math.prod(shape), dtype).reshape(shape))


_ROWS: dict[str, Callable[[], Work]] = {
    **dict(_sorting((size,), dtype, 1) for dtype in (np.int64, np.float32) for size in (10_000, 100_000, M)),
    **dict(_sorting((size,), np.float32, 2) for size in (1000, 10_000, 150_000, M)),
    **dict(_sorting(shape, np.float32, 2) for shape in ((256, 196), (4096, 64), (64, 5000))),
    **dict(_sorting((size,), np.int64, 2) for size in (10_000, M)),
    "`IsIn`, 1M against 100k": lambda: lookups("IsIn", M, 100_000),
    "`IsIn`, 10M against 1M": lambda: lookups("IsIn", 10 * M, M),
    "`Unique`, 4M with 400k distinct, first-seen, inverse": lambda: first_seen_with_inverse(repeated(4 * M, 400_000)),
    "`MultiUnique`, 100k": lambda: four_inputs(distinct_keys(100_000)),
    "`MultiUnique`, 10M": lambda: four_inputs(distinct_keys(10 * M)),
    "`InvertPermutation`, 300k": lambda: Work("InvertPermutation", [dense_keys(300_000)]),
    "`InvertPermutation`, 1M": lambda: Work("InvertPermutation", [dense_keys(M)]),
}


def cpp() -> None:
    table("Beside C++, one thread against one", "Work", "onnx-ops", "Fastest in C++", "Speed-up")
    for name, make_work in progress(_ROWS.items()):
        if match := against_cpp(make_work(), 0.3):
            row(name, duration(match.ours), f"{match.peer}, {duration(match.theirs)}", times(match.theirs / match.ours))
