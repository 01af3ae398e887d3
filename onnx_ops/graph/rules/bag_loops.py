"""SegmentReduce from the Loops over bags that PyTorch's two exporters write for `embedding_bag`.

The Loops take any offsets, also those that PyTorch refuses, and the new nodes give what they gave.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import onnx_ir as ir

from onnx_ops.domain import FLOATS
from onnx_ops.graph.analysis.expansions import is_filled_with
from onnx_ops.graph.analysis.facts import (
    UnprovenError,
    facts_of,
    fixed_integers,
    integers_of,
    rank_of,
)
from onnx_ops.graph.analysis.symbolic_int import ONE
from onnx_ops.graph.building.builder import HIGHEST, INT64, Builder
from onnx_ops.graph.building.segments import segments_of_positions
from onnx_ops.graph.rules.expressions import Bindings, match_expression
from onnx_ops.graph.rules.fusion import pool_rows
from onnx_ops.graph.rules.gathered_rows import Rows, rows_behind
from onnx_ops.graph.rules.half_precision import check_rounding_is_kept
from onnx_ops.graph.rules.rule import Outputs, Rule, remark_on_rounding

_REDUCE = {"sum": "ReduceSum", "mean": "ReduceMean", "max": "ReduceMax"}

# The dynamo exporter gathers all the rows first, and collects the bags in a sequence.
_DYNAMO_LOOP = """ConcatFromSequence(Loop(
    [None, Less(0, count) | True, 0, SequenceEmpty()],
    [step, going, bag, done],
    [Less(Add(bag, 1), count), Add(bag, 1), SequenceInsert(done, result)],
)[1])"""
_SLICED = {
    "result": "If(Equal(start, end), zeros, pooled)",
    "place": "Reshape(bag, [-1])",
    "start": "Slice(bounds, place, Add(place, 1))",
    "end": "Slice(bounds, Add(place, 1), Add(place, 2))",
    "own": "Slice(rows, start, end)",
    "is_last": "Equal(bag, Sub(count, 1) | last)",
    "divisor": "Sub(Shape(ids, end=1) | total, start)",
    "last_mean": "If(Greater(divisor, 0), Div(ReduceSum(own, [0]), Cast(divisor, to=1)), ReduceSum(own, [0]))",
}
_POOLED_SLICES = {
    "sum": "ReduceSum(own, [0])",
    "mean": "If(is_last, last_mean, ReduceMean(own, [0]))",
    "max": "ReduceMax(If(is_last, Slice(rows, start, total), own), [0])",
}
_PADDED = {
    "result": "If(Equal(Size(kept), 0), zeros, pooled)",
    "start": "Gather(bounds, bag)",
    "end": "Gather(bounds, Add(bag, 1))",
    "kept": """Loop(
        [None, Less(start, end), start, []],
        [inner_step, inner_going, j, found],
        [Less(Add(j, 1), end), Add(j, 1), If(Not(Equal(wrapped, padding)), Concat(found, Reshape(j, [-1])), found)],
    )[1]""",
    "wrapped": "If(Less(Gather(ids, j), 0), Add(Gather(ids, j), length), Gather(ids, j))",
}
# The TorchScript exporter gathers each bag's rows in the body.
_TORCHSCRIPT_LOOP = "Loop([count, True], [bag, going], [True, pooled])[0]"
_GATHERED = {
    "start": "Unsqueeze(Gather(starts, bag), [0])",
    "end": "Unsqueeze(Gather(ends, bag), [0])",
    "own": "Gather(table, Slice(ids, start, end, [0]))",
    "weighted": "Mul(own, Unsqueeze(Slice(weights, start, end, [0]), [1]))",
}


def _forms(node: ir.Node) -> Iterator[tuple[str, str, dict[str, str]]]:
    """Yield each reduction with the expression that the node may have for it, and that expression's definitions."""
    for reduction, op_type in _REDUCE.items():
        if node.op_type == "Loop":
            rows = "own | weighted" if reduction == "sum" else "own"
            yield reduction, _TORCHSCRIPT_LOOP, _GATHERED | {"pooled": f"{op_type}({rows}, [0], keepdims=0)"}
        else:
            yield reduction, _DYNAMO_LOOP, _SLICED | {"pooled": _POOLED_SLICES[reduction]}
            yield reduction, _DYNAMO_LOOP, _PADDED | {"pooled": f"{op_type}(Gather(rows, kept), [0])"}


def _check_operands(found: Bindings) -> None:
    ranks = {"count": 0, "padding": 0, "length": 0, "last": 0, "rows": 2, "table": 2}
    ranks |= dict.fromkeys(("bounds", "starts", "ends", "ids", "weights", "total"), 1)
    rows = found.get("rows") or found["table"]
    if any(rank_of(found[name]) != rank for name, rank in ranks.items() if name in found) or rows.dtype not in FLOATS:
        raise UnprovenError("the ranks and types of its bags' operands are not known")
    if (zeros := found.get("zeros")) and (
        not is_filled_with(zeros, 0) or list(facts_of(zeros).lengths) != [ONE, facts_of(rows).lengths[1]]
    ):
        raise UnprovenError("an empty bag is not known to give one row of zeros")
    if "last" in found and [each + 1 for each in fixed_integers(found["last"]) or ()] != fixed_integers(found["count"]):
        last, count = integers_of(found["last"]), integers_of(found["count"])
        if not last or not count or last[0].plus(ONE) != count[0]:
            raise UnprovenError("it treats another bag than the last differently")


