"""What more cores gain: measured where the machine has them, and else foretold from the serial share of the time."""

import ctypes
import os
import statistics

from benchmarks.report import progress, row, table, times
from benchmarks.rows import NUMBERS
from benchmarks.work import M, Work
from onnx_ops.arrays.kernels import run_kernel
from onnx_ops.cli.timing import duration, seconds_per_call

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # From glibc's malloc.h.


def _serial_share(work: Work, threads: int) -> float:
    """Divide the work for `threads`, do it all on one thread, and return the share outside the parallel loops."""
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


def threads() -> None:
    counts = [2**power for power in range(1, len(os.sched_getaffinity(0)).bit_length())]
    table("The speed-up over one thread", "Work", "1 thread", *map(str, counts))
    for name, make_work in progress(NUMBERS.items()):
        work = make_work(M)
        alone, *shared = (seconds_per_call(work.runner(threads=count), 0.15) for count in (1, *counts))
        row(name, duration(alone), *(times(alone / seconds) for seconds in shared))
