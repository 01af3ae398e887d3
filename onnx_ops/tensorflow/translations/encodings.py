"""The ops behind Keras' output modes: one-hot, multi-hot and count."""

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import size_of
from onnx_ops.graph.analysis.symbolic_int import SymbolicInt
from onnx_ops.graph.building.builder import INT32, INT64, Builder
from onnx_ops.graph.building.segments import count_ids, pool
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.coordinates import (
    as_indices,
    by_axis,
    checked_bounds,
    rows_of,
    sparse_input,
    sparse_rank,
)
from onnx_ops.tensorflow.translations.ragged import checked_splits, longest, value_rows
from onnx_ops.tensorflow.translations.registry import translates
from onnx_ops.tensorflow.translations.validation import same_shape

_SPARSE_COUNTS = "`Unique`, and `SegmentReduce` for weights"


@translates("OneHot", opset=9)
def one_hot(op: Builder, marker: Marker) -> Outputs:
    """Compare each index with each class.

    ONNX's OneHot would count a negative index from the end, and tf2onnx makes a square table for most types.
    """
    axis, depth = marker.attribute("axis", -1), op.cast(marker.input(1), INT64)
    if op.has("Range"):
        classes = op.arange(marker.checked(op, depth, op.Greater(depth, -1), "its depth is negative"))
    else:
        classes = op.constant(np.arange(*marker.integers(1, "depth")), INT64)
        axis = marker.rank() if axis == -1 else axis
    later_axes = 0 if axis == -1 else marker.rank() - axis
    indices = op.unsqueeze(op.cast(marker.input(), INT64), [axis])
    is_hot = op.Equal(indices, op.unsqueeze(classes, range(1, later_axes + 1)))
    if marker.constant(2) == 1 and marker.constant(3) == 0:
        return [op.Cast(is_hot, to=marker.output_type())]
    return [op.Gather(op.join(op.flat(marker.input(3)), op.flat(marker.input(2))), op.Cast(is_hot, to=INT32))]


def _weights_or_ones(op: Builder, weights: ir.Value, bins: ir.Value, dtype: ir.DataType) -> ir.Value:
    """Return the weights as a vector. To TensorFlow, no weights mean that each is 1."""
    ones = op.filled(op.Mul(op.Shape(bins), op.Cast(op.Equal(op.Size(weights), 0), to=INT64)), 1, dtype)
    return op.join(op.flat(weights), ones)


def _bin_counts(op: Builder, marker: Marker, x: ir.Value, rows: ir.Value | None, outer: list[ir.Value]) -> Outputs:
    """Count the values in each row, or sum their weights. Each row has a spare last bin, for those that are too large.

    The marker's last two inputs are the number of bins and the weights. `rows` has the row of each value in `x`, and
    `outer` the result's lengths before the bins.
    """
    given, weights = marker.inputs[-2:]
    dtype, width = marker.output_type(), op.flat(op.cast(given, INT64))
    x = marker.checked(op, x, op.And(op.none_negative(x), op.none_negative(width)), "a value or its size is negative")
    bins, shape = op.minimum(x, given), op.join(*outer, op.Add(width, 1))
    bins = op.flat(bins if rows is None else op.Add(op.Mul(rows, op.Add(width, 1)), op.cast(bins, INT64)))
    if (is_binary := marker.attribute("binary_output")) or size_of(weights) == SymbolicInt(0):
        counts = count_ids(op, bins, op.product(shape))
        result = op.Cast(op.Less(0, counts) if is_binary else counts, to=dtype)
    else:
        [result] = pool(op, _weights_or_ones(op, weights, bins, dtype), bins, op.product(shape))
    return [op.slice(op.reshape(result, shape), 0, -1, len(outer))]


@translates("Bincount", "DenseBincount", opset=11, becomes="`SegmentReduce`")
def bincount(op: Builder, marker: Marker) -> Outputs:
    x = marker.input()
    if marker.op_type == "Bincount" or marker.rank() < 2:
        return _bin_counts(op, marker, x, None, [])
    return _bin_counts(op, marker, x, op.column(op.positions(x)), [op.length(x, 0)])


