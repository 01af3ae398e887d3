"""The repairs that apply only to PyTorch's exports. graph/repairs/ has those that both converters share."""

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import attribute, operand
from onnx_ops.graph.building.builder import INT32, Builder
from onnx_ops.graph.rules.rule import Outputs, Rule
from onnx_ops.torch.translations.attention import zero_where_no_key_is_seen


def _position_of_extreme(op: Builder, node: ir.Node) -> Outputs | None:
    """Make ArgMax and ArgMin return the first NaN, as PyTorch does. The search runs only if the sum is NaN."""
    x = operand(node)
    if x.dtype is None or not x.dtype.is_floating_point():
        return None
    [position] = op.like(node, x)
    axis, keepdims = attribute(node, "axis", 0), attribute(node, "keepdims", 1)

    def with_nan(op: Builder) -> ir.Value:
        flags = op.Cast(op.IsNaN(x), to=INT32)
        has_nan = op.Greater(op.reduce("ReduceMax", flags, [axis], keepdims), 0)
        return op.Where(has_nan, op.ArgMax(flags, axis=axis, keepdims=keepdims), position)

    return [op.choose(op.IsNaN(op.ReduceSum(x, keepdims=0)), with_nan, lambda op: op.Identity(position))]


def _masked_attention(op: Builder, node: ir.Node) -> Outputs | None:
    """Expand the mask over the queries, which the kernel doesn't do, and give 0 for a query that sees no key."""
    query, key, value, mask, *others = (*node.inputs, None)
    if query is None or mask is None:
        return None
    for_each_query = op.Expand(mask, op.join(op.length(query, -2), [1]))
    result, *present = op.like(node, query, key, value, for_each_query, *others[:-1])
    return [zero_where_no_key_is_seen(op, result, mask), *present]


RULES = (
    Rule("a search that finds a NaN", ("ArgMax", "ArgMin"), _position_of_extreme),
    Rule("attention with a mask for each query", ("Attention",), _masked_attention),
)
