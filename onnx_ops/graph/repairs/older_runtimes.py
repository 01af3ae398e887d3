"""Rewrites nodes so that ONNX Runtime before 1.32 also gets them right on an empty tensor, or an empty row."""

import onnx_ir as ir

from onnx_ops.graph.analysis.axes import known_axes
from onnx_ops.graph.analysis.facts import attribute, fixed_integers, is_never_zero, operand, rank_of, static_size
from onnx_ops.graph.building.builder import INT64, Builder
from onnx_ops.graph.rules.rule import Outputs, Rule

_REDUCTIONS = ("ReduceSum", "ReduceProd", "ReduceMean", "ReduceMax", "ReduceMin")


def _reduction(op: Builder, node: ir.Node) -> Outputs | None:
    """Count a reduction's axes from the front: the kernels leave a negative axis of an empty tensor unreduced.

        ReduceSum(x, [-1])  ->  ReduceSum(x, [rank - 1])

    It applies unless `x` has a static, positive size. Constant axes need a known rank; others are mended at run time.
    """
    x = operand(node)
    given = fixed_integers(node.inputs[1]) if len(node.inputs) > 1 else attribute(node, "axes")
    if not static_size(x) and given is None and len(node.inputs) > 1 and (fed := node.inputs[1]):
        rank = op.Size(op.Shape(x))
        is_from_end = op.And(op.Less(fed, 0), op.at_most(op.Neg(rank), fed))
        return op.like(node, x, op.Where(is_from_end, op.Add(fed, rank), fed))
    if static_size(x) or not given or min(given) >= 0 or (axes := known_axes(node)) is None:
        return None
    return [op.reduce(node.op_type, x, axes, keepdims=attribute(node, "keepdims", 1))]


def _product_with_vector(op: Builder, node: ir.Node) -> Outputs | None:
    """Make a matrix of a MatMul's vector: the kernel fails on a vector and an empty matrix.

        MatMul(m, v)  ->  Squeeze(MatMul(m, v[:, None]))
        MatMul(v, m)  ->  Squeeze(MatMul(v[None, :], m))

    It applies if the ranks are known, unless `m` has a static, positive size.
    """
    a, b = operand(node), operand(node, 1)
    rank_a, rank_b = rank_of(a) or 0, rank_of(b) or 0
    if rank_b == 1 < rank_a and not static_size(a):
        return [op.squeeze(op.MatMul(a, op.unsqueeze(b, [1])), [rank_a - 1])]
    if rank_a == 1 < rank_b and not static_size(b):
        return [op.squeeze(op.MatMul(op.unsqueeze(a, [0]), b), [rank_b - 2])]
    return None


def _gather_nd(op: Builder, node: ir.Node) -> Outputs | None:
    """Have GatherND refuse indices into an empty tensor. The kernel would leave the result unwritten.

        GatherND(x, i)  ->  check(GatherND(x, i), Size(x) > 0 or the result is empty)

    It applies unless each indexed axis is known to have a positive length.
    """
    x, indices = operand(node), operand(node, 1)
    first, depth = attribute(node, "batch_dims", 0), indices.shape[-1] if indices.shape else None
    indexed = list(x.shape)[first : first + depth] if x.shape and isinstance(depth, int) else [None]
    if all(is_never_zero(length) for length in indexed):
        return None
    [result] = op.like(node, x, indices)
    is_valid = op.Or(op.Less(0, op.Size(x)), op.Equal(op.Size(result), 0))
    return [op.checked(result, is_valid, f"{node.name or 'GatherND'} has an index into an empty tensor")]


def _reverse_sequence(op: Builder, node: ir.Node) -> Outputs | None:
    """Reverse one element instead of none, which is the same. The kernel gives zeros for a row whose `n` is 0.

    ReverseSequence(x, n)  ->  ReverseSequence(x, n + (n == 0 and x has a step))
    """
    x, lengths = operand(node), operand(node, 1)
    has_steps = op.Less(0, op.dimension(x, attribute(node, "time_axis", 0)))
    return op.like(node, x, op.Add(lengths, op.Cast(op.And(op.Equal(lengths, 0), has_steps), to=INT64)))


RULES = (
    Rule("a reduction with no negative axis", _REDUCTIONS, _reduction),
    Rule("a product of matrices", ("MatMul",), _product_with_vector),
    Rule("a gather that refuses an empty tensor", ("GatherND",), _gather_nd),
    Rule("a reversal of at least one element", ("ReverseSequence",), _reverse_sequence),
)
