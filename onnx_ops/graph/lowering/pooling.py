"""Combines the rows of each segment in their input order, in standard ops, by one of two methods.

A *scatter* is one ScatterElements with a reduction, which ONNX Runtime does element by element and in order. It needs
no preparation, and so is the faster for narrow rows. ScatterND would move whole rows, but races between threads.

*Blocks* are for wide rows, and for opsets whose ScatterElements lacks the reduction. The rows are sorted by segment,
and the segments by size. A Loop then takes all the segments of one size at a time, as a block of shape
[segments, size, width], and reduces its middle axis. Nothing is padded, and n rows have at most sqrt(2n) sizes. The
largest size comes first, so at most n / size results are carried past each, which makes O(n log n) in all.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.building.builder import (
    HIGHEST,
    INT64,
    LOWEST,
    SCATTER_ARITHMETIC_FROM,
    SCATTER_REDUCTIONS_FROM,
    Builder,
)
from onnx_ops.graph.building.scans import scan_product
from onnx_ops.graph.lowering.keys import may_hold_nan, order_without_nan, runs_of, working_type

_EXTREMES = ("max", "min")
_SCATTER_NAMES = {"sum": "add", "prod": "mul", "max": "max", "min": "min"}
# The widths from which blocks are faster than a scatter, if the ids ascend and if they have to be sorted.
_WIDE_IN_ORDER, _WIDE = 6, 28
_SAMPLED_IDS = 1024  # The first ids, which tell well enough which of the two applies.
# A scatter of fewer elements ends before the Loop over blocks has done its first few steps.
_MANY_ELEMENTS = 2**15


def _entries(op: Builder, vector: ir.Value, places: ir.Value) -> ir.Value:
    """Return `vector[places]` for some places, in a quarter of the time that Gather takes."""
    return op.Reshape(op.GatherElements(vector, op.flat(places)), op.Shape(places))


@dataclass(frozen=True)
class Rows:
    """The rows to combine. They are gathered, widened and weighted only where they are used."""

    matrix: ir.Value
    dtype: ir.DataType
    known_width: int | None
    indices: ir.Value | None = None
    weights: ir.Value | None = None  # A column.
    offset: int = 0  # Added to each element, so that a uint64 has the order of an int64.

    @property
    def working_type(self) -> ir.DataType:
        return working_type(self.dtype)

    def widened(self, op: Builder, x: ir.Value) -> ir.Value:
        x = op.Cast(x, to=self.working_type)
        return op.Add(x, self.offset) if self.offset else x

    def elements(self, op: Builder) -> ir.Value:
        """Return the rows, in the shape of the indices with one more axis."""
        x = self.widened(op, op.Gather(self.matrix, self.indices) if self.indices else self.matrix)
        return op.Mul(x, self.widened(op, self.weights)) if self.weights else x

    def taken(self, op: Builder, numbers: ir.Value) -> "Rows":
        """Return the rows that have these numbers."""
        indices = _entries(op, self.indices, numbers) if self.indices else numbers
        return replace(self, indices=indices, weights=self.weights and op.Gather(self.weights, numbers))

    def of_no_rows(self, op: Builder, shape: ir.Value, reduction: str) -> ir.Value:
        """Return a tensor that is filled with the result of an empty segment."""
        return op.filled(shape, self.offset + (reduction == "prod"), self.working_type)


class _Segments(NamedTuple):
    """The segments that have rows, the largest first."""

    order: ir.Value  # The rows' numbers, sorted by id.
    ids: ir.Value
    starts: ir.Value  # In `order`.
    sizes: ir.Value


def _ascends(op: Builder, vector: ir.Value) -> ir.Value:
    return op.all_of(op.at_most(op.slice(vector, 0, -1), op.slice(vector, 1, HIGHEST)))


def _sorted_segments(op: Builder, ids: ir.Value) -> _Segments:
    by_sorting = partial(order_without_nan, keys=ids, has_lanes=True)
    order = op.choose(_ascends(op, ids), lambda op: op.positions(ids), by_sorting)
    ordered = op.GatherElements(ids, order)
    _, starts, sizes = runs_of(op, ordered)
    by_size = order_without_nan(op, sizes, descending=True, has_lanes=True)
    starts = op.GatherElements(starts, by_size)
    return _Segments(order, op.GatherElements(ordered, starts), starts, op.GatherElements(sizes, by_size))


def _first_extreme(op: Builder, block: ir.Value, reduction: str, dtype: ir.DataType) -> ir.Value:
    """Return the first of the greatest or least along axis 1, or NaN. ReduceMax could give either of two zeros."""
    places = op.ArgMax(block, axis=1) if reduction == "max" else op.ArgMin(block, axis=1)
    best = op.GatherElements(block, places, axis=1)

    def with_nans(op: Builder) -> ir.Value:
        totals = op.reduce("ReduceSum", op.Abs(block), [1], keepdims=True)
        return op.Mul(best, op.Where(op.is_nan(totals), totals, 1))

    if dtype.is_floating_point():
        best = op.choose(may_hold_nan(op, block), with_nans, lambda op: op.Identity(best))
    return op.squeeze(best, [1])


def _reduced(op: Builder, block: ir.Value, reduction: str, dtype: ir.DataType) -> ir.Value:
    """Reduce axis 1 in order. ReduceSum and ReduceProd keep no order, and take integers through float64."""
    if reduction in _EXTREMES:
        return _first_extreme(op, block, reduction, dtype)
    return op.Gather(op.CumSum(block, 1) if reduction == "sum" else scan_product(op, block, 1, 3), -1, axis=1)


def _may_scatter_extremes(op: Builder, *tensors: ir.Value) -> ir.Value:
    """Whether no element is NaN or -0, which a scatter would not keep as the kernel does."""
    flags = (op.all_of(op.Greater(op.Reciprocal(op.flat(x)), -np.inf)) for x in tensors)
    return reduce(op.And, flags)


class Pooling:
    """Pools rows by `ids`, an int64 vector whose values are in range. `count` is a vector of one element."""

    def __init__(self, op: Builder, ids: ir.Value, count: ir.Value) -> None:
        self._op, self._ids, self._count = op, ids, count

    @cached_property
    def _segments(self) -> _Segments:
        return _sorted_segments(self._op, self._ids)

    @cached_property
    def sizes(self) -> ir.Value:
        """The number of rows in each segment."""
        op, zeros = self._op, self._op.filled(self._count, 0)
        if op.opset >= SCATTER_ARITHMETIC_FROM:
            return op.ScatterElements(zeros, self._ids, op.filled(op.Shape(self._ids), 1), reduction="add")
        return op.ScatterElements(zeros, self._segments.ids, self._segments.sizes)

    def reduce(self, rows: Rows, reduction: str, initial: ir.Value | None = None) -> ir.Value:
        """Return the sum, product, maximum or minimum of each segment, as a matrix of the working type."""
        op = self._op
        if reduction in _EXTREMES and rows.dtype == ir.DataType.UINT64:
            rows = replace(rows, offset=LOWEST)
        y = self._by_best_method(rows, reduction, initial and rows.widened(op, initial))
        return op.Add(y, rows.offset) if rows.offset else y

    def _by_best_method(self, rows: Rows, reduction: str, initial: ir.Value | None) -> ir.Value:
        op = self._op
        scatter = partial(self._by_scatter, rows=rows, reduction=reduction, initial=initial)
        blocks = partial(self._by_blocks, rows=rows, reduction=reduction, initial=initial)
        if op.opset < (SCATTER_REDUCTIONS_FROM if reduction in _EXTREMES else SCATTER_ARITHMETIC_FROM):
            return blocks(op, self._segments)
        may_be_inexact = reduction in _EXTREMES and rows.dtype.is_floating_point()
        is_narrow = rows.known_width is not None and rows.known_width < _WIDE_IN_ORDER
        # The product of a block takes a step of a Loop for each row of a segment, which is slow for a large one.
        if reduction == "prod" or (is_narrow and not may_be_inexact):
            return scatter(op)
        width = op.dimension(rows.matrix, 1)
        wide = op.Where(_ascends(op, op.slice(self._ids, 0, _SAMPLED_IDS)), _WIDE_IN_ORDER, _WIDE)
        suits = op.Or(op.Less(width, wide), op.Less(op.Mul(width, op.Size(self._ids)), _MANY_ELEMENTS))
        if may_be_inexact:
            suits = op.choose(
                suits,
                lambda op: _may_scatter_extremes(op, rows.elements(op), *filter(None, [initial])),
                lambda op: op.Identity(False),
            )
        return op.choose(suits, scatter, lambda op: blocks(op, _sorted_segments(op, self._ids)))

    def _by_scatter(self, op: Builder, rows: Rows, reduction: str, initial: ir.Value | None) -> ir.Value:
        """Scatter the transposed rows: along the last axis, ScatterElements takes a fifth of the time."""
        shape, dtype = op.join(op.length(rows.matrix, 1), self._count), rows.working_type
        if initial:
            start = op.Transpose(initial, perm=[1, 0])
        elif reduction in _EXTREMES:
            least, most = (-np.inf, np.inf) if dtype.is_floating_point() else (dtype.min, dtype.max)
            worst = op.filled(op.Shape(self._ids), least if reduction == "max" else most, dtype)
            start = op.Expand(op.ScatterElements(rows.of_no_rows(op, self._count, reduction), self._ids, worst), shape)
        else:
            start = rows.of_no_rows(op, shape, reduction)
        columns = op.Transpose(rows.elements(op), perm=[1, 0])
        targets = op.Expand(self._ids, op.Shape(columns))
        y = op.ScatterElements(start, targets, columns, axis=1, reduction=_SCATTER_NAMES[reduction])
        return op.Transpose(y, perm=[1, 0])

    def _by_blocks(
        self, op: Builder, segments: _Segments, rows: Rows, reduction: str, initial: ir.Value | None
    ) -> ir.Value:
        width, dtype = op.length(rows.matrix, 1), rows.working_type
        _, firsts, counts = runs_of(op, segments.sizes)

        body, step, done = op.inner(), ir.val("step", INT64, []), ir.val("done", dtype, [None, None])
        first = body.Gather(firsts, step)
        these = body.Range(first, body.Add(first, body.Gather(counts, step)), 1)
        starts = body.column(body.GatherElements(segments.starts, these))
        places = body.Add(starts, body.arange(body.Gather(segments.sizes, first)))
        block = rows.taken(body, _entries(body, segments.order, places)).elements(body)
        if initial:
            held = body.Gather(initial, body.column(body.GatherElements(segments.ids, these)))
            block = body.join(held, block, axis=1)
        results = _reduced(body, block, reduction, dtype)
        if reduction == "sum" and not initial and dtype.is_floating_point():
            # A sum starts from +0, so it is never -0. An optimizer would take out the addition of a constant.
            results = body.Add(results, body.zeros(body.Shape(results), dtype))
        loop = body.loop_body("next_size", {done: body.join(done, results)}, step=step)
        pooled = op.Loop(op.Size(firsts), True, op.zeros(op.join([0], width), dtype), body=loop)

        # A segment without rows reads one of the rows that are put after the results.
        spare = initial or rows.of_no_rows(op, op.join([1], width), reduction)
        slots = op.arange(op.Gather(self._count, 0)) if initial else op.filled(self._count, 0)
        slots = op.ScatterElements(op.Add(slots, op.Size(segments.ids)), segments.ids, op.positions(segments.ids))
        return op.Gather(op.join(pooled, spare), slots)
