"""Prefix scans that ONNX has no op for, built as Loops. ONNX Runtime's Scan kills the process on an empty slice."""

from collections.abc import Callable

import onnx_ir as ir

from onnx_ops.graph.building.builder import HIGHEST, INT32, INT64, Builder


def scan_by_doubling(
    op: Builder,
    combine: str | Callable[..., ir.Value],
    x: ir.Value,
    axis: int,
    rank: int,
    needs_more: Callable[[Builder, ir.Value], ir.Value] | None = None,
) -> ir.Value:
    """Return the inclusive scan of `x` along the axis, by Hillis and Steele's method.

    In turn, each element is combined with the one that is 1, 2, 4 and so on positions before it. `combine` must be
    associative. It names an op, or builds one from the builder and two values. `needs_more` may end the scan early.
    """
    body, so_far, reach = op.inner(), ir.val("so_far", op.type_of(x), [None] * rank), ir.val("reach", INT64, [1])
    done, rest = body.slice_axes(so_far, [0], reach, [axis]), body.slice_axes(so_far, reach, [HIGHEST], [axis])
    earlier = body.slice_axes(so_far, [0], body.Neg(reach), [axis])
    further = body.node(combine, rest, earlier)[0] if isinstance(combine, str) else combine(body, rest, earlier)
    states = {so_far: body.join(done, further, axis=axis), reach: body.Add(reach, reach)}
    if needs_more:
        starts, goes_on = needs_more(op, x), needs_more(body, states[so_far])
    else:
        starts, goes_on = op.constant(True), body.Less(body.squeeze(states[reach], [0]), body.dimension(so_far, axis))
    loop = body.loop_body("double", states, goes_on)
    return op.typed(op.node("Loop", None, starts, x, op.constant([1]), body=loop, outputs=2)[0], op.type_of(x))


def running_extreme(op: Builder, x: ir.Value, axis: int, rank: int, is_max: bool) -> ir.Value:
    """Return the running maximum or minimum of a tensor without NaN. It takes no step if the lanes are in order."""

    def is_out_of_order(op: Builder, so_far: ir.Value) -> ir.Value:
        pair = op.slice(so_far, 1, HIGHEST, axis), op.slice(so_far, 0, -1, axis)
        flags = op.Cast(op.Less(*pair[:: 1 if is_max else -1]), to=INT32)
        return op.Greater(op.ReduceMax(flags, keepdims=0), 0)

    return scan_by_doubling(op, Builder.maximum if is_max else Builder.minimum, x, axis, rank, is_out_of_order)


def scan_product(op: Builder, x: ir.Value, axis: int, rank: int, exclusive: bool = False) -> ir.Value:
    """Return the cumulative product along the axis.

    It takes one slice after another: in any other order, floats could overflow where they don't in the frameworks.
    """
    dtype = op.type_of(x)
    # With a slice of ones first, the loop runs at least once.
    ones = op.filled(op.shape_with(x, axis, [1]), 1, dtype)
    factors = op.join(ones, x, axis=axis)
    body, product, step = op.inner(), ir.val("product", dtype, [None] * (rank - 1)), ir.val("step", INT64, [])
    following = body.Mul(product, body.Gather(factors, step, axis=axis))
    written = body.Identity(following)
    written.type, written.shape = product.type, product.shape
    loop = body.loop_body("multiply", {product: following}, step=step)
    loop.outputs.append(written)
    _, products = op.node("Loop", op.dimension(factors, axis), True, op.squeeze(ones, [axis]), outputs=2, body=loop)
    products = op.slice(products, 0, -1) if exclusive else op.slice(products, 1, HIGHEST)
    return op.Transpose(products, perm=[*range(1, axis + 1), 0, *range(axis + 1, rank)])
