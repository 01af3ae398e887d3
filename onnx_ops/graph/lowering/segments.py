"""SegmentReduce in standard ops: which rows go to which segment. pooling.py then combines them."""

import math
from collections.abc import Sequence

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import attribute, integers_of, made_by, rank_of, size_of
from onnx_ops.graph.analysis.symbolic_int import ONE, SymbolicInt
from onnx_ops.graph.building.builder import FLOAT, INT64, Builder
from onnx_ops.graph.editing.links import is_read
from onnx_ops.graph.lowering.pooling import Pooling, Rows
from onnx_ops.graph.lowering.registry import lowers
from onnx_ops.graph.lowering.validity import after, named_inputs, one_if


def _without_negative_rows(op: Builder, vectors: dict[str, ir.Value]) -> dict[str, ir.Value]:
    """Drop the rows whose id or index is negative. Those that are left have indices, even if the node has none."""
    is_kept = op.Greater(vectors["segment_ids"], -1)
    if "indices" in vectors:
        is_kept = op.And(is_kept, op.Greater(vectors["indices"], -1))
    kept = op.flat(op.NonZero(is_kept))
    return {"indices": kept} | {name: op.GatherElements(vector, kept) for name, vector in vectors.items()}


def _in_range(op: Builder, vector: ir.Value, limit: ir.Value, name: str, wraps: bool) -> tuple[ir.Value, ir.Value]:
    """Return the vector counted from the start, and the 1 of its check. Standard ops would take a negative entry."""
    if wraps:
        vector = op.wrapped(vector, limit)
    is_inside = op.And(op.Greater(vector, -1), op.Less(vector, limit))
    one = one_if(op, op.all_of(is_inside), f"a value of {name} is out of range")
    return after(op, vector, one), one


def _known_width(data: ir.Value) -> int | None:
    """Return the number of elements in a row."""
    row = None if data.shape is None else ir.Shape(data.shape[1:])
    return math.prod(row.numpy()) if row is not None and row.is_static() else None


def _mean(op: Builder, sums: ir.Value, divisors: ir.Value) -> ir.Value:
    return op.Where(op.Equal(divisors, 0), 0, op.Div(sums, divisors))  # Where keeps a -0 only in its second choice.


def as_gather(op: Builder, node: ir.Node) -> Sequence[ir.Value] | None:
    """Return a Gather for a product of one row in each segment, which is how the converters write a fast one."""
    inputs, negative = named_inputs(node), attribute(node, "negative", "error")
    if len(inputs) != 4 or "indices" not in inputs or len(node.outputs) > 1:
        return None
    data, ids, count, indices = inputs.values()
    steps, is_plain = made_by(ids, "Range"), attribute(node, "reduction") == "prod" and negative != "drop"
    if not steps or not is_plain or data.dtype != FLOAT or not rank_of(data) or rank_of(indices) != 1:
        return None
    if [integers_of(each) for each in (*steps.inputs, count)] != [
        [SymbolicInt(0)],
        [size_of(indices)],
        [ONE],
        [size_of(indices)],
    ]:
        return None
    # A quantizer would keep the table in floats as well, for a node that reads its shape.
    length = op.constant(fixed) if isinstance(fixed := (data.shape or [None])[0], int) else op.dimension(data, 0)
    return [op.Gather(data, _in_range(op, op.cast(indices, INT64), length, "indices", negative == "wrap")[0])]


@lowers("SegmentReduce")
def segment_reduce(op: Builder, node: ir.Node, dtype: ir.DataType) -> Sequence[ir.Value | None]:
    inputs, reduction = named_inputs(node), attribute(node, "reduction", "sum")
    data, count, negative = inputs["data"], inputs["count"], attribute(node, "negative", "error")
    vectors: dict[str, ir.Value] = {
        name: op.Cast(x, to=INT64) for name, x in inputs.items() if name in ("segment_ids", "indices")
    }
    if "weights" in inputs:
        vectors["weights"] = inputs["weights"]
    if negative == "drop":
        vectors = _without_negative_rows(op, vectors)
    ids, one = _in_range(op, vectors["segment_ids"], count, "segment_ids", negative == "wrap")
    indices, weights = vectors.get("indices"), vectors.get("weights")
    if indices and "indices" in inputs:
        indices, one = _in_range(op, indices, op.Mul(op.dimension(data, 0), one), "indices", negative == "wrap")
    # Every output waits for the checks by way of this. Nor can a huge constant be allocated as the model loads.
    count = op.flat(op.Mul(count, one))
    pooling = Pooling(op, ids, count)
    if not is_read(node.outputs[0]):
        return [None, pooling.sizes]

    weights = weights and op.for_subgraphs(weights, 1)
    rows = Rows(op.for_subgraphs(data, 1), dtype, _known_width(data), indices, weights)
    initial = op.for_subgraphs(inputs["initial"], 1) if "initial" in inputs else None
    y = pooling.reduce(rows, "sum" if reduction == "mean" else reduction, initial)
    if reduction == "mean" and weights:
        y = _mean(op, y, pooling.reduce(Rows(weights, dtype, 1), "sum"))
    elif reduction == "mean":
        y = _mean(op, y, op.column(op.Cast(pooling.sizes, to=rows.working_type)))
    y = op.reshape(y, op.shape_with(data, 0, count))
    sizes = pooling.sizes if any(map(is_read, node.outputs[1:])) else None
    return [op.rounded(op.cast_as(y, data, dtype), dtype), sizes]
