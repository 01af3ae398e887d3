"""Pooling by offsets or lengths, and counting into bins."""

import math
from typing import Any

import ml_dtypes
import onnx_ir as ir
import torch

from onnx_ops.graph.building.builder import DOUBLE, FLOAT, HIGHEST, INT32, INT64, Builder
from onnx_ops.graph.building.segments import as_rows, count_ids, pool, segments_of_positions
from onnx_ops.torch.translations.operands import (
    Integer,
    Number,
    as_type,
    checked,
    checked_indices,
    dtype_of,
    rank_of,
    shape_of,
    vector_of,
)
from onnx_ops.torch.translations.registry import translates

aten = torch.ops.aten

_BAG_MODES = ("sum", "mean", "max")
_NEUTRAL = {"sum": 0, "mean": 0, "prod": 1, "max": -math.inf, "min": math.inf}


def _bag_of_each_id(op: Builder, offsets: ir.Value, indices: ir.Value, total: ir.Value, name: str | None) -> ir.Value:
    """Return the bag of each position below `total`, which is the last offset or the number of ids.

    A model may have dozens of bags, so this takes few nodes. The bounds ascend only if the offsets start at 0 and are
    in order and in range, which the first search checks. The second is in int32, to halve what the cores pass on.
    """
    bounds = op.join(op.slice(offsets, 0, 1), [0], offsets, op.Shape(indices))
    [place] = op.ours("SearchSorted", bounds, total)
    op.nodes[-1].name = cause = f"{name!r} must ascend from 0 to the number of ids at most"
    narrow = op.Cast(bounds, to=INT32)
    return segments_of_positions(op, op.slice(narrow, 3, HIGHEST), op.Gather(narrow, place), cause)


