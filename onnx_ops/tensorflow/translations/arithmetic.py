"""Division, powers, shifts and sums of several tensors. The repairs make Div, Mod and Pow of integers safe."""

from functools import reduce
from typing import Any

import onnx_ir as ir

from onnx_ops.graph.analysis.ranges import range_of
from onnx_ops.graph.building import arithmetic
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import OF_INTEGERS, Condition, refuse, translates, type_of
from onnx_ops.tensorflow.translations.validation import same_shape


@translates("Mod", "TruncateMod")
def truncated_mod(op: Builder, marker: Marker) -> Outputs:
    return [arithmetic.truncated_remainder(op, *marker.inputs)]


@translates("FloorMod", opset=10)
def floored_mod(op: Builder, marker: Marker) -> Outputs:
    return [arithmetic.floored_remainder(op, *marker.inputs)]


@translates("FloorDiv", when=OF_INTEGERS)
def floored_div(op: Builder, marker: Marker) -> Outputs:
    x, y = marker.inputs
    is_never_negative = range_of(x).low >= 0 and range_of(y).low >= 0
    return [op.Div(x, y) if is_never_negative else arithmetic.floored_quotient(op, x, y)]


@translates("TruncateDiv", when=Condition("of floats", lambda node: type_of(node).is_floating_point()), opset=9)
def truncated_div(op: Builder, marker: Marker) -> Outputs:
    return [arithmetic.truncated(op, op.Div(*marker.inputs))]


@translates("MulNoNan", opset=11)
def multiply_no_nan(op: Builder, marker: Marker) -> Outputs:
    x, y = marker.inputs
    return [op.Where(op.Equal(y, 0), 0, op.Mul(x, y))]


@translates("Pow", when=OF_INTEGERS, opset=12)
def power(op: Builder, marker: Marker) -> Outputs:
    result = op.Pow(*marker.inputs)
    is_valid = op.Or(op.none_negative(marker.input(1)), op.Equal(op.Size(result), 0))
    return [marker.checked(op, result, is_valid, "an integer has a negative exponent")]


@translates("Round", opset=11)
def round_to_even(op: Builder, marker: Marker) -> Outputs:
    return [marker.input() if marker.input_type().is_integer() else op.Round(marker.input())]


@translates("LeftShift", "RightShift", opset=11)
def shift(op: Builder, marker: Marker) -> Outputs:
    """Clip the count to [0, bits - 1] before shifting, as TensorFlow does."""
    x, count = marker.inputs
    count = op.minimum(op.maximum(count, 0), marker.output_type().bitwidth - 1)
    if marker.op_type == "LeftShift":
        return [arithmetic.shifted_left(op, x, count)]
    return [arithmetic.shifted_right(op, x, count, may_be_negative=range_of(x).low < 0)]


@translates("AddN", opset=9)
def add_n(op: Builder, marker: Marker) -> Outputs:
    first, *others = marker.inputs
    total = reduce(op.Add, others, first)
    for other in others:
        total = marker.checked(op, total, same_shape(op, first, other), "the shapes differ")
    return [total]


def _truncates_bits(node: Any) -> bool:
    source, target = type_of(node), ir.DataType(node.output_dtypes[0] or 0)
    are_floats = source.is_floating_point() and target.is_floating_point()
    return bool(node.get_attr_value("Truncate") and are_floats and target.bitwidth < source.bitwidth)


refuse("Cast", when=Condition("with `Truncate`", _truncates_bits), reason="ONNX can only round to a narrower float")
