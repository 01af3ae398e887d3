"""Times a piece of work against its peers (the same work in other libraries), after checking that they agree."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.peers import Peer, peers_for
from benchmarks.processes import Process
from benchmarks.work import Work
from onnx_ops.arrays.operands import Array
from onnx_ops.cli.timing import SETTLE_SECONDS, seconds_per_call

_HOPELESS_RATIO = 4  # A peer that is this much slower than another won't be the fastest at ten times the size.
_CLOSE_RATIO = 1.5  # A peer that is this much slower than another in its trial is not timed in full.
_WARM_UP_SECONDS = 0.05  # The seconds that a first call may lose to starting threads and touching new memory.
_SLOW_SECONDS = 0.5  # A call that takes longer keeps the time of its trial.
# The contenders take turns, so that a slow spell of the machine falls on all alike.
TURNS = 3


@dataclass
class Comparison:
    turns: Sequence[float]  # Our seconds per call, in each turn.
    other_turns: Sequence[float]  # The same with another instruction set, if any.
    peers: dict[str, float]
    bytes_moved: int

    @property
    def ours(self) -> float:
        return statistics.median(self.turns)

    @property
    def fastest_peer(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def ratio(self) -> float:
        return self.peers[self.fastest_peer] / self.ours


def promising(peers: dict[str, float]) -> set[str]:
    """Return the names of the peers that are close enough to the fastest to win at a larger size."""
    return {name for name, seconds in peers.items() if seconds <= _HOPELESS_RATIO * min(peers.values())}


def _check_agreement(work: Work, name: str, result: Any, expected: list[Array]) -> None:
    if work.op == "HashCode":  # xxh3 is another function of the same bytes.
        return
    if work.op == "SegmentReduce":  # Some peers add in another order.
        np.testing.assert_allclose(result, expected[0], rtol=1e-4, atol=1e-4, err_msg=name)
        return
    if work.op in ("Sort", "TopK"):  # An unstable sort orders ties otherwise.
        result, expected = np.take_along_axis(work.inputs[0], np.asarray(result, np.int64), -1), expected[:1]
    for theirs, ours in zip(result if isinstance(result, tuple) else (result,), expected, strict=True):
        theirs = np.asarray(theirs)
        if theirs.dtype == object and theirs.size and isinstance(theirs.flat[0], bytes):
            theirs = np.array([text.decode() for text in theirs], dtype=object)
        if not np.array_equal(theirs, ours):
            raise AssertionError(f"{name} disagrees with onnx-ops")


def _time_once(call: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = call()
    return time.perf_counter() - started, result


def try_peers(work: Work, expected: list[Array], peers: Iterable[Peer]) -> dict[str, float]:
    """Check each peer's result, and return a rough time for each. One that is far behind is called only once."""
    seconds: dict[str, float] = {}
    for name, call in peers:
        first, result = _time_once(call)
        _check_agreement(work, name, result, expected)
        del result
        is_behind = first > _HOPELESS_RATIO * min(seconds.values(), default=first) + _WARM_UP_SECONDS
        seconds[name] = first if is_behind else min(first, _time_once(call)[0])
    return seconds


def compare(
    work: Work,
    peers: Iterable[Peer] | None = None,
    budget: float = 0.4,
    processes: Sequence[Process] = (),
    other: Process | None = None,
) -> Comparison:
    """Time the work and its peers in turns.

    Our node runs in this process or, given `processes`, in a different one of them at each turn. `other` times it with
    another instruction set.
    """
    if processes:
        Process.load(work, [*processes, *filter(None, [other])])
    expected = work.runner()()
    contenders = dict(peers_for(work) if peers is None else peers)
    time.sleep(SETTLE_SECONDS * len(processes))
    seconds = try_peers(work, expected, contenders.items())
    close = [
        name for name in seconds if seconds[name] <= min(max(_CLOSE_RATIO * min(seconds.values()), 2e-4), _SLOW_SECONDS)
    ]
    run, share = None if processes else work.node_runner(), budget / TURNS
    turns, other_turns, theirs = [], [], []
    for turn in range(TURNS):
        turns.append(processes[turn].seconds(share) if run is None else seconds_per_call(run, share))
        other_turns += [other.seconds(share)] if other else []
        theirs.append([seconds_per_call(contenders[name], share, has_run=True) for name in close])
    timed = dict(zip(close, map(statistics.median, zip(*theirs, strict=True)), strict=True))
    return Comparison(turns, other_turns, seconds | timed, sum(x.nbytes for x in (*work.inputs, *expected)))
