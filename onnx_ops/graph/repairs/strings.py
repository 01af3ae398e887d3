"""Repairs Gather of slices of strings. ONNX Runtime copies the first string of each, and leaves the rest empty."""

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import attribute, operand, rank_of
from onnx_ops.graph.building.builder import INT64, STRING, Builder
from onnx_ops.graph.rules.rule import Outputs, Rule


def _gather(op: Builder, node: ir.Node) -> Outputs | None:
    """Gather strings by nodes that copy whole slices, or single elements.

        Gather<axis=0>(x, i)  ->  GatherND(x, i[..., None])
        Gather<axis>(x, i)    ->  Gather(flat x, Gather<axis>(the flat positions in the shape of x, i))

    It applies unless the axis is known to be the last.
    """
    x, axis = operand(node), attribute(node, "axis", 0)
    if x.dtype != STRING or axis in (-1, (rank_of(x) or 0) - 1):
        return None
    indices = op.cast(operand(node, 1), INT64)
    if axis == 0:
        return [op.GatherND(x, op.unsqueeze(indices, [-1]))]
    positions = op.reshape_like(op.arange(op.Size(x)), x)
    return [op.Gather(op.flat(x), op.Gather(positions, indices, axis=axis))]


RULES = (Rule("a gather of whole slices", ("Gather",), _gather, fault="copies only the first string of each slice"),)
