"""Runs tf2onnx's handler for each node, and marks the nodes that it fails on.

tf2onnx itself only logs a failure and goes on, leaving a node that may pass for the ONNX op of the same name.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any
from unittest import mock

import tensorflow as tf
from tf2onnx import constants, handler, utils

from onnx_ops.tensorflow.adapter.markers import mark_failure
from onnx_ops.tensorflow.loading.tables import Table

# For each op, the handler (a function of a graph and a node) and its keyword arguments.
Handlers = Mapping[str, tuple[Callable[..., Any], Mapping[str, Any]]]


class _Vocabularies(dict[bytes, Any]):
    """Exports a table on demand, in the form that tf2onnx's handler of WordpieceTokenizeWithOffsets expects."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self._tables = {table.node_name.encode(): table for table in tables}

    def __missing__(self, name: bytes) -> Any:
        return self._tables[name].export(tf.string, tf.int64)


def _call_custom(graph: Any, node: Any, *, function: Callable[..., Any], args: Sequence[Any], **_: Any) -> None:
    function(graph, node, node.name, args)


def handlers_for(opset: int, extra_opset: Sequence[Any] | None, custom: Mapping[str, Any]) -> Handlers:
    """Return tf2onnx's handlers for the opset, overridden by the caller's.

    Each entry of `custom` is a function and a list. The list has the ONNX op's name, if any, and then the arguments.
    """
    own = {
        op_type: (_call_custom, {"function": function, "onnx_op": next(iter(args), None), "args": args[1:]})
        for op_type, (function, args) in custom.items()
    }
    return {**handler.tf_op.create_mapping(opset, extra_opset), **own}


def _why_unhandled(op_type: str) -> str | None:
    by_opset = handler.tf_op.get_opsets()[constants.ONNX_DOMAIN]
    least = next((opset for opset, handlers in enumerate(by_opset) if op_type in handlers), None)
    return None if least is None else f"it needs opset {least} or later"


def _name_within(scope: str, make_name: Callable[[str], str], stem: str) -> str:
    """Prefix a new node's name with the TensorFlow node's, so that a run-time error can be traced to its source."""
    return make_name(stem if stem.startswith(scope) else f"{scope}/{stem}")


def _convert(graph: Any, node: Any, handlers: Handlers, vocabularies: _Vocabularies) -> None:
    op_type, inputs, outputs = node.type, list(node.input), list(node.output)
    if op_type not in handlers:
        mark_failure(node, op_type, _why_unhandled(op_type))
        return
    function, arguments = handlers[op_type]
    node.type = arguments.get("onnx_op") or op_type
    forms = {"dtypes": node.output_dtypes, "shapes": node.output_shapes}
    try:
        with mock.patch.object(utils, "make_name", partial(_name_within, node.name, utils.make_name)):
            function(graph, node, **{**arguments, "tf_op": op_type}, initialized_tables=vocabularies)
    except MemoryError:
        raise
    except Exception as error:  # tf2onnx's exceptions have no narrower base.
        # The handler may have removed the node, or left it half replaced.
        for remnant in {graph.get_node_by_output_in_current_graph(name) for name in outputs} - {None}:
            graph.remove_node(remnant.name)
        name = None if graph.get_node_by_name(node.name) else node.name
        present = [each for each in inputs if graph.get_node_by_output(each)]
        failed = graph.make_node("Identity", present, outputs=outputs, name=name, **forms)
        mark_failure(failed, op_type, str(error).removeprefix("make_sure failure: "))
    node.skip_conversion = True


def convert_nodes(graph: Any, handlers: Handlers, tables: Sequence[Table]) -> None:
    """Convert the nodes of the graph and of its subgraphs, in place."""
    vocabularies = _Vocabularies(tables)
    graph.topological_sort(graph.get_nodes())
    for node in list(graph.get_nodes()):
        if node.graph is not None and not node.need_skip():
            for body in (node.get_body_graphs() or {}).values():
                convert_nodes(body, handlers, tables)
            _convert(graph, node, handlers, vocabularies)
    graph.topological_sort(graph.get_nodes())
