"""Walks the nodes of a ModelProto, with what the model states of the values that each can read."""

from collections import ChainMap
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, helper

Scope = ModelProto | FunctionProto


class Value(NamedTuple):
    type: TypeProto | None = None
    constant: TensorProto | None = None


Values = ChainMap[str, Value]


def _constant(tensor: TensorProto) -> Value:
    return Value(helper.make_tensor_type_proto(tensor.data_type, tensor.dims), tensor)


def _result_of(node: NodeProto) -> Value:
    """Return what a node states of its output: all of it, if it is a Constant of a tensor or of integers."""
    is_constant = node.op_type == "Constant" and node.domain in ("", "ai.onnx") and len(node.attribute) == 1
    if not is_constant or (given := node.attribute[0]).ref_attr_name:
        return Value()
    match given.name:
        case "value":
            return _constant(given.t)
        case "value_int":
            return _constant(TensorProto(data_type=TensorProto.INT64, int64_data=[given.i]))
        case "value_ints":
            return _constant(TensorProto(data_type=TensorProto.INT64, dims=[len(given.ints)], int64_data=given.ints))
    return Value()


def _local_values(graph: GraphProto | FunctionProto) -> dict[str, Value]:
    """Return each value of the graph, also one of which nothing is stated, since it shadows an outer value."""
    values = {name: _result_of(node) for node in graph.node for name in node.output}
    declared, fed = [*graph.value_info], []
    if isinstance(graph, GraphProto):
        values |= {each.name: _constant(each) for each in graph.initializer}
        declared, fed = [*declared, *graph.output], [*graph.input]
    values |= {each.name: Value(each.type, values.get(each.name, Value()).constant) for each in declared}
    # An initializer that is also an input is only its default.
    return values | {each.name: Value(each.type) for each in fed}


def _subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        yield from (attribute.g,) if attribute.HasField("g") else attribute.graphs


def walk(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """Yield each node, followed by those of its subgraphs."""
    for node in nodes:
        yield node
        for graph in _subgraphs(node):
            yield from walk(graph.node)


def _walk_graph(graph: GraphProto | FunctionProto, outer: Values) -> Iterator[tuple[NodeProto, Values]]:
    values = outer.new_child(_local_values(graph))
    for node in graph.node:
        yield node, values
        for subgraph in _subgraphs(node):
            yield from _walk_graph(subgraph, values)


def walk_with_values(scope: Scope) -> Iterator[tuple[NodeProto, Values]]:
    """Yield each node, those of subgraphs included, with the values that it can read."""
    return _walk_graph(scope.graph if isinstance(scope, ModelProto) else scope, ChainMap())
