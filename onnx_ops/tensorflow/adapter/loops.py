"""Mends two faults in tf2onnx's conversion of loops."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tf2onnx import tf_loader

LOOP_COUNTERS = 2  # A While's first two values: the iteration count and its limit. tf2onnx drops them.


def loops_in(graph: Any) -> list[Any]:
    """Return the graph's TensorFlow 2 loops."""
    return [node for node in graph.get_nodes() if node.type in ("While", "StatelessWhile")]


def keep_counter_types(graph: Any) -> None:
    """Cast each loop's iteration count and limit back to int32. tf2onnx would give their readers ONNX's int64."""
    for loop in loops_in(graph):
        for subgraph in (tf_loader.find_function(loop.get_attr_str(name)) for name in ("cond", "body")):
            for count in filter(subgraph.find_output_consumers, subgraph.input_names[:LOOP_COUNTERS]):
                subgraph.insert_new_node_on_output("Cast", count, to=subgraph.get_dtype(count))


@contextmanager
def inner_loops_first(graph: Any, imported: Any) -> Iterator[None]:
    """Keep the nodes of tf2onnx's graph ordered so that an inner TensorFlow 1 loop comes before its outer one.

    tf2onnx's rewriter takes loops in node order, and succeeds only if the inner ones come first. But its node order
    comes from a set, and so changes from run to run. `imported` is the source tf.Graph, which has outer loops first.
    """
    conditions = [operation.name for operation in imported.get_operations() if operation.type == "LoopCond"]
    sort_keys = {name: -position for position, name in enumerate(conditions, 1)}
    reset_nodes = graph.reset_nodes

    def reset_in_order(nodes: list[Any]) -> None:
        # Once the loops are rewritten their conditions are gone, and the stable sort changes nothing.
        reset_nodes(sorted(nodes, key=lambda node: sort_keys.get(node.name, 0)) if len(sort_keys) > 1 else nodes)

    graph.reset_nodes = reset_in_order
    try:
        yield
    finally:
        del graph.reset_nodes
