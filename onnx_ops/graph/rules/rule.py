"""The form that every rewrite rule has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import onnx_ir as ir

from onnx_ops.graph.editing import Builder

Outputs = Sequence[ir.Value | None]


@dataclass(frozen=True)
class Rule:
    """`rewrite(op, node, opset)` is tried on each standard node whose type is in `roots`.

    It returns a value for each of the node's outputs, or None if the node is unrelated to the rule. For a
    near miss it raises UnprovenError, whose reason is reported.
    """

    makes: str
    roots: tuple[str, ...]
    rewrite: Callable[[Builder, ir.Node, int], Outputs | None]
