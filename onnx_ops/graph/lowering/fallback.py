"""`with_fallback`: a function of standard ops for each of our nodes, which runs where no kernel is registered."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Protocol

import onnx_ir as ir
from onnx import FunctionProto, ModelProto, helper

from onnx_ops.domain import DOMAIN, OPERATORS, AttributeValue
from onnx_ops.graph.analysis.facts import attribute
from onnx_ops.graph.analysis.inference import Inference
from onnx_ops.graph.editing.links import set_inputs
from onnx_ops.graph.editing.loading import from_editable, to_editable
from onnx_ops.graph.editing.substitution import Editor
from onnx_ops.graph.editing.walking import opset_of
from onnx_ops.graph.lowering.replacing import (
    Report,
    drop_fallbacks,
    input_ports,
    lowerable_type,
    naming,
    our_nodes,
    prepared,
    replace_node,
    settle_declarations,
)
from onnx_ops.graph.lowering.sharing import share_attributes
from onnx_ops.schemas.validation import OVERLOAD_GUARD, has_fallbacks

_ATTRIBUTE_DEFAULTS_FROM, _OVERLOADS_FROM = 9, 10  # IR versions.


class _Rewrite(Protocol):
    def __call__(self, model: ModelProto, *, report: Report | None = None) -> ModelProto: ...


@dataclass(frozen=True)
class _Form:
    """All that a node's fallback depends on. No shape is among that, so a tool may change the shapes."""

    op_type: str
    dtype: ir.DataType
    attributes: tuple[tuple[str, AttributeValue], ...]
    has_inputs: tuple[bool, ...]  # False for an optional one that is left out.
    output_count: int

    @classmethod
    def of(cls, node: ir.Node, opset: int) -> "_Form":
        dtype = lowerable_type(node, opset)
        values = {each.name: attribute(node, each.name, each.default) for each in OPERATORS[node.op_type].attributes}
        given = tuple((name, value) for name, value in values.items() if value is not None)
        output_count = 1 + max(index for index, value in enumerate(node.outputs) if value.name)
        input_count = 1 + max(index for index, value in enumerate(node.inputs) if value)
        return cls(node.op_type, dtype, given, tuple(map(bool, node.inputs[:input_count])), output_count)

    def function(self, opset: int) -> FunctionProto:
        """Return the lowering of such a node as a function.

        The attributes' values are built into its body, and are recorded as the attributes' defaults. It doesn't read
        an input that is left out. An input with types of its own may have any of those, since lowerings cast it.
        """
        inputs = [ir.val(f"input_{index}", self.dtype) for index in range(len(self.has_inputs))]
        outputs = [ir.val(f"output_{index}") for index in range(self.output_count)]
        given = [x if is_given else None for x, is_given in zip(inputs, self.has_inputs, strict=True)]
        node = ir.node(self.op_type, given, dict(self.attributes), domain=DOMAIN, outputs=outputs)
        for port, x in input_ports(node):
            x.dtype = ir.DataType(port.types[0]) if port.types else self.dtype
        graph = ir.Graph(inputs, outputs, nodes=[node], opset_imports={"": opset})
        with Editor(ir.Model(graph, ir_version=_OVERLOADS_FROM)) as editor:
            replace_node(editor, graph, node, doubted=[x for x in given if x])
        body = ir.serde.serialize_graph(graph)
        return helper.make_function(
            DOMAIN,
            self.op_type,
            [value.name for value in body.input],
            [value.name for value in body.output],
            body.node,
            [helper.make_opsetid("", opset)],
            attribute_protos=[helper.make_attribute(name, value) for name, value in self.attributes],
        )


def _guard(overloads: Sequence[FunctionProto], our_version: int) -> FunctionProto:
    """Return a function that can't load, to put after the overloads of one name.

    ONNX Runtime before 1.27 ignores overloads, and would run the last function of a name for all of them.
    """
    name = overloads[0].name
    inputs, outputs = (max((getattr(each, ports) for each in overloads), key=len) for ports in ("input", "output"))
    node = helper.make_node(OVERLOAD_GUARD, inputs, outputs, domain=DOMAIN)
    attributes = [each.name for each in OPERATORS[name].attributes]
    imports = [*overloads[0].opset_import, helper.make_opsetid(DOMAIN, our_version)]
    return helper.make_function(DOMAIN, name, inputs, outputs, [node], imports, attributes)


