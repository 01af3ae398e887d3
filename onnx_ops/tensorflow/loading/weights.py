"""Takes the large constants out of a graph. TensorFlow and tf2onnx copy a graph dozens of times, but not these."""

from collections.abc import Collection
from typing import Any

import tensorflow as tf

from onnx_ops.arrays.operands import Array

LARGEST_IN_A_GRAPH = 4096  # In bytes.
_LISTED_KINDS = ("float", "double", "half", "int", "int64")


def _is_large(node: Any) -> bool:
    """Not a constant that repeats one number, which is stored once whatever its shape."""
    if node.op != "Const" or (tensor := node.attr["value"].tensor).dtype == tf.string:
        return False
    is_listed = max(len(getattr(tensor, f"{kind}_val")) for kind in _LISTED_KINDS) > LARGEST_IN_A_GRAPH
    return not tf.as_dtype(tensor.dtype).is_quantized and (is_listed or len(tensor.tensor_content) > LARGEST_IN_A_GRAPH)


def set_weights_aside(graph_def: Any, fed: Collection[str]) -> tuple[Any, dict[str, Array]]:
    """A copy of the graph with a Placeholder for each weight, and the weights by the names of their tensors."""
    light = tf.compat.v1.GraphDef(library=graph_def.library, versions=graph_def.versions)
    weights = {}
    for node in graph_def.node:
        if _is_large(node) and f"{node.name}:0" not in fed:
            tensor = node.attr["value"].tensor
            weights[f"{node.name}:0"] = tf.make_ndarray(tensor)
            placeholder = light.node.add(name=node.name, op="Placeholder", input=node.input)
            placeholder.attr["dtype"].type = tensor.dtype
            placeholder.attr["shape"].shape.CopyFrom(tensor.tensor_shape)
        else:
            light.node.append(node)
    return light, weights
