"""Exact integer arithmetic that wraps around.

ONNX Runtime takes sums, products and powers of integers through float64, so they are rounded above 2^53 and saturate at
the end of the type. Its division can stop the process. Mul and MatMul are exact.
"""

from functools import reduce

import onnx_ir as ir

from onnx_ops.graph.analysis.axes import known_axes
from onnx_ops.graph.analysis.facts import attribute, constant_of, integers_of, operand, rank_of, size_of
from onnx_ops.graph.analysis.ranges import range_of, range_of_symbolic
from onnx_ops.graph.building.builder import DOUBLE, INT64, Builder
from onnx_ops.graph.rules.rule import Outputs, Rule

EXACT_IN_FLOAT64 = 2**53
_LIMB_BITS = 22  # 2^31 such numbers have a sum that float64 holds.
_MAX_FACTORS_UNROLLED = 8


def _integer_type(node: ir.Node) -> ir.DataType | None:
    dtype = operand(node).dtype
    return dtype if dtype is not None and dtype.is_integer() else None


def _with_kept_axes(op: Builder, node: ir.Node, result: ir.Value, axes: list[int]) -> Outputs:
    return [op.unsqueeze(result, axes if attribute(node, "keepdims", 1) else [])]


def _sum_of_limbs(op: Builder, node: ir.Node, dtype: ir.DataType) -> ir.Value:
    """Sum each 22-bit limb by itself, and recombine the sums. This is slow, but needs to know no axis."""
    rest, partial_sums = op.cast(operand(node), INT64), []
    for shift in range(0, 64, _LIMB_BITS):
        limb = op.Mod(rest, 2**_LIMB_BITS)
        rest = op.Div(op.Sub(rest, limb), 2**_LIMB_BITS)
        partial_sums.append(op.Mul(*op.like(node, limb, *node.inputs[1:]), 2**shift))
    return op.cast(reduce(op.Add, partial_sums), dtype)


def _sum(op: Builder, node: ir.Node) -> Outputs | None:
    """Have a sum of integers be exact, and wrap around.

        ReduceSum(x)  ->  MatMul(x, ones), for each axis

    It applies unless the sum is proved to fit the type and 2^53. Unknown axes or an unknown rank get `_sum_of_limbs`.
    """
    x = operand(node)
    if (dtype := _integer_type(node)) is None:
        return None
    if max(map(abs, range_of(x))) * range_of_symbolic(size_of(x)).high <= min(EXACT_IN_FLOAT64, dtype.max):
        return None
    if (axes := known_axes(node)) is None:
        return [_sum_of_limbs(op, node, dtype)]
    rank = rank_of(x) or 0
    for axis in reversed(axes):
        ones = op.filled(op.length(x, axis), 1, dtype)
        if axis == rank - 2:
            x = op.MatMul(ones, x)
        else:
            order = [*range(axis), *range(axis + 1, rank), axis]
            x = op.MatMul(x if axis == rank - 1 else op.Transpose(x, perm=order), ones)
        rank -= 1
    return _with_kept_axes(op, node, x, axes)


def _product_along(op: Builder, x: ir.Value, axis: int, rank: int, dtype: ir.DataType) -> ir.Value:
    """Reduce the axis by a Loop that multiplies one half by the other, until one slice is left."""
    body, factors = op.inner(), ir.val("factors", dtype, [None] * rank)
    count = body.length(factors, axis)
    half = body.Div(count, 2)
    even = body.Add(half, half)
    low, high = body.slice_axes(factors, [0], half, [axis]), body.slice_axes(factors, half, even, [axis])
    odd = body.slice_axes(factors, even, count, [axis])
    fewer = body.join(body.Mul(low, high), odd, axis=axis)
    loop = body.loop_body("halve", {factors: fewer}, body.Greater(body.dimension(fewer, axis), 1))
    with_ones = op.join(x, op.filled(op.shape_with(x, axis, [1]), 1, dtype), axis=axis)
    return op.squeeze(op.Loop(None, True, with_ones, body=loop), [axis])


