"""The memoised walk over a value's ancestors, for a property that only some rules ask for."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import facts_of

_Result = TypeVar("_Result")


def fold_ancestors(
    value: ir.Value,
    note: str,
    sources_of: Callable[[ir.Value], Sequence[ir.Value]],
    combine: Callable[[ir.Value, list[_Result]], _Result],
) -> _Result:
    """Return `combine(value, results)`, where `results` has the same fold of each value in `sources_of(value)`.

    Each value keeps its result in `Facts.notes[note]`, so all the walks over a graph take linear time together.
    """
    waiting = [value]  # A network may be deeper than Python's stack.
    while waiting:
        last = waiting[-1]
        if note not in (notes := facts_of(last).notes):
            sources = sources_of(last)
            if unvisited := [each for each in sources if note not in facts_of(each).notes]:
                waiting += unvisited
                continue
            notes[note] = combine(last, [facts_of(each).notes[note] for each in sources])
        waiting.pop()
    result: _Result = facts_of(value).notes[note]
    return result
