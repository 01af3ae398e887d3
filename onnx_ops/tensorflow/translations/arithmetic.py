"""Division, powers, shifts and sums of several tensors. The repairs make Div, Mod and Pow of integers safe."""

from functools import reduce
from typing import Any

import onnx_ir as ir

from onnx_ops.graph.builder import Builder
from onnx_ops.graph.ranges import range_of
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import OF_INTEGERS, Condition, refuse, translates, type_of
from onnx_ops.tensorflow.translations.validation import none_negative, same_shape


def _needs_flooring(op: Builder, remainder: ir.Value, divisor: ir.Value) -> ir.Value:
    """Whether a truncated quotient is one more than the floored one, from its remainder."""
    return op.Or(op.And(op.Less(remainder, 0), op.Less(0, divisor)), op.And(op.Less(0, remainder), op.Less(divisor, 0)))


def _truncated_remainder(op: Builder, x: ir.Value, y: ir.Value, quotient: ir.Value) -> ir.Value:
    """Of integers, which ONNX Runtime's `fmod` would take through float64."""
    return op.Sub(x, op.Mul(quotient, y))


@translates("Mod", "TruncateMod")
def truncated_mod(op: Builder, marker: Marker) -> Outputs:
    x, y = marker.inputs
    return [_truncated_remainder(op, x, y, op.Div(x, y)) if marker.input_type().is_integer() else op.Mod(x, y, fmod=1)]


@translates("FloorMod", opset=10)
def floored_mod(op: Builder, marker: Marker) -> Outputs:
    x, y = marker.inputs
    if marker.input_type().is_integer():
        return [op.Mod(x, y)]
    remainder = op.Mod(x, y, fmod=1)
    return [op.Where(_needs_flooring(op, remainder, y), op.Add(remainder, y), remainder)]


@translates("FloorDiv", when=OF_INTEGERS)
def floored_div(op: Builder, marker: Marker) -> Outputs:
    x, y = marker.inputs
    quotient = op.Div(x, y)
    if range_of(x).low >= 0 and range_of(y).low >= 0:
        return [quotient]
    is_too_high = _needs_flooring(op, _truncated_remainder(op, x, y, quotient), y)
    return [op.Sub(quotient, op.Cast(is_too_high, to=marker.output_type()))]


@translates("TruncateDiv", when=Condition("of floats", lambda node: type_of(node).is_floating_point()), opset=9)
def truncated_div(op: Builder, marker: Marker) -> Outputs:
    quotient = op.Div(*marker.inputs)
    return [op.Mul(op.Sign(quotient), op.Floor(op.Abs(quotient)))]


@translates("MulNoNan", opset=11)
def multiply_no_nan(op: Builder, marker: Marker) -> Outputs:
    x, y = marker.inputs
    return [op.Where(op.Equal(y, 0), 0, op.Mul(x, y))]


@translates("Pow", when=OF_INTEGERS, opset=12)
def power(op: Builder, marker: Marker) -> Outputs:
    result = op.Pow(*marker.inputs)
    is_valid = op.Or(none_negative(op, marker.input(1)), op.Equal(op.Size(result), 0))
    return [marker.checked(op, result, is_valid, "an integer has a negative exponent")]


@translates("Round", opset=11)
def round_to_even(op: Builder, marker: Marker) -> Outputs:
    return [marker.input() if marker.input_type().is_integer() else op.Round(marker.input())]


@translates("LeftShift", "RightShift", opset=11)
def shift(op: Builder, marker: Marker) -> Outputs:
    """ONNX shifts only unsigned integers. TensorFlow clips the count, and a shift to the right keeps the sign."""
    (x, count), dtype = marker.inputs, marker.output_type()
    word = ir.DataType.UINT64 if dtype.bitwidth == 64 else ir.DataType.UINT32
    count = op.cast(op.minimum(op.maximum(count, 0), dtype.bitwidth - 1), word)

    def shifted(bits: ir.Value) -> ir.Value:
        direction = marker.op_type.removesuffix("Shift").upper()
        return op.cast(op.BitShift(op.cast(bits, word), count, direction=direction), dtype)

    if marker.op_type == "LeftShift" or range_of(x).low >= 0:
        return [shifted(x)]
    is_negative = op.Cast(op.Less(x, 0), to=dtype)
    sign = op.Sub(1, op.Mul(is_negative, 2))

    def complemented_if_negative(bits: ir.Value) -> ir.Value:
        return op.Sub(op.Mul(bits, sign), is_negative)

    return [complemented_if_negative(shifted(complemented_if_negative(x)))]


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
