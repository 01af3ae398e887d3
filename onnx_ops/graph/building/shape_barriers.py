"""Hides from a runtime what it believes of a tensor's shape.

ONNX Runtime checks few of the shapes that a model declares, but acts on them all: it folds Shape nodes by them, and
gives one buffer to tensors whose lengths have the same names. A *shape barrier* is a few nodes that pass a tensor on
unchanged, and through which no shape can be inferred. They take as an axis, a rank or a start a 0 that comes from Size,
which the runtime folds only for a constant. `analysis/barriers.py` recognises them.
"""

from collections.abc import Iterable

import onnx_ir as ir

from onnx_ops.graph.analysis.barriers import OPEN_END
from onnx_ops.graph.analysis.facts import rank_of
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.editing.links import set_inputs


def with_hidden_rank(op: Builder, x: ir.Value, zero: ir.Value) -> ir.Value:
    """Return `x` with a rank that no runtime can infer. The result waits for `zero`, a computed vector [0]."""
    if op.has("Unsqueeze", "axes"):
        return op.Expand(x, op.filled(zero, 1))
    return op.squeeze(op.Unsqueeze(x, zero), [0])


def _barrier(op: Builder, x: ir.Value, keeps_rank: bool) -> ir.Value:
    counted = x
    if op.type_of(x) in (ir.DataType.FLOAT16, ir.DataType.BFLOAT16):  # ONNX Runtime's Size takes neither.
        counted = op.Cast(op.slice(op.flat(x), 0, 0), to=ir.DataType.FLOAT)
    zero = op.Cast(op.Less(op.Size(counted), [0]), to=ir.DataType.INT64)
    return op.Slice(x, zero, [OPEN_END]) if keeps_rank and rank_of(x) else with_hidden_rank(op, x, zero)


def insert_barriers(
    op: Builder, nodes: Iterable[ir.Node], values: Iterable[ir.Value], keeps_rank: bool = False
) -> list[ir.Value]:
    """Have the nodes read these values through shape barriers, and return the barriers' outputs.

    Each output is declared with what is inferred of its value. `keeps_rank` is for runtimes that need every rank. Such
    a barrier copies the elements, as does any before opset 13.
    """
    barriers: dict[ir.Value | None, ir.Value] = {}
    for value in dict.fromkeys(values):
        barrier = barriers[value] = _barrier(op, value, keeps_rank)
        barrier.type, barrier.shape = value.type, value.shape
    for node in nodes if barriers else ():
        set_inputs(node, [barriers.get(value, value) for value in node.inputs])
    return list(barriers.values())
