"""Maxima and minima of integers that are right in every ONNX Runtime.

Up to 1.31 it compares the low 32 bits of two wide integers as if they were signed, in all but Less and its kin. Up to
1.26 it gives 0 for the extreme of no integers.
"""

from functools import reduce
from typing import Any

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import COMPARISONS, attribute, operand, static_size
from onnx_ops.graph.analysis.propagation import constant_tensor
from onnx_ops.graph.analysis.ranges import MAX_LENGTH, range_of
from onnx_ops.graph.building.builder import DOUBLE, HIGHEST, INT64, LOWEST, Builder
from onnx_ops.graph.repairs.integers import EXACT_IN_FLOAT64
from onnx_ops.graph.rules.rule import Outputs, Rule

_WIDE = (INT64, ir.DataType.UINT32, ir.DataType.UINT64)


def _may_be_misordered(*values: ir.Value | None) -> bool:
    """Whether one of the values is an int64, uint32 or uint64 that may lie outside the range of int32."""
    return any(x is not None and x.dtype in _WIDE and max(map(abs, range_of(x))) > MAX_LENGTH for x in values)


def _further(op: Builder, a: ir.Value, b: ir.Value, upward: bool) -> ir.Value:
    """Return `b - a` where `b` is past `a` in that direction, or else 0. Added to `a`, any wrap-around cancels."""
    is_past = op.Less(a, b) if upward else op.Less(b, a)
    return op.Mul(op.Sub(b, a), op.Cast(is_past, to=op.type_of(b)))


def _extreme_of_two(op: Builder, a: ir.Value, b: ir.Value, upward: bool) -> ir.Value:
    return op.Add(a, _further(op, a, b, upward))


def _elementwise(op: Builder, node: ir.Node) -> Outputs | None:
    """Compute elementwise extremes of wide integers by comparisons.

        Max(a, b)        ->  a + (b - a) * (a < b)
        Min(a, b)        ->  a + (b - a) * (b < a)
        Clip(x, lo, hi)  ->  Min(Max(x, lo), hi), each as above
        Sign(x)          ->  (0 < x) - (x < 0)

    It applies if `_may_be_misordered` holds of an input.
    """
    if not _may_be_misordered(*node.inputs):
        return None
    x, others = operand(node), list(node.inputs[1:])
    if node.op_type == "Sign":
        return [op.Sub(op.Cast(op.Less(0, x), to=x.dtype), op.Cast(op.Less(x, 0), to=x.dtype))]
    directions = (True, False) if node.op_type == "Clip" else [node.op_type == "Max"] * len(others)
    steps = [(bound, upward) for bound, upward in zip(others, directions, strict=False) if bound is not None]
    return [reduce(lambda value, step: _extreme_of_two(op, value, *step), steps, x)]


def _readers_cannot_tell(result: ir.Value, one: int, other: int) -> bool:
    """Whether no reader can tell the two numbers apart: each orders `result` against a constant, with one answer."""

    def confuses(reader: ir.Node) -> bool:
        is_ordering = reader.op_type in COMPARISONS and reader.op_type != "Equal" and reader.inputs[0] is result
        bound = _fixed_scalar(reader.inputs[1]) if is_ordering else None
        return bound is not None and len({COMPARISONS[reader.op_type](each, bound) for each in (one, other)}) == 1

    return not result.is_graph_output() and all(map(confuses, result.consumers()))


def _fixed_scalar(value: ir.Value | None) -> int | None:
    """Return a constant scalar, without using the facts: those of a later node's constant aren't inferred yet."""
    tensor = None if value is None else constant_tensor(value)
    return int(tensor.numpy()) if tensor is not None and not tensor.shape.rank() else None


def _exact_reduction(op: Builder, node: ir.Node) -> ir.Value:
    """Reduce in float64. Where that rounds, correct the kernel's own answer, which is within 2^32 of the right one."""
    x, axes, upward = operand(node), node.inputs[1:], node.op_type == "ReduceMax"
    [estimate] = op.like(node, op.Cast(x, to=DOUBLE), *axes)

    def corrected(op: Builder) -> ir.Value:
        settings: dict[str, Any] = {name: attribute(node, name) for name in node.attributes} | {"keepdims": 1}
        [near] = op.node(node.op_type, x, *axes, **settings)
        [rest] = op.node(node.op_type, op.Cast(_further(op, near, x, upward), to=DOUBLE), *axes, **settings)
        return op.reshape_like(op.Add(near, op.Cast(rest, to=INT64)), estimate)

    is_exact = op.all_of(op.Less(op.Abs(estimate), EXACT_IN_FLOAT64))
    return op.choose(is_exact, lambda op: op.Cast(estimate, to=INT64), corrected)


def _reduction(op: Builder, node: ir.Node) -> Outputs | None:
    """Have ReduceMax and ReduceMin of integers be exact, and give the end of the type for an empty input.

        ReduceMax(x)  ->  Where(Size(x) > 0, m, the type's least value)
        m = If(abs(estimate) < 2^53, estimate, near + ReduceMax(float64(max(x - near, 0))))
        estimate = ReduceMax(float64(x)); near = ReduceMax(x)

    `m` is the node itself unless `x` may be misordered, and the Where is left out if `x` has a static, positive size.
    It applies only if a reader could see a wrong result: a test of the sign can't see a misordered one.
    """
    x, [result] = operand(node), node.outputs
    if x.dtype is None or not x.dtype.is_integer() or not op.has("Where"):
        return None
    of_nothing = int(x.dtype.min if node.op_type == "ReduceMax" else x.dtype.max)
    needs_only_sign = _readers_cannot_tell(result, 0, HIGHEST) and _readers_cannot_tell(result, LOWEST, -1)
    may_be_wrong = _may_be_misordered(x) and not needs_only_sign
    may_be_empty = not static_size(x) and not _readers_cannot_tell(result, 0, of_nothing)
    if not may_be_wrong and not may_be_empty:
        return None
    extreme = _exact_reduction(op, node) if may_be_wrong else op.like(node, *node.inputs)[0]
    if static_size(x):
        return [extreme]
    return [op.Where(op.Less(0, op.Size(x)), extreme, of_nothing)]


_MISORDERED = "misorders integers that don't fit an int32, before ONNX Runtime 1.32"
RULES = (
    Rule("an extreme by comparisons", ("Max", "Min", "Clip", "Sign"), _elementwise, fault=_MISORDERED),
    Rule("an exact extreme", ("ReduceMax", "ReduceMin"), _reduction),
)
