"""Repairs for what only PyTorch defines."""

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import attribute, operand
from onnx_ops.graph.building.builder import INT32, Builder
from onnx_ops.graph.rules.rule import Outputs, Rule
from onnx_ops.torch.translations.attention import zero_where_no_key_is_seen


def _place_of_extreme(op: Builder, node: ir.Node) -> Outputs | None:
    """The first NaN counts as both the maximum and the minimum. A sum shows when to look for one."""
    x = operand(node)
    if x.dtype is None or not x.dtype.is_floating_point():
        return None
    [place] = op.like(node, x)
    axis, keepdims = attribute(node, "axis", 0), attribute(node, "keepdims", 1)

    def with_nan(op: Builder) -> ir.Value:
        flags = op.Cast(op.IsNaN(x), to=INT32)
        has_nan = op.Greater(op.reduce("ReduceMax", flags, [axis], keepdims), 0)
        return op.Where(has_nan, op.ArgMax(flags, axis=axis, keepdims=keepdims), place)

    return [op.choose(op.IsNaN(op.ReduceSum(x, keepdims=0)), with_nan, lambda op: op.Identity(place))]


def _masked_attention(op: Builder, node: ir.Node) -> Outputs | None:
    """The kernel doesn't broadcast a mask over the queries, as a mask of padding needs."""
    query, key, value, mask, *others = (*node.inputs, None)
    if query is None or mask is None:
        return None
    for_each_query = op.Expand(mask, op.join(op.length(query, -2), [1]))
    result, *present = op.like(node, query, key, value, for_each_query, *others[:-1])
    return [zero_where_no_key_is_seen(op, result, mask), *present]


RULES = (
    Rule("a search that finds a NaN", ("ArgMax", "ArgMin"), _place_of_extreme),
    Rule("attention with a mask for each query", ("Attention",), _masked_attention),
)
