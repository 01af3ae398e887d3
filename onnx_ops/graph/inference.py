"""Lends a model's values their inferred types and shapes, for as long as a rewrite needs them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import onnx_ir as ir
from onnx_ir.passes.common import ShapeInferencePass

from onnx_ops.graph.editing import nodes_of, scopes, values_of
from onnx_ops.graph.facts import constant_of


def _infer(model: ir.Model) -> None:
    """Inference doesn't see the constants of an enclosing graph, so subgraphs get copies while it runs."""
    borrowed: list[tuple[ir.Graph, ir.Node, ir.Value]] = []
    for node in nodes_of(model.graph):
        for index, value in enumerate(node.inputs):
            graph = node.graph
            if value is None or graph is None or value.graph is graph or (array := constant_of(value)) is None:
                continue
            copy = ir.node("Constant", [], {"value": ir.tensor(array)})
            copy.outputs[0].name = f"{value.name}/borrowed_{len(borrowed)}"
            graph.insert_before(node, copy)
            node.replace_input_with(index, copy.outputs[0])
            borrowed.append((graph, copy, value))
    ShapeInferencePass(check_type=False, strict_mode=False, data_prop=True)(model)
    for graph, copy, value in borrowed:
        copy.outputs[0].replace_all_uses_with(value)
        graph.remove(copy, safe=True)


def _adopt_common_type(parameter: ir.Value, arguments: Sequence[ir.Value | None]) -> None:
    """Give a function's input whatever all the values passed for it have in common."""
    given = [argument for argument in arguments if argument is not None]
    if given and all(argument.type == given[0].type for argument in given):
        parameter.type = given[0].type
    shapes = [argument.shape for argument in given if argument.shape is not None]
    if shapes and len(shapes) == len(given) and len({len(shape) for shape in shapes}) == 1:
        parameter.shape = ir.Shape(
            lengths[0] if isinstance(lengths[0], int) and len(set(lengths)) == 1 else None
            for lengths in zip(*shapes, strict=True)
        )


def _infer_in_function(model: ir.Model, function: ir.Function, calls: Sequence[ir.Node]) -> None:
    for index, parameter in enumerate(function.inputs):
        _adopt_common_type(parameter, [call.inputs[index] for call in calls if index < len(call.inputs)])
    # Inference would read an attribute that the caller supplies as zero, so such nodes are hidden from it.
    hidden = {n: n.op_type for n in nodes_of(function.graph) if any(each.is_ref() for each in n.attributes.values())}
    for node in hidden:
        node.op_type = "Hidden"
    others = [other for other in model.functions.values() if other is not function]
    _infer(ir.Model(function.graph, ir_version=model.ir_version, functions=others))
    for node, op_type in hidden.items():
        node.op_type = op_type


def infer_types(model: ir.Model) -> None:
    _infer(model)
    waiting = dict(model.functions)
    callers = [(scope, node) for scope in scopes(model) for node in nodes_of(scope) if node.op_identifier() in waiting]
    while waiting:
        unfinished = [function.graph for function in waiting.values()]
        blocked = {node.op_identifier() for scope, node in callers if any(scope is each for each in unfinished)}
        if not (ready := [identifier for identifier in waiting if identifier not in blocked]):
            raise ValueError("the model's functions call each other in a cycle")
        for identifier in ready:
            calls = [node for _, node in callers if node.op_identifier() == identifier]
            _infer_in_function(model, waiting.pop(identifier), calls)


@contextmanager
def declared_types_restored(model: ir.Model) -> Iterator[None]:
    """Afterwards, each name has the type and shape that the model declared for it before."""

    def by_name() -> Iterator[tuple[tuple[int, str | None], ir.Value]]:
        return (((id(value.graph), value.name), value) for value in values_of(model))

    declared = {key: (value.type, None if value.shape is None else value.shape.copy()) for key, value in by_name()}
    yield
    for key, value in by_name():
        if key in declared or not value.is_graph_input():
            value.type, value.shape = declared.get(key, (None, None))
