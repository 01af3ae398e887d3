"""Turns a traced function or a GraphDef into a graph without variables, and names its inputs and outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import tensorflow as tf
from tensorflow.python.eager.wrap_function import WrappedFunction
from tf2onnx import tf_loader

from onnx_ops.arrays.operands import Array
from onnx_ops.tensorflow.loading.graph_defs import ancestors, node_of
from onnx_ops.tensorflow.loading.shapes import import_graph
from onnx_ops.tensorflow.loading.state import drop_or_refuse_writes
from onnx_ops.tensorflow.loading.tables import Table, tables_of_function, tables_of_graph
from onnx_ops.tensorflow.loading.weights import set_weights_aside


@dataclass(frozen=True)
class Frozen:
    """A graph without variables.

    `inputs` and `outputs` are TensorFlow's names of tensors. `renames` maps some of them to their names in ONNX.
    """

    graph_def: Any
    inputs: list[str]
    outputs: list[str]
    renames: Mapping[str, str]
    weights: Mapping[str, Array] = field(default_factory=dict)  # The graph has a Placeholder for each.
    tables: Sequence[Table] = ()

    @property
    def inputs_of_unknown_rank(self) -> list[str]:
        nodes = {node.name: node.attr for node in self.graph_def.node}
        attributes = {name: nodes[node_of(name)] for name in self.inputs}
        return [name for name, each in attributes.items() if "shape" not in each or each["shape"].shape.unknown_rank]


def _components(value: Any) -> list[Any]:
    """Flatten a value into its plain tensors. A ragged or sparse tensor gives several, and a Python value none."""
    return [each for each in tf.nest.flatten(value, True) if isinstance(each, tf.TensorSpec | tf.Tensor)]


def _input_renames(concrete: Any, inputs: Sequence[str]) -> dict[str, str]:
    specs = _components(concrete.structured_input_signature)
    if keywords := getattr(concrete, "_arg_keywords", None) if isinstance(concrete, WrappedFunction) else None:
        # A signature of TensorFlow 1 lists a sparse input's parts in another order than its keywords.
        return dict(zip(inputs, keywords, strict=False))
    return {tensor: spec.name for tensor, spec in zip(inputs, specs, strict=False) if spec.name}


def _output_renames(concrete: Any, outputs: Sequence[str]) -> dict[str, str]:
    results = concrete.structured_outputs
    if not isinstance(results, Mapping):
        return {}
    counts = {key: len(_components(results[key])) for key in sorted(results)}
    names = [f"{key}{f'_{index}' * (count > 1)}" for key, count in counts.items() for index in range(count)]
    return dict(zip(outputs, names, strict=False))


def _without_clashes(renames: Mapping[str, str]) -> dict[str, str]:
    """Add a suffix to each repeated name. TensorFlow lets an output have the name of an input, and ONNX doesn't."""
    wanted, taken, distinct = set(renames.values()), set(), {}
    for tensor, name in renames.items():
        candidate, number = name, 0
        while candidate in taken or (number and candidate in wanted):
            number += 1
            candidate = f"{name}_{number}"
        taken.add(candidate)
        distinct[tensor] = candidate
    return distinct


def _check_names(nodes: set[str], tensors: Sequence[str]) -> None:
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
    graph, moved = import_graph(graph_def), {}
    for name in inner:
        tensor, placeholder = graph.get_tensor_by_name(name), name.replace(":", "/fed_")
        attributes = graph_def.node.add(name=placeholder, op="Placeholder").attr
        attributes["dtype"].type = tensor.dtype.base_dtype.as_datatype_enum
        attributes["shape"].shape.CopyFrom(tensor.shape.as_proto())
        moved[name] = f"{placeholder}:0"
    for node in nodes.values():
        node.input[:] = [moved.get(each if ":" in each else f"{each}:0", each) for each in node.input]
    return moved


def _prune_and_optimize(graph_def: Any, inputs: list[str], outputs: list[str], renames: Mapping[str, str]) -> Frozen:
    """Prune and optimize a graph whose weights are set aside. This changes `graph_def`; the result has no tables."""
    moved = _feed_at(graph_def, inputs)
    renames = {**renames, **{new: renames.get(old, old) for old, new in moved.items()}}
    inputs, outputs = ([moved.get(name, name) for name in names] for names in (inputs, outputs))
    drop_or_refuse_writes(graph_def, outputs)
    running = ancestors(graph_def, [*inputs, *outputs], through_control=True)
    pruned = tf.compat.v1.GraphDef(library=graph_def.library, versions=graph_def.versions)
    pruned.node.extend(node for node in graph_def.node if node.name in running)
    for node in pruned.node:
        node.device = ""
        node.attr.pop("_class", None)  # It may name a node that is gone.
        node.attr.pop("_lower_using_switch_merge", None)  # Branches and loops stay whole.
    for each in (*pruned.node, *pruned.library.function):
        for name in ("_XlaMustCompile", "_noinline"):  # A call with `jit_compile` is inlined like any other.
            each.attr.pop(name, None)
    with tf.Graph().as_default():
        return Frozen(tf_loader.tf_optimize(inputs, outputs, pruned), inputs, outputs, renames)


def freeze_function(
    concrete: Any, input_names: Sequence[str] | None = None, output_names: Sequence[str] | None = None
) -> Frozen:
    """Freeze a concrete function. Whatever it captures becomes a constant or a table, never an input."""
    captured = {tensor.name for tensor in concrete.graph.internal_captures}
    inputs = [tensor.name for tensor in concrete.inputs if tensor.name not in captured]
    outputs = [tensor.name for tensor in concrete.outputs if tensor.dtype != tf.resource]
    renames = {} if input_names else _input_renames(concrete, inputs)
    renames |= {} if output_names else _output_renames(concrete, outputs)
    inputs, outputs = list(input_names or inputs), list(output_names or outputs)
    if not outputs:
        raise ValueError("the function returns no tensor")
    with tf.device("/cpu:0"):
        # Unlike TensorFlow's own freezing, this imports no copy of the weights, and has no limit of 2 GB.
        graph_def, weights = set_weights_aside(tf_loader.convert_variables_to_constants_large_model(concrete), inputs)
        _check_names({node.name for node in graph_def.node}, [*inputs, *outputs])
        frozen = _prune_and_optimize(
            tf_loader.fix_freezing_errors_part2(graph_def), inputs, outputs, _without_clashes(renames)
        )
        return replace(frozen, weights=weights, tables=tables_of_function(concrete, frozen.graph_def))


def freeze_graph(graph_def: Any, inputs: list[str], outputs: list[str], renames: Mapping[str, str]) -> Frozen:
    _check_names({node.name for node in graph_def.node}, [*inputs, *outputs])
    light, weights = set_weights_aside(graph_def, inputs)
    try:
        with tf.device("/cpu:0"):
            frozen = _prune_and_optimize(light, inputs, outputs, renames)
        return replace(frozen, weights=weights, tables=tables_of_graph(light, frozen.graph_def, weights))
    except tf.errors.OpError as error:
        raise ValueError(f"TensorFlow cannot load the graph: {error.message}") from error
