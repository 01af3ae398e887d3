"""The ops that move, pick or add the entries of sparse tensors, and leave their values as they are."""

from collections.abc import Callable
from functools import reduce
from itertools import pairwise

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import rank_of
from onnx_ops.graph.building.builder import BOOL, INT32, INT64, Builder
from onnx_ops.graph.building.segments import count_ids, strided_positions, strides_of
from onnx_ops.graph.building.tape import Operand
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.coordinates import (
    Sparse,
    by_axis,
    checked_order,
    checked_positions,
    in_order,
    rank_in,
    rows_of,
    sparse_input,
)
from onnx_ops.tensorflow.translations.registry import translates
from onnx_ops.tensorflow.translations.validation import checked_lengths

_SORTED = "`Unique` and `Sort`"


@translates("SparseToDense", opset=11)
def to_dense(op: Builder, marker: Marker) -> Outputs:
    indices, shape = (op.cast(marker.input(index), INT64) for index in (0, 1))
    if marker.rank() < 2:
        indices = op.Reshape(indices, [-1, 1])
    positions = checked_order(op, marker, checked_positions(op, marker, indices, shape, rank_in(marker.input(1))))
    values = marker.input(2) if rank_of(marker.input(2)) == 1 else op.Expand(marker.input(2), op.Shape(positions))
    return [op.reshape(op.ScatterElements(op.flat(op.Expand(marker.input(3), shape)), positions, values), shape)]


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
        positions = strided_positions(op, by_axis(op, indices), strides_of(op, old_shape, rank_in(old_shape)))
        lengths = op.maximum(shape, 1)
        steps = op.maximum(strides_of(op, lengths, rank_in(target)), 1)
        return op.Transpose(op.Mod(op.Div(positions, op.column(steps)), op.column(lengths)))

    if not isinstance(rank := rank_in(target), int) or rank != rank_in(old_shape):
        return moved(op), shape
    # The safe embedding lookups reshape a matrix to its own shape.
    return op.choose(op.all_of(op.Equal(shape, old_shape)), lambda op: op.Identity(indices), moved), shape


@translates("SparseReorder", opset=11, becomes=_SORTED)
def reorder(op: Builder, marker: Marker) -> Outputs:
    return in_order(op, *sparse_input(op, marker)[:2])


def _only_axis(op: Builder, shape: ir.Value, axis: Operand) -> ir.Value:
    """Return a vector like the shape, which is 1 at this axis and 0 elsewhere. A negative axis counts from the end."""
    axes = op.positions(shape)
    return op.Cast(op.Equal(axes, op.Gather(axes, axis)), to=INT64)


@translates("SparseConcat", opset=11, becomes=_SORTED)
def concatenate(op: Builder, marker: Marker) -> Outputs:
    count = len(marker.inputs) // 3
    first, *others = (sparse_input(op, marker, index, count) for index in range(count))
    along = _only_axis(op, first.shape, marker.attribute("concat_dim"))
    across, shape, coordinates, agree = op.Sub(1, along), first.shape, [by_axis(op, first.indices)], []
    for x in others:
        coordinates.append(op.Add(by_axis(op, x.indices), op.column(op.Mul(shape, along))))
        agree.append(op.Equal(op.Mul(op.Sub(x.shape, shape), across), 0))
        shape = op.Add(shape, op.Mul(x.shape, along))
    values = op.join(first.values, *(x.values for x in others))
    if agree:
        fits = op.all_of(reduce(op.And, agree))
        values, shape = (marker.checked(op, x, fits, "the shapes differ along another axis") for x in (values, shape))
    return *in_order(op, by_axis(op, op.join(*coordinates, axis=1)), values), shape


def _window(op: Builder, x: Sparse, start: ir.Value, size: ir.Value) -> Sparse:
    coordinates = by_axis(op, x.indices)
    is_inside = op.And(op.at_most(op.column(start), coordinates), op.Less(coordinates, op.column(op.Add(start, size))))
    is_kept = op.Cast(op.reduce("ReduceMin", op.Cast(is_inside, to=INT32), [0]), to=BOOL)
    kept = op.flat(op.NonZero(is_kept))
    indices = by_axis(op, op.Sub(by_axis(op, op.Gather(x.indices, kept)), op.column(start)))
    return Sparse(indices, op.picked(x.values, kept, 1), op.minimum(size, op.maximum(op.Sub(x.shape, start), 0)))


@translates("SparseSlice", opset=11)
def window(op: Builder, marker: Marker) -> Outputs:
    x, (start, size) = sparse_input(op, marker), marker.inputs[3:]
    size = checked_lengths(op, marker, size, [(x.shape, 0), (start, 0), (size, 0)])
    return _window(op, x, start, marker.checked(op, size, op.none_negative(size), "its size is negative"))


@translates("SparseSplit", opset=11)
def split(op: Builder, marker: Marker) -> Outputs:
    """Cut an axis into parts, of which the first ones are longer by one if they can't all be equal."""
    x, count = sparse_input(op, marker, 1), len(marker.node.outputs) // 3
    along, length = _only_axis(op, x.shape, marker.input()), op.Gather(x.shape, marker.input())
    length = marker.checked(op, length, op.Greater(length, count - 1), "the axis is shorter than the number of parts")
    numbers = op.constant(list(range(count + 1)))
    ends = op.Add(op.Mul(numbers, op.Div(length, count)), op.minimum(numbers, op.Mod(length, count)))
    starts = [op.Mul(along, op.Gather(ends, number)) for number in range(count + 1)]
    across = op.Mul(x.shape, op.Sub(1, along))
    parts = [_window(op, x, start, op.Add(across, op.Sub(stop, start))) for start, stop in pairwise(starts)]
    return [part[field] for field in range(3) for part in parts]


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
    first_axis = _only_axis(op, shape, 0)
    rows, count = rows_of(op, indices), op.Gather(shape, 0)
    return _fill_empty_rows(
        op, marker, rows, count, lambda added: op.join(indices, op.Mul(op.column(added), first_axis))
    )


@translates("RaggedFillEmptyRows", opset=11, becomes="`SegmentReduce` and `Sort`")
def fill_ragged_rows(op: Builder, marker: Marker) -> Outputs:
    rows, _, count, _ = marker.inputs
    return _fill_empty_rows(op, marker, rows, count, lambda added: op.join(rows, added))
