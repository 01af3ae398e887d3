"""Sort and InvertPermutation in standard ops."""

from collections.abc import Sequence

import onnx_ir as ir

from onnx_ops.graph.builder import INT64, Builder
from onnx_ops.graph.facts import attribute, operand
from onnx_ops.graph.lowering.keys import has_lanes, keys_of, stable_order
from onnx_ops.graph.lowering.registry import lowers


@lowers("Sort")
def sort(op: Builder, node: ir.Node, dtype: ir.DataType) -> Sequence[ir.Value]:
    x, axis = operand(node), attribute(node, "axis", -1)
    (keys,) = keys_of(op, [x], dtype)
    descending = attribute(node, "descending", 0)
    order = stable_order(op, keys, dtype, axis, descending=descending, has_lanes=has_lanes(x, axis))
    return [op.GatherElements(x, order, axis=axis), order]


@lowers("InvertPermutation")
def invert_permutation(op: Builder, node: ir.Node, dtype: ir.DataType) -> Sequence[ir.Value]:
    """Unlike the kernel, it doesn't notice a repeated value."""
    x, axis = operand(node), attribute(node, "axis")
    indices = op.Cast(op.flat(x), to=INT64)
    if axis is None:
        inverse = op.reshape_like(op.ScatterElements(indices, indices, op.positions(indices)), x)
    else:
        indices = op.reshape_like(indices, x)
        inverse = op.ScatterElements(indices, indices, op.lane_positions(x, axis), axis=axis)
    if dtype == ir.DataType.FLOAT and op.has("CastLike"):
        return [op.CastLike(inverse, x)]  # Converters to float16 don't look into a fallback.
    return [op.Cast(inverse, to=dtype)]
