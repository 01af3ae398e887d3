"""Run-time conditions and checks that several translations share. A condition is a scalar for `Marker.checked`."""

from collections.abc import Sequence
from functools import reduce

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import length_of, rank_of, size_of
from onnx_ops.graph.building.builder import HIGHEST, Builder
from onnx_ops.graph.building.segments import as_index
from onnx_ops.tensorflow.adapter.markers import Marker

LENGTHS_DIFFER = "the lengths of its inputs differ"

_Axis = tuple[ir.Value, int]


def same_shape(op: Builder, a: ir.Value, b: ir.Value) -> ir.Value:
    return op.all_of(op.Equal(op.Shape(a), op.Shape(b)))


def have_one_length(op: Builder, axes: Sequence[_Axis]) -> ir.Value | None:
    """Return the condition that the axes all have the same length, or None if that is already known.

    These checks are common, so each takes as few nodes as it can.
    """
    distinct = {length_of(x, axis) if rank_of(x) else (x, axis): (x, axis) for x, axis in axes}
    if len(distinct) < 2:
        return None
    if op.has("Shape", "start"):
        lengths = [op.Shape(x, start=axis, end=axis + 1 or None) for x, axis in distinct.values()]
        return op.Equal(*lengths) if len(lengths) == 2 else op.Equal(op.Min(*lengths), op.Max(*lengths))
    first, *others = (op.dimension(*each) for each in distinct.values())
    return reduce(op.And, [op.Equal(first, other) for other in others])


def checked_lengths(op: Builder, marker: Marker, value: ir.Value, *groups: Sequence[_Axis]) -> ir.Value:
    """Fail the run unless the axes of each group have one length. ONNX would broadcast a 1, or ignore a surplus."""
    agree = [found for axes in groups if (found := have_one_length(op, axes))]
    return marker.checked(op, value, reduce(op.And, agree), LENGTHS_DIFFER) if agree else value


def checked_scalar_broadcast(op: Builder, marker: Marker, result: ir.Value, *inputs: ir.Value) -> ir.Value:
    """Fail the run unless each input is a scalar or as large as the result, for an op that broadcasts only scalars."""
    others = {size_of(x): x for x in inputs if rank_of(x) != 0}
    if len(others) < 2:
        return result
    for x in others.values():
        is_whole = op.Equal(op.Size(x), op.Size(result))
        fits = is_whole if rank_of(x) else op.Or(is_whole, op.Equal(op.Size(op.Shape(x)), 0))
        result = marker.checked(op, result, fits, LENGTHS_DIFFER)
    return result


def neighbours(op: Builder, vector: ir.Value) -> tuple[ir.Value, ir.Value]:
    """Return `vector[:-1]` and `vector[1:]`."""
    return op.slice(vector, 0, -1), op.slice(vector, 1, HIGHEST)


def checked_indices(op: Builder, marker: Marker, indices: ir.Value) -> ir.Value:
    """Fail the run on a negative index, as TensorFlow does; ONNX counts it from the end. Both fail past the end."""
    indices = as_index(op, indices)
    return marker.checked(op, indices, op.none_negative(indices), "an index is negative")
