"""How many threads the NumPy functions use."""

import os
import sys

from onnx_ops.arrays.options import as_integer

# Threads are started for each loop of a call, one by one, so each needs about this many elements to repay that.
_ELEMENTS_PER_THREAD = 1 << 17

_limit: int | None = None


def set_max_threads(count: int | None) -> int | None:
    """Limit each call of a NumPy function in this process to `count` threads, and return the limit before.

    None, the default, allows one for each core that the process may use. Sessions have their own setting.
    """
    global _limit
    if count is not None and (count := as_integer("set_max_threads", "count", count)) < 1:
        raise ValueError(f"set_max_threads: count must be 1 or more, or None, but is {count}")
    previous, _limit = _limit, count
    return previous


def workers_for(element_count: int) -> int:
    if element_count < 2 * _ELEMENTS_PER_THREAD:
        return 1
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, _limit or cores, element_count // _ELEMENTS_PER_THREAD)
