"""Segment reductions. The rows of each segment are gathered side by side, padded to one length, and reduced."""

import ml_dtypes
import numpy as np
import onnx_ir as ir

from onnx_ops.graph.building.builder import BOOL, INT32, INT64, SCATTER_REDUCTIONS_FROM, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.gathering import checked_rows
from onnx_ops.tensorflow.translations.ragged import longest, padded_positions, row_lengths, splits_of_rows
from onnx_ops.tensorflow.translations.registry import translates
from onnx_ops.tensorflow.translations.scattering import scatter_rows
from onnx_ops.tensorflow.translations.validation import all_within, checked_indices, neighbours

_KINDS = ("Sum", "Prod", "Max", "Min")
_MAX_PADDING = 4  # Once the padded grid exceeds this many times (rows + segments), a scatter is faster and smaller.


def _neutral(kind: str, dtype: ir.DataType) -> float:
    if kind in ("Max", "Min"):
        ends = (int(dtype.min), int(dtype.max)) if dtype.is_integer() else (-np.inf, np.inf)
        return ends[kind == "Min"]
    return int(kind == "Prod")


def _reduce_by_scatter(op: Builder, kind: str, rows: ir.Value, ids: ir.Value, count: ir.Value) -> ir.Value:
    dtype, matrix = op.type_of(rows), op.Flatten(rows, axis=1)
    assert dtype is not None
    shape = op.shape_with(matrix, 0, op.flat(count))
    how = {"Sum": "add", "Prod": "mul"}.get(kind, kind.lower())
    result = scatter_rows(op, op.filled(shape, _neutral(kind, dtype), dtype), ids, matrix, how)
    if kind in ("Max", "Min") and dtype.is_floating_point():
        has_nan = scatter_rows(op, op.zeros(shape, INT32), ids, op.Cast(op.IsNaN(matrix), to=INT32), "max")
        result = op.Where(op.Cast(has_nan, to=BOOL), np.nan, result)
    return op.reshape(result, op.shape_with(rows, 0, op.flat(count)))


def _reduce_segments(
    op: Builder, kind: str, rows: ir.Value, ids: ir.Value, count: ir.Value
) -> tuple[ir.Value, ir.Value]:
    """Reduce `count` segments. The ids must ascend, and none may be negative.

    Return the result, and the size of each segment in a shape that broadcasts against it.
    """
    splits, dtype = splits_of_rows(op, ids, count), op.type_of(rows)
    assert dtype is not None
    sizes = row_lengths(op, splits)
    width = op.Gather(longest(op, sizes), 0)

    def padded(op: Builder) -> ir.Value:
        spare = op.filled(op.shape_with(rows, 0, [1]), _neutral(kind, dtype), dtype)
        grid = op.Gather(op.join(rows, spare), padded_positions(op, splits, op.arange(count), op.maximum(width, 1)))
        return op.reduce(f"Reduce{kind}", grid, [1])

    if op.opset < SCATTER_REDUCTIONS_FROM:
        result = padded(op)
    else:
        is_even = op.at_most(op.Mul(count, width), op.Mul(op.Add(op.Size(ids), count), _MAX_PADDING))
        result = op.choose(is_even, padded, lambda op: _reduce_by_scatter(op, kind, rows, ids, count))
    ones = op.filled(op.Shape(op.later_lengths(rows, 0)), 1)
    return result, op.Reshape(sizes, op.join([-1], ones))


def _translate_sorted(op: Builder, marker: Marker, rows: ir.Value, ids: ir.Value, count: ir.Value | None) -> Outputs:
    kind, dtype = marker.op_type.partition("Segment")[2].removesuffix("WithNumSegments"), marker.output_type()
    rows, ids = checked_rows(op, marker, rows, ids), op.cast(ids, INT64)
    count = op.Add(op.Gather(op.join([-1], ids), -1), 1) if count is None else op.cast(count, INT64)
    is_valid = op.And(all_within(op, ids, count), op.all_of(op.at_most(*neighbours(op, ids))))
    ids = marker.checked(op, ids, is_valid, "the segment ids are out of range, or don't ascend")
    result, sizes = _reduce_segments(op, kind if kind in _KINDS else "Sum", rows, ids, count)
    if kind in ("Max", "Min"):
        return [op.Where(op.Equal(sizes, 0), 0, result)]
    if kind in _KINDS:
        return [result]
    divisor = op.cast(op.maximum(sizes, 1), dtype)
    return [op.Div(result, divisor if kind == "Mean" else op.Sqrt(divisor))]


@translates(*(f"Segment{kind}" for kind in (*_KINDS, "Mean")), opset=11)
def sorted_segments(op: Builder, marker: Marker) -> Outputs:
    return _translate_sorted(op, marker, marker.input(0), marker.input(1), None)


_SPARSE = [f"SparseSegment{kind}{form}" for kind in ("Sum", "Mean", "SqrtN") for form in ("", "WithNumSegments")]


@translates(*_SPARSE, opset=11)
def sparse_segments(op: Builder, marker: Marker) -> Outputs:
    data, indices, ids, *count = marker.inputs
    return _translate_sorted(
        op, marker, op.Gather(data, checked_indices(op, marker, indices)), ids, next(iter(count), None)
    )


@translates(*(f"UnsortedSegment{kind}" for kind in _KINDS), opset=11, becomes="`Sort` and standard ops")
def unsorted_segments(op: Builder, marker: Marker) -> Outputs:
    """Sort the rows by id, and reduce them.

    As in TensorFlow, a negative id drops its row, and a maximum or a minimum starts from the finite end of its type.
    """
    kind, dtype = marker.op_type.removeprefix("UnsortedSegment"), marker.output_type()
    rows, count = checked_rows(op, marker, marker.input(0), marker.input(1)), op.cast(marker.input(2), INT64)
    ids = op.as_vector(op.cast(marker.input(1), INT64))
    ids = marker.checked(op, ids, op.all_of(op.Less(ids, count)), "a segment id is out of range")
    ordered, order = op.ours("Sort", ids, outputs=2)
    ordered, order = (op.Compress(each, op.Greater(ordered, -1), axis=0) for each in (ordered, order))
    result, _ = _reduce_segments(op, kind, op.Gather(rows, order), ordered, count)
    if kind in ("Max", "Min") and dtype.is_floating_point():
        largest = float(ml_dtypes.finfo(dtype.numpy()).max)
        result = op.Max(result, -largest) if kind == "Max" else op.Min(result, largest)
    return [result]
