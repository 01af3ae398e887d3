"""`parsed_inputs`: makes inputs of the features that a graph parses from tf.Examples."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf

from onnx_ops.tensorflow.loading.frozen import Frozen
from onnx_ops.tensorflow.loading.graph_defs import (
    add_placeholder,
    ancestors,
    called_nodes,
    describe,
    node_of,
    redirect,
    tensor_of,
)
from onnx_ops.tensorflow.loading.naming import SPARSE_PARTS, without_clashes
from onnx_ops.tensorflow.loading.shapes import import_graph

PARSERS = ("ParseExample", "ParseExampleV2", "ParseSingleExample")
_READS_THE_SHAPE = ("Shape", "Size")


@dataclass(frozen=True)
class _Feature:
    """`parts` maps the name of each of its inputs to the parser's output. `default` is that of a dense feature."""

    key: str
    parts: dict[str, Any]
    serialized: Any
    default: Any = None


def _source(tensor: Any) -> Any:
    while tensor.op.type == "Identity":
        tensor = tensor.op.inputs[0]
    return tensor


def _keys(parser: Any) -> tuple[list[str], ...]:
    """Return the keys of a parser's sparse, dense and ragged features."""
    groups: list[Any]
    if parser.type == "ParseSingleExample":
        groups = [parser.get_attr("sparse_keys"), parser.get_attr("dense_keys"), []]
    elif parser.type == "ParseExampleV2":
        groups = [tf.get_static_value(_source(each)) for each in parser.inputs[2:5]]
    else:
        sparse, dense = parser.get_attr("Nsparse"), parser.get_attr("Ndense")
        keys = [tf.get_static_value(_source(each)) for each in parser.inputs[2 : 2 + sparse + dense]]
        groups = [keys[:sparse], keys[sparse:], []]
    if any(group is None or any(key is None for key in group) for group in groups):
        raise ValueError(f"cannot convert {describe(parser.type, parser.name)}: its features' keys must be constant")
    return tuple([np.asarray(key, object).item().decode() for key in group] for group in groups)


def _features(parser: Any) -> Iterator[_Feature]:
    (sparse, dense, ragged), outputs = _keys(parser), iter(parser.outputs)
    serialized, defaults = _source(parser.inputs[0]), list(parser.inputs)[len(parser.inputs) - len(dense) :]

    def composite(keys: Sequence[str], parts: Sequence[str]) -> Iterator[_Feature]:
        tensors = {(part, key): next(outputs) for part in parts for key in keys}
        return (_Feature(key, {f"{key}_{part}": tensors[part, key] for part in parts}, serialized) for key in keys)

    yield from composite(sparse, SPARSE_PARTS)
    for key, default in zip(dense, defaults, strict=True):
        value = tf.get_static_value(_source(default))
        yield _Feature(key, {key: next(outputs)}, serialized, default.name if value is None else repr(value.tolist()))
    yield from composite(ragged, ("values", "row_splits"))


def _sources(graph_def: Any) -> dict[str, list[str]]:
    """Map each node's name to the tensors that its result depends on. A parser gets none.

    Of the control edges, only those from a pivot count. In TensorFlow 1 they put a constant into its branch.
    """
    switches = {node.name for node in graph_def.node if node.op == "Switch"}
    pivots = {node.name for node in graph_def.node if node.op == "Identity" and node_of(node.input[0]) in switches}
    return {
        node.name: [
            tensor_of(each.removeprefix("^"))
            for each in (() if node.op in PARSERS else node.input)
            if not each.startswith("^") or node_of(each) in pivots
        ]
        for node in graph_def.node
    }


def _tensors_read(sources: Mapping[str, list[str]], outputs: Sequence[str]) -> set[str]:
    read, waiting = set(), list(outputs)
    while waiting:
        if (tensor := waiting.pop()) not in read:
            read.add(tensor)
            waiting += sources[node_of(tensor)]
    return read


def _drop(graph_def: Any, names: Sequence[str]) -> None:
    """Remove the nodes, and whatever still depends on them, such as an assertion about a label that is no input."""
    readers = defaultdict(list)
    for name, tensors in _sources(graph_def).items():
        for tensor in tensors:
            readers[node_of(tensor)].append(name)
    dropped, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in dropped:
            dropped.add(name)
            waiting += readers[name]
    for node in graph_def.node:
        if node.name in dropped:  # It stays as a NoOp, since it may stand between an output and another assertion.
            node.op, node.input[:] = "NoOp", [each for each in node.input if each.startswith("^")]
            node.attr.clear()


