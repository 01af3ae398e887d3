"""Repairs Where. ONNX Runtime's kernel gives 0 for a -0 in its first choice.

It also branches on each element, which on a mixed mask takes several times as long as arithmetic.
"""

from functools import reduce

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import constant_of, operand
from onnx_ops.graph.building.builder import DOUBLE, FLOAT, INT32, INT64, Builder
from onnx_ops.graph.rules.rule import Outputs, Rule

_MIN_ELEMENTS = 1000  # A Where on fewer takes less time than the other nodes need to start.


def _may_be_mixed(condition: ir.Value) -> bool:
    """Whether the mask may be large, and vary along its last axis. One that is broadcast there is fast."""
    if not (shape := condition.shape):
        return False
    return shape[-1] != 1 and not (shape.is_static() and np.prod(shape.numpy()) < _MIN_ELEMENTS)


def _by_bounds(op: Builder, condition: ir.Value, then: ir.Value, otherwise: ir.Value, dtype: ir.DataType) -> ir.Value:
    """Select by turning the other choice into minus infinity. Unlike a product with 0, that is exact but for NaN."""
    flags = op.Cast(condition, to=dtype)
    for filler, other, is_first in (then, otherwise, True), (otherwise, then, False):
        if (fixed := constant_of(filler)) is not None and fixed.ndim == 0 and np.isinf(fixed):
            # An infinite filler is its own bound, as when scores are masked.
            bound = op.Mul(op.Sub(flags, 0.5), float(fixed if is_first else -fixed))
            return op.Min(other, bound) if fixed < 0 else op.Max(other, bound)
    bound = op.Mul(op.Sub(flags, 0.5), np.inf)
    return op.Max(op.Min(then, bound), op.Min(otherwise, op.Neg(bound)))


def _may_hold_negative_zero(x: ir.Value) -> bool:
    return (fixed := constant_of(x)) is None or bool(np.signbit(fixed[fixed == 0]).any())


def _keeping_signs(op: Builder, condition: ir.Value, then: ir.Value, otherwise: ir.Value) -> ir.Value:
    """Select by Where nodes that take each tensor that may hold a -0 as their second choice."""
    if not _may_hold_negative_zero(then):
        return op.Where(condition, then, otherwise)
    opposite = op.Xor(condition, True)  # The runtime would drop a Not, and swap the choices back.
    if not _may_hold_negative_zero(otherwise):
        return op.Where(opposite, otherwise, then)
    return op.Mul(op.Where(opposite, 1, then), op.Where(condition, 1, otherwise))


def _where(op: Builder, node: ir.Node) -> Outputs | None:
    """Select without branches, and keep the sign of a zero.

        Where(c, a, b)  ->  b + c * (a - b)                                      int32 and int64
        Where(c, a, b)  ->  Max(Min(a, m), Min(b, -m)), with m = inf or -inf     float32 and float64

    These apply if `_may_be_mixed` holds of `c`. An If falls back to `_keeping_signs` where the floats hold a NaN. Any
    other Where of floats gets `_keeping_signs` if `a` may hold a -0.
    """
    condition, then, otherwise = (operand(node, index) for index in range(3))
    if (dtype := node.outputs[0].dtype) not in (INT32, INT64, FLOAT, DOUBLE) or not _may_be_mixed(condition):
        is_doubtful = dtype is not None and dtype.is_floating_point() and _may_hold_negative_zero(then)
        return [_keeping_signs(op, condition, then, otherwise)] if is_doubtful else None
    if dtype.is_integer():  # A difference that wraps around comes back in the sum.
        return [op.Add(otherwise, op.Mul(op.Cast(condition, to=dtype), op.Sub(then, otherwise)))]
    doubtful = [x for x in (then, otherwise) if (fixed := constant_of(x)) is None or np.isnan(fixed).any()]
    if not doubtful:
        return [_by_bounds(op, condition, then, otherwise, dtype)]
    may_hold_nan = op.IsNaN(reduce(op.Add, [op.ReduceSum(x, keepdims=0) for x in doubtful]))
    exact = op.choose(
        may_hold_nan,
        lambda op: _keeping_signs(op, condition, then, otherwise),
        lambda op: _by_bounds(op, condition, then, otherwise, dtype),
    )
    return [exact]


RULES = (Rule("a selection without branches", ("Where",), _where),)
