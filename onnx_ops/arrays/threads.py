"""How many threads the NumPy functions use."""

from onnx_ops import _native
from onnx_ops.arrays.options import as_integer

# Each parallel loop starts its own threads, one by one. A thread needs about this many elements to repay its start.
_ELEMENTS_PER_THREAD = 1 << 17

_limit: int | None = None


def set_max_threads(count: int | None) -> int | None:
    """Limit each call of a NumPy function in this process to `count` threads, and return the previous limit.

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
    cores = _native.usable_processors()
    return min(cores, _limit or cores, element_count // _ELEMENTS_PER_THREAD)
