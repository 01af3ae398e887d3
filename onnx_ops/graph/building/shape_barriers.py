"""Hides from a runtime what it believes of a tensor's shape.

ONNX Runtime checks few of the shapes that a model declares, but acts on them all: it folds Shape nodes by them, and
gives one buffer to tensors whose lengths have the same names. A *veil* is a few nodes that pass a tensor on unchanged,
and through which no shape can be inferred. They are steered by a 0 that comes from Size, which the runtime folds only
for a constant.
"""

from collections.abc import Iterable

import onnx_ir as ir

from onnx_ops.graph.analysis.barriers import OPEN_END
from onnx_ops.graph.analysis.facts import rank_of
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.editing.links import set_inputs


def passed_on(op: Builder, x: ir.Value, zero: ir.Value) -> ir.Value:
    """The same tensor, of a rank that no runtime can infer, once the vector [0] is computed."""
    if op.has("Unsqueeze", "axes"):
        return op.Expand(x, op.filled(zero, 1))
    return op.squeeze(op.Unsqueeze(x, zero), [0])


def _veiled(op: Builder, x: ir.Value, keeps_rank: bool) -> ir.Value:
    counted = x
    if op.type_of(x) in (ir.DataType.FLOAT16, ir.DataType.BFLOAT16):  # ONNX Runtime's Size takes neither.
        counted = op.Cast(op.slice(op.flat(x), 0, 0), to=ir.DataType.FLOAT)
    zero = op.Cast(op.Less(op.Size(counted), [0]), to=ir.DataType.INT64)
    return op.Slice(x, zero, [OPEN_END]) if keeps_rank and rank_of(x) else passed_on(op, x, zero)


def veil_inputs(
    op: Builder, nodes: Iterable[ir.Node], values: Iterable[ir.Value], keeps_rank: bool = False
) -> list[ir.Value]:
    """Have the nodes read these values through veils. Each veil is declared with what is inferred of its value.

    `keeps_rank` is for runtimes that need every rank. It copies the elements, as does any veil before opset 13.
    """
    veils: dict[ir.Value | None, ir.Value] = {}
    for value in dict.fromkeys(values):
        veil = veils[value] = _veiled(op, value, keeps_rank)
        veil.type, veil.shape = value.type, value.shape
    for node in nodes if veils else ():
        set_inputs(node, [veils.get(value, value) for value in node.inputs])
    return list(veils.values())