def _product(op: Builder, node: ir.Node) -> Outputs | None:
    """Have a product of integers be exact, and wrap around.

        ReduceProd(x)  ->  x[0] * x[1] * ...                   along an axis of fixed length 1 to 8
        ReduceProd(x)  ->  a Loop that multiplies halves       along any other axis
        ReduceProd(x)  ->  check(product in float64, exact)    if the axes or the rank are unknown

    It applies unless `x` is computed from the lengths of tensors.
    """
    x = operand(node)
    is_a_shape = any(each.terms for each in integers_of(x) or ())  # Its product is a tensor's size, and so is small.
    if (dtype := _integer_type(node)) is None or is_a_shape:
        return None
    if (axes := known_axes(node)) is None:
        [estimate] = op.like(node, op.Cast(x, to=DOUBLE), *node.inputs[1:])
        is_exact = op.all_of(op.Less(op.Abs(estimate), min(EXACT_IN_FLOAT64, dtype.max)))
        cause = "a product of integers is too large to be exact, unless its rank and axes are known"
        return [op.checked(op.Cast(estimate, to=dtype), is_exact, cause)]
    shape = list(x.shape or ())
    for axis in reversed(axes):
        if isinstance(length := shape[axis], int) and 0 < length <= _MAX_FACTORS_UNROLLED:
            x = reduce(op.Mul, [op.Gather(x, index, axis=axis) for index in range(length)])
        else:
            x = _product_along(op, x, axis, len(shape), dtype)
        del shape[axis]
    return _with_kept_axes(op, node, x, axes)


def _power(op: Builder, node: ir.Node) -> Outputs | None:
    """Have a power of integers be exact, by exponentiation by squaring.

        Pow(x, 5)  ->  s * s * x, with s = x * x      for a positive constant scalar
        Pow(x, y)  ->  a Loop over the bits of y      for any other exponent

    It applies if both have one integer type. A negative exponent is for the translation to refuse.
    """
    base, exponent = operand(node), operand(node, 1)
    if (dtype := _integer_type(node)) is None or exponent.dtype != dtype:
        return None
    if (fixed := constant_of(exponent)) is not None and fixed.ndim == 0 and fixed > 0:
        result = base
        for bit in f"{int(fixed):b}"[1:]:
            result = op.Mul(result, result) if bit == "0" else op.Mul(op.Mul(result, result), base)
        return [result]
    body, (product, square, rest) = op.inner(), (ir.val(name, dtype) for name in ("product", "square", "rest"))
    factor = body.Add(body.Mul(body.Sub(square, 1), body.Mod(rest, 2)), 1)
    states = {product: body.Mul(product, factor), square: body.Mul(square, square), rest: body.Div(rest, 2)}
    loop = body.loop_body("square", states, body.Not(body.all_of(body.Equal(states[rest], 0))))
    ones = op.filled(op.Shape(op.Add(base, exponent)), 1, dtype)
    return op.node("Loop", None, True, ones, base, exponent, body=loop, outputs=3)[:1]


def _division(op: Builder, node: ir.Node) -> Outputs | None:
    """Keep integer Div and Mod from trapping, which the processor does on a 0, and on the smallest integer over -1.

        Div(x, y)  ->  check(Div(x * s, (y + (y == 0)) * s), no y is 0), with s = -1 where y == -1, or else 1

    Each half is left out if interval analysis rules out its case. An empty result passes the check.
    """
    x, y = operand(node), operand(node, 1)
    if (dtype := _integer_type(node)) is None:
        return None
    if (fixed := constant_of(y)) is not None and not ((fixed == 0) | (fixed == -1)).any():
        return None
    divisors = range_of(y)
    may_be_zero, may_overflow = 0 in divisors, -1 in divisors and int(dtype.min) in range_of(x)
    if not may_be_zero and not may_overflow:
        return None
    is_zero = op.Equal(y, 0)
    safe = op.Add(y, op.Cast(is_zero, to=dtype)) if may_be_zero else y
    if may_overflow:
        sign = op.Sub(1, op.Mul(op.Cast(op.Equal(y, -1), to=dtype), 2))
        safe, x = op.Mul(safe, sign), op.Mul(x, sign)
    [result] = op.like(node, x, safe)
    if may_be_zero:
        is_valid = op.Or(op.all_of(op.Not(is_zero)), op.Equal(op.Size(result), 0))
        result = op.checked(result, is_valid, f"integer division by zero in node {node.name!r}")
    return [result]


_INEXACT = "rounds integers above 2^53, and saturates where they should wrap"
RULES = (
    Rule("an exact sum", ("ReduceSum",), _sum, fault=_INEXACT),
    Rule("an exact product", ("ReduceProd",), _product, fault=_INEXACT),
    Rule("an exact power", ("Pow",), _power, fault=_INEXACT),
    Rule(
        "a safe division",
        ("Div", "Mod"),
        _division,
        fault="can end the process on a divisor of 0, or of -1 under the least integer",
    ),
)
