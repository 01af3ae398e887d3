"""How many threads the NumPy functions use."""

from onnx_ops import _native
from onnx_ops.arrays.options import as_integer

# Each parallel loop starts its own threads, one by one. A thread needs about this many elements to repay its start.
_ELEMENTS_PER_THREAD = 1 << 17

_limit: int | None = None


def set_max_threads(count: int | None) -> int | None:
    """Limit the threads of each call of a NumPy or PyTorch function in this process.

    A session is not affected: it follows its own `intra_op_num_threads`.

    Parameters
    ----------
    count : int or None
        The most threads for one call. None, as at the start, allows one for each core that the process may use.

    Returns
    -------
    previous : int or None
        The limit until now.

    Raises
    ------
    TypeError
        `count` is not an integer or None.
    ValueError
        `count` is below 1.

    Examples
    --------
    >>> previous = onnx_ops.set_max_threads(1)
    >>> onnx_ops.set_max_threads(previous)
    1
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
