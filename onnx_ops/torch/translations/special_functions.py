"""Functions of floats whose stock translations follow the textbook formula, and so overflow or lose small values."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import onnx_ir as ir
import torch

from onnx_ops.graph.building import special_functions as special
from onnx_ops.graph.building.builder import DOUBLE, FLOAT, Builder
from onnx_ops.graph.building.scans import scan_by_doubling
from onnx_ops.torch.translations.operands import Number, as_type, rank_of, result_type
from onnx_ops.torch.translations.reductions import Dims, reduced_axes
from onnx_ops.torch.translations.registry import translates

aten = torch.ops.aten


def _compute_widened(op: Builder, function: Callable[..., ir.Value], *operands: Number) -> ir.Value:
    """Apply `function` in float32 or float64. The result has the operands' type, or float32 if they are integers."""
    dtype = result_type(operands[0], operands[-1])
    dtype = dtype if dtype.is_floating_point() else FLOAT
    return op.cast(function(op, *(special.widened(op, as_type(op, each, dtype)) for each in operands)), dtype)


def _log_sigmoid(op: Builder, x: ir.Value) -> ir.Value:
    return op.Neg(special.softplus(op, op.Neg(x)))


def _angle_of_real(op: Builder, x: ir.Value) -> ir.Value:
    return op.Where(op.IsNaN(x), x, op.Mul(op.Cast(op.Less(x, 0), to=op.type_of(x)), np.pi))


def _negated_distance(op: Builder, x: ir.Value, y: ir.Value) -> ir.Value:
    """Return -|x - y|, which is 0 for equal infinities too."""
    return op.Where(op.Equal(x, y), 0, op.Neg(op.Abs(op.Sub(x, y))))


def _log_add_exp(op: Builder, x: ir.Value, y: ir.Value) -> ir.Value:
    return op.Add(op.Max(x, y), special.softplus(op, _negated_distance(op, x, y)))


def _log_add_exp2(op: Builder, x: ir.Value, y: ir.Value) -> ir.Value:
    excess = special.softplus(op, op.Mul(_negated_distance(op, x, y), math.log(2)))
    return op.Add(op.Max(x, y), op.Div(excess, math.log(2)))


def _x_log_y(op: Builder, x: ir.Value, y: ir.Value) -> ir.Value:
    return op.Where(op.And(op.Equal(x, 0), op.Not(op.IsNaN(y))), 0, op.Mul(x, op.Log(y)))


def _logarithm(base: int, op: Builder, x: ir.Value) -> ir.Value:
    """Return a logarithm that is exact for a power of the base, since its floor is often taken as a bucket."""
    result = op.Div(op.Log(op.cast(x, DOUBLE)), math.log(base))
    if op.type_of(x) != DOUBLE:
        return result
    nearest = op.Round(result)
    return op.Where(op.Equal(op.Pow(op.constant(base, DOUBLE), nearest), x), nearest, result)


def _as_translation(function: Callable[..., ir.Value]) -> Callable[..., ir.Value]:
    return lambda op, *operands: _compute_widened(op, function, *operands)


for _function, *_targets in (
    (special.log1p, aten.log1p.default, aten.special_log1p.default),
    (special.expm1, aten.expm1.default, aten.special_expm1.default),
    (special.erfc, aten.erfc.default, aten.special_erfc.default),
    (special.atan2, aten.atan2.default),
    (partial(_logarithm, 2), aten.log2.default),
    (partial(_logarithm, 10), aten.log10.default),
    (lambda op, x: op.Mul(x, math.pi / 180), aten.deg2rad.default),
    (lambda op, x: op.Mul(x, 180 / math.pi), aten.rad2deg.default),
    (_angle_of_real, aten.angle.default),
    (_log_sigmoid, aten.log_sigmoid.default),
    (_log_add_exp, aten.logaddexp.default),
    (_log_add_exp2, aten.logaddexp2.default),
    (_x_log_y, aten.xlogy.Tensor, aten.xlogy.Scalar_Self, aten.xlogy.Scalar_Other),
):
    translates(*_targets)(_as_translation(_function))


@translates(aten.softplus.default)
def softplus(op: Builder, x: ir.Value, beta: float = 1, threshold: float = 20) -> ir.Value:
    def smooth(op: Builder, x: ir.Value) -> ir.Value:
        scaled = op.Mul(x, beta)
        return op.Where(op.Less(threshold, scaled), x, op.Div(special.softplus(op, scaled), beta))

    return _compute_widened(op, smooth, x)


@translates(aten.logit.default)
def logit(op: Builder, x: ir.Value, eps: float | None = None) -> ir.Value:
    def log_odds(op: Builder, chance: ir.Value) -> ir.Value:
        if eps is not None and eps >= 0:
            least = op.constant(eps, op.type_of(chance))
            chance = op.Where(op.Less(chance, least), least, op.Min(chance, op.Sub(1, least)))
        return op.Log(op.Div(chance, op.Sub(1, chance)))

    return _compute_widened(op, log_odds, x)


@translates(aten.logsumexp.default)
def log_sum_exp(op: Builder, x: ir.Value, dim: Dims, keepdim: bool = False) -> ir.Value:
    """Subtract the maximum before summing the exponentials.

    ONNX Runtime's ReduceLogSumExp gives minus infinity if that comes first, and the other terms are far below 0.
    """
    axes = reduced_axes(x, dim)

    def shifted(op: Builder, terms: ir.Value) -> ir.Value:
        greatest = op.reduce("ReduceMax", terms, axes, keepdims=True)
        shift = op.Where(op.Less(op.Abs(greatest), np.inf), greatest, 0)
        total = op.Add(op.Log(op.reduce("ReduceSum", op.Exp(op.Sub(terms, shift)), axes, keepdims=True)), shift)
        return total if keepdim else op.squeeze(total, axes)

    return _compute_widened(op, shifted, x)


@translates(aten.logcumsumexp.default)
def running_log_sum_exp(op: Builder, x: ir.Value, dim: int) -> ir.Value:
    if not (rank := rank_of(x)):
        return x
    return _compute_widened(op, lambda op, terms: scan_by_doubling(op, _log_add_exp, terms, dim % rank, rank), x)


@translates(aten.special_erfcx.default, aten.special_log_ndtr.default)
def far_tail(op: Builder, x: ir.Value) -> ir.Value:
    raise NotImplementedError("erfcx and log_ndtr have no translation that is right for arguments far from 0")
