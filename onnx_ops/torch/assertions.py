"""Keeps a program's assertions on data, which the stock exporter removes."""

from typing import Any

import onnx_ir as ir
import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from onnx_ops.graph.building.builder import BOOL, INT64, Builder
from onnx_ops.graph.editing.names import Names
from onnx_ops.graph.editing.walking import scopes
from onnx_ops.torch.checking import check_at_an_output
from onnx_ops.torch.translations.registry import OPSET

aten = torch.ops.aten
_ASSERTIONS = (aten._assert_async.default, aten._assert_async.msg, aten._assert_scalar.default)
_CAUSE_KEY = "onnx_ops.cause"  # Marks, in its `meta`, a value that must be true, and holds the error message.


def asserted(flag: Any, cause: str) -> None:
    """Stand in for an assertion in the program, as a call that the exporter translates instead of removing it."""
    if not flag:
        raise RuntimeError(cause)


def translate_assertion(op: Builder, flag: ir.Value, cause: str) -> ir.Value:
    holds = op.Identity(op.cast(op.Reshape(flag, op.constant([], INT64)) if flag.shape else flag, BOOL))
    holds.meta[_CAUSE_KEY] = cause
    return holds


def _depends_on_data(flag: Any) -> bool:
    example = flag.meta["val"] if isinstance(flag, fx.Node) else flag
    return isinstance(example, torch.Tensor) or bool(free_unbacked_symbols(example))


def keep_assertions(graph: fx.Graph) -> None:
    """Replace each assertion on data by `asserted`, before translating. Those on lengths are left to the guards."""
    for node in graph.nodes:
        if node.target in _ASSERTIONS and _depends_on_data(node.args[0]):
            cause = ": ".join(["an assertion failed", *map(str, node.args[1:])])
            node.target, node.args, node.meta["val"] = asserted, (node.args[0], cause), None


def check_assertions(model: ir.Model) -> None:
    """Make an output depend on each translated assertion. This must run before unused nodes are removed."""
    names = Names(model)
    for graph in scopes(model):
        values = (value for node in graph for value in node.outputs)
        conditions = [(value, value.meta[_CAUSE_KEY]) for value in values if _CAUSE_KEY in value.meta]
        check_at_an_output(Builder(OPSET), graph, conditions, names)
