"""Keeps one copy of each large table that inlining or lowering has given to several nodes.

Such nodes hold the very same attribute, so no contents are compared.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sized

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import MAX_CONSTANT_SIZE, made_by
from onnx_ops.graph.editing.links import set_inputs
from onnx_ops.graph.editing.names import Names
from onnx_ops.graph.editing.substitution import Editor
from onnx_ops.graph.editing.walking import ML_DOMAIN, nodes_of, opset_of, subgraphs_of, values_defined_in

_TABLES_DOMAIN = "onnx_ops.tables"
_FUNCTIONS_FROM = 8  # An IR version.


def _is_large(contents: object) -> bool:
    count = len(contents) if isinstance(contents, Sized) else getattr(contents, "size", 0)
    return count > MAX_CONSTANT_SIZE


def _copies_of_constants(model: ir.Model) -> Iterator[tuple[ir.Attr, list[ir.Value]]]:
    """Yield each large constant that has copies, as a Constant node's attribute and the values that hold it."""
    found: dict[int, tuple[ir.Attr, list[ir.Value]]] = {}
    for graph in (model.graph, *(graph for node in nodes_of(model.graph) for graph in subgraphs_of(node))):
        for value in values_defined_in(graph):
            if (node := made_by(value, "Constant")) and len(node.attributes) == 1:
                [source] = node.attributes.values()
            elif value.const_value is not None and not value.is_graph_input() and not value.is_graph_output():
                source = ir.AttrTensor("value", value.const_value)
            else:
                continue
            if _is_large(source.value):
                found.setdefault(id(source.value), (source, []))[1].append(value)
    return (each for each in found.values() if len(each[1]) > 1)


def share_constants(model: ir.Model) -> None:
    """Replace the copies of each large constant by one Constant at the top of the main graph."""
    originals: dict[ir.Value | None, ir.Value] = {}
    hoisted = []
    for source, copies in _copies_of_constants(model):
        hoisted.append(ir.Node("", "Constant", [], [source], num_outputs=1))
        originals |= dict.fromkeys(copies, hoisted[-1].outputs[0])
    if not hoisted:
        return
    Names(model).give_to(hoisted)
    model.graph.insert_before(model.graph[0], hoisted)
    for node in nodes_of(model.graph):
        set_inputs(node, [originals.get(value, value) for value in node.inputs])
    with Editor(model) as editor:
        for copy, original in originals.items():
            assert copy is not None and copy.graph is not None and copy.name
            if (producer := copy.producer()) is None:
                del copy.graph.initializers[copy.name]
            else:
                editor.replace(model.graph, producer, [], [original])


def _possible_callers(graph: ir.Graph) -> Iterator[ir.Node]:
    """Yield the nodes that a call of a function can replace.

    ONNX Runtime can't load a call inside SequenceMap, nor tell the types of a function of ops that onnx lacks.
    """
    for node in graph:
        subgraphs = subgraphs_of(node)
        for subgraph in () if node.op_type == "SequenceMap" else subgraphs:
            yield from _possible_callers(subgraph)
        has_all_ports = None not in node.inputs and all(value.name for value in node.outputs)
        if node.domain in ("", ML_DOMAIN) and node.op_type != "Constant" and has_all_ports and not subgraphs:
            yield node


def _function_of(model: ir.Model, node: ir.Node, name: str) -> ir.Function:
    inputs = [ir.Value(name=f"input_{index}") for index in range(len(node.inputs))]
    outputs = [ir.Value(name=f"output_{index}") for index in range(len(node.outputs))]
    only = ir.Node(node.domain, node.op_type, inputs, list(node.attributes.values()), outputs=outputs)
    imports = {domain: opset_of(model.graph, domain) for domain in ("", node.domain)}
    body = ir.Graph(inputs, outputs, nodes=[only], opset_imports=imports)
    return ir.Function(_TABLES_DOMAIN, name, graph=body, attributes=[])


def share_attributes(model: ir.Model) -> None:
    """Turn nodes that share a large attribute, and differ only in their inputs, into calls of one function.

    A function is the only way to store such a table once, since the op can't take it as an input.
    """
    alike: dict[Hashable, list[ir.Node]] = defaultdict(list)
    for node in _possible_callers(model.graph):
        if any(_is_large(each.value) for each in node.attributes.values()):
            settings = tuple(map(id, node.attributes.values()))
            alike[node.op_identifier(), len(node.inputs), len(node.outputs), settings].append(node)
    number = 0
    for nodes in (each for each in alike.values() if len(each) > 1):
        while (_TABLES_DOMAIN, name := f"{nodes[0].op_type}_{number}", "") in model.functions:
            number += 1
        function = _function_of(model, nodes[0], name)
        model.functions[function.identifier()] = function
        model.opset_imports.setdefault(_TABLES_DOMAIN, 1)
        model.ir_version = max(model.ir_version, _FUNCTIONS_FROM)
        for node in nodes:
            node.domain, node.op_type = _TABLES_DOMAIN, name
            node.attributes.clear()
