"""Compares two calls that are timed in strict alternation."""

import statistics
import timeit
from collections.abc import Callable


def ratio_by_turns(one: Callable[[], object], other: Callable[[], object], turns: int = 9) -> float:
    """Return the median ratio of the functions' times. They alternate call by call, after two calls to warm up."""
    ratios = [timeit.timeit(one, number=1) / timeit.timeit(other, number=1) for _ in range(2 + turns)]
    return statistics.median(ratios[2:])