def _batch_of(feature: _Feature, inputs: dict[str, Any]) -> Any:
    """Return the number of examples, from a feature's inputs."""
    if f"{feature.key}_dense_shape" in feature.parts:
        return inputs[f"{feature.key}_dense_shape"][0]
    if f"{feature.key}_row_splits" in feature.parts:
        return tf.size(inputs[f"{feature.key}_row_splits"], tf.int64) - 1
    return tf.shape(inputs[feature.key], tf.int64)[0]


def _count_examples_by(graph_def: Any, feature: _Feature, placeholders: dict[str, str]) -> None:
    """Where the graph counts the serialized examples, have it count the feature's rows."""
    graph = import_graph(graph_def)
    counters = {
        each.name
        for each in graph.get_operations()
        if each.type in _READS_THE_SHAPE and _source(each.inputs[0]).name == feature.serialized.name
    }
    if not counters or feature.serialized.shape.rank != 1:
        return
    known = len(graph.get_operations())
    with graph.as_default():
        inputs = {name: graph.get_tensor_by_name(placeholders[name]) for name in feature.parts}
        stand_in = tf.zeros([_batch_of(feature, inputs)], tf.string)
    graph_def.node.extend(each.node_def for each in graph.get_operations()[known:])
    for node in graph_def.node:
        if node.name in counters:
            node.input[0] = stand_in.name


def _refuse_ambiguous(features: Sequence[_Feature], other_inputs: Sequence[str]) -> None:
    meanings: dict[str, object] = dict.fromkeys(other_inputs)
    for feature in features:
        for name, tensor in feature.parts.items():
            meaning = feature.key, feature.serialized.name, feature.default, tensor.dtype, str(tensor.shape)
            if meanings.setdefault(name, meaning) != meaning:
                raise ValueError(f"parsed_inputs would give the name {name!r} to two inputs that differ")


def start_after_parsers(frozen: Frozen) -> Frozen:
    """Return a graph whose inputs are the features that an output needs. The functions must have been inlined."""
    graph_def, graph = frozen.graph_def, import_graph(frozen.graph_def)
    for node in called_nodes(graph_def, ancestors(graph_def, frozen.outputs, through_control=False).values()):
        if node.op in PARSERS:
            reason = "parsed_inputs can't start after a parser that is in a loop or a branch"
            raise ValueError(f"cannot convert {describe(node.op, node.name, reason)}")
    parsers = [each for each in graph.get_operations() if each.type in PARSERS]
    read = _tensors_read(_sources(graph_def), frozen.outputs)
    every = sorted((feature for parser in parsers for feature in _features(parser)), key=lambda each: each.key)
    needed = [feature for feature in every if any(tensor.name in read for tensor in feature.parts.values())]
    parsed = set(ancestors(graph_def, [parser.name for parser in parsers], through_control=False))
    _refuse_ambiguous(needed, [frozen.renames.get(name, name) for name in frozen.inputs if node_of(name) not in parsed])
    placeholders: dict[str, str] = {}
    moved = {}
    for name, tensor in (part for feature in needed for part in feature.parts.items()):
        placeholders[name] = moved[tensor.name] = placeholders.get(name) or add_placeholder(graph_def, tensor)
    redirect(graph_def, moved)
    for feature in {each.serialized.name: each for each in reversed(needed)}.values():
        _count_examples_by(graph_def, feature, placeholders)
    outputs = {name: _output_for(graph_def, graph, name, moved) for name in frozen.outputs}
    read = _tensors_read(_sources(graph_def), list(outputs.values()))
    others = [name for name in frozen.inputs if node_of(name) not in parsed or name in read]
    _drop(graph_def, [*(each.name for each in parsers), *map(node_of, set(frozen.inputs).difference(others))])
    renames = {tensor: name for name, tensor in placeholders.items()}
    renames |= {name: frozen.renames[name] for name in others if name in frozen.renames}
    renames |= {new: frozen.renames.get(old, old) for old, new in outputs.items()}
    inputs = [*placeholders.values(), *others]
    return replace(frozen, inputs=inputs, outputs=list(outputs.values()), renames=without_clashes(renames))


def _output_for(graph_def: Any, graph: Any, output: str, moved: dict[str, str]) -> str:
    """Return the output or, if it is itself a feature, a copy of that input."""
    if output not in moved:
        return output
    node = graph_def.node.add(name=output.replace(":", "/copy_"), op="Identity", input=[moved[output]])
    node.attr["T"].type = graph.get_tensor_by_name(output).dtype.as_datatype_enum
    return f"{node.name}:0"
