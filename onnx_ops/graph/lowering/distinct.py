"""MultiUnique and Unique in standard ops.

Runtimes implement the standard Unique slowly, for few types or not at all, and get NaN wrong. So numbers are
sorted instead, and that op sees only strings and rows of int64. The values are gathered from the input by position.
"""

from collections.abc import Sequence
from typing import NamedTuple

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import attribute, operand
from onnx_ops.graph.building.builder import INT64, SCATTER_REDUCTIONS_FROM, Builder
from onnx_ops.graph.lowering.keys import numeric_keys, runs_of, stable_order
from onnx_ops.graph.lowering.registry import lowers


class _Groups(NamedTuple):
    """The outputs of Unique after the values."""

    firsts: ir.Value
    inverse: ir.Value
    counts: ir.Value


def _sorted_groups(op: Builder, vector: ir.Value, dtype: ir.DataType) -> _Groups:
    """Group equal numbers by sorting them. The groups are in ascending order."""
    keys = numeric_keys(op, vector, dtype)
    order = stable_order(op, keys, dtype, has_lanes=True)
    is_start, starts, counts = runs_of(op, op.GatherElements(keys, order))
    ranks = op.Sub(op.CumSum(op.Cast(is_start, to=INT64), 0), 1)
    firsts = op.GatherElements(order, starts)
    if op.opset >= SCATTER_REDUCTIONS_FROM:  # OpenVINO's TopK doesn't keep ties in order, as it should.
        firsts = op.ScatterElements(firsts, ranks, order, reduction="min")
    return _Groups(firsts, op.ScatterElements(ranks, order, ranks), counts)


def _groups(op: Builder, vector: ir.Value, dtype: ir.DataType, is_sorted: int = 1) -> _Groups:
    """Group the vector's equal elements. The groups are in ascending order, or else in order of first occurrence."""
    if dtype == ir.DataType.STRING:
        return _Groups(*op.node("Unique", vector, sorted=is_sorted, outputs=4)[1:])
    firsts, inverse, counts = groups = _sorted_groups(op, vector, dtype)
    if is_sorted:
        return groups
    is_first = op.ScatterElements(op.filled(op.Shape(vector), 0), firsts, op.filled(op.Shape(firsts), 1))
    numbers = op.GatherElements(op.CumSum(is_first, 0, exclusive=1), firsts)
    return _Groups(
        op.ScatterElements(firsts, numbers, firsts),
        op.GatherElements(numbers, inverse),
        op.ScatterElements(counts, numbers, counts),
    )


@lowers("MultiUnique")
def multi_unique(op: Builder, node: ir.Node, dtype: ir.DataType) -> Sequence[ir.Value]:
    joined = op.Concat(*(op.flat(operand(node, index)) for index in range(len(node.inputs))), axis=0)
    return [op.Equal(op.Size(_groups(op, joined, dtype).counts), op.Gather(op.Shape(joined), 0))]


def _slice_keys(op: Builder, x: ir.Value, axis: int, dtype: ir.DataType) -> ir.Value:
    """Return a row of integers for each slice. The last entry sets apart the slices that hold a NaN."""
    # The axes before and after `axis` are each merged into one, so that the rank need not be known.
    shape = op.Shape(x)
    count = op.Gather(shape, axis)
    before = op.product(op.Slice(shape, [0], [axis]))
    after = op.product(op.later_lengths(x, axis))
    merged = op.Concat(before, op.flat(count), after, axis=0)

    def as_rows(integers: ir.Value) -> ir.Value:
        return op.Flatten(op.Transpose(op.reshape(integers, merged), perm=[1, 0, 2]), axis=1)

    elements, slices = op.flat(x), op.Range(0, count, 1)
    is_integer = dtype != ir.DataType.STRING and not dtype.is_floating_point()
    keys = numeric_keys(op, elements, dtype) if is_integer else _groups(op, elements, dtype).inverse
    if not dtype.is_floating_point():
        return op.Concat(as_rows(keys), op.column(op.Mul(slices, 0)), axis=1)
    is_nan = op.is_nan(numeric_keys(op, elements, dtype))
    nan_counts = op.row_sums(as_rows(op.Cast(is_nan, to=INT64)))
    rows = as_rows(op.Where(is_nan, op.Size(keys), keys))
    return op.Concat(rows, op.column(op.Where(op.Equal(nan_counts, 0), -1, slices)), axis=1)


@lowers("Unique")
def unique(op: Builder, node: ir.Node, dtype: ir.DataType) -> Sequence[ir.Value]:
    x, axis, is_sorted = operand(node), attribute(node, "axis"), attribute(node, "sorted", 1)
    elements = op.flat(x)
    if axis is None:
        groups = _groups(op, elements, dtype, is_sorted)
        return [op.GatherElements(elements, groups.firsts), *groups]
    _, firsts, inverse, counts = op.node("Unique", _slice_keys(op, x, axis, dtype), sorted=is_sorted, axis=0, outputs=4)
    # ONNX Runtime's Gather copies only the first string of a slice, so elements are fetched one by one.
    positions = op.Gather(op.reshape_like(op.positions(elements), x), firsts, axis=axis)
    return [op.Gather(elements, positions), firsts, inverse, counts]
