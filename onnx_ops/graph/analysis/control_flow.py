"""Infers the types and shapes that If, Loop and Scan pass to their subgraphs, and give as their results."""

from collections.abc import Mapping, Sequence
from itertools import chain, repeat

import onnx_ir as ir

from onnx_ops.graph.analysis.node_types import Form, form_of

_Attributes = Mapping[str, ir.Attr] | None  # None if a function's caller sets one.


def _setting(attributes: _Attributes, name: str, kind: ir.AttributeType) -> object:
    found = (attributes or {}).get(name)
    return found.value if found is not None and found.type == kind else None


def _scan_axes(attributes: _Attributes, name: str) -> "chain[int]":
    axes = _setting(attributes, name, ir.AttributeType.INTS)
    return chain(axes if isinstance(axes, Sequence) else (), repeat(0))


def _state_count(node: ir.Node, body: ir.Graph, attributes: _Attributes) -> int | None:
    """Return the number of a Scan's states, or None for that of opset 8, which has one more input and a batch axis."""
    scanned = _setting(attributes, "num_scan_inputs", ir.AttributeType.INT)
    is_known = isinstance(scanned, int) and 0 < scanned <= len(node.inputs) == len(body.inputs)
    return len(node.inputs) - scanned if is_known else None  # type: ignore[operator]


def _without_axis(form: Form, axis: int) -> Form:
    if form.shape is None or not -len(form.shape) <= axis < len(form.shape):
        return Form(form.type)
    return Form(form.type, tuple(each for index, each in enumerate(form.shape) if index != axis % len(form.shape)))


def _stacked(form: Form) -> Form:
    """Return the form of a scan output, which stacks one such value for each iteration."""
    return Form(form.type, None if form.shape is None else (None,) * (len(form.shape) + 1))


def _either(one: Form, other: Form) -> Form:
    """Return what holds of a value that has one form or the other, where the two must have one type."""
    return Form(one.type or other.type, one.shared_with(other).shape)


def first_arguments(node: ir.Node, body: ir.Graph, declared: Sequence[Form], attributes: _Attributes) -> list[Form]:
    """Return the forms that the body of a Loop or a Scan is first given, without the lengths of its states."""
    passed = [form_of(value) for value in node.inputs]
    if node.domain == "" and node.op_type == "Loop" and len(passed) == len(declared) >= 2:
        # ONNX Runtime makes the count and the condition scalars or vectors, whichever the body declares.
        ranks = [form.without_lengths().shape if len(form.shape or ()) < 2 else None for form in declared[:2]]
        types = ir.TensorType(ir.DataType.INT64), ir.TensorType(ir.DataType.BOOL)
        return [*map(Form, types, ranks), *(form.without_lengths() for form in passed[2:])]
    if node.domain == "" and node.op_type == "Scan" and (count := _state_count(node, body, attributes)) is not None:
        slices = map(_without_axis, passed[count:], _scan_axes(attributes, "scan_input_axes"))
        return [*(form.without_lengths() for form in passed[:count]), *slices]
    return [Form()] * len(declared)


def carried_states(node: ir.Node, body: ir.Graph, attributes: _Attributes) -> list[tuple[ir.Value, ir.Value]]:
    """Return each loop-carried input of the body, with the output that feeds it in the next iteration."""
    if node.domain == "" and node.op_type == "Loop":
        return list(zip(body.inputs[1:], body.outputs, strict=False))
    count = _state_count(node, body, attributes) if node.domain == "" and node.op_type == "Scan" else None
    return list(zip(body.inputs[: count or 0], body.outputs, strict=False))


def shaping_inputs(node: ir.Node) -> Sequence[ir.Value | None]:
    """Return the inputs from which a runtime may infer an output's shape: all but a condition and a trip count."""
    return node.inputs[{"If": 1, "Loop": 2}.get(node.op_type, 0) :] if node.domain == "" else node.inputs


def control_flow_results(node: ir.Node, subgraphs: Sequence[ir.Graph], attributes: _Attributes) -> list[Form] | None:
    """Return the forms of the outputs of an If, Loop, Scan or SequenceMap, or None for any other op."""
    results = [[form_of(value) for value in graph.outputs] for graph in subgraphs]
    match node.domain, node.op_type, results:
        case "", "If", [one, other]:
            return list(map(_either, one, other))
        case "", "Loop", [[_, *last]]:
            first = [form_of(value) for value in node.inputs[2:]]
            return [*map(_either, first, last), *map(_stacked, last[len(first) :])]
        case "", "Scan", [last]:
            if (count := _state_count(node, subgraphs[0], attributes)) is None:
                return [Form(form.type) for form in last]
            return [*map(_either, map(form_of, node.inputs[:count]), last), *map(_stacked, last[count:])]
        case "", "SequenceMap", [last]:
            return [Form(form.type and ir.SequenceType(form.type)) for form in last]
    return None
