"""SegmentReduce from a sum or a mean over bags of one length."""

import math
from dataclasses import replace
from functools import partial

import onnx_ir as ir

from onnx_ops.graph.analysis.axes import known_axes, padded_lengths
from onnx_ops.graph.analysis.expansions import is_filled_with
from onnx_ops.graph.analysis.facts import (
    UnprovenError,
    attribute,
    facts_of,
    is_never_zero,
    made_by,
    operand,
    rank_of,
    size_of,
)
from onnx_ops.graph.analysis.symbolic_int import ONE
from onnx_ops.graph.building.builder import DOUBLE, FLOAT, HIGHEST, INT64, Builder
from onnx_ops.graph.editing.links import few_readers
from onnx_ops.graph.rules.fusion import pool_rows
from onnx_ops.graph.rules.gathered_rows import flattened, one_for_each_row, rows_behind
from onnx_ops.graph.rules.rule import Outputs, Rule, remark_on_rounding

_MIN_ELEMENTS, _MIN_FOR_A_BATCH_OF_ONE = 16_384, 3072


def _unmasked(op: Builder, x: ir.Value, leading: int) -> tuple[ir.Value, ir.Value | None]:
    """If a Where sets whole rows to 0, return the tensor before that, and a flag for each row that is kept."""
    if (where := made_by(x, "Where")) is None or operand(where).shape is None:
        return x, None
    mask, rank = operand(where), rank_of(x) or 0
    for side in (1, 2):
        rows, zeros = operand(where, side), operand(where, 3 - side)
        if rank_of(rows) != rank or set(padded_lengths(mask, rank)[leading:]) != {ONE} or not is_filled_with(zeros, 0):
            continue
        if rank_of(zeros) == 0 or list(facts_of(zeros).lengths) == list(facts_of(rows).lengths):
            flags = one_for_each_row(op, mask, rank, range(leading, rank))
            return rows, flags if side == 1 else op.Not(flags)
    return x, None


def _from_reduction(op: Builder, node: ir.Node, least_in_a_bag: int = 0) -> Outputs | None:
    """Replace a reduction of gathered rows over the last axis of their ids.

        ReduceSum(Gather(table, ids) * mask[..., None], [1])  ->  SegmentReduce(table, row of each id, ids, mask)
        ReduceSum(Where(mask[..., None], Gather(...), 0), [1])  ->  the same, with the masked ids dropped
        ReduceMean(Gather(table, ids), [1])                   ->  SegmentReduce<mean>(table, row of each id, ids)

    It applies to float32 and float64 rows of which nothing else reads the elements, unless they are known to have
    fewer than 16,384 elements in all. The ids have two axes or more. Where the batch alone is dynamic, each of its
    entries must have `least_in_a_bag` elements.
    """
    x, is_sum = operand(node), node.op_type == "ReduceSum"
    is_own = not x.is_graph_output() and [each for each in few_readers(x) if each.op_type != "Shape"] == [node]
    if x.dtype not in (FLOAT, DOUBLE) or not is_own or size_of(x).is_fixed_below(_MIN_ELEMENTS):
        return None
    match known_axes(node):
        case [axis] if 0 < axis < (rank_of(x) or 0) - 1:
            gathered, kept = _unmasked(op, x, axis + 1) if is_sum else (x, None)
            rows = rows_behind(op, gathered, is_sum, leading=axis + 1)
        case _:
            return None
    if rows is None or rows.indices is None:
        return None
    batch, *others = facts_of(x).lengths
    if (
        batch.terms
        and not any(each.terms for each in others)
        and math.prod(each.constant for each in others) < least_in_a_bag
    ):
        raise UnprovenError(
            "its bags are so small that SegmentReduce would be slower for a batch of one: "
            f"if each batch has {_MIN_ELEMENTS:,} elements or more, give the input a fixed shape"
        )
    shape = op.Shape(rows.indices)
    if kept:
        shape = op.Shape(kept := op.Expand(kept, shape))
        rows = replace(
            rows, indices=op.Expand(rows.indices, shape), weights=rows.weights and op.Expand(rows.weights, shape)
        )
    outer, length = op.slice(shape, 0, -1), op.slice(shape, -1, HIGHEST)
    if is_never_zero(fixed := (x.shape or ())[axis]) and least_in_a_bag and not kept:  # This starts sooner.
        size = op.Size(rows.indices)
        count, bags = op.Div(size, fixed), op.Div(op.arange(size), fixed)
    else:
        count = op.product(outer) if axis > 1 else outer
        bags = op.flat(op.Expand(op.column(op.arange(op.squeeze(count, [0]))), op.join(count, length)))
    if kept:
        bags = op.Sub(op.Mul(op.Add(bags, 1), op.Cast(op.flat(kept), to=INT64)), 1)
    [y] = pool_rows(op, flattened(op, rows), bags, count, "sum" if is_sum else "mean", "drop" if kept else None)
    y = op.reshape(y, op.shape_with(y, 0, outer)) if axis > 1 else y
    if is_sum or is_never_zero((x.shape or ())[axis]):
        return [op.unsqueeze(y, [axis] * attribute(node, "keepdims", 1))]
    # The old node has the last word, on one row or none, so that the mean of no rows stays what it was.
    return op.like(node, op.slice_axes(op.unsqueeze(y, [axis]), [0], length, [axis]), *node.inputs[1:])


PADDED_BAGS = Rule("SegmentReduce", ("ReduceSum", "ReduceMean"), _from_reduction, remark=remark_on_rounding)
# A converter gives up a microsecond at batch 1 for several times the speed at large batches. `optimize` doesn't.
LARGE_PADDED_BAGS = replace(PADDED_BAGS, rewrite=partial(_from_reduction, least_in_a_bag=_MIN_FOR_A_BATCH_OF_ONE))
