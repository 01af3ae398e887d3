"""Helpers that walk a GraphDef and describe its nodes."""

from collections.abc import Iterable, Iterator
from typing import Any


def node_of(reference: str) -> str:
    """Return the node's name from an input reference: "x", "x:1", or "^x" for a control edge."""
    return reference.removeprefix("^").partition(":")[0]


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


def describe(op_type: str, node_name: str, reason: str | None = None) -> str:
    """Describe a TensorFlow node for an error message."""
    return f"{op_type} (node {node_name!r})" + (f": {reason}" if reason else "")
