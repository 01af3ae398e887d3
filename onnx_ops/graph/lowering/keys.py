"""Turns elements of any type into keys that standard ops compare and sort rightly: int64, or float64 for floats."""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import is_never_zero
from onnx_ops.graph.building.builder import HIGHEST, INT64, LOWEST, Builder
from onnx_ops.graph.building.tape import Operand

_ABOVE_FLOAT32 = 1e300


def numeric_keys(op: Builder, x: ir.Value, dtype: ir.DataType) -> ir.Value:
    """Return keys in the shape of `x`, which have the order and the equalities of its elements."""
    if dtype.is_floating_point():
        return op.Cast(x, to=ir.DataType.DOUBLE)
    keys = x if dtype == ir.DataType.INT64 else op.Cast(x, to=INT64)  # tract can't sort the result of that Cast.
    if dtype == ir.DataType.UINT64:
        return op.Where(op.Less(keys, 0), op.Sub(keys, LOWEST), op.Add(keys, LOWEST))
    return keys


def keys_of(op: Builder, inputs: Sequence[ir.Value], dtype: ir.DataType) -> list[ir.Value]:
    """Return keys that compare across the inputs. A string's key is its rank from Unique, which alone orders them."""
    if dtype != ir.DataType.STRING:
        return [numeric_keys(op, x, dtype) for x in inputs]
    vectors = [op.flat(x) for x in inputs]
    ranks = op.node("Unique", op.Concat(*vectors, axis=0), outputs=3)[2]
    keys: list[ir.Value] = []
    start: Operand = [0]
    for x, vector in zip(inputs, vectors, strict=True):
        end = op.Add(start, op.Shape(vector))
        keys.append(op.reshape_like(op.Slice(ranks, start, end), x))
        start = end
    return keys


def _partition(op: Builder, goes_last: ir.Value, axis: int) -> ir.Value:
    """Return the indices of a stable partition, which moves the flagged elements to the end of their lanes."""
    last = op.Cast(goes_last, to=INT64)
    positions = op.lane_positions(last, axis)
    forward = op.Add(positions, op.CumSum(op.Sub(1, last), axis, reverse=1))
    backward = op.Sub(positions, op.CumSum(last, axis))
    return op.ScatterElements(positions, op.Where(goes_last, forward, backward), positions, axis=axis)


def has_lanes(value: ir.Value, axis: int = -1) -> bool:
    """Whether the value is known to have at least one lane along the axis."""
    if value.shape is None:
        return False
    others = (length for each, length in enumerate(value.shape) if each != axis % len(value.shape))
    return all(is_never_zero(length) for length in others)


def stable_order(
    op: Builder, keys: ir.Value, dtype: ir.DataType, axis: int = -1, *, descending: bool = False, has_lanes: bool
) -> ir.Value:
    """Return the indices that sort each lane. TopK keeps ties in order, but must never see a NaN."""

    def order_of(comparable: ir.Value) -> ir.Value:
        count = op.length(keys, axis)
        if not has_lanes:  # Older versions of ONNX Runtime divide by the number of lanes, unless k is 0.
            count = op.Mul(count, op.Cast(op.Greater(op.Size(keys), 0), to=INT64))
        order = op.node("TopK", comparable, count, axis=axis, largest=int(descending), outputs=2)[1]
        return order if has_lanes else op.reshape_like(op.flat(order), keys)

    if not dtype.is_floating_point():
        return order_of(keys)
    is_nan = op.is_nan(keys)
    if dtype != ir.DataType.DOUBLE:
        return order_of(op.Where(is_nan, np.inf, op.Min(keys, _ABOVE_FLOAT32)))
    # No float64 is left over to stand for NaN. It ties with infinity, so it starts on the side where it belongs.
    start = _partition(op, op.Not(is_nan) if descending else is_nan, axis)
    order = order_of(op.GatherElements(op.Where(is_nan, np.inf, keys), start, axis=axis))
    return op.GatherElements(start, order, axis=axis)


def last_key(dtype: ir.DataType) -> np.generic:
    """Return a key that no other is ordered after."""
    return np.float64(np.nan) if dtype.is_floating_point() else np.int64(HIGHEST)