def _add_fallbacks(model: ModelProto, report: Report | None, is_strict: bool) -> ModelProto:
    """Return a copy with fallbacks. Unless `is_strict`, a node that can have none is reported and not refused."""
    if (editable := prepared(model)) is None:
        return copy.deepcopy(model)
    opset = opset_of(editable.graph)
    bodies: dict[_Form, bytes] = {}
    # Forms often have one body, as int16 and int32 do. They then share a function.
    callers: dict[str, dict[bytes, list[ir.Node]]] = defaultdict(lambda: defaultdict(list))
    left_out: set[str] = set()
    with Inference(editable, is_converted=False) as inference:
        for node, label in our_nodes(editable, inference):
            try:
                with naming(label, opset):
                    form = _Form.of(node, opset)
                    if form not in bodies:
                        bodies[form] = form.function(opset).SerializeToString()
            except ValueError as refusal:
                if is_strict:
                    raise
                left_out.add(node.op_type)
                if report:
                    report(f"left without a fallback: {refusal}")
                continue
            settle_declarations(inference, node, form.dtype)
            set_inputs(node, node.inputs[: len(form.has_inputs)])  # A call can't have more than its function.
            callers[node.op_type][bodies[form]].append(node)
            if report and is_strict:
                report(f"gave {label} a fallback")
    functions: list[FunctionProto] = []
    for op_type, by_body in callers.items():
        overloads = [FunctionProto.FromString(body) for body in by_body]
        functions += overloads
        editable.ir_version = max(editable.ir_version, _ATTRIBUTE_DEFAULTS_FROM)
        if len(overloads) > 1 or op_type in left_out:
            for number, (function, nodes) in enumerate(zip(overloads, by_body.values(), strict=True), 1):
                function.overload = f"form_{number}"
                for node in nodes:
                    node.overload = function.overload
            functions.append(_guard(overloads, opset_of(editable.graph, DOMAIN)))
            editable.ir_version = max(editable.ir_version, _OVERLOADS_FROM)
    share_attributes(editable)
    result = from_editable(editable)
    result.functions.extend(functions)
    return result


def with_fallback(model: ModelProto, *, report: Report | None = None) -> ModelProto:
    """Return a copy of the model that runs our kernels where the library is registered, and standard ops elsewhere.

    Functions that hold our nodes are inlined. Call it again after you change a node or its type.

    Parameters
    ----------
    model : onnx.ModelProto
        It is not changed. Load a large one with `load_external_data=False`, and save the result in the same folder.
    report : callable, optional
        Called with a line for each of our nodes.

    Returns
    -------
    portable : onnx.ModelProto
        A model that keeps our nodes, and has a function of standard ops for each form of them.

    Raises
    ------
    TypeError
        `model` is not a ModelProto.
    ValueError
        `lower` would refuse the model.

    Examples
    --------
    >>> graph = onnx.parser.parse_graph("g (int64[N] x) => (int64[N] y) { y = ai.onnx.contrib.Sort(x) }")
    >>> portable = onnx_ops.with_fallback(onnx_ops.make_model(graph)).SerializeToString()
    >>> for start in (onnx_ops.create_session, onnxruntime.InferenceSession):
    ...     print(start(portable).run(None, {"x": [3, 1, 2]})[0].tolist())
    [1, 2, 3]
    [1, 2, 3]
    """
    return _add_fallbacks(model, report, is_strict=True)


def keeping_fallbacks(rewrite: _Rewrite) -> _Rewrite:
    """Wrap a rewrite so that it never sees a model's fallbacks, and the nodes that it makes get theirs."""

    @wraps(rewrite)
    def wrapped(model: ModelProto, *, report: Report | None = None) -> ModelProto:
        if not isinstance(model, ModelProto) or not has_fallbacks(model):
            return rewrite(model, report=report)
        editable = to_editable(model)
        drop_fallbacks(editable)
        return _add_fallbacks(rewrite(from_editable(editable), report=report), report, is_strict=False)

    return wrapped
