"""Reductions and running totals. The repairs make tf2onnx's sums, products, maxima and means of floats exact."""

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import fixed_integers, rank_of
from onnx_ops.graph.building.builder import INT64, Builder
from onnx_ops.graph.building.scans import scan_product
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import OF_INTEGERS, Condition, translates


@translates("Mean", when=OF_INTEGERS, opset=9)
def integer_mean(op: Builder, marker: Marker) -> Outputs:
    """Add in 64 bits and round towards zero, as TensorFlow does. The mean of no elements is 0."""
    wide = INT64 if marker.input_type().is_signed() else ir.DataType.UINT64
    x, keepdims = op.cast(marker.input(), wide), marker.attribute("keep_dims", 0)
    if op.has("ReduceSum", "axes") or fixed_integers(marker.input(1)) is not None:
        total = op.reduce("ReduceSum", x, marker.integers(1, "axes"), keepdims)
    else:
        axes = op.flat(op.cast(marker.input(1), INT64))
        total = op.ReduceSum(x, axes, keepdims=keepdims, noop_with_empty_axes=1)
    count = op.maximum(op.Div(op.Size(x), op.maximum(op.Size(total), 1)), 1)
    return [op.cast(op.Div(total, op.cast(count, wide)), marker.output_type())]


def position_of_extreme(op: Builder, x: ir.Value, axis: int, op_type: str = "ArgMax") -> ir.Value:
    """Return an ArgMax or ArgMin that skips NaN, as in TensorFlow. ONNX Runtime skips one unless it comes first."""

    def position(op: Builder, among: ir.Value) -> ir.Value:
        return op.node(op_type, among, axis=axis, keepdims=0)[0]

    if (dtype := op.type_of(x)) is None or not dtype.is_floating_point() or not op.has("Where"):
        return position(op, x)
    worst = -np.inf if op_type == "ArgMax" else np.inf
    return op.choose(
        op.IsNaN(op.ReduceSum(op.slice(x, 0, 1, axis), keepdims=0)),
        lambda op: position(op, op.Where(op.IsNaN(x), worst, x)),
        lambda op: position(op, x),
    )


@translates("ArgMax", "ArgMin")
def arg_extreme(op: Builder, marker: Marker) -> Outputs:
    x, [axis] = marker.input(), marker.integers(1, "axis")
    axis += (rank_of(x) or 0) * (axis < 0)
    positions = position_of_extreme(op, x, axis, marker.op_type)
    if op.has("Compress"):
        positions = marker.checked(op, positions, op.Greater(op.dimension(x, axis), 0), "the axis is empty")
    return [op.cast(positions, marker.output_type())]


@translates("Cumprod", when=Condition("along a constant axis", lambda node: node.inputs[1].is_const()), opset=11)
def cumulative_product(op: Builder, marker: Marker) -> Outputs:
    """Use our own scan, since tf2onnx's loop takes quadratic time."""
    x, [axis], rank = marker.input(), marker.integers(1, "axis"), marker.rank()
    axis %= rank

    def in_order(value: ir.Value) -> ir.Value:
        return op.flipped(value, axis) if marker.attribute("reverse") else value

    return [in_order(scan_product(op, in_order(x), axis, rank, marker.attribute("exclusive")))]
