"""Walks a model in onnx-ir's form, and looks up the opsets and schemas of its nodes."""

import graphlib
from collections.abc import Iterable, Iterator

import onnx_ir as ir
from onnx import defs

ML_DOMAIN = "ai.onnx.ml"


def scopes(model: ir.Model) -> list[ir.Graph]:
    """Return the graphs with opset imports of their own: the main one, and the body of each function."""
    return [model.graph, *(function.graph for function in model.functions.values())]


def subgraphs_of(node: ir.Node) -> list[ir.Graph]:
    graphs: list[ir.Graph] = []
    for attribute in node.attributes.values():
        if attribute.type == ir.AttributeType.GRAPH and not attribute.is_ref():
            graphs.append(attribute.as_graph())
        elif attribute.type == ir.AttributeType.GRAPHS and not attribute.is_ref():
            graphs += attribute.as_graphs()
    return graphs


def nodes_of(nodes: Iterable[ir.Node]) -> list[ir.Node]:
    """Return the nodes, each followed by those of its subgraphs, in a list that later edits don't change."""
    found = []
    for node in nodes:
        found.append(node)
        for graph in subgraphs_of(node):
            found += nodes_of(graph)
    return found


def values_defined_in(graph: ir.Graph) -> Iterator[ir.Value]:
    """Yield the graph's inputs, initializers and node outputs, but not those of its subgraphs."""
    yield from graph.inputs
    yield from (value for value in graph.initializers.values() if not value.is_graph_input())
    yield from (value for node in graph for value in node.outputs)


def callees_first(model: ir.Model) -> list[ir.Function]:
    """Return the model's functions, each after all those that it calls."""
    callees = {
        identifier: [node.op_identifier() for node in nodes_of(function) if node.op_identifier() in model.functions]
        for identifier, function in model.functions.items()
    }
    try:
        return [model.functions[identifier] for identifier in graphlib.TopologicalSorter(callees).static_order()]
    except graphlib.CycleError as error:
        _, name, _ = error.args[1][0]
        raise ValueError(f"the model's functions call each other in a cycle, through {name!r}") from None


def opset_of(scope: ir.Graph, domain: str = "") -> int:
    """Return the version at which the scope imports the domain, or 0. The standard domain has two spellings."""
    return scope.opset_imports.get(domain, scope.opset_imports.get("ai.onnx", 0) if domain == "" else 0)


def find_schema(op_type: str, version: int, domain: str = "") -> defs.OpSchema | None:
    try:
        return defs.get_schema(op_type, version, domain)
    except (defs.SchemaError, TypeError):  # The latter for a version that no C int holds.
        return None


def schema_of(node: ir.Node, version: int) -> defs.OpSchema | None:
    return find_schema(node.op_type, version, node.domain)


def differs_between(node: ir.Node, version: int, other_version: int) -> bool:
    """Whether two versions of the node's domain define its op differently."""
    if version == other_version:
        return False
    one, other = schema_of(node, version), schema_of(node, other_version)
    return (one and one.since_version) != (other and other.since_version)


def name_of(node: ir.Node) -> str:
    """Return the node's name or, if it has none, that of an output."""
    return node.name or next((value.name for value in reversed(node.outputs) if value.name), "")


def describe(op_type: str, name: str) -> str:
    """Describe a node for a message. The name is quoted so that it can't hold escape codes or line breaks."""
    return f"{op_type} node {name!r}"
