"""Elementwise ops. The repairs make Div, Mod and Pow of integers safe."""

import numpy as np
import onnx_ir as ir
import torch

from onnx_ops.graph.building import arithmetic
from onnx_ops.graph.building.builder import BOOL, DOUBLE, FLOAT, Builder
from onnx_ops.graph.building.special_functions import has_sign_bit, widened
from onnx_ops.torch.translations.operands import NUMBER_KEY, Number, as_type, dtype_of, promoted, result_type
from onnx_ops.torch.translations.registry import translates

aten, prims = torch.ops.aten, torch.ops.prims
_HALF = torch.finfo(torch.float16)


def _scale(op: Builder, op_type: str, x: Number, y: Number, dtype: ir.DataType) -> ir.Value:
    """Apply a multiplication or a division in `dtype`.

    PyTorch scales a float16 by a Python number in float32, so that 0 times -1e9 is 0 and not NaN. So does this, if the
    number is outside float16's range.
    """
    number = y.meta.get(NUMBER_KEY, 0) if isinstance(y, ir.Value) else y
    if dtype == ir.DataType.FLOAT16 and number and not _HALF.tiny <= abs(number) <= _HALF.max:
        return op.cast(_scale(op, op_type, x, number, FLOAT), dtype)
    return op.node(op_type, as_type(op, x, dtype), as_type(op, y, dtype))[0]


@translates(aten.mul.Tensor, aten.mul.Scalar)
def multiply(op: Builder, x: Number, y: Number) -> ir.Value:
    return _scale(op, "And" if (dtype := result_type(x, y)) == BOOL else "Mul", x, y, dtype)


def _floored_float_quotient(op: Builder, x: ir.Value, y: ir.Value) -> ir.Value:
    """Floor-divide floats as Python does: 1 // 0.1 is 9, although 1 / 0.1 rounds to 10."""
    remainder = op.Mod(x, y, fmod=1)
    quotient = op.Round(op.Div(op.Sub(x, remainder), y))
    floored = op.Where(arithmetic.needs_flooring(op, remainder, y), op.Sub(quotient, 1), quotient)
    return op.Where(op.Equal(y, 0), op.Div(x, y), floored)


@translates(aten.floor_divide.default, aten.floor_divide.Scalar)
def floor_divide(op: Builder, x: Number, y: Number) -> ir.Value:
    a, b, dtype = promoted(op, x, y)
    if dtype.is_floating_point():
        wide = DOUBLE if dtype == DOUBLE else FLOAT
        return op.cast(_floored_float_quotient(op, op.cast(a, wide), op.cast(b, wide)), dtype)
    return arithmetic.floored_quotient(op, a, b) if dtype.is_signed() else op.Div(a, b)


@translates(aten.div.Tensor, aten.div.Scalar, aten.div.Tensor_mode, aten.div.Scalar_mode)
def divide(op: Builder, x: Number, y: Number, rounding_mode: str | None = None) -> ir.Value:
    if rounding_mode == "floor":
        return floor_divide(op, x, y)
    dtype = result_type(x, y)
    if rounding_mode is None and not dtype.is_floating_point():
        dtype = FLOAT
    quotient = _scale(op, "Div", x, y, dtype)
    if rounding_mode is None or dtype.is_integer():
        return quotient
    return arithmetic.truncated(op, op.rounded(quotient, dtype))


@translates(aten.remainder.Tensor, aten.remainder.Scalar, aten.remainder.Scalar_Tensor, prims.remainder.default)
def remainder(op: Builder, x: Number, y: Number) -> ir.Value:
    return arithmetic.floored_remainder(op, *promoted(op, x, y)[:2])


@translates(aten.fmod.Tensor, aten.fmod.Scalar)
def fmod(op: Builder, x: Number, y: Number) -> ir.Value:
    return arithmetic.truncated_remainder(op, *promoted(op, x, y)[:2])


