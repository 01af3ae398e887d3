"""The share of each row's time that is outside the parallel loops, and so gains nothing from more cores.

The kernels divide their work for a number of threads, and one thread does it all while each parallel loop is timed.
"""

import ctypes
import statistics

from benchmarks.report import progress, row, table
from benchmarks.rows import NUMBERS
from benchmarks.work import M, Work
from onnx_ops.arrays.kernels import run_kernel

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # From glibc's malloc.h.


def _serial_share(work: Work, threads: int) -> float:
    seconds: list[float] = []
    run_kernel(work.op, work.inputs, work.wanted, workers=threads, loop_seconds=seconds, **work.attributes)
    *loops, whole = seconds
    return 1 - sum(loops) / whole


def cores() -> None:
    # Like ONNX Runtime's arena, malloc must keep its memory, or page faults would swell the loops.
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_TRIM_THRESHOLD, -1)
    mallopt(_M_MMAP_MAX, 0)
    table("The time outside parallel loops", "Work", "Divided for 16 threads", "For 64")
    for name, make_work in progress(NUMBERS.items()):
        work = make_work(M)
        if work.constant is None and sum(x.size for x in work.inputs) >= M:
            shares = (statistics.median(_serial_share(work, threads) for _ in range(9)) for threads in (16, 64))
            row(name, *(f"{share:.1%}" for share in shares))