@translates("RaggedBincount", opset=11, becomes="`SegmentReduce`")
def ragged_bincount(op: Builder, marker: Marker) -> Outputs:
    splits = marker.input(0)
    return _bin_counts(op, marker, marker.input(1), value_rows(op, splits), [op.Sub(op.Shape(splits), 1)])


@translates("SparseBincount", opset=11, becomes="`SegmentReduce`")
def sparse_bincount(op: Builder, marker: Marker) -> Outputs:
    x, size, rank = sparse_input(op, marker), marker.input(3), sparse_rank(marker)
    values = checked_bounds(op, marker, x.values, x)
    if rank == 1:
        return _bin_counts(op, marker, values, None, [])
    # With rows, TensorFlow leaves out a negative value, as it does one that is too large.
    values = op.Where(op.Less(values, 0), size, values)
    return _bin_counts(op, marker, values, rows_of(op, x.indices), [op.slice(x.shape, 0, 1)])


def _sparse_counts(op: Builder, marker: Marker, x: ir.Value, rows: ir.Value | None, outer: list[ir.Value]) -> Outputs:
    """Do what `_bin_counts` does, but return a sparse tensor. The marker's last input is the weights."""
    weights, dtype, limit = marker.inputs[-1], marker.output_type(1), marker.attribute("maxlength", -1)
    bins = op.flat(op.cast(x, INT64))
    bins = marker.checked(op, bins, op.none_negative(bins), "a value is negative")
    for batch in outer:
        bins = marker.checked(op, bins, op.Greater(op.Gather(batch, 0), 0), "it has no rows")
    if is_weighted := size_of(weights) != SymbolicInt(0):
        fits = op.Or(op.Equal(op.Size(weights), 0), same_shape(op, weights, x))
        bins = marker.checked(op, bins, fits, "the weights have another shape than the values")
    indices, _, groups, counts = op.ours("Unique", as_indices(op, *filter(None, [rows]), bins), outputs=4, axis=0)
    if marker.attribute("binary_output"):
        values = op.filled(op.Shape(counts), 1, dtype)
    elif is_weighted:
        [values] = pool(op, _weights_or_ones(op, weights, bins, dtype), groups, op.Shape(counts))
    else:
        values = op.Cast(counts, to=dtype)
    if limit < 0:
        width = op.maximum(op.Add(longest(op, bins), 1), marker.attribute("minlength", -1))
        return indices, values, op.join(*outer, width)
    kept = op.flat(op.NonZero(op.Less(op.Gather(by_axis(op, indices), -1), limit)))
    return op.Gather(indices, kept), op.picked(values, kept, 1), op.join(*outer, [limit])


@translates("DenseCountSparseOutput", opset=11, becomes=_SPARSE_COUNTS)
def dense_count(op: Builder, marker: Marker) -> Outputs:
    x = marker.input()
    if marker.rank() == 1:
        return _sparse_counts(op, marker, x, None, [])
    return _sparse_counts(op, marker, x, op.flat(op.lane_positions(x, 0)), [op.length(x, 0)])


@translates("RaggedCountSparseOutput", opset=11, becomes=_SPARSE_COUNTS)
def ragged_count(op: Builder, marker: Marker) -> Outputs:
    splits, x, _ = marker.inputs
    rows = value_rows(op, checked_splits(op, marker, splits, x))
    return _sparse_counts(op, marker, x, rows, [op.Sub(op.Shape(splits), 1)])


@translates("SparseCountSparseOutput", opset=11, becomes=_SPARSE_COUNTS)
def sparse_count(op: Builder, marker: Marker) -> Outputs:
    x = sparse_input(op, marker)
    values = checked_bounds(op, marker, x.values, x)
    if sparse_rank(marker) == 1:
        return _sparse_counts(op, marker, values, None, [])
    return _sparse_counts(op, marker, values, rows_of(op, x.indices), [op.slice(x.shape, 0, 1)])