@translates(aten.pow.Tensor_Tensor, aten.pow.Tensor_Scalar, aten.pow.Scalar)
def power(op: Builder, x: Number, y: Number) -> ir.Value:
    base, exponent, dtype = promoted(op, x, y)
    # PyTorch takes the root, which differs from the power for -0 and minus infinity.
    if isinstance(y, float) and abs(y) == 0.5 and dtype != ir.DataType.FLOAT16:
        return op.Sqrt(base) if y > 0 else op.Reciprocal(op.Sqrt(base))
    result = op.Pow(base, exponent)
    if not (dtype.is_integer() and dtype.is_signed() and isinstance(y, ir.Value)):
        return result
    # The repaired Pow takes the exponent's magnitude, which is right for 1 and -1. Other reciprocals truncate to 0.
    is_whole = op.Or(op.at_most(0, exponent), op.Equal(op.Abs(base), 1))
    return op.Mul(result, op.Cast(is_whole, to=dtype))


def _is_within(op: Builder, count: ir.Value, bits: int) -> ir.Value:
    return op.And(op.at_most(0, count), op.Less(count, bits))


@translates(
    *(aten.bitwise_left_shift.Tensor, aten.bitwise_left_shift.Tensor_Scalar, aten.bitwise_left_shift.Scalar_Tensor),
    *(aten.__lshift__.Tensor, aten.__lshift__.Scalar),
)
def shift_left(op: Builder, x: Number, y: Number) -> ir.Value:
    """Shift left. A count that is negative, or at least the type's width, shifts every bit out."""
    bits, count, dtype = promoted(op, x, y)
    if isinstance(y, int):
        return op.Mul(bits, as_type(op, 1 << y if 0 <= y < dtype.bitwidth else 0, dtype))
    keeps_any = op.Cast(_is_within(op, count, dtype.bitwidth), to=dtype)
    return op.Mul(arithmetic.shifted_left(op, bits, op.Mul(count, keeps_any)), keeps_any)


@translates(
    *(aten.bitwise_right_shift.Tensor, aten.bitwise_right_shift.Tensor_Scalar, aten.bitwise_right_shift.Scalar_Tensor),
    *(aten.__rshift__.Tensor, aten.__rshift__.Scalar),
)
def shift_right(op: Builder, x: Number, y: Number) -> ir.Value:
    """Shift right. When every bit is shifted out, only copies of the sign bit remain."""
    bits, count, dtype = promoted(op, x, y)
    keeps_any = _is_within(op, count, dtype.bitwidth)
    result = arithmetic.shifted_right(op, bits, op.Where(keeps_any, count, dtype.bitwidth - 1), dtype.is_signed())
    return result if dtype.is_signed() else op.Mul(result, op.Cast(keeps_any, to=dtype))


@translates(aten.floor.default)
def floor(op: Builder, x: ir.Value) -> ir.Value:
    return op.Floor(x) if dtype_of(x).is_floating_point() else x


@translates(aten.ceil.default)
def ceil(op: Builder, x: ir.Value) -> ir.Value:
    return op.Ceil(x) if dtype_of(x).is_floating_point() else x


@translates(aten.round.default)
def round_to_even(op: Builder, x: ir.Value) -> ir.Value:
    return op.Round(x) if dtype_of(x).is_floating_point() else x


@translates(aten.trunc.default)
def trunc(op: Builder, x: ir.Value) -> ir.Value:
    return arithmetic.truncated(op, x) if dtype_of(x).is_floating_point() else x


@translates(aten.sign.default)
def sign(op: Builder, x: ir.Value) -> ir.Value:
    """Return -1, 0 or 1. NaN gives 0, as in PyTorch."""
    if (dtype := dtype_of(x)) == BOOL:
        return x
    return op.Sub(op.Cast(op.Less(0, x), to=dtype), op.Cast(op.Less(x, 0), to=dtype))


@translates(aten.heaviside.default)
def heaviside(op: Builder, x: ir.Value, at_zero: ir.Value) -> ir.Value:
    """Return 0, `at_zero` or 1. NaN gives 0, as in PyTorch."""
    return op.Where(op.Equal(x, 0), at_zero, op.Cast(op.Less(0, x), to=dtype_of(x)))


@translates(aten.signbit.default, prims.signbit.default)
def signbit(op: Builder, x: ir.Value) -> ir.Value:
    return has_sign_bit(op, x) if dtype_of(x).is_floating_point() else op.Less(op.cast(x, DOUBLE), 0)


