"""Gathers, and the ops that partition rows and stitch them together again."""

import json

import numpy as np
import onnx_ir as ir

from onnx_ops.arrays.operands import Array
from onnx_ops.graph.analysis.facts import rank_of
from onnx_ops.graph.building.builder import INT64, SCATTER_REDUCTIONS_FROM, Builder
from onnx_ops.graph.building.segments import as_rows
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import translates
from onnx_ops.tensorflow.translations.validation import checked_indices, checked_lengths


@translates("Gather", "GatherV2", becomes="`Gather`, and a check")
def gather(op: Builder, marker: Marker) -> Outputs:
    x, indices = marker.input(), checked_indices(op, marker, marker.input(1))
    [axis] = marker.integers(2, "axis") if marker.op_type == "GatherV2" else [0]
    if not (batch := marker.attribute("batch_dims", 0)):
        return [op.Gather(x, indices, axis=axis + (rank_of(x) or 0) * (axis < 0))]
    op.require_opset(12)
    rank, index_rank = marker.rank(0), marker.rank(1)
    batch += index_rank * (batch < 0)
    axis = axis % rank or batch  # TensorFlow takes the default, 0, for the first axis after the batch.
    between = axis - batch
    x = checked_lengths(op, marker, x, *([(x, each), (marker.input(1), each)] for each in range(batch)))
    if between:
        x = op.Transpose(x, perm=[*range(batch), axis, *range(batch, axis), *range(axis + 1, rank)])
    result = op.GatherND(x, op.unsqueeze(op.cast(indices, INT64), [-1]), batch_dims=batch)
    if between:
        moved, rest = (
            range(index_rank, index_rank + between),
            range(index_rank + between, rank + index_rank - batch - 1),
        )
        result = op.Transpose(result, perm=[*range(batch), *moved, *range(batch, index_rank), *rest])
    return [result]


@translates("GatherNd", opset=11, becomes="`GatherND`, and a check")
def gather_nd(op: Builder, marker: Marker) -> Outputs:
    x, indices = marker.inputs
    if indices.shape and indices.shape[-1] == 0:  # Each index, having no coordinate, picks the whole tensor.
        return [op.Expand(x, op.join(op.slice(op.Shape(indices), 0, -1), op.Shape(x)))]
    return [op.GatherND(x, op.cast(checked_indices(op, marker, indices), INT64))]


def rows_and_ids(op: Builder, marker: Marker, data: ir.Value, ids: ir.Value) -> tuple[ir.Value, ir.Value]:
    """Flatten the ids, and the leading axes of `data`. The run fails, as in TensorFlow, unless their shapes agree."""
    rank = rank_of(ids)
    leading = op.Shape(op.Shape(ids)) if rank is None else rank
    start = op.slice_axes(op.Shape(data), [0], [leading] if isinstance(leading, int) else leading, [0])
    fits = op.Equal(op.dimension(data, 0), op.Size(ids)) if rank == 1 else op.all_of(op.Equal(start, op.Shape(ids)))
    vector = marker.checked(op, op.as_vector(ids), fits, "there is not one row for each id")
    return as_rows(op, data, op.Shape(vector), leading), vector


@translates("DynamicPartition", opset=11)
def partition(op: Builder, marker: Marker) -> Outputs:
    rows, ids = rows_and_ids(op, marker, *marker.inputs)
    count = len(marker.node.outputs)
    ids = marker.checked(op, ids, op.all_within(ids, count), f"a partition is not in [0, {count})")
    return [op.Compress(rows, op.Equal(ids, number), axis=0) for number in range(count)]


def _stitch_rows(op: Builder, rows: ir.Value, indices: ir.Value, count: ir.Value, dtype: ir.DataType) -> ir.Value:
    """Return `count` rows. Each is the last row that was given for its index, or zeros if none was."""
    # Before that opset, only ONNX Runtime promises that the last of two updates stays.
    reduction = "max" if op.opset >= SCATTER_REDUCTIONS_FROM else None
    sources = op.ScatterElements(op.filled(count, -1), indices, op.positions(indices), reduction=reduction)
    return op.Gather(op.join(rows, op.zeros(op.shape_with(rows, 0, [1]), dtype)), sources)


def _count_of(op: Builder, indices: ir.Value) -> ir.Value:
    return op.Add(op.ReduceMax(op.join(indices, [-1])), 1)


@translates("DynamicStitch", "ParallelDynamicStitch", opset=11)
def stitch(op: Builder, marker: Marker) -> Outputs:
    half = len(marker.inputs) // 2
    pairs = list(zip(marker.inputs[half:], marker.inputs[:half], strict=True))
    pieces, vectors = zip(*(rows_and_ids(op, marker, *pair) for pair in pairs), strict=True)
    # The runtime doesn't compare the shapes of empty pieces.
    shapes = op.join(*(op.unsqueeze(op.later_lengths(piece, 0), [0]) for piece in pieces))
    agree = op.all_of(op.Equal(shapes, op.Gather(shapes, 0)))
    rows = marker.checked(op, op.join(*pieces), agree, "the shapes of its rows differ")
    indices = op.cast(checked_indices(op, marker, op.join(*vectors)), INT64)
    return [_stitch_rows(op, rows, indices, _count_of(op, indices), marker.output_type())]


def _with_row_shape(op: Builder, marker: Marker, rows: ir.Value, row_shape: Array) -> ir.Value:
    """Give the rows their declared shape, which a loop of no iterations loses. If it is unknown, such a run fails."""
    if -1 in row_shape:
        return marker.checked(op, rows, op.Less(0, op.dimension(rows, 0)), "no row was written to give the shape")
    return op.reshape(rows, op.join(op.length(rows, 0), row_shape))


@translates("PlaceRows", opset=9, becomes="")
def place_rows(op: Builder, marker: Marker) -> Outputs:
    """Build the contents of a TensorArray from the rows that a loop wrote. adapter/lists.py makes this node.

    The inputs are the stacked rows and the array's size. Unless the loop wrote in order from 0, the indices of its
    writes follow, and then the index and the row of each write before the loop.
    """
    rows, size, *given = marker.inputs
    size, dtype = op.flat(op.cast(size, INT64)), marker.output_type()
    if earlier := given[1:]:
        rows = op.reshape(rows, op.join(op.length(rows, 0), op.Shape(earlier[1])))
        rows = op.join(*(op.unsqueeze(row, [0]) for row in earlier[1::2]), rows)
        given = [op.join(*map(op.flat, [*earlier[::2], given[0]]))]
    elif row_shape := marker.attribute("row_shape"):
        rows = _with_row_shape(op, marker, rows, np.array(json.loads(row_shape), np.int64))
    indices = op.cast(checked_indices(op, marker, op.flat(given[0])), INT64) if given else None
    count = op.maximum(size, op.length(rows, 0) if indices is None else _count_of(op, indices))
    if not marker.attribute("may_grow"):
        count = marker.checked(
            op, count, op.all_of(op.Equal(count, size)), "a write is past the end of its TensorArray"
        )
    if indices is not None:
        return [_stitch_rows(op, rows, indices, count, dtype)]
    return [op.join(rows, op.zeros(op.shape_with(rows, 0, op.Sub(count, op.length(rows, 0))), dtype))]
