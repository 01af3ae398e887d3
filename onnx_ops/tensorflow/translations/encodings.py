"""The ops behind Keras' output modes: one-hot, multi-hot and count."""

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError, size_of
from onnx_ops.graph.analysis.symbolic_int import SymbolicInt
from onnx_ops.graph.building.builder import INT32, INT64, Builder
from onnx_ops.graph.building.segments import count_ids, pool
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.ragged import value_rows
from onnx_ops.tensorflow.translations.registry import translates
from onnx_ops.tensorflow.translations.sparse import rank_in
from onnx_ops.tensorflow.translations.validation import checked_lengths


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
    else:  # To TensorFlow, no weights mean that each is 1.
        ones = op.filled(op.Mul(op.Shape(bins), op.Cast(op.Equal(op.Size(weights), 0), to=INT64)), 1, dtype)
        [result] = pool(op, op.join(op.flat(weights), ones), bins, op.product(shape))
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
    places, values, shape, size, _ = marker.inputs
    if not isinstance(rank := rank_in(shape), int):
        raise UnprovenError("the rank of its sparse input is not known")
    is_inside = op.all_within(op.Transpose(places, perm=[1, 0]), op.column(shape))
    values = marker.checked(op, values, is_inside, "an index is out of bounds")
    values = checked_lengths(op, marker, values, [(places, 0), (values, 0)])
    if rank == 1:
        return _bin_counts(op, marker, values, None, [])
    # With rows, TensorFlow leaves out a negative value, as it does one that is too large.
    values = op.Where(op.Less(values, 0), size, values)
    return _bin_counts(op, marker, values, op.flat(op.slice(places, 0, 1, axis=1)), [op.slice(shape, 0, 1)])
