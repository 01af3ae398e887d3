"""Functions that ONNX lacks, in forms that keep a small relative error where the result is small."""

import math
from functools import cache, reduce
from typing import Any

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.builder import DOUBLE, FLOAT, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import NOT_OF_FLOAT32, Condition, of_types, translates, type_of

_LARGEST_FITTED, _ERFC_IS_ZERO = 26.5, 28.0
_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


@translates("Log", when=NOT_OF_FLOAT32)
def log(op: Builder, marker: Marker) -> Outputs:
    """tf2onnx takes float64 through float32, and refuses float16."""
    return [op.Log(marker.input())]


def _widened(op: Builder, x: ir.Value) -> ir.Value:
    return x if op.type_of(x) == DOUBLE else op.cast(x, FLOAT)


def _log1p(op: Builder, x: ir.Value) -> ir.Value:
    """log(1 + x), less the first-order effect of rounding that sum."""
    total = op.Add(x, 1)
    correction = op.Div(op.Sub(op.Sub(total, 1), x), total)
    return op.Sub(op.Log(total), op.Where(op.IsNaN(correction), 0, correction))


@translates("Log1p", opset=9)
def log1p(op: Builder, marker: Marker) -> Outputs:
    return [op.cast(_log1p(op, _widened(op, marker.input())), marker.output_type())]


@translates("Expm1")
def expm1(op: Builder, marker: Marker) -> Outputs:
    """exp(x) - 1 = tanh(x / 2) (exp(x) + 1), in which nothing cancels."""
    x = _widened(op, marker.input())
    return [op.cast(op.Mul(op.Tanh(op.Mul(x, 0.5)), op.Add(op.Exp(x), 1)), marker.output_type())]


@translates("Softplus", when=of_types("float64", DOUBLE), opset=9)
def softplus(op: Builder, marker: Marker) -> Outputs:
    """ONNX Runtime computes log(exp(x) + 1) as written, which overflows for a large x and is 0 for a small one."""
    x = marker.input()
    return [op.Add(op.Max(x, 0), _log1p(op, op.Exp(op.Neg(op.Abs(x)))))]


@translates("Selu", when=of_types("float64", DOUBLE), opset=9)
def selu(op: Builder, marker: Marker) -> Outputs:
    """ONNX has its two constants in float32."""
    x = marker.input()
    return [op.Mul(op.Where(op.Less(x, 0), op.Mul(op.Sub(op.Exp(x), 1), _SELU_ALPHA), x), _SELU_SCALE)]


@translates("Xdivy", "Xlogy", "Xlog1py", opset=11)
def zero_where_x_is(op: Builder, marker: Marker) -> Outputs:
    x, y = (_widened(op, each) for each in marker.inputs)
    if marker.op_type == "Xdivy":
        result = op.Div(x, y)
    else:
        result = op.Mul(x, op.Log(y) if marker.op_type == "Xlogy" else _log1p(op, y))
    return [op.cast(op.Where(op.Equal(x, 0), 0, result), marker.output_type())]


def _has_sign_bit(op: Builder, x: ir.Value) -> ir.Value:
    return op.Less(op.Add(x, op.Reciprocal(x)), 0)


@translates("Atan2", opset=11)
def atan2(op: Builder, marker: Marker) -> Outputs:
    y, x = marker.inputs
    height, width = op.Abs(y), op.Abs(x)
    # Two zeros, or two infinities, have no ratio.
    slope = op.Where(op.Equal(height, width), op.Sign(height), op.Div(height, width))
    angle = op.Atan(slope)
    angle = op.Where(_has_sign_bit(op, x), op.Sub(math.pi, angle), angle)
    return [op.Mul(angle, op.Where(_has_sign_bit(op, y), op.constant(-1, marker.output_type()), 1))]


def _unscaled(node: Any, index: int) -> str:
    """The tensor that an input of one of tf2onnx's nodes is a constant multiple of."""
    while (source := node.inputs[index]).type in ("Mul", "RealDiv", "Neg"):
        variables = [place for place, each in enumerate(source.inputs) if not each.is_const()]
        if len(variables) != 1 or (source.type == "RealDiv" and variables != [0]):
            break
        node, index = source, variables[0]
    return str(node.input[index])


def _is_in_a_gelu(node: Any) -> bool:
    readers = node.graph.find_output_consumers(node.output[0])
    return all(
        each.type == "Mul" and _unscaled(node, 0) in (_unscaled(each, 0), _unscaled(each, 1)) for each in readers
    )


_IN_A_GELU = Condition("in a GELU, not of float64", lambda node: type_of(node) != DOUBLE and _is_in_a_gelu(node))


@translates("Erfc", when=_IN_A_GELU, opset=9, becomes="`1 - Erf`")
def erfc_of_gelu(op: Builder, marker: Marker) -> Outputs:
    """An activation is added to others, so its absolute error is what counts."""
    return [op.Sub(1, op.Erf(marker.input()))]


@cache
def _erfc_coefficients(degree: int) -> list[float]:
    """Of the polynomial P in erfc(z) = t exp(P(2t - 1) - z^2), with t = 2 / (2 + z). The highest power comes first."""
    lowest = 2 / (2 + _LARGEST_FITTED)
    nodes = lowest + (1 - lowest) * (np.polynomial.chebyshev.chebpts1(400) + 1) / 2
    z = (2 / nodes - 2).astype(np.float32).astype(np.float64)  # So that its square is exact.
    t = 2 / (2 + z)
    exponents = np.log([math.erfc(each) * math.exp(each**2) for each in z] / t)
    series = np.polynomial.chebyshev.chebfit(2 * t - 1, exponents, degree)
    return [float(each) for each in np.polynomial.chebyshev.cheb2poly(series)[::-1]]


@translates("Erfc", opset=9, becomes="a polynomial")
def erfc(op: Builder, marker: Marker) -> Outputs:
    x = op.cast(marker.input(), DOUBLE)
    z = op.Min(op.Abs(x), _ERFC_IS_ZERO)
    t = op.Div(2, op.Add(z, 2))
    argument = op.Sub(op.Add(t, t), 1)
    highest, *others = _erfc_coefficients(24 if marker.output_type() == DOUBLE else 11)
    exponent = reduce(lambda total, each: op.Add(op.Mul(total, argument), each), others, op.constant(highest))
    # z^2 in two parts, of which the large one is exact.
    head = op.Cast(op.Cast(z, to=FLOAT), to=DOUBLE)
    exponent = op.Sub(exponent, op.Mul(op.Sub(z, head), op.Add(z, head)))
    tail = op.Mul(op.Mul(t, op.Exp(exponent)), op.Exp(op.Neg(op.Mul(head, head))))
    return [op.cast(op.Where(op.Less(x, 0), op.Sub(2, tail), tail), marker.output_type())]
