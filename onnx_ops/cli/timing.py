"""Times calls, for the commands and for the benchmarks."""

import statistics
import time
from collections.abc import Callable, Sequence

# The last contender's idle threads spin, ONNX Runtime's for 50 ms, and would take a core from the next.
SETTLE_SECONDS = 0.06
_SHORTEST_SAMPLE = 2e-4
_LONG_CALL = 0.1  # Waking threads and filling caches are a small share of this.


def seconds_per_call(function: Callable[[], object], budget: float = 0.4, *, has_run: bool = False) -> float:
    """Return the median time of a call, over `budget` seconds and at least three calls.

    A warm-up of a quarter of the budget comes first. If the function `has_run` before, one call is enough when it
    outlasts the budget.
    """
    time.sleep(SETTLE_SECONDS)
    started, calls = time.perf_counter(), 0
    while not calls or time.perf_counter() - started < budget / 4:
        function()
        calls += 1
    each = (time.perf_counter() - started) / calls
    if has_run and each > max(budget, _LONG_CALL):
        return each
    batch = max(1, int(_SHORTEST_SAMPLE / each))
    samples: list[float] = []
    deadline = time.perf_counter() + budget
    while len(samples) < 3 or time.perf_counter() < deadline:
        started = time.perf_counter()
        for _ in range(batch):
            function()
        samples.append((time.perf_counter() - started) / batch)
    return statistics.median(samples)


def seconds_in_turns(functions: Sequence[Callable[[], object]], budget: float, turns: int) -> list[float]:
    """Time the functions one after another, `turns` times over, and return the median for each."""
    timed = [[seconds_per_call(function, budget) for function in functions] for _ in range(turns)]
    return [statistics.median(seconds) for seconds in zip(*timed, strict=True)]


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= scale * 0.9995:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds * 1e6:.2f} µs"
