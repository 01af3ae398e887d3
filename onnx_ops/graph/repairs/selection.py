"""Repairs Where. ONNX Runtime's kernel gives 0 for a -0 in its first choice.

It also branches on each element, which on a mixed mask takes several times as long as arithmetic.
"""

from functools import reduce

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import constant_of, is_minus_infinity, operand
from onnx_ops.graph.building.builder import WIDE_TYPES, Builder
from onnx_ops.graph.rules.rule import Outputs, Rule

_MIN_ELEMENTS = 1000  # A Where on fewer takes less time than the other nodes need to start.


def _may_be_mixed(condition: ir.Value) -> bool:
    """Whether the mask may be large, and vary along its last axis. One that is broadcast there is fast."""
    if not (shape := condition.shape):
        return False
    return shape[-1] != 1 and not (shape.is_static() and np.prod(shape.numpy()) < _MIN_ELEMENTS)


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


def _masked_scores(op: Builder, node: ir.Node, scores: ir.Value, dtype: ir.DataType) -> ir.Value:
    """Subtract 0 from each score that is kept, and infinity from the others. That is exact but for NaN and +inf."""
    condition, then, otherwise = (operand(node, index) for index in range(3))

    def by_subtraction(op: Builder) -> ir.Value:
        is_true = op.Cast(condition, to=dtype)
        is_false = op.Sub(1, is_true)
        return op.Sub(scores, op.Div(is_false, is_true) if scores is then else op.Div(is_true, is_false))

    if (fixed := constant_of(scores)) is not None and (fixed < np.inf).all():
        return by_subtraction(op)
    is_exact = op.Less(op.ReduceSum(scores, keepdims=0), np.inf)
    return op.choose(is_exact, by_subtraction, lambda op: _keeping_signs(op, condition, then, otherwise))


def _by_bounds(op: Builder, condition: ir.Value, then: ir.Value, otherwise: ir.Value, dtype: ir.DataType) -> ir.Value:
    """Select by turning the other choice into minus infinity. Unlike a product with 0, that is exact but for NaN."""
    bound = op.Mul(op.Sub(op.Cast(condition, to=dtype), 0.5), np.inf)
    # These stay outside the If, since ONNX Runtime's float16 converter breaks a Min or a Max in a subgraph.
    selected = op.Max(op.Min(then, bound), op.Min(otherwise, op.Neg(bound)))
    doubtful = [x for x in (then, otherwise) if (fixed := constant_of(x)) is None or np.isnan(fixed).any()]
    if not doubtful:
        return selected
    may_hold_nan = op.IsNaN(reduce(op.Add, [op.ReduceSum(x, keepdims=0) for x in doubtful]))
    return op.choose(
        may_hold_nan, lambda op: _keeping_signs(op, condition, then, otherwise), lambda op: op.Identity(selected)
    )


def _where(op: Builder, node: ir.Node) -> Outputs | None:
    """Select without branches, and keep the sign of a zero.

        Where(c, a, b)     ->  b + c * (a - b)                                      int32 and int64
        Where(c, -inf, b)  ->  b - c / (1 - c)                                      float32 and float64
        Where(c, a, b)     ->  Max(Min(a, m), Min(b, -m)), with m = inf or -inf     float32 and float64

    These apply if `_may_be_mixed` holds of `c`. An If falls back to `_keeping_signs` on floats for which they are not
    exact. Any other Where of floats gets `_keeping_signs` if `a` may hold a -0.
    """
    condition, then, otherwise = (operand(node, index) for index in range(3))
    if (dtype := node.outputs[0].dtype) not in WIDE_TYPES or not _may_be_mixed(condition):
        is_doubtful = dtype is not None and dtype.is_floating_point() and _may_hold_negative_zero(then)
        return [_keeping_signs(op, condition, then, otherwise)] if is_doubtful else None
    if dtype.is_integer():  # A difference that wraps around comes back in the sum.
        return [op.Add(otherwise, op.Mul(op.Cast(condition, to=dtype), op.Sub(then, otherwise)))]
    for filler, scores in (then, otherwise), (otherwise, then):
        if is_minus_infinity(filler):
            return [_masked_scores(op, node, scores, dtype)]
    return [_by_bounds(op, condition, then, otherwise, dtype)]


RULES = (Rule("a selection without branches", ("Where",), _where),)
