"""Sparse tensors: a matrix of indices, a vector of values and a dense shape."""

from collections.abc import Callable

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import rank_of
from onnx_ops.graph.building.builder import INT64, Builder
from onnx_ops.graph.building.segments import count_ids, flat_positions, strides_of
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import translates
from onnx_ops.tensorflow.translations.validation import checked_lengths, neighbours


def checked_positions(op: Builder, marker: Marker, indices: ir.Value, shape: ir.Value, rank: object) -> ir.Value:
    return flat_positions(op, indices, shape, rank, "error", marker.describe("an index is out of bounds"))


def rank_in(shape: ir.Value) -> object:
    """Return the number of lengths in a shape tensor, which is an int if it is known."""
    return shape.shape[0] if shape.shape else None


def checked_order(op: Builder, marker: Marker, positions: ir.Value) -> ir.Value:
    if not marker.attribute("validate_indices", 1):
        return positions
    ascend = op.all_of(op.Less(*neighbours(op, positions)))
    return marker.checked(op, positions, ascend, "an index is out of order or repeated")


@translates("SparseToDense", opset=11)
def to_dense(op: Builder, marker: Marker) -> Outputs:
    indices, shape = (op.cast(marker.input(index), INT64) for index in (0, 1))
    if marker.rank() < 2:
        indices = op.Reshape(indices, [-1, 1])
    positions = checked_order(op, marker, checked_positions(op, marker, indices, shape, rank_in(marker.input(1))))
    values = marker.input(2) if rank_of(marker.input(2)) == 1 else op.Expand(marker.input(2), op.Shape(positions))
    return [op.reshape(op.ScatterElements(op.Expand(marker.input(3), op.product(shape)), positions, values), shape)]


@translates("SparseReshape", opset=11)
def reshape(op: Builder, marker: Marker) -> Outputs:
    indices, old_shape, target = marker.inputs
    size, is_missing = op.product(old_shape), op.Equal(target, -1)
    known = op.product(op.Where(is_missing, 1, target))
    shape = op.Where(is_missing, op.Div(size, op.maximum(known, 1)), target)
    is_decided = op.Or(op.all_of(op.Not(is_missing)), op.all_of(op.Greater(known, 0)))
    shape = marker.checked(
        op, shape, op.And(is_decided, op.all_of(op.Equal(op.product(shape), size))), "the sizes differ"
    )

    def moved(op: Builder) -> ir.Value:
        positions = op.MatMul(op.unsqueeze(strides_of(op, old_shape, rank_in(old_shape)), [0]), op.Transpose(indices))
        lengths = op.maximum(shape, 1)
        steps = op.maximum(strides_of(op, lengths, rank_in(target)), 1)
        return op.Transpose(op.Mod(op.Div(positions, op.column(steps)), op.column(lengths)))

    if not isinstance(rank := rank_in(target), int) or rank != rank_in(old_shape):
        return moved(op), shape
    # The safe embedding lookups reshape a matrix to its own shape.
    return op.choose(op.all_of(op.Equal(shape, old_shape)), lambda op: op.Identity(indices), moved), shape


def _fill_empty_rows(
    op: Builder, marker: Marker, rows: ir.Value, count: ir.Value, with_added: Callable[[ir.Value], ir.Value]
) -> Outputs:
    """Add an entry to each empty row, and sort the entries stably by row.

    `with_added` is given the empty rows, and returns the first input with an entry for each of them at its end.
    """
    places, values, _, default = marker.inputs
    rows = checked_lengths(op, marker, rows, [(places, 0), (values, 0)])
    sizes = count_ids(op, rows, count)
    op.nodes[-1].name = marker.describe("a row is out of bounds")
    is_empty = op.Equal(sizes, 0)
    added = op.flat(op.NonZero(is_empty))
    _, order = op.ours("Sort", op.join(rows, added), outputs=2)
    return (
        op.Gather(with_added(added), order),
        op.GatherElements(op.join(values, op.Expand(default, op.Shape(added))), order),
        is_empty,
        op.slice_axes(op.ours("InvertPermutation", order)[0], [0], op.Shape(rows), [0]),
    )


@translates("SparseFillEmptyRows", opset=11, becomes="`SegmentReduce` and `Sort`")
def fill_sparse_rows(op: Builder, marker: Marker) -> Outputs:
    indices, _, shape, _ = marker.inputs
    first_axis = op.Cast(op.Equal(op.positions(shape), 0), to=INT64)
    rows, count = op.Gather(indices, 0, axis=1), op.Gather(shape, 0)
    return _fill_empty_rows(
        op, marker, rows, count, lambda added: op.join(indices, op.Mul(op.column(added), first_axis))
    )


@translates("RaggedFillEmptyRows", opset=11, becomes="`SegmentReduce` and `Sort`")
def fill_ragged_rows(op: Builder, marker: Marker) -> Outputs:
    rows, _, count, _ = marker.inputs
    return _fill_empty_rows(op, marker, rows, count, lambda added: op.join(rows, added))
