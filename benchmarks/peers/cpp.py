"""The peers in C++, from the library that `make bench` builds of cpp.cc."""

import ctypes
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import ClassVar

import numpy as np

from benchmarks.work import Work
from onnx_ops.arrays.operands import Array

_LIBRARY = Path(__file__).parents[2] / "build" / "cpp-peers.so"
_SCRATCH_PER_KEY = 96  # Bytes. A table that grows leaves its earlier arrays behind.


class _Arguments(ctypes.Structure):
    _fields_: ClassVar = [
        ("x", ctypes.c_void_p),
        ("rows", ctypes.c_int64),
        ("length", ctypes.c_int64),
        ("y", ctypes.c_void_p),
        ("y_length", ctypes.c_int64),
        ("count", ctypes.c_int64),
        ("sources", ctypes.c_void_p),
        ("values", ctypes.c_void_p),
        ("indices", ctypes.c_void_p),
        ("scratch", ctypes.c_void_p),
        ("scratch_bytes", ctypes.c_int64),
    ]


@functools.cache
def _library() -> ctypes.CDLL:
    if not _LIBRARY.exists():
        raise SystemExit(f"{_LIBRARY} is missing: run the benchmarks with `make bench`")
    return ctypes.CDLL(str(_LIBRARY))


def _functions(work: Work) -> dict[str, str]:
    """Return the function of cpp.cc for each peer that can do the work."""
    dtype = work.inputs[0].dtype
    if work.constant is not None or "axis" in work.attributes:
        return {}
    if work.op == "Sort" and dtype in (np.int64, np.float32):
        return {"vqsort": f"{'argsort' if 1 in work.outputs else 'sort'}_{dtype}"}
    if (
        work.op == "Unique"
        and work.outputs == (0,)
        and not work.attributes
        and dtype in (np.int64, np.int32, np.float32)
    ):
        return {"vqsort": f"sorted_distinct_{dtype}"}
    if work.op == "TopK" and dtype == np.float32:
        return {"a heap": "top_by_heap", "nth_element": "top_by_nth_element", "VQSelect": "top_by_vqselect"}
    if work.op == "SegmentReduce" and dtype == np.float32:
        return {"a plain loop": "sum_segments"}
    if dtype != np.int64 or work.inputs[0].ndim != 1:
        return {}
    if work.op == "Unique" and work.outputs == (0, 2) and work.attributes == {"sorted": 0}:
        return {"Boost": "first_seen_growing", "Boost, reserved": "first_seen_reserved"}
    if work.op == "InvertPermutation":
        return {"a plain loop": "invert"}
    # For dense keys, an array of flags is the thing to write, not a hash table.
    if float(max(x.max() for x in work.inputs)) < 64 * sum(x.size for x in work.inputs):
        return {}
    return {
        "IsIn": {"Boost": "is_in"},
        "ListDiff": {"Boost": "list_diff"},
        "IndexOf": {"Boost": "index_of"},
        "MultiUnique": {"vqsort": "all_distinct_by_sorting", "Boost": "all_distinct_by_hashing"},
    }.get(work.op, {})


class CppPeer:
    """One function of cpp.cc, with its memory. `call` runs it, and `results` runs it and gives the op's outputs."""

    def __init__(self, work: Work, function: str) -> None:
        self._work = work
        x = np.concatenate(work.inputs) if work.op == "MultiUnique" else work.inputs[0]
        y, (rows, length), shape, count = work.inputs[-1], (x.size // x.shape[-1], x.shape[-1]), x.shape, 0
        if work.op == "TopK":
            count = int(y)
            shape = (*x.shape[:-1], count)
        if work.op == "SegmentReduce":
            y, (rows, length), count = work.inputs[1], (len(x), x[0].size), int(work.inputs[2])
            shape = (count, *x.shape[1:])
        sources = work.inputs[3].ctypes.data if work.op == "SegmentReduce" and work.inputs[3:] else None
        self._values, self._indices = np.empty(shape, bool if work.op == "IsIn" else x.dtype), np.empty(shape, np.int64)
        scratch = np.empty(_SCRATCH_PER_KEY * x.size + 4096, np.uint8)
        self._held = (x, scratch)
        arguments = _Arguments(
            *(x.ctypes.data, rows, length, y.ctypes.data, y.size, count, sources),
            *(self._values.ctypes.data, self._indices.ctypes.data, scratch.ctypes.data, scratch.size),
        )
        compiled = getattr(_library(), function)
        compiled.restype = ctypes.c_int64
        self.call: Callable[[], int] = functools.partial(compiled, ctypes.byref(arguments))

    def results(self) -> list[Array]:
        count = self.call()
        if self._work.op == "MultiUnique":
            return [np.array(bool(count))]
        if self._work.op in ("IndexOf", "InvertPermutation"):
            return [self._indices[:count]]
        return [self._values[:count], self._indices][: len(self._work.outputs)]


def cpp_peers_for(work: Work, like: Work | None = None) -> Iterator[tuple[str, CppPeer]]:
    """Yield the peers that can do the work or, if it is given, those that can do `like`."""
    for name, function in _functions(like or work).items():
        yield name, CppPeer(work, function)
