"""Division, shifts and random integers as the frameworks define them, for their translations."""

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError
from onnx_ops.graph.building.builder import DOUBLE, INT64, Builder


def _type(op: Builder, x: ir.Value) -> ir.DataType:
    if not (dtype := op.type_of(x)):
        raise UnprovenError("the type of its input is not known")
    return dtype


def needs_flooring(op: Builder, remainder: ir.Value, divisor: ir.Value) -> ir.Value:
    """Return a mask of where a truncated quotient is one more than the floored one, from its remainder."""
    return op.Or(op.And(op.Less(remainder, 0), op.Less(0, divisor)), op.And(op.Less(0, remainder), op.Less(divisor, 0)))


def truncated(op: Builder, floats: ir.Value) -> ir.Value:
    return op.Mul(op.Sign(floats), op.Floor(op.Abs(floats)))


def truncated_remainder(op: Builder, x: ir.Value, y: ir.Value) -> ir.Value:
    """Return the remainder with the sign of `x`. ONNX Runtime's `fmod` would take integers through float64."""
    return op.Sub(x, op.Mul(op.Div(x, y), y)) if _type(op, x).is_integer() else op.Mod(x, y, fmod=1)


def floored_remainder(op: Builder, x: ir.Value, y: ir.Value) -> ir.Value:
    """Return the remainder with the sign of `y`."""
    if _type(op, x).is_integer():
        return op.Mod(x, y)
    remainder = op.Mod(x, y, fmod=1)
    return op.Where(needs_flooring(op, remainder, y), op.Add(remainder, y), remainder)


def floored_quotient(op: Builder, x: ir.Value, y: ir.Value) -> ir.Value:
    """Return the quotient of two integer tensors, rounded down."""
    quotient = op.Div(x, y)
    is_too_high = needs_flooring(op, op.Sub(x, op.Mul(quotient, y)), y)
    return op.Sub(quotient, op.Cast(is_too_high, to=_type(op, x)))


def _shifted(op: Builder, x: ir.Value, count: ir.Value, direction: str) -> ir.Value:
    """Shift `x` as unsigned, the only way that ONNX has. The count must be less than the width of the type."""
    dtype = _type(op, x)
    word = ir.DataType.UINT64 if dtype.bitwidth == 64 else ir.DataType.UINT32
    return op.cast(op.BitShift(op.cast(x, word), op.cast(count, word), direction=direction), dtype)


def shifted_left(op: Builder, x: ir.Value, count: ir.Value) -> ir.Value:
    return _shifted(op, x, count, "LEFT")


def shifted_right(op: Builder, x: ir.Value, count: ir.Value, may_be_negative: bool) -> ir.Value:
    """Return the arithmetic right shift of `x`, which keeps its sign."""
    if not may_be_negative:
        return _shifted(op, x, count, "RIGHT")
    is_negative = op.Cast(op.Less(x, 0), to=_type(op, x))
    sign = op.Sub(1, op.Mul(is_negative, 2))

    def complemented_if_negative(bits: ir.Value) -> ir.Value:
        return op.Sub(op.Mul(bits, sign), is_negative)

    return complemented_if_negative(_shifted(op, complemented_if_negative(x), count, "RIGHT"))


def scaled_to_integers(op: Builder, fractions: ir.Value, first: ir.Value, count: ir.Value) -> ir.Value:
    """Map float64 values in [0, 1) to int64 values in [first, first + count)."""
    offsets = op.cast(op.Mul(fractions, op.cast(count, DOUBLE)), INT64)
    return op.Add(first, op.minimum(offsets, op.Sub(count, 1)))
