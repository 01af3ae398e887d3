"""Changes the links between nodes and values, in time that doesn't depend on the rest of the graph.

This is the one file that uses onnx-ir's private fields. onnx-ir's public methods copy all of a value's readers, a
node's inputs or a graph's outputs for each link they touch, which makes many edits quadratic.
"""

from collections.abc import Iterable

import onnx_ir as ir


def is_read(value: ir.Value) -> bool:
    return bool(value._uses) or value.is_graph_output()


def few_readers(value: ir.Value) -> list[ir.Node]:
    """Return the value's readers, or none if there are more than four."""
    return [use.node for use in value._uses] if len(value._uses) <= 4 else []


def set_inputs(node: ir.Node, inputs: Iterable[ir.Value | None]) -> None:
    for index, value in enumerate(node.inputs):
        if value is not None:
            value._remove_usage(node, index)
    node._inputs = tuple(inputs)
    for index, value in enumerate(node.inputs):
        if value is not None:
            value._add_usage(node, index)


def set_outputs(node: ir.Node, outputs: Iterable[ir.Value]) -> None:
    """Make the node the producer of these values, which keep their names and their readers."""
    node._outputs = tuple(outputs)
    for index, value in enumerate(node.outputs):
        value._producer, value._index = node, index