def _as_slice_bound(op: Builder, bounds: ir.Value, length: ir.Value) -> ir.Value:
    wrapped = op.wrapped(bounds, length)
    return op.Where(op.Less(wrapped, 0), 0, op.Where(op.Less(length, wrapped), length, wrapped))


def _runs(op: Builder, starts: ir.Value, ends: ir.Value, vectors: list[ir.Value]) -> tuple[ir.Value, list[ir.Value]]:
    """Join the runs of each vector from `starts` to `ends`. Return the run of each element, and the new vectors."""
    sizes = op.Mul(op.Sub(ends, starts), op.Cast(op.Less(starts, ends), to=INT64))
    totals = op.CumSum(sizes, 0)
    total, shifts = op.Gather(op.join([0], totals), -1), op.Sub(starts, op.Sub(totals, sizes))
    runs = segments_of_positions(op, totals, total)

    def joined(vector: ir.Value) -> ir.Value:
        is_whole = op.And(op.all_of(op.Equal(shifts, 0)), op.Equal(total, op.dimension(vector, 0)))
        return op.choose(
            is_whole,
            lambda op: op.Identity(vector),
            lambda op: op.Gather(vector, op.Add(op.arange(total), op.Gather(shifts, runs))),
        )

    return runs, list(map(joined, vectors))


def _rows_of(op: Builder, found: Bindings, reduction: str) -> Rows:
    if "table" in found:
        return Rows(found["table"], 0, found["ids"], found.get("weights"), "wrap")
    return rows_behind(op, found["rows"], takes_weights=reduction == "sum") or Rows(found["rows"])


def _with_last(op: Builder, vector: ir.Value, last: ir.Value) -> ir.Value:
    """Replace the vector's last element, if it has one."""
    return op.slice_axes(op.join(op.slice(vector, 0, -1), last), [0], op.Shape(vector), [0])


def _bounds_of(op: Builder, found: Bindings, count: ir.Value) -> list[ir.Value]:
    """Return the start and the end of each bag, as the Loop reads them."""
    starts = found.get("starts") or found["bounds"]
    ends = found.get("ends") or op.slice(starts, 1, HIGHEST)
    return [op.cast(op.slice_axes(each, [0], count, [0]), INT64) for each in (starts, ends)]


def _pool_bags(op: Builder, found: Bindings, reduction: str) -> ir.Value:
    rows, indices = _rows_of(op, found, reduction).with_indices(op)
    dtype, count, is_padded = rows.table.dtype, op.flat(found["count"]), "padding" in found
    check_rounding_is_kept([rows.table, *filter(None, [rows.weights and found.get("weights")])])
    given_starts, given_ends = _bounds_of(op, found, count)
    starts, ends, is_empty = given_starts, given_ends, op.Equal(given_starts, given_ends)
    if reduction == "max" and "total" in found:
        ends = op.Where(is_empty, ends, _with_last(op, ends, found["total"]))
    if not is_padded:
        starts, ends = (_as_slice_bound(op, each, op.Shape(indices)) for each in (starts, ends))
    others = list(filter(None, [rows.weights, found["ids"] if is_padded else None]))
    bags, (indices, *others) = _runs(op, starts, ends, [indices, *others])
    rows = replace(rows, indices=indices, weights=rows.weights and others[0])
    if is_padded:
        is_padding = op.Equal(op.wrapped(op.cast(others[-1], INT64), found["length"]), found["padding"])
        bags = op.Sub(bags, op.Mul(op.Add(bags, 1), op.Cast(is_padding, to=INT64)))
        return pool_rows(op, rows, bags, count, reduction, "drop")[0]
    if reduction == "max":  # The maximum of no rows is minus infinity, unless the Loop tests for it.
        lowest = op.filled(count, -np.inf, dtype)
        first = op.Where(is_empty, 0, lowest) if "zeros" in found else lowest
        initial = op.Expand(op.column(first), op.shape_with(rows.data(op), 0, count))
        return pool_rows(op, rows, bags, count, reduction, None, initial)[0]
    if reduction == "sum" or "table" in found:
        return pool_rows(op, rows, bags, count, reduction, None)[0]
    # The last bag's divisor counts up to the end of the ids.
    total = found.get("total") or op.Shape(found["ids"])
    divisors = _with_last(op, op.Sub(ends, starts), op.Sub(total, op.slice(given_starts, -1, HIGHEST)))
    [sums] = pool_rows(op, rows, bags, count, "sum", None)
    return op.Div(sums, op.column(op.Cast(op.maximum(divisors, 1), to=dtype)))


def _from_loop(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace a Loop that reduces one bag in each iteration.

        [ReduceSum(table[ids[start:end]]) for start, end in offsets]  ->  SegmentReduce(table, bag of each id, ids)

    It applies to the expressions above, of a matrix of floats, if `check_rounding_is_kept` passes.
    """
    for reduction, expression, definitions in _forms(node):
        if (found := match_expression(node.outputs[0], expression, definitions)) is not None:
            _check_operands(found)
            return [_pool_bags(op, found, reduction)]
    return None


BAG_LOOP = Rule("SegmentReduce", ("ConcatFromSequence", "Loop"), _from_loop, remark=remark_on_rounding)
