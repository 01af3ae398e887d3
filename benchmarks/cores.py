"""How far each row of the main table could gain from more cores, judged on one.

The kernels cut their work for a number of threads, and one thread does it all while each parallel loop is timed.
"""

import ctypes
import statistics

from benchmarks.report import progress, row, table, times
from benchmarks.rows import NUMBERS
from benchmarks.work import M, Work
from onnx_ops.arrays.kernels import run_kernel

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # From glibc's malloc.h.


def _measure(work: Work, threads: int) -> tuple[float, float]:
    """The share of the time outside parallel loops, and the speed-up if each loop were shared evenly."""
    loops: list[tuple[int, float]] = []
    run_kernel(work.op, work.inputs, work.wanted, workers=threads, loops=loops, **work.attributes)
    _, whole = loops.pop()
    serial = whole - sum(seconds for _, seconds in loops)
    return serial / whole, whole / (serial + sum(seconds / workers for workers, seconds in loops))


def _medians(work: Work, threads: int) -> list[float]:
    return [statistics.median(each) for each in zip(*(_measure(work, threads) for _ in range(9)), strict=True)]


def cores() -> None:
    # Like ONNX Runtime's arena, malloc must keep its memory, or page faults would swell the loops.
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_TRIM_THRESHOLD, -1)
    mallopt(_M_MMAP_MAX, 0)
    table("The time outside parallel loops", "Work", "Cut for 16 threads", "For 64", "Best speed-up on 64")
    for name, make_work in progress(NUMBERS.items()):
        work = make_work(M)
        if work.constant is None and sum(x.size for x in work.inputs) >= M:
            (on_16, _), (on_64, speed_up) = _medians(work, 16), _medians(work, 64)
            row(name, f"{on_16:.1%}", f"{on_64:.1%}", times(speed_up))
