"""Turns a traced function, a SavedModel's signature or a GraphDef into a graph without variables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import tensorflow as tf
from tf2onnx import tf_loader

from onnx_ops.frameworks.steps import STEPS
from onnx_ops.tensorflow.loading.frozen import Frozen
from onnx_ops.tensorflow.loading.graph_defs import add_placeholder, inlined, node_of, redirect
from onnx_ops.tensorflow.loading.naming import input_renames, output_renames, without_clashes
from onnx_ops.tensorflow.loading.parsers import start_after_parsers
from onnx_ops.tensorflow.loading.shapes import import_graph
from onnx_ops.tensorflow.loading.signatures import Signature
from onnx_ops.tensorflow.loading.state import drop_or_refuse_writes
from onnx_ops.tensorflow.loading.tables import live_tables, start_with_tables, tables_behind
from onnx_ops.tensorflow.loading.variables import replace_variables
from onnx_ops.tensorflow.loading.weights import set_weights_aside

Names = Sequence[str] | None


def _check_names(graph_def: Any, tensors: Sequence[str]) -> None:
    nodes = {node.name for node in graph_def.node}
    for name in tensors:
        node, colon, index = name.rpartition(":")
        if not colon or not index.isdecimal() or node not in nodes:
            raise ValueError(f"the graph has no tensor '{name}'" + (f"; write '{name}:0'" if name in nodes else ""))


def _feed_at(graph_def: Any, inputs: Sequence[str]) -> dict[str, str]:
    """Give each input a Placeholder, so that nothing is folded across it. Return the names that changed."""
    nodes = {node.name: node for node in graph_def.node}
    for node in nodes.values():
        if node.op == "PlaceholderWithDefault" and f"{node.name}:0" not in inputs:
            node.op, node.attr["T"].type = "Identity", node.attr["dtype"].type
            del node.attr["dtype"], node.attr["shape"]
        elif node.op == "PlaceholderWithDefault" and nodes[node_of(node.input[0])].op != "Const":
            node.op, node.input[:] = "Placeholder", []  # In ONNX only a constant can be a default.
    inner = [name for name in inputs if not nodes[node_of(name)].op.startswith("Placeholder")]
    if not inner:
        return {}
    graph = import_graph(graph_def)
    moved = {name: add_placeholder(graph_def, graph.get_tensor_by_name(name)) for name in inner}
    redirect(graph_def, moved)
    return moved


def _optimized(frozen: Frozen, parsed_inputs: bool) -> Frozen:
    """Prune and optimize a graph whose weights are set aside. This changes its `graph_def`."""
    STEPS.debug("simplifying the graph")
    moved = _feed_at(frozen.graph_def, frozen.inputs)
    renames = {**frozen.renames, **{new: frozen.renames.get(old, old) for old, new in moved.items()}}
    inputs, outputs = ([moved.get(name, name) for name in names] for names in (frozen.inputs, frozen.outputs))
    drop_or_refuse_writes(frozen.graph_def, outputs)
    frozen = Frozen(inlined(frozen.graph_def, [*inputs, *outputs]), inputs, outputs, renames, frozen.weights)
    frozen = start_after_parsers(frozen) if parsed_inputs else frozen
    with tf.device("/cpu:0"), tf.Graph().as_default():
        return replace(frozen, graph_def=tf_loader.tf_optimize(frozen.inputs, frozen.outputs, frozen.graph_def))


def freeze_function(
    concrete: Any, parsed_inputs: bool, input_names: Names = None, output_names: Names = None
) -> Frozen:
    """Freeze a concrete function. Whatever it captures becomes a constant or a table, never an input."""
    captured = {tensor.name for tensor in concrete.graph.internal_captures}
    inputs = [tensor.name for tensor in concrete.inputs if tensor.name not in captured]
    outputs = [tensor.name for tensor in concrete.outputs if tensor.dtype != tf.resource]
    renames = {} if input_names else input_renames(concrete, inputs)
    renames |= {} if output_names else output_renames(concrete, outputs)
    inputs, outputs = list(input_names or inputs), list(output_names or outputs)
    if not outputs:
        raise ValueError("the function returns no tensor")
    with tf.device("/cpu:0"):
        # Unlike TensorFlow's own freezing, this imports no copy of the weights, and has no limit of 2 GB.
        graph_def, weights = set_weights_aside(tf_loader.convert_variables_to_constants_large_model(concrete), inputs)
    _check_names(graph_def, [*inputs, *outputs])
    graph_def = tf_loader.fix_freezing_errors_part2(graph_def)
    frozen = _optimized(Frozen(graph_def, inputs, outputs, without_clashes(renames), weights), parsed_inputs)
    captures = {inner.op.name: outer for outer, inner in concrete.graph.captures}
    return replace(frozen, tables=live_tables(frozen.graph_def, captures, None))


def ports_of_signature(signature: Signature, input_names: Names = None, output_names: Names = None) -> Frozen:
    """Return the signature's graph with its calls inlined, but still with its variables."""
    inputs, outputs = list(input_names or signature.inputs), list(output_names or signature.outputs)
    if not outputs:
        raise ValueError("the signature has no output")
    _check_names(signature.graph_def, [*inputs, *outputs])
    renames = {**({} if input_names else signature.inputs), **({} if output_names else signature.outputs)}
    return Frozen(inlined(signature.graph_def, [*inputs, *outputs]), inputs, outputs, without_clashes(renames))


def freeze_signature(signature: Signature, parsed_inputs: bool, input_names: Names, output_names: Names) -> Frozen:
    ports = ports_of_signature(signature, input_names, output_names)
    graph_def, variables = replace_variables(signature, ports.graph_def)
    graph_def, constants = set_weights_aside(tf_loader.fix_freezing_errors_part2(graph_def), ports.inputs)
    frozen = _optimized(replace(ports, graph_def=graph_def, weights=variables | constants), parsed_inputs)
    return replace(frozen, tables=live_tables(frozen.graph_def, signature.captures, signature.session))


def freeze_graph(
    graph_def: Any, parsed_inputs: bool, inputs: list[str], outputs: list[str], renames: Mapping[str, str]
) -> Frozen:
    _check_names(graph_def, [*inputs, *outputs])
    light, weights = set_weights_aside(graph_def, inputs)
    try:
        frozen = _optimized(Frozen(light, inputs, outputs, renames, weights), parsed_inputs)
        session, handles = start_with_tables(light, frozen.graph_def, weights)
        return replace(frozen, tables=tables_behind(handles, session))
    except tf.errors.OpError as error:
        raise ValueError(f"TensorFlow cannot load the graph: {error.message}") from error
