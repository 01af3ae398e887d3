"""Attaches the checks that belong to no single op to an input or an output, since a runtime drops unneeded nodes."""

from collections.abc import Sequence
from functools import partial

import onnx_ir as ir
import sympy

from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.editing.names import Names
from onnx_ops.graph.editing.walking import nodes_of, opset_of
from onnx_ops.torch.formulas import build_formula
from onnx_ops.torch.guards import Guard, Length

Conditions = Sequence[tuple[ir.Value, str]]  # Each is a scalar that must be true, and its error message.


def _checked(op: Builder, value: ir.Value, conditions: Conditions, names: Names) -> ir.Value:
    result = value
    for holds, cause in conditions:
        result = op.checked(result, holds, cause)
    result.type, result.shape = value.type, value.shape
    names.give_to(op.nodes)
    return result


def check_at_an_output(op: Builder, graph: ir.Graph, conditions: Conditions, names: Names) -> None:
    """Make an output depend on the conditions. The runtime then copies that output, so pick the one of least rank."""
    tensors = [each for each in graph.outputs if isinstance(each.type, ir.TensorType)]
    if not conditions or not tensors:
        return
    output = min(tensors, key=lambda each: (each.producer() is None, len(each.shape or ())))
    result = _checked(op, output, conditions, names)
    result.metadata_props.update(output.metadata_props)
    graph.extend(op.nodes)
    graph.outputs[graph.outputs.index(output)] = result
    if output.producer() is not None:
        output.name, result.name = result.name, output.name


def _cause(guard: Guard) -> str:
    condition = guard.condition
    text = f"{condition.lhs} {condition.rel_op} {condition.rhs}" if isinstance(condition, sympy.Rel) else condition
    return f"the export holds only if {text}, which {guard.origin} relied on"


def _has_elements_read(value: ir.Value, graph: ir.Graph) -> bool:
    return any(reader.graph is graph and reader.op_type not in ("Shape", "Size") for reader in value.consumers())


def check_guards(model: ir.Model, guards: Sequence[Guard], inputs: dict[Length, ir.Value]) -> None:
    """Add a check of each guard: at an input whose elements are read if there is one, or else at an output.

    A check at an input copies nothing, and tends to fail before a wrong length makes another node fail.
    """
    if not guards:
        return
    graph, op, names = model.graph, Builder(opset_of(model.graph)), Names(model)

    def read(length: Length) -> ir.Value:
        return inputs[length] if length.axis is None else op.dimension(inputs[length], length.axis)

    readers = {length.symbol: partial(read, length) for length in inputs}
    conditions = [(build_formula(op, guard.condition, readers), _cause(guard)) for guard in guards]
    if (carrier := next((each for each in inputs.values() if _has_elements_read(each, graph)), None)) is None:
        check_at_an_output(op, graph, conditions, names)
        return
    result = _checked(op, carrier, conditions, names)
    for node, index in carrier.uses():
        if node.graph is not None:
            node.replace_input_with(index, result)
    graph.insert_before(graph[0], op.nodes)


def separate_unchecked_lengths(model: ir.Model, guards: Sequence[Guard], inputs: dict[Length, ir.Value]) -> None:
    """Remove from the declared shapes any claim that two lengths are equal, if no guard checks it.

    Two lengths that were traced as one may differ in a run. ONNX Runtime would then reuse the memory of one tensor for
    the other, and fail.
    """
    shared = set()
    for length, value in inputs.items():
        own, traced = length.traced.node._expr, length.traced.node.expr
        is_checked = any(isinstance(each, sympy.Eq) and length.symbol in each.args for each, _ in guards)
        if own != traced and traced.is_Symbol and not is_checked and length.axis is not None and value.shape:
            value.shape = ir.Shape([str(own) if i == length.axis else each for i, each in enumerate(value.shape)])
            shared.add(str(traced))
    for node in nodes_of(model.graph) if shared else ():
        for value in node.outputs:
            if value.shape and not value.is_graph_output():
                value.shape = ir.Shape([None if any(n in str(each) for n in shared) else each for each in value.shape])
