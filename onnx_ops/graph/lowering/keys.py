"""Turns elements of any type into keys that standard ops compare and sort rightly: int64, or float64 for floats."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import is_never_zero
from onnx_ops.graph.building.builder import FLOAT, HIGHEST, INT32, INT64, LOWEST, Builder
from onnx_ops.graph.building.tape import Operand

_ABOVE_FLOAT32 = 1e300


def working_type(dtype: ir.DataType) -> ir.DataType:
    """Return the narrowest type that holds this one's values, and has kernels in every runtime. uint64 wraps."""
    if dtype.is_floating_point():
        return dtype if dtype.bitwidth == 64 else FLOAT
    return INT32 if dtype.bitwidth < 32 or dtype == INT32 else INT64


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


def may_hold_nan(op: Builder, floats: ir.Value) -> ir.Value:
    """Return a scalar that is true if an element is NaN, and may be if two are infinite. It takes one quick pass."""
    return op.is_nan(op.ReduceSum(floats, keepdims=0))


def order_without_nan(
    op: Builder,
    keys: ir.Value,
    axis: int = -1,
    *,
    descending: bool = False,
    has_lanes: bool,
    count: ir.Value | None = None,
) -> ir.Value:
    """Return the indices that sort each lane, or the first `count` of them. TopK keeps ties in order."""
    taken = count or op.length(keys, axis)
    if not has_lanes:  # Older versions of ONNX Runtime divide by the number of lanes, unless k is 0.
        taken = op.Mul(taken, op.Cast(op.Greater(op.Size(keys), 0), to=INT64))
    order = op.node("TopK", keys, taken, axis=axis, largest=int(descending), outputs=2)[1]
    if has_lanes:
        return order
    return op.reshape(op.flat(order), op.shape_with(keys, axis, count) if count else op.Shape(keys))


def stable_order(
    op: Builder,
    keys: ir.Value,
    dtype: ir.DataType,
    axis: int = -1,
    *,
    descending: bool = False,
    has_lanes: bool,
    count: ir.Value | None = None,
) -> ir.Value:
    """Do as `order_without_nan` does, for the keys of any elements of this type. NaN is the largest."""
    order_of = partial(order_without_nan, op, axis=axis, descending=descending, has_lanes=has_lanes, count=count)
    if not dtype.is_floating_point():
        return order_of(keys)
    is_nan = op.is_nan(keys)
    if dtype != ir.DataType.DOUBLE:
        return order_of(op.Where(is_nan, np.inf, op.Min(keys, _ABOVE_FLOAT32)))
    # No float64 is left over to stand for NaN. It ties with infinity, so it starts on the side where it belongs.
    start = _partition(op, op.Not(is_nan) if descending else is_nan, axis)
    order = order_of(op.GatherElements(op.Where(is_nan, np.inf, keys), start, axis=axis))
    return op.GatherElements(start, order, axis=axis)


class Runs(NamedTuple):
    """The runs of equal neighbours in a vector."""

    is_start: ir.Value  # For each element.
    starts: ir.Value
    lengths: ir.Value


def runs_of(op: Builder, keys: ir.Value) -> Runs:
    size = op.Shape(keys)
    differs = op.Not(op.Equal(op.Slice(keys, [1], size), op.Slice(keys, [0], [-1])))
    is_start = op.Slice(op.Concat([True], differs, axis=0), [0], size)
    starts = op.flat(op.NonZero(is_start))
    ends = op.Slice(op.Concat(starts, size, axis=0), [1], [HIGHEST])
    return Runs(is_start, starts, op.Sub(ends, starts))


def last_key(dtype: ir.DataType) -> np.generic:
    """Return a key that no other is ordered after."""
    return np.float64(np.nan) if dtype.is_floating_point() else np.int64(HIGHEST)
