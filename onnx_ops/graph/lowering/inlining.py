"""Inlines the functions that hold our nodes: one can be called with several types, and each needs other nodes.

onnx-ir's own pass takes quadratic time, and lets a subgraph's input capture an argument of the same name.
"""

from collections.abc import Callable, Iterable, Mapping

import onnx_ir as ir

from onnx_ops.graph.editing.substitution import Editor
from onnx_ops.graph.editing.walking import callees_first, differs_between, name_of, nodes_of, opset_of, subgraphs_of
from onnx_ops.graph.lowering.sharing import share_constants

# Protobuf reads messages that are up to 100 deep, and each graph takes three.
_MAX_SUBGRAPH_DEPTH = 31


class _Renamings:
    """Gives a caller's attribute another name, once for all the calls, so that a large one is not copied for each."""

    def __init__(self) -> None:
        # An entry holds on to the original, whose id could otherwise be used again.
        self._made: dict[tuple[int, str], tuple[ir.Attr, ir.Attr]] = {}

    def of(self, setting: ir.Attr, name: str) -> ir.Attr:
        if (key := (id(setting), name)) not in self._made:
            self._made[key] = setting, ir.Attr(name, setting.type, setting.value)
        return self._made[key][1]


class _Copier:
    """Copies a function's nodes for one call. The copies hold the very attributes of the originals."""

    def __init__(self, function: ir.Function, call: ir.Node, renamings: _Renamings) -> None:
        if len(call.inputs) > len(function.inputs) or len(call.outputs) > len(function.outputs):
            raise ValueError(f"node {name_of(call)!r} has more inputs or outputs than its function {function.name!r}")
        if subgraphs_of(call):
            raise ValueError(f"cannot inline function {function.name!r}: one of its attributes is a graph")
        self._renamings = renamings
        defaults = {name: each for name, each in function.attributes.items() if each.value is not None}
        self._settings: Mapping[str, ir.Attr] = defaults | dict(call.attributes)
        self.copies: dict[ir.Value | None, ir.Value | None] = dict.fromkeys([None, *function.inputs])
        self.copies.update(zip(function.inputs, call.inputs, strict=False))

    def nodes(self, originals: Iterable[ir.Node]) -> list[ir.Node]:
        return [self._node(node) for node in originals]

    def _value(self, value: ir.Value) -> ir.Value:
        # A shape that is declared in a function need not hold for every call.
        copy = self.copies[value] = ir.Value(name=value.name, const_value=value.const_value)
        copy.metadata_props.update(value.metadata_props)
        producer = value.producer()
        if producer is None:
            copy.type, copy.shape = value.type, value.shape
        elif value.is_graph_output() or producer.domain != "":
            copy.type = value.type
        return copy

    def _node(self, node: ir.Node) -> ir.Node:
        attributes = [copy for each in node.attributes.values() if (copy := self._attribute(each)) is not None]
        return ir.Node(
            node.domain,
            node.op_type,
            [self.copies[value] for value in node.inputs],
            attributes,
            overload=node.overload,
            outputs=[self._value(value) for value in node.outputs],
            name=name_of(node),
            doc_string=node.doc_string,
            metadata_props=dict(node.metadata_props),
        )

    def _attribute(self, attribute: ir.Attr) -> ir.Attr | None:
        if attribute.ref_attr_name is not None:
            setting = self._settings.get(attribute.ref_attr_name)
            return None if setting is None else self._renamings.of(setting, attribute.name)
        if attribute.type == ir.AttributeType.GRAPH:
            return ir.AttrGraph(attribute.name, self._graph(attribute.as_graph()))
        if attribute.type == ir.AttributeType.GRAPHS:
            return ir.AttrGraphs(attribute.name, [self._graph(graph) for graph in attribute.as_graphs()])
        return attribute

    def _graph(self, graph: ir.Graph) -> ir.Graph:
        given = {value: self._value(value) for value in dict.fromkeys((*graph.inputs, *graph.initializers.values()))}
        nodes = self.nodes(graph)
        outputs = [copy for value in graph.outputs if (copy := self.copies[value]) is not None]
        for original, copy in zip(graph.outputs, outputs, strict=True):
            copy.shape = original.shape  # A Loop with no iteration takes its outputs' shapes from here.
        return ir.Graph(
            [given[value] for value in graph.inputs],
            outputs,
            nodes=nodes,
            initializers=[given[value] for value in graph.initializers.values()],
            name=graph.name,
        )


def _adopt_imports(model: ir.Model, function: ir.Function) -> None:
    for node in nodes_of(function):
        own = opset_of(function.graph, node.domain)
        if not (version := opset_of(model.graph, node.domain)):
            model.opset_imports[node.domain] = own or 1
        elif own and differs_between(node, own, version):
            raise ValueError(
                f"cannot inline function {function.name!r}: its op {node.op_type!r} "
                f"differs between its opset {own} and the model's opset {version}"
            )


def inline_functions_with(model: ir.Model, is_wanted: Callable[[ir.Node], bool]) -> None:
    """Inline and remove each function that holds a wanted node, or calls one that does."""
    inlined: dict[ir.OperatorIdentifier, ir.Function] = {}
    for function in callees_first(model):
        if any(is_wanted(node) or node.op_identifier() in inlined for node in nodes_of(function)):
            inlined[function.identifier()] = function
    if not inlined:
        return
    called: set[ir.Function] = set()
    renamings = _Renamings()
    with Editor(model) as editor:
        waiting = [(node, 0) for node in reversed(model.graph)]
        while waiting:
            node, depth = waiting.pop()
            if editor.has_removed(node):
                continue
            if depth > _MAX_SUBGRAPH_DEPTH:
                raise ValueError(
                    f"cannot inline the functions: subgraphs would nest more than {_MAX_SUBGRAPH_DEPTH} deep"
                )
            if (callee := inlined.get(node.op_identifier())) is None:
                waiting += [(inner, depth + 1) for graph in subgraphs_of(node) for inner in reversed(graph)]
                continue
            if callee not in called:
                called.add(callee)
                _adopt_imports(model, callee)
            copier = _Copier(callee, node, renamings)
            copies = copier.nodes(callee)
            added = editor.replace(model.graph, node, copies, [copier.copies[value] for value in callee.outputs])
            waiting += [(each, depth) for each in reversed(added)]
    for identifier in inlined:
        del model.functions[identifier]
    share_constants(model)
