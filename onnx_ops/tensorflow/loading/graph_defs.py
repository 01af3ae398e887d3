"""Helpers that walk and edit a GraphDef, and describe its nodes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.grappler import tf_optimizer

CALLS = ("PartitionedCall", "StatefulPartitionedCall")


def node_of(reference: str) -> str:
    """Return the node's name from an input reference: "x", "x:1", or "^x" for a control edge."""
    return reference.removeprefix("^").partition(":")[0]


def tensor_of(reference: str) -> str:
    """Return the tensor's name from an input reference, in which "x" stands for "x:0"."""
    return reference if ":" in reference else f"{reference}:0"


def ancestors(graph_def: Any, tensors: Iterable[str], *, through_control: bool) -> dict[str, Any]:
    """Return, by name, the nodes that must run to compute the tensors."""
    nodes = {node.name: node for node in graph_def.node}
    found: dict[str, Any] = {}
    waiting = list(tensors)
    while waiting:
        if (name := node_of(waiting.pop())) in nodes and name not in found:
            found[name] = nodes[name]
            waiting += (each for each in nodes[name].input if through_control or not each.startswith("^"))
    return found


def called_nodes(graph_def: Any, callers: Iterable[Any]) -> Iterator[Any]:
    """Yield the nodes of each function that the callers call, directly or not."""
    functions = {function.signature.name: function for function in graph_def.library.function}
    waiting = list(callers)
    while waiting:
        node = waiting.pop()
        named = (each.name for value in node.attr.values() for each in (value.func, *value.list.func))
        for name in (node.op, *named):
            if function := functions.pop(name, None):
                waiting += function.node_def
                yield from function.node_def


def pruned(graph_def: Any, ends: Iterable[str]) -> Any:
    """Return a copy that has only the nodes that must run for these tensors or nodes, and names no device."""
    running = ancestors(graph_def, ends, through_control=True)
    result = tf.compat.v1.GraphDef(library=graph_def.library, versions=graph_def.versions)
    result.node.extend(node for node in graph_def.node if node.name in running)
    for node in result.node:
        node.device = ""
        node.attr.pop("_class", None)  # It may name a node that is gone.
    return result


def inlined(graph_def: Any, ends: Sequence[str]) -> Any:
    """Return the pruned graph with its calls inlined. Branches and loops stay whole."""
    meta_graph = tf.compat.v1.MetaGraphDef(graph_def=pruned(graph_def, ends))
    meta_graph.collection_def["train_op"].node_list.value.extend(ends)  # Grappler keeps what this names.
    functions = meta_graph.graph_def.library.function
    for each in (
        *meta_graph.graph_def.node,
        *functions,
        *(node for function in functions for node in function.node_def),
    ):
        for name in ("_lower_using_switch_merge", "_XlaMustCompile", "_noinline", "api_implements"):
            each.attr.pop(name, None)
    config = tf.compat.v1.ConfigProto()
    options = config.graph_options.rewrite_options
    options.optimizers.append("function")
    options.min_graph_nodes, options.function_optimization = -1, options.AGGRESSIVE
    return tf_optimizer.OptimizeGraph(config, meta_graph)


def add_placeholder(graph_def: Any, like: Any) -> str:
    """Add a Placeholder with the type and shape of a tensor, and return its own tensor's name."""
    node = graph_def.node.add(name=like.name.replace(":", "/fed_"), op="Placeholder")
    node.attr["dtype"].type = like.dtype.base_dtype.as_datatype_enum
    node.attr["shape"].shape.CopyFrom(like.shape.as_proto())
    return f"{node.name}:0"


def redirect(graph_def: Any, moved: Mapping[str, str]) -> None:
    """Make the readers of each tensor in `moved` read the other tensor."""
    for node in graph_def.node:
        node.input[:] = [moved.get(tensor_of(each), each) for each in node.input]


def describe(op_type: str, node_name: str, reason: str | None = None) -> str:
    """Describe a TensorFlow node for an error message."""
    return f"{op_type} (node {node_name!r})" + (f": {reason}" if reason else "")