@translates(aten._embedding_bag.default, aten._embedding_bag_forward_only.default, aten.embedding_bag.default)
def embedding_bag(
    op: Builder,
    table: ir.Value,
    indices: ir.Value,
    offsets: ir.Value,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: ir.Value | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> list[ir.Value]:
    """Pool the table's rows in place.

    Ids after a last offset are treated as in PyTorch. They join the last bag, except in its fast kernel, which leaves
    them out of the sum but still counts them for a mean.
    """
    reduction, weights = _BAG_MODES[mode], per_sample_weights and op.as_vector(per_sample_weights)
    indices, given = op.as_vector(indices), op.cast(offsets, INT64)
    ignores_rest = include_last_offset and reduction != "max" and padding_idx < 0 and dtype_of(table) != DOUBLE
    count, total = op.Shape(given), op.Shape(indices)
    bags = _bag_of_each_id(op, given, indices, op.Gather(given, -1) if ignores_rest else op.Size(indices), offsets.name)
    if include_last_offset:
        count = op.Sub(count, 1)
    if ignores_rest:
        indices, weights = op.Slice(indices, [0], op.Shape(bags)), weights and op.Slice(weights, [0], op.Shape(bags))
    if include_last_offset and not ignores_rest:
        bags = op.minimum(bags, op.Sub(count, 1))
    if padding_idx >= 0:
        bags = op.Where(op.Equal(checked_indices(op, indices), padding_idx), -1, bags)
    is_divided_here = ignores_rest and reduction == "mean"
    negative = "drop" if padding_idx >= 0 else "error"
    [y] = pool(
        op, table, bags, count, "sum" if is_divided_here else reduction, negative, indices=indices, weights=weights
    )
    if is_divided_here:
        starts = op.slice(given, 0, -1)
        sizes = op.Sub(op.slice(op.join(starts, total), 1, HIGHEST), starts)
        y = op.Div(y, op.column(op.Cast(op.maximum(sizes, 1), to=dtype_of(table))))
    # The other results serve the backward pass, and depend on the kernel that PyTorch chooses.
    cause = "only the first result of `embedding_bag` is exported"
    return [y, *(op.checked(offsets, op.Less(op.Size(offsets), 0), cause) for _ in range(3))]


@translates(aten.embedding_bag.padding_idx)
def embedding_bag_with_padding(op: Builder, table: ir.Value, *arguments: Any) -> list[ir.Value]:
    """Here no padding is None, and a negative `padding_idx` counts from the end."""
    *others, padding = arguments
    padding = -1 if padding is None else padding + (shape_of(table)[0] if padding < 0 else 0)
    return embedding_bag(op, table, *others, padding_idx=padding)  # type: ignore[misc]


def _bounds_of_segments(op: Builder, lengths: ir.Value | None, offsets: ir.Value | None) -> ir.Value:
    if offsets is not None:
        return op.cast(offsets, INT64)
    assert lengths is not None
    zeros = op.filled(op.shape_with(lengths, -1, [1]), 0)
    return op.CumSum(op.join(zeros, op.cast(lengths, INT64), axis=-1), -1)


@translates(aten.segment_reduce.default)
def segment_reduce(
    op: Builder,
    data: ir.Value,
    reduce: str,
    lengths: ir.Value | None = None,
    indices: ir.Value | None = None,
    offsets: ir.Value | None = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: Number | None = None,
) -> ir.Value:
    """Pool runs along the axis. Each lane has its own runs, which are numbered through all the lanes.

    What comes before a lane's first run and after its last goes to two spare segments.
    """
    reduction, dtype, rank = reduce.removeprefix("a"), dtype_of(data), rank_of(data)
    axis %= rank
    bounds, total = _bounds_of_segments(op, lengths, offsets), op.dimension(data, axis)
    first, last, outer = (
        op.Gather(bounds, 0, axis=axis),
        op.Gather(bounds, -1, axis=axis),
        op.slice(op.Shape(data), 0, axis),
    )
    is_whole = offsets is None and not unsafe
    fits = (
        [op.all_of(op.Equal(last, total))]
        if is_whole
        else [op.none_negative(first), op.all_of(op.at_most(last, total))]
    )
    fits += [op.all_of(op.Equal(op.Shape(first), outer))] * bool(axis)
    bounds = checked(op, bounds, fits, f"the segments don't fit {data.name!r}")
    [ids] = op.ours("SearchSorted", bounds, op.unsqueeze(op.arange(total), range(axis)), side="right")
    op.nodes[-1].name = "no segment may have a negative length"
    per_lane = op.Add(op.length(bounds, axis), 1)
    count = op.Mul(op.product(outer), per_lane)
    if axis:
        lanes = op.reshape(op.arange(op.squeeze(op.product(outer), [0])), op.join(outer, [1]))
        ids = op.flat(op.Add(ids, op.Mul(lanes, per_lane)))
    rows = as_rows(op, data, op.Shape(ids), axis + 1)
    start = as_type(op, _NEUTRAL[reduction] if initial is None else initial, dtype)
    starts = op.Expand(start, op.join(count, op.later_lengths(data, axis)))
    y, sizes = pool(op, rows, ids, count, "sum" if reduction == "mean" else reduction, initial=starts, with_sizes=True)
    if reduction == "mean":  # An empty segment is NaN, unless there is an initial value.
        divisors = sizes if initial is None else op.maximum(sizes, 1)
        y = op.Div(y, op.unsqueeze(op.Cast(divisors, to=dtype), range(1, rank - axis)))
    return op.slice(op.reshape(y, op.shape_with(data, axis, per_lane)) if axis else y, 1, -1, axis)


@translates(aten.bincount.default)
def bincount(op: Builder, ids: ir.Value, weights: ir.Value | None = None, minlength: Integer = 0) -> ir.Value:
    highest = op.cast(op.ours("TopK", ids, op.minimum(op.Shape(ids), 1))[0], INT64)
    count = op.ReduceMax(op.join(op.Add(highest, 1), vector_of(op, [minlength])))
    if weights is None:
        return count_ids(op, ids, count)
    return pool(op, op.cast(weights, FLOAT if dtype_of(weights) == FLOAT else DOUBLE), ids, count)[0]


def _range_of_data(op: Builder, x: ir.Value, default: float) -> tuple[ir.Value, ir.Value]:
    """Return the range that `histc` takes by itself: that of the elements, widened if they are all equal."""
    dtype = op.type_of(x)
    assert dtype is not None
    some = op.join(x, op.filled(op.Cast(op.Equal(op.Shape(x), 0), to=INT64), default, dtype))
    low, high = (op.Cast(op.node(each, some, keepdims=0)[0], to=DOUBLE) for each in ("ReduceMin", "ReduceMax"))
    margin = op.Max(op.Mul(op.Abs(low), float(ml_dtypes.finfo(dtype.numpy()).eps)), 1)
    margin = op.Mul(margin, op.Cast(op.Equal(low, high), to=DOUBLE))
    return op.Cast(op.Sub(low, margin), to=dtype), op.Cast(op.Add(high, margin), to=dtype)


@translates(aten.histc.default)
def histc(op: Builder, x: ir.Value, bins: Integer = 100, min: Number = 0, max: Number = 0) -> ir.Value:
    """Compute each element's bin in PyTorch's own steps, so that one on an edge is rounded to the same side."""
    dtype, elements = dtype_of(x), op.flat(x)
    if not dtype.is_floating_point() or isinstance(min, ir.Value) or isinstance(max, ir.Value):
        raise NotImplementedError("`histc` needs floats, and a range that is not computed")
    low, high = _range_of_data(op, elements, min) if min == max else (as_type(op, min, dtype), as_type(op, max, dtype))
    working, count = DOUBLE if dtype == DOUBLE else FLOAT, vector_of(op, [bins])
    elements, low, high = (op.cast(each, working) for each in (elements, low, high))

    def rounded(value: ir.Value) -> ir.Value:
        return op.cast(op.cast(value, dtype), working)

    width = rounded(op.Sub(high, low))
    is_valid = op.And(op.Less(0, width), op.Less(width, math.inf))
    width = op.checked(width, is_valid, "the range of `histc` is empty, or not finite")
    scaled = rounded(op.Mul(rounded(op.Sub(elements, low)), rounded(count)))
    ids = op.Cast(op.Min(rounded(op.Div(scaled, width)), op.cast(op.Sub(count, 1), working)), to=INT32)
    ids = op.Where(op.And(op.at_most(low, elements), op.at_most(elements, high)), ids, -1)
    return op.Cast(count_ids(op, ids, count, "drop"), to=dtype)
