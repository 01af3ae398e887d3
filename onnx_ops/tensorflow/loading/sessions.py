"""Runs a GraphDef in a session of its own, whose variables and tables no other model can see."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from onnx_ops.tensorflow.loading.shapes import import_graph


def start_session(graph_def: Any) -> Any:
    # A graph from training may name a GPU. A node needs a kernel only if it runs.
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True, device_count={"GPU": 0})
    config.graph_options.place_pruned_graph = True
    return tf.compat.v1.Session(graph=import_graph(graph_def), config=config)


def evaluate(session: Any, make: Callable[[], Any]) -> Any:
    """Return the arrays of the tensors that `make` returns. It is called in the session's graph, if any."""
    if session is None:
        return tf.nest.map_structure(lambda tensor: tensor.numpy(), make())
    with session.graph.as_default():
        return session.run(make())
