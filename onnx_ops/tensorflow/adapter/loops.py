"""Mends two faults in tf2onnx's conversion of loops."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tf2onnx import tf_loader

LOOP_COUNTERS = 2  # A While's first two values: the count of rounds and its limit. tf2onnx drops them.


def loops_in(graph: Any) -> list[Any]:
    """Those of TensorFlow 2."""
    return [node for node in graph.get_nodes() if node.type in ("While", "StatelessWhile")]


def keep_counter_types(graph: Any) -> None:
    """tf2onnx gives ONNX's int64 count of rounds, and their limit, to the nodes that read TensorFlow's int32 ones."""
    for loop in loops_in(graph):
        for part in (tf_loader.find_function(loop.get_attr_str(name)) for name in ("cond", "body")):
            for count in filter(part.find_output_consumers, part.input_names[:LOOP_COUNTERS]):
                part.insert_new_node_on_output("Cast", count, to=part.get_dtype(count))


@contextmanager
def inner_loops_first(graph: Any, imported: Any) -> Iterator[None]:
    """For tf2onnx's graph, and the tf.Graph that it was made from, in which an inner loop follows the outer one.

    The rewriter for TensorFlow 1 takes loops in the order of the graph's nodes, which comes from a set and so changes
    from run to run. It succeeds only if each inner loop comes before the outer one.
    """
    conditions = [operation.name for operation in imported.get_operations() if operation.type == "LoopCond"]
    places = {name: -place for place, name in enumerate(conditions, 1)}
    reset_nodes = graph.reset_nodes

    def reset_in_order(nodes: list[Any]) -> None:
        # Once the loops are rewritten their conditions are gone, and the stable sort changes nothing.
        reset_nodes(sorted(nodes, key=lambda node: places.get(node.name, 0)) if len(places) > 1 else nodes)

    graph.reset_nodes = reset_in_order
    try:
        yield
    finally:
        del graph.reset_nodes
