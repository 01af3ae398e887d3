"""Sort, TopK and InvertPermutation in standard ops."""

from collections.abc import Sequence
from typing import Any

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import attribute, operand, rank_of
from onnx_ops.graph.building.builder import DOUBLE, INT64, Builder
from onnx_ops.graph.lowering.keys import (
    has_lanes,
    keys_of,
    may_hold_nan,
    numeric_keys,
    order_without_nan,
    stable_order,
    working_type,
)
from onnx_ops.graph.lowering.registry import lowers
from onnx_ops.graph.lowering.validity import one_if

_FAULT = "not a permutation: a value is"


@lowers("Sort")
def sort(op: Builder, node: ir.Node, dtype: ir.DataType) -> Sequence[ir.Value]:
    x, axis = operand(node), attribute(node, "axis", -1)
    (keys,) = keys_of(op, [x], dtype)
    descending = attribute(node, "descending", 0)
    order = stable_order(op, keys, dtype, axis, descending=descending, has_lanes=has_lanes(x, axis))
    return [op.GatherElements(x, order, axis=axis), order]


@lowers("TopK")
def top_k(op: Builder, node: ir.Node, dtype: ir.DataType) -> Sequence[ir.Value]:
    """The standard TopK chooses the positions. Only a tensor with a NaN pays for keys that put it in its place."""
    x, axis, largest = operand(node), attribute(node, "axis", -1), attribute(node, "largest", 1)
    settings: dict[str, Any] = {"axis": axis, "has_lanes": has_lanes(x, axis), "count": op.flat(operand(node, 1))}
    selection = settings | {"descending": largest}
    keys = numeric_keys(op, x, dtype) if dtype == ir.DataType.UINT64 else op.cast(x, working_type(dtype))
    if dtype.is_floating_point():
        row, shape = op.for_subgraphs(keys, 0), op.Shape(keys)

        def by_wider_keys(op: Builder) -> ir.Value:
            return stable_order(op, op.cast(op.reshape(row, shape), DOUBLE), dtype, **selection)

        def directly(op: Builder) -> ir.Value:
            return order_without_nan(op, op.reshape(row, shape), **selection)

        best = op.choose(may_hold_nan(op, keys), by_wider_keys, directly)
    else:
        best = order_without_nan(op, keys, **selection)
    if not attribute(node, "sorted", 1):
        best = op.GatherElements(best, order_without_nan(op, best, **settings), axis=axis)
    return [op.GatherElements(x, best, axis=axis), best]


def _checked_indices(op: Builder, x: ir.Value, axis: int, dtype: ir.DataType) -> ir.Value:
    """Return `x` as int64, and fail the run unless each is an index along the axis. Huge uint64 become negative."""
    wide = DOUBLE if dtype.is_floating_point() else INT64
    numbers, last = op.Cast(x, to=wide), op.cast(op.Sub(op.dimension(x, axis), 1), wide)
    is_outside = op.Or(op.Less(numbers, 0), op.Greater(numbers, last))
    one = one_if(op, op.all_of(op.Not(op.flat(is_outside))), f"{_FAULT} out of range")
    if not dtype.is_floating_point():
        return op.Mul(numbers, one)
    indices = op.Mul(op.Cast(numbers, to=INT64), one)
    is_whole = op.Equal(op.Cast(indices, to=DOUBLE), numbers)
    return op.Mul(indices, one_if(op, op.all_of(op.flat(is_whole)), f"{_FAULT} fractional, or is not a number"))


def _inverse(op: Builder, x: ir.Value, positions: ir.Value, axis: int, dtype: ir.DataType) -> ir.Value:
    """Write `inverse[x[i]] = i` in each lane. A repeat leaves some position unwritten, which fails the run."""
    inverse = op.ScatterElements(op.filled(op.Shape(x), -1), _checked_indices(op, x, axis, dtype), positions, axis=axis)
    return op.Mul(inverse, one_if(op, op.all_of(op.flat(op.Greater(inverse, -1))), f"{_FAULT} repeated"))


@lowers("InvertPermutation")
def invert_permutation(op: Builder, node: ir.Node, dtype: ir.DataType) -> Sequence[ir.Value]:
    x, axis = operand(node), attribute(node, "axis")
    if rank_of(x) == 1:
        inverse = _inverse(op, x, op.positions(x), 0, dtype)
    elif axis is None:
        vector = op.flat(x)
        inverse = op.reshape_like(_inverse(op, vector, op.positions(vector), 0, dtype), x)
    else:
        inverse = _inverse(op, x, op.lane_positions(x, axis), axis, dtype)
    return [op.cast_as(inverse, x, dtype)]
