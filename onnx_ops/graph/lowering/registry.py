"""The table of lowerings, which each of their modules adds to."""

from collections.abc import Callable, Sequence

import onnx_ir as ir

from onnx_ops.graph.building.builder import Builder


class InexpressibleError(Exception):
    """Standard ops can't do what this node does. The message says why."""


# Given a builder, a node and the node's type, T, it returns a value for each output, or None for one that is unread.
Lowering = Callable[[Builder, ir.Node, ir.DataType], Sequence[ir.Value | None]]
LOWERINGS: dict[str, Lowering] = {}


def lowers(op_type: str) -> Callable[[Lowering], Lowering]:
    """Mark a function as the lowering of one of our ops. `lower` refuses an op that has none."""
    return lambda lowering: LOWERINGS.setdefault(op_type, lowering)
