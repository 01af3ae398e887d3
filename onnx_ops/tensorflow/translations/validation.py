"""Conditions that several translations check, as scalars for `Marker.checked`."""

import onnx_ir as ir

from onnx_ops.graph.builder import HIGHEST, INT32, INT64, Builder
from onnx_ops.graph.tape import Operand
from onnx_ops.tensorflow.adapter.markers import Marker


def none_negative(op: Builder, integers: ir.Value) -> ir.Value:
    return op.Greater(op.ReduceMin(integers, keepdims=0), -1)


def all_within(op: Builder, indices: ir.Value, ends: Operand) -> ir.Value:
    return op.And(none_negative(op, indices), op.all_of(op.Less(indices, ends)))


def same_shape(op: Builder, a: ir.Value, b: ir.Value) -> ir.Value:
    return op.all_of(op.Equal(op.Shape(a), op.Shape(b)))


def neighbours(op: Builder, vector: ir.Value) -> tuple[ir.Value, ir.Value]:
    """Each element but the last, and each but the first."""
    return op.slice(vector, 0, -1), op.slice(vector, 1, HIGHEST)


def checked_indices(op: Builder, marker: Marker, indices: ir.Value) -> ir.Value:
    """ONNX counts a negative index from the end, where TensorFlow fails. Both fail past the end."""
    is_usual = op.type_of(indices) in (INT32, INT64)
    indices = indices if is_usual else op.cast(indices, INT64)
    return marker.checked(op, indices, none_negative(op, indices), "an index is negative")
