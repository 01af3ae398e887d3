"""Functions of floats that ONNX lacks, in forms that don't overflow early and keep a small relative error."""

import math
from functools import cache, reduce

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.building.builder import DOUBLE, FLOAT, Builder

_MAX_FITTED, _ERFC_IS_ZERO = 26.5, 28.0


def widened(op: Builder, x: ir.Value) -> ir.Value:
    """Cast `x` to float32, unless it is float64. The functions below take only these two types."""
    return x if op.type_of(x) == DOUBLE else op.cast(x, FLOAT)


def log1p(op: Builder, x: ir.Value) -> ir.Value:
    """Return log(1 + x), corrected to first order for the rounding of that sum."""
    total = op.Add(x, 1)
    correction = op.Div(op.Sub(op.Sub(total, 1), x), total)
    return op.Sub(op.Log(total), op.Where(op.IsNaN(correction), 0, correction))


def expm1(op: Builder, x: ir.Value) -> ir.Value:
    """Return exp(x) - 1 as tanh(x / 2) (exp(x) + 1), in which nothing cancels."""
    return op.Mul(op.Tanh(op.Mul(x, 0.5)), op.Add(op.Exp(x), 1))


def softplus(op: Builder, x: ir.Value) -> ir.Value:
    """Return log(1 + exp(x)). ONNX Runtime has no kernel for float64, and the plain formula overflows."""
    if op.type_of(x) != DOUBLE:
        return op.Softplus(x)
    return op.Add(op.Max(x, 0), log1p(op, op.Exp(op.Neg(op.Abs(x)))))


def has_sign_bit(op: Builder, x: ir.Value) -> ir.Value:
    """Return a mask of the negative elements, -0 included: the reciprocal shows the sign of a zero."""
    return op.Less(op.Add(x, op.Reciprocal(x)), 0)


def atan2(op: Builder, y: ir.Value, x: ir.Value) -> ir.Value:
    height, width = op.Abs(y), op.Abs(x)
    # Two zeros, or two infinities, have no ratio.
    slope = op.Where(op.Equal(height, width), op.Sign(height), op.Div(height, width))
    angle = op.Atan(slope)
    angle = op.Where(has_sign_bit(op, x), op.Sub(math.pi, angle), angle)
    return op.Mul(angle, op.Where(has_sign_bit(op, y), op.constant(-1, op.type_of(x)), 1))


@cache
def _erfc_coefficients(degree: int) -> list[float]:
    """Fit the polynomial P in erfc(z) = t exp(P(2t - 1) - z^2), with t = 2 / (2 + z). Highest power first."""
    lowest = 2 / (2 + _MAX_FITTED)
    nodes = lowest + (1 - lowest) * (np.polynomial.chebyshev.chebpts1(400) + 1) / 2
    z = (2 / nodes - 2).astype(np.float32).astype(np.float64)  # So that its square is exact.
    t = 2 / (2 + z)
    exponents = np.log([math.erfc(each) * math.exp(each**2) for each in z] / t)
    series = np.polynomial.chebyshev.chebfit(2 * t - 1, exponents, degree)
    return [float(each) for each in np.polynomial.chebyshev.cheb2poly(series)[::-1]]


def erfc(op: Builder, given: ir.Value) -> ir.Value:
    """Return 1 - erf(x) as a float64, with the precision of the input's type."""
    x = op.cast(given, DOUBLE)
    z = op.Min(op.Abs(x), _ERFC_IS_ZERO)
    t = op.Div(2, op.Add(z, 2))
    argument = op.Sub(op.Add(t, t), 1)
    highest, *others = _erfc_coefficients(24 if op.type_of(given) == DOUBLE else 11)
    exponent = reduce(lambda total, each: op.Add(op.Mul(total, argument), each), others, op.constant(highest))
    # z^2 is split into two terms, of which the large one is exact.
    head = op.Cast(op.Cast(z, to=FLOAT), to=DOUBLE)
    exponent = op.Sub(exponent, op.Mul(op.Sub(z, head), op.Add(z, head)))
    tail = op.Mul(op.Mul(t, op.Exp(exponent)), op.Exp(op.Neg(op.Mul(head, head))))
    return op.Where(op.Less(x, 0), op.Sub(2, tail), tail)
