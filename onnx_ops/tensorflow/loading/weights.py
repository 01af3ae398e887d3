"""Takes the large constants out of a graph, since TensorFlow and tf2onnx copy a graph dozens of times."""

from collections.abc import Collection
from typing import Any

import tensorflow as tf

from onnx_ops.arrays.operands import Array

MAX_INLINE_BYTES = 4096  # A larger constant is kept outside the graph.
_LISTED_KINDS = ("float", "double", "half", "int", "int64")


def _is_large(node: Any) -> bool:
    """Return whether the node is a large constant. One that repeats a single number is stored once, so is small."""
    if node.op != "Const" or (tensor := node.attr["value"].tensor).dtype == tf.string:
        return False
    is_listed = max(len(getattr(tensor, f"{kind}_val")) for kind in _LISTED_KINDS) > MAX_INLINE_BYTES
    return not tf.as_dtype(tensor.dtype).is_quantized and (is_listed or len(tensor.tensor_content) > MAX_INLINE_BYTES)


def as_placeholder(constant: Any) -> Any:
    placeholder = tf.compat.v1.NodeDef(name=constant.name, op="Placeholder", input=constant.input)
    placeholder.attr["dtype"].type = constant.attr["value"].tensor.dtype
    placeholder.attr["shape"].shape.CopyFrom(constant.attr["value"].tensor.tensor_shape)
    return placeholder


def set_weights_aside(graph_def: Any, fed: Collection[str]) -> tuple[Any, dict[str, Array]]:
    """Return a copy of the graph with a Placeholder for each weight, and the weights by their tensors' names."""
    light = tf.compat.v1.GraphDef(library=graph_def.library, versions=graph_def.versions)
    weights = {}
    for node in graph_def.node:
        if _is_large(node) and f"{node.name}:0" not in fed:
            weights[f"{node.name}:0"] = tf.make_ndarray(node.attr["value"].tensor)
            light.node.append(as_placeholder(node))
        else:
            light.node.append(node)
    return light, weights
