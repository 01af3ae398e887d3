"""`tf.as_string`. tf2onnx makes a Cast of every form, but that gives TensorFlow's text only for plain integers."""

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError
from onnx_ops.graph.building.builder import BOOL, DOUBLE, FLOAT, INT32, INT64, STRING, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.assertions import is_finite
from onnx_ops.tensorflow.translations.registry import translates
from onnx_ops.tensorflow.translations.text_kernels import KERNELS, join_rows, replace_matches

_DEFAULT_DECIMALS = 6
_MAX_DECIMALS = 12  # Up to here, float64 holds a float32 times the power of ten exactly.
_MANTISSA_BITS, _MAX_EXPONENT = 24, 128
_LIMB, _LIMBS = 10**9, 5  # The largest float32 has 39 digits.
_SHIFTS = range(_MAX_EXPONENT - _MANTISSA_BITS + 1)


def _limbs(op: Builder, whole: ir.Value) -> list[ir.Value]:
    """Return the decimal digits of whole numbers in groups of nine, the lowest first.

    Each number is a mantissa times a power of two, whose groups come from a table.
    """
    [shifts] = op.ours(
        "SearchSorted", op.constant(2.0 ** np.arange(_MANTISSA_BITS, _MAX_EXPONENT)), whole, side="right"
    )
    mantissas = op.Cast(op.Div(whole, op.picked(op.constant([2.0**each for each in _SHIFTS]), shifts, 1)), to=INT64)
    limbs, carry = [], op.constant(0)
    for place in range(_LIMBS):
        powers = op.constant([2**each // _LIMB**place % _LIMB for each in _SHIFTS])
        total = op.Add(op.Mul(mantissas, op.picked(powers, shifts, 1)), carry)
        limbs.append(op.Mod(total, _LIMB))
        carry = op.Div(total, _LIMB)
    return limbs


def _fixed_point(op: Builder, x: ir.Value, decimals: int) -> ir.Value:
    """Write a vector of float32 as C's "%f" does: exactly, with a tie rounded to the even digit."""
    magnitude, is_number, scale = op.Abs(x), is_finite(op, x), 10**decimals
    wide = op.Cast(op.Where(is_number, magnitude, 0), to=DOUBLE)
    whole = op.Floor(wide) if decimals else op.Round(wide)
    fraction = op.Round(op.Mul(op.Sub(wide, whole), scale)) if decimals else op.Sub(whole, whole)
    whole = op.Add(whole, op.Cast(op.Equal(fraction, scale), to=DOUBLE))
    # A leading 1 makes each group keep its zeros. It is removed with the separator before it.
    groups = [op.Cast(op.Add(limb, _LIMB), to=STRING) for limb in reversed(_limbs(op, whole))]
    if decimals:
        digits = op.Add(op.Mod(op.Cast(fraction, to=INT64), scale), scale)
        groups += [op.filled(op.Shape(x), "1.", STRING), op.Cast(digits, to=STRING)]
    # Only its bits show the sign of a NaN.
    is_negative = op.Not(op.Equal(*(op.ours("Fingerprint", each)[0] for each in (x, magnitude))))
    signs = op.Gather(op.constant(["", "-"]), op.Cast(is_negative, to=INT32))
    joined = join_rows(op, op.join(*map(op.column, (signs, *groups)), axis=1), "_")
    text = replace_matches(op, replace_matches(op, joined, "_1", ""), r"\A(-?)0*(\d)", r"\1\2", 0)
    kinds = op.Add(op.Mul(op.Cast(op.IsNaN(x), to=INT32), 2), op.Cast(is_negative, to=INT32))
    return op.Where(is_number, text, op.Gather(op.constant(["inf", "-inf", "nan", "-nan"]), kinds))


@translates("AsString", opset=9, becomes=f"`Cast`; for floats, also {KERNELS}")
def as_string(op: Builder, marker: Marker) -> Outputs:
    x, x_type = marker.input(), marker.input_type()
    if x_type == STRING and marker.attribute("width", -1) <= 0:
        return [x]
    if marker.attribute("width", -1) > 0 or marker.attribute("fill"):
        raise UnprovenError("ONNX has no width and no fill")
    if x_type == BOOL:
        return [op.Gather(op.constant(["false", "true"]), op.Cast(x, to=INT32))]
    if x_type.is_integer():
        return [op.Cast(x, to=STRING)]
    decimals = marker.attribute("precision", -1)
    is_fixed = not marker.attribute("scientific") and not marker.attribute("shortest")
    if not x_type.is_floating_point() or x_type == DOUBLE or not is_fixed or decimals > _MAX_DECIMALS:
        raise UnprovenError(
            f"a float's text is exact only up to float32, with {_MAX_DECIMALS} decimals and no exponent"
        )
    text = _fixed_point(op, op.cast(op.flat(x), FLOAT), _DEFAULT_DECIMALS if decimals < 0 else decimals)
    return [op.reshape_like(text, x)]
