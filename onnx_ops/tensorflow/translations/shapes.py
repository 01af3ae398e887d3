"""Reshaping, ranges, and the ops that read or check a shape."""

import math
from typing import Any

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import facts_of, integers_of, rank_of, size_of
from onnx_ops.graph.analysis.symbolic_int import SymbolicInt
from onnx_ops.graph.building.builder import ALLOW_ZERO_FROM, HIGHEST, INT64, STRING, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import Condition, of_types, translates, value_of


def _fixed_target(x: ir.Value, target: ir.Value) -> list[int] | None:
    """Return a constant target for ONNX's Reshape that is proved to give the same result, or None.

    In that target a 0 copies the input's length, and a -1 is never ambiguous.
    """
    if (items := integers_of(target)) is None or rank_of(x) is None:
        return None
    own, fixed = facts_of(x).lengths, []
    for axis, item in enumerate(items):
        if item in own[axis : axis + 1]:
            fixed.append(item.constant if item.is_fixed_below(HIGHEST) else 0)
        elif item == SymbolicInt(0):
            return None
        else:
            fixed.append(-1 if item.terms else item.constant)
    if -1 not in fixed or (SymbolicInt(-1) in items and 0 not in fixed and fixed.count(-1) == 1):
        return fixed
    known = math.prod(length for length in fixed if length > 0)
    if fixed.count(-1) > 1:
        return None
    if 0 not in fixed:
        return fixed if items[fixed.index(-1)].times(SymbolicInt(known)) == size_of(x) else None
    others = [length for axis, length in enumerate(own) if fixed[axis : axis + 1] != [0]]
    size = math.prod(length.constant for length in others)
    if SymbolicInt(-1) not in items or any(length.terms for length in others) or not size or size % known:
        return None
    return [size // known if length == -1 else length for length in fixed]


def _resolve_target(op: Builder, x: ir.Value, target: ir.Value) -> ir.Value:
    """Replace the target's -1 by its length. If the target also has a 0, TensorFlow ignores both shapes' zeros."""
    least = op.Cast(op.Equal(op.product(target), 0), to=INT64)
    missing = op.Div(op.product(op.maximum(op.Shape(x), least)), op.maximum(op.product(op.maximum(target, 1)), 1))
    return op.Where(op.Equal(target, -1), missing, target)


def _may_hold_zero(node: Any) -> bool:
    return (target := value_of(node.inputs[1])) is None or not target.all()


@translates("Reshape", when=Condition("if a length may be 0", _may_hold_zero))
def reshape(op: Builder, marker: Marker) -> Outputs:
    x, target = marker.inputs
    if (fixed := _fixed_target(x, target)) is not None:
        return [op.Reshape(x, np.array(fixed, np.int64))]
    items, target = facts_of(target).integers, op.as_vector(op.cast(target, INT64))
    if op.opset >= ALLOW_ZERO_FROM and (items is None or SymbolicInt(-1) not in items):
        return [op.reshape(x, target)]
    shape = _resolve_target(op, x, target)
    if op.opset < ALLOW_ZERO_FROM:
        fits = op.And(
            op.Equal(op.product(shape), op.Size(x)), op.Less(op.ReduceSum(op.Cast(op.Less(target, 0), to=INT64)), 2)
        )
        shape = marker.checked(op, shape, op.all_of(fits), "the shape doesn't fit its input")
    return [op.reshape(x, shape)]


@translates("BroadcastTo", opset=9)
def broadcast_to(op: Builder, marker: Marker) -> Outputs:
    """Expand, and check the result's shape, since ONNX's Expand would also broadcast the target shape to the input."""
    target = op.cast(marker.input(1), INT64)
    result = op.Expand(marker.input(), target)
    return [marker.checked(op, result, op.all_of(op.Equal(op.Shape(result), target)), "the shapes don't fit")]


@translates("BroadcastArgs", opset=9)
def broadcast_shape(op: Builder, marker: Marker) -> Outputs:
    first, second = (op.cast(shape, INT64) for shape in marker.inputs)
    # With a last axis of length 0, no memory is taken.
    nothing = op.Expand(op.filled(op.join(first, [0]), False), op.join(second, [0]))
    return [op.cast(op.slice(op.Shape(nothing), 0, -1), marker.output_type())]


@translates("Rank")
def rank(op: Builder, marker: Marker) -> Outputs:
    return [op.cast(op.Size(op.Shape(marker.input())), marker.output_type())]


@translates("ShapeN")
def shapes(op: Builder, marker: Marker) -> Outputs:
    return [op.cast(op.Shape(x), marker.output_type()) for x in marker.inputs]


@translates("Snapshot", "PreventGradient", becomes="nothing")
def identity(_op: Builder, marker: Marker) -> Outputs:
    return [marker.input()]


@translates("ZerosLike", "OnesLike", when=of_types("strings or bfloat16", STRING, ir.DataType.BFLOAT16), opset=9)
def filled_like(op: Builder, marker: Marker) -> Outputs:
    shape, dtype = op.Shape(marker.input()), marker.output_type()
    return [op.zeros(shape, dtype) if marker.op_type == "ZerosLike" else op.filled(shape, 1, dtype)]


def range_length(op: Builder, start: ir.Value, limit: ir.Value, delta: ir.Value) -> ir.Value:
    """Return the range's length as an int64, which is 0 if it points away from its limit. No delta may be 0."""
    if (dtype := op.type_of(start)) is not None and dtype.is_floating_point():
        length = op.Cast(op.Ceil(op.Div(op.Sub(limit, start), delta)), to=INT64)
    else:
        start, limit, delta = (op.cast(each, INT64) for each in (start, limit, delta))
        length = op.Div(op.Add(op.Sub(limit, start), op.Sub(delta, op.Sign(delta))), delta)
    return op.maximum(length, 0)


@translates("Range", opset=11)
def arange(op: Builder, marker: Marker) -> Outputs:
    """Translate Range. ONNX's own is empty where TensorFlow fails, and for floats it accumulates rounding errors."""
    start, limit, delta = marker.inputs
    if (step := marker.constant(2)) is not None and step > 0:
        is_valid = op.at_most(start, limit)
    else:
        upwards, downwards = op.Less(0, delta), op.Less(delta, 0)
        is_valid = op.Or(op.And(upwards, op.at_most(start, limit)), op.And(downwards, op.at_most(limit, start)))
    limit = marker.checked(op, limit, is_valid, "its delta must lead from its start to its limit")
    if marker.output_type().is_integer():
        return [op.Range(start, limit, delta)]
    steps = op.cast(op.arange(range_length(op, start, limit, delta)), marker.output_type())
    return [op.Add(start, op.Mul(steps, delta))]
