"""SegmentReduce from a sum or a mean over bags of one length."""

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import attribute, is_never_zero, operand, rank_of, size_of
from onnx_ops.graph.building.builder import DOUBLE, FLOAT, HIGHEST, Builder
from onnx_ops.graph.editing.links import few_readers
from onnx_ops.graph.rules.comparisons import known_axes
from onnx_ops.graph.rules.fusion import pool_rows
from onnx_ops.graph.rules.gathered_rows import flattened, rows_behind
from onnx_ops.graph.rules.rule import Outputs, Rule, remark_on_rounding

_MIN_ELEMENTS = 16_384


def _from_reduction(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace a reduction of gathered rows over the last axis of their ids.

        ReduceSum(Gather(table, ids) * mask[..., None], [1])  ->  SegmentReduce(table, row of each id, ids, mask)
        ReduceMean(Gather(table, ids), [1])                   ->  SegmentReduce<mean>(table, row of each id, ids)

    It applies to float32 and float64 rows of which nothing else reads the elements, unless they are known to have
    fewer than 16,384 elements in all. The ids have two axes or more.
    """
    x, is_sum = operand(node), node.op_type == "ReduceSum"
    is_own = not x.is_graph_output() and [each for each in few_readers(x) if each.op_type != "Shape"] == [node]
    if x.dtype not in (FLOAT, DOUBLE) or not is_own or size_of(x).is_fixed_below(_MIN_ELEMENTS):
        return None
    match known_axes(node):
        case [axis] if 0 < axis < (rank_of(x) or 0) - 1:
            rows = rows_behind(op, x, is_sum, leading=axis + 1)
        case _:
            return None
    if rows is None or rows.indices is None:
        return None
    shape = op.Shape(rows.indices)
    outer, length = op.slice(shape, 0, -1), op.slice(shape, -1, HIGHEST)
    count = op.product(outer) if axis > 1 else outer
    bags = op.flat(op.Expand(op.column(op.arange(op.squeeze(count, [0]))), op.join(count, length)))
    [y] = pool_rows(op, flattened(op, rows), bags, count, "sum" if is_sum else "mean", None)
    y = op.reshape(y, op.shape_with(y, 0, outer)) if axis > 1 else y
    if is_sum or is_never_zero((x.shape or ())[axis]):
        return [op.unsqueeze(y, [axis] * attribute(node, "keepdims", 1))]
    # The old node has the last word, on one row or none, so that the mean of no rows stays what it was.
    return op.like(node, op.slice_axes(op.unsqueeze(y, [axis]), [0], length, [axis]), *node.inputs[1:])


PADDED_BAGS = Rule("SegmentReduce", ("ReduceSum", "ReduceMean"), _from_reduction, remark=remark_on_rounding)
