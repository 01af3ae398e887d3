"""Comparisons and selects. tf2onnx compares integers as float32, and selects by multiplying, which spreads a NaN."""

import onnx_ir as ir

from onnx_ops.graph.analysis.expansions import is_filled_with
from onnx_ops.graph.analysis.facts import facts_of, is_column, length_of, made_by, operand, rank_of
from onnx_ops.graph.analysis.ranges import is_always
from onnx_ops.graph.building.builder import BOOL, STRING, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.adapter.stages import Stage
from onnx_ops.tensorflow.translations.assertions import is_finite
from onnx_ops.tensorflow.translations.registry import NOT_OF_FLOAT32, OF_INTEGERS, Condition, translates, type_of
from onnx_ops.tensorflow.translations.validation import checked_lengths, checked_scalar_broadcast, same_shape


@translates("Less", "LessEqual", "Greater", "GreaterEqual")
def ordering(op: Builder, marker: Marker) -> Outputs:
    low, high = marker.inputs[:: -1 if marker.op_type.startswith("Greater") else 1]
    return [op.at_most(low, high) if marker.op_type.endswith("Equal") else op.Less(low, high)]


@translates("Equal", "NotEqual", when=Condition("of numbers", lambda node: type_of(node) != STRING))
def equality(op: Builder, marker: Marker) -> Outputs:
    return [op.equal(*marker.inputs) if marker.op_type == "Equal" else op.differs(*marker.inputs)]


# These are marked early: a tf2onnx rewriter would turn some into a LeakyRelu, which is only for float32.
@translates("Maximum", "Minimum", when=NOT_OF_FLOAT32, stage=Stage.BEFORE_REWRITERS, opset=8)
def extreme(op: Builder, marker: Marker) -> Outputs:
    return [op.maximum(*marker.inputs) if marker.op_type == "Maximum" else op.minimum(*marker.inputs)]


@translates("ClipByValue", opset=8)
def clip(op: Builder, marker: Marker) -> Outputs:
    """Clip with Min and Max. If `low > high`, TensorFlow gives `low`, where ONNX's Clip would give `high`."""
    x, low, high = marker.inputs
    return [checked_scalar_broadcast(op, marker, op.maximum(op.minimum(x, high), low), x, low, high)]


@translates("Relu", "Relu6", when=OF_INTEGERS, opset=9)
def relu(op: Builder, marker: Marker) -> Outputs:
    positive = op.maximum(marker.input(), 0)
    return [op.minimum(positive, 6) if marker.op_type == "Relu6" else positive]


@translates("IsFinite", "IsInf", opset=9)
def finiteness(op: Builder, marker: Marker) -> Outputs:
    finite = is_finite(op, marker.input())
    return [finite if marker.op_type == "IsFinite" else op.Not(op.Or(finite, op.IsNaN(marker.input())))]


def _choice(op: Builder, marker: Marker, condition: ir.Value, then: ir.Value, otherwise: ir.Value) -> ir.Value:
    if marker.output_type() == BOOL:
        return op.Or(op.And(condition, then), op.And(op.Not(condition), otherwise))
    return op.Where(condition, then, otherwise)


@translates("SelectV2", opset=9)
def select(op: Builder, marker: Marker) -> Outputs:
    """Translate `tf.where`, or drop it if its condition is always the same.

    That is common: Keras wraps each index that it looks up in `where(i < 0, i + n, i)`, even if none can be negative.
    """
    condition, *choices = marker.inputs
    lengths = [facts_of(each).lengths for each in marker.inputs if rank_of(each) != 0]
    for chosen, answer in zip(choices, (True, False), strict=True):
        is_whole = rank_of(chosen) and all(each == facts_of(chosen).lengths for each in lengths)
        if is_whole and is_always(condition, answer):
            return [chosen]
    return [_choice(op, marker, condition, *choices)]


@translates("Select", opset=9)
def select_rows(op: Builder, marker: Marker) -> Outputs:
    """Translate TensorFlow 1's Select, which doesn't broadcast, except that a vector condition selects whole rows."""
    condition, then, otherwise = marker.inputs
    if rank_of(condition) == rank_of(then) == rank_of(otherwise) is not None:
        axes = [[(x, axis) for x in marker.inputs] for axis in range(marker.rank())]
        otherwise = checked_lengths(op, marker, otherwise, *axes)
        # Where is fastest with a scalar, and with a condition that it broadcasts along the rows itself.
        then = op.constant(0, marker.output_type()) if is_filled_with(then, 0) else then
        tile = made_by(condition, "Tile")
        is_by_rows = tile and is_column(operand(tile)) and length_of(operand(tile), 0) == length_of(condition, 0)
        return [_choice(op, marker, operand(tile) if tile and is_by_rows else condition, then, otherwise)]
    fits = same_shape(op, then, otherwise)
    if rank_of(condition) != 0:
        own, full = op.Shape(condition), op.Shape(then)
        leading = op.slice_axes(full, [0], [rank] if (rank := rank_of(condition)) else op.Shape(own), [0])
        fits = op.And(fits, op.all_of(op.Equal(own, leading)))
        if None in (rank_of(condition), rank_of(then)):
            condition = op.Reshape(condition, op.join(own, op.filled(op.Sub(op.Shape(full), op.Shape(own)), 1)))
        else:
            condition = op.unsqueeze(condition, range(marker.rank(0), marker.rank(1)))
    return [marker.checked(op, _choice(op, marker, condition, then, otherwise), fits, "the shapes differ")]


@translates("Where", when=Condition("not of bools", lambda node: type_of(node) != BOOL), opset=9)
def where(op: Builder, marker: Marker) -> Outputs:
    return [op.Transpose(op.NonZero(op.cast(marker.input(), BOOL)), perm=[1, 0])]
