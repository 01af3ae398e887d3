"""Hides from a runtime what it believes of a tensor's shape.

ONNX Runtime checks few of the shapes that a model declares, but acts on them all: it folds Shape nodes by them, and
gives one buffer to tensors whose lengths have the same names. A *veil* is a few nodes that pass a tensor on unchanged,
and through which no shape can be inferred. They are steered by a 0 that comes from Size, which the runtime folds only
for a constant.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import fixed_integers, made_by, rank_of
from onnx_ops.graph.editing.links import set_inputs

if TYPE_CHECKING:
    from onnx_ops.graph.building.builder import Builder

_TO_THE_END = 2**63 - 1


def passed_on(op: "Builder", x: ir.Value, zero: ir.Value) -> ir.Value:
    """The same tensor, of a rank that no runtime can infer, once the vector [0] is computed."""
    if op.has("Unsqueeze", "axes"):
        return op.Expand(x, op.filled(zero, 1))
    return op.squeeze(op.Unsqueeze(x, zero), [0])


def _veiled(op: "Builder", x: ir.Value, keeps_rank: bool) -> ir.Value:
    counted = x
    if op.type_of(x) in (ir.DataType.FLOAT16, ir.DataType.BFLOAT16):  # ONNX Runtime's Size takes neither.
        counted = op.Cast(op.slice(op.flat(x), 0, 0), to=ir.DataType.FLOAT)
    zero = op.Cast(op.Less(op.Size(counted), [0]), to=ir.DataType.INT64)
    return op.Slice(x, zero, [_TO_THE_END]) if keeps_rank and rank_of(x) else passed_on(op, x, zero)


def veil_inputs(
    op: "Builder", nodes: Iterable[ir.Node], values: Iterable[ir.Value], keeps_rank: bool = False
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


def _is_hidden_zero(value: ir.Value | None) -> bool:
    cast = made_by(value, "Cast")
    less = made_by(cast.inputs[0], "Less") if cast and cast.inputs else None
    if less is None or len(less.inputs) != 2 or less.inputs[1] is None or rank_of(less.inputs[1]) != 1:
        return False
    return made_by(less.inputs[0], "Size") is not None and fixed_integers(less.inputs[1]) == [0]


def veil_behind(value: ir.Value) -> ir.Value | None:
    """If the value is the result of a veil: the value that it passes on."""
    if (node := made_by(value, "Slice", "Expand", "Squeeze")) is None:
        return None
    match node.op_type, node.inputs:
        case "Slice", (x, start, end):
            return x if _is_hidden_zero(start) and fixed_integers(end) == [_TO_THE_END] else None
        case "Expand", (x, shape) if filling := made_by(shape, "ConstantOfShape"):
            return x if len(filling.inputs) == 1 and _is_hidden_zero(filling.inputs[0]) else None
        case "Squeeze", (wider, axes) if (first := made_by(wider, "Unsqueeze")) and len(first.inputs) == 2:
            return first.inputs[0] if _is_hidden_zero(first.inputs[1]) and fixed_integers(axes) == [0] else None
    return None