def _ignoring_nan(op: Builder, op_type: str, x: Number, y: Number) -> ir.Value:
    a, b, dtype = promoted(op, x, y)
    if dtype.is_floating_point():
        a, b = op.Where(op.IsNaN(a), b, a), op.Where(op.IsNaN(b), a, b)
    return op.node(op_type, a, b)[0]


@translates(aten.fmax.default)
def fmax(op: Builder, x: Number, y: Number) -> ir.Value:
    return _ignoring_nan(op, "Max", x, y)


@translates(aten.fmin.default)
def fmin(op: Builder, x: Number, y: Number) -> ir.Value:
    return _ignoring_nan(op, "Min", x, y)


@translates(aten.relu.default)
def relu(op: Builder, x: ir.Value) -> ir.Value:
    return op.Relu(x) if dtype_of(x).is_floating_point() else op.Max(x, 0)


@translates(aten.isnan.default)
def is_nan(op: Builder, x: ir.Value) -> ir.Value:
    return op.IsNaN(x) if dtype_of(x).is_floating_point() else op.filled(op.Shape(x), False)


@translates(aten.isinf.default)
def is_infinite(op: Builder, x: ir.Value) -> ir.Value:
    """Widen the input first: IsInf takes no float narrower than float32, and no integer becomes infinite in it."""
    return op.IsInf(widened(op, x))


@translates(aten.isposinf.default)
def is_plus_infinity(op: Builder, x: ir.Value) -> ir.Value:
    return op.IsInf(widened(op, x), detect_negative=0)


@translates(aten.isneginf.default)
def is_minus_infinity(op: Builder, x: ir.Value) -> ir.Value:
    return op.IsInf(widened(op, x), detect_positive=0)


@translates(aten.isfinite.default)
def is_finite(op: Builder, x: ir.Value) -> ir.Value:
    return op.Less(op.Abs(widened(op, x)), np.inf)


@translates(aten.isclose.default)
def is_close(
    op: Builder, x: ir.Value, y: ir.Value, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> ir.Value:
    close = op.Equal(x, y)
    if not dtype_of(x).is_floating_point():
        x, y = op.cast(x, FLOAT), op.cast(y, FLOAT)
    elif equal_nan:
        close = op.Or(close, op.And(op.IsNaN(x), op.IsNaN(y)))
    error, allowed = op.Abs(op.Sub(x, y)), op.Add(op.Abs(op.Mul(y, rtol)), atol)
    return op.Or(close, op.And(op.Less(error, np.inf), op.at_most(error, allowed)))


@translates(aten.clamp.default, aten.clamp.Tensor)
def clamp(op: Builder, x: ir.Value, min: Number | None = None, max: Number | None = None) -> ir.Value:
    """Clamp with Max and Min, which unlike Clip keep an infinity and propagate a NaN bound. `x` is already promoted."""
    dtype = dtype_of(x)
    if min is not None:
        x = op.Max(x, as_type(op, min, dtype))
    return x if max is None else op.Min(x, as_type(op, max, dtype))


@translates(aten.clamp_min.default, aten.clamp_min.Tensor)
def clamp_min(op: Builder, x: ir.Value, bound: Number) -> ir.Value:
    return op.Max(*promoted(op, x, bound)[:2])


@translates(aten.clamp_max.default, aten.clamp_max.Tensor)
def clamp_max(op: Builder, x: ir.Value, bound: Number) -> ir.Value:
    return op.Min(*promoted(op, x, bound)[:2])


@translates(aten.where.self, aten.where.Scalar, aten.where.ScalarSelf, aten.where.ScalarOther)
def where(op: Builder, condition: ir.Value, x: Number, y: Number) -> ir.Value:
    return op.Where(op.cast(condition, BOOL), *promoted(op, x, y)[:2])


@translates(aten.masked_fill.Scalar, aten.masked_fill.Tensor)
def masked_fill(op: Builder, x: ir.Value, mask: ir.Value, value: Number) -> ir.Value:
    return op.Where(mask, as_type(op, value, dtype_of(x)), x)
