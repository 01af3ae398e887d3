"""Lends a model's values their types, shapes and facts, for as long as a rewrite needs them.

onnx's inference of a whole model is not used. It takes an initializer's default for its value, believes
the shapes that a model declares, confuses values of one name, and would have to run again after each rewrite.

Of the declared shapes, only those of the model's inputs are believed, since a runtime checks no others. Where
nothing can be inferred (after an unknown op, and for the state of a loop) the declared rank is, but no length.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat

import onnx_ir as ir

from onnx_ops.graph.checks import check_behind
from onnx_ops.graph.deduction import constant_tensor, deduce
from onnx_ops.graph.facts import FACTS_KEY, MISTYPED_KEY
from onnx_ops.graph.node_types import Form, InvalidNodeError, form_of, output_forms
from onnx_ops.graph.walking import callees_first, opset_of, schema_of, subgraphs_of

# In a value's `meta`: a Form that a converter knows from the source framework, and that is believed.
KNOWN_FORM_KEY = "onnx_ops.known_form"
# Past this many kinds of call to one function, its arguments' lengths are ignored, so that few more are told apart.
_MOST_SIGNATURES = 16

# A walk gives each node when it is inferred, and gives another walk when that must be finished first.
_Walk = Iterator["ir.Node | _Walk"]
_Signature = tuple[tuple[Form, ...], tuple[tuple[str, bytes], ...]]


@dataclass(frozen=True)
class _Context:
    scope: ir.Graph
    caller_attributes: Mapping[str, ir.Attr] | None = None  # None if they are not those of one call.

    def attributes_of(self, node: ir.Node) -> dict[str, ir.Attr] | None:
        """None if they depend on the caller."""
        found = {}
        for name, attribute in node.attributes.items():
            if attribute.ref_attr_name is None:
                found[name] = attribute
            elif self.caller_attributes is None:
                return None
            elif attribute.ref_attr_name in self.caller_attributes:
                found[name] = self.caller_attributes[attribute.ref_attr_name]
        return found


@dataclass
class _Calls:
    """What is known of the calls to one function."""

    results: dict[_Signature, Sequence[Form]] = field(default_factory=dict)
    shared_arguments: Sequence[Form] | None = None


def _padded(forms: Iterable[Form]) -> Iterator[Form]:
    return chain(forms, repeat(Form()))


def _arguments(call: ir.Node, function: ir.Function) -> tuple[Form, ...]:
    return tuple(form for form, _ in zip(_padded(map(form_of, call.inputs)), function.inputs, strict=False))


class Inference:
    """Use it in a `with` block: afterwards, each value has the type and shape that the model declared."""

    def __init__(self, model: ir.Model) -> None:
        self._model = model
        self._declared: dict[ir.Value, tuple[ir.TypeProtocol | None, ir.Shape | None]] = {}
        self._calls: dict[ir.OperatorIdentifier, _Calls] = defaultdict(_Calls)
        self.refusals: dict[ir.Node, str] = {}  # Why its schema refuses a node.

    def __enter__(self) -> "Inference":
        return self

    def __exit__(self, *_: object) -> None:
        for value, (value_type, shape) in self._declared.items():
            value.type, value.shape = value_type, shape
            del value.meta[FACTS_KEY]

    def nodes(self) -> Iterator[tuple[ir.Graph, ir.Node]]:
        """Each node with its scope, once it is inferred and before its readers are. It may then be replaced.

        In a function, values have what all the calls to it have in common.
        """
        functions = callees_first(self._model)
        main = self._model.graph
        for value in main.inputs:
            declared = self._declared_form(value)
            self._assign(value, declared if isinstance(declared.type, ir.TensorType) else declared.without_lengths())
        yield from self._visit(main)
        for function in reversed(functions):
            self._assign_all(function.inputs, self._calls[function.identifier()].shared_arguments or ())
            yield from self._visit(function.graph)

    def add(self, scope: ir.Graph, new_nodes: Iterable[ir.Node]) -> None:
        """Infer the nodes that took the place of the one that `nodes` gave last."""
        for _ in self._run(self._walk_nodes(new_nodes, _Context(scope))):
            pass

    def _visit(self, scope: ir.Graph) -> Iterator[tuple[ir.Graph, ir.Node]]:
        for node in self._run(self._walk_graph(scope, _Context(scope))):
            if (function := self._model.functions.get(node.op_identifier())) is not None:
                calls, arguments = self._calls[function.identifier()], _arguments(node, function)
                calls.shared_arguments = list(map(Form.shared_with, calls.shared_arguments or arguments, arguments))
            yield scope, node

    @staticmethod
    def _run(walk: _Walk) -> Iterator[ir.Node]:
        """The walk's own nodes. Functions can call each other deeper than Python's stack goes, so this is one."""
        stack = [walk]
        while stack:
            step = next(stack[-1], None)
            if step is None:
                stack.pop()
            elif not isinstance(step, ir.Node):
                stack.append(step)
            elif len(stack) == 1:
                yield step

    def _declared_form(self, value: ir.Value) -> Form:
        return Form.of(*self._declared.get(value, (value.type, value.shape)))

    def _declared_ranks(self, values: Iterable[ir.Value]) -> list[Form]:
        return [self._declared_form(value).without_lengths() for value in values]

    def _assign(self, value: ir.Value, form: Form) -> None:
        self._declared.setdefault(value, (value.type, value.shape))
        form = form.refined_by(value.meta.get(KNOWN_FORM_KEY, form))
        value.type, value.shape = form.type, None if form.shape is None else ir.Shape(form.shape)
        facts = deduce(value)
        if value.graph is self._model.graph:
            facts.is_stored |= value.is_graph_input()
            facts.is_model_output = value.is_graph_output()

    def _assign_all(self, values: Iterable[ir.Value], forms: Iterable[Form]) -> None:
        for value, form in zip(values, _padded(forms), strict=False):
            self._assign(value, form)

    def _walk_graph(self, graph: ir.Graph, context: _Context) -> _Walk:
        for value in graph.initializers.values():
            if not value.is_graph_input():
                self._assign(value, self._constant_form(value) or self._declared_form(value))
        yield from self._walk_nodes(list(graph), context)

    @staticmethod
    def _constant_form(value: ir.Value) -> Form | None:
        tensor = constant_tensor(value)
        return None if tensor is None else Form.of(ir.TensorType(tensor.dtype), tensor.shape)

    def _walk_nodes(self, nodes: Iterable[ir.Node], context: _Context) -> _Walk:
        for node in nodes:
            if subgraphs := subgraphs_of(node):
                for graph in subgraphs:
                    self._assign_all(graph.inputs, self._body_arguments(node, graph))
                    yield from self._walk_graph(graph, context)
                forms = self._control_flow_results(node, subgraphs)
            elif (function := self._model.functions.get(node.op_identifier())) is not None:
                signature, attributes = self._signature(node, function, context)
                results = self._calls[function.identifier()].results
                if signature not in results:
                    yield self._walk_call(function, signature, attributes)
                forms = results[signature]
            else:
                forms = self._results(node, context)
            for value, form in zip(node.outputs, _padded(forms), strict=False):
                self._assign(value, Form(form.type or self._declared_form(value).type, form.shape))
            yield node

    def _results(self, node: ir.Node, context: _Context) -> Sequence[Form]:
        if len(node.outputs) == 1 and (constant := self._constant_form(node.outputs[0])):
            return [constant]
        if len(node.outputs) == 1 and (check := check_behind(node.outputs[0])):
            return [form_of(check[0])]
        version = opset_of(context.scope, node.domain) or opset_of(self._model.graph, node.domain)
        # PyTorch's exporter adds the import of a custom domain only after the rules have run.
        schema = schema_of(node, version or 1)
        if schema is None or not schema.has_type_and_shape_inference_function:
            return self._declared_ranks(node.outputs)
        if (attributes := context.attributes_of(node)) is None:
            return []
        try:
            return output_forms(node, schema, attributes, version or 1)
        except InvalidNodeError as refusal:
            self.refusals[node] = str(refusal)
            types = {name: int(each.type) for name, each in schema.attributes.items()}  # type: ignore[call-overload]
            node.meta[MISTYPED_KEY] = {name for name, each in attributes.items() if each.type != types.get(name)}
            return []

    def _signature(
        self, call: ir.Node, function: ir.Function, context: _Context
    ) -> tuple[_Signature, Mapping[str, ir.Attr] | None]:
        attributes = context.attributes_of(call)
        if attributes is not None:
            attributes = {
                name: each for name, each in function.attributes.items() if each.value is not None
            } | attributes
        arguments = _arguments(call, function)
        if len(self._calls[function.identifier()].results) >= _MOST_SIGNATURES:
            arguments = tuple(form.without_lengths() for form in arguments)
        if attributes is None:
            return (arguments, (("", b""),)), None  # No attribute has this name.
        settings = tuple((name, ir.to_proto(each).SerializeToString()) for name, each in attributes.items())
        return (arguments, settings), attributes

    def _walk_call(
        self, function: ir.Function, signature: _Signature, attributes: Mapping[str, ir.Attr] | None
    ) -> _Walk:
        self._assign_all(function.inputs, signature[0])
        yield from self._walk_graph(function.graph, _Context(function.graph, attributes))
        self._calls[function.identifier()].results[signature] = [form_of(value) for value in function.outputs]

    def _body_arguments(self, node: ir.Node, body: ir.Graph) -> list[Form]:
        forms = self._declared_ranks(body.inputs)
        if node.domain != "" or node.op_type not in ("Loop", "Scan") or len(node.inputs) != len(forms):
            return forms
        passed = [form_of(value) for value in node.inputs]
        if node.op_type == "Loop":
            passed[:2] = Form(ir.TensorType(ir.DataType.INT64)), Form(ir.TensorType(ir.DataType.BOOL))
            # A declared rank that the first round already breaks is no promise about the others.
            forms = [
                form if first.shape is None else Form(form.type, form.shared_with(first).shape)
                for form, first in zip(forms, passed, strict=False)
            ]
        return [Form(form.type or first.type, form.shape) for form, first in zip(forms, passed, strict=False)]

    def _control_flow_results(self, node: ir.Node, subgraphs: Sequence[ir.Graph]) -> Sequence[Form]:
        results = [[form_of(value) for value in graph.outputs] for graph in subgraphs]
        match node.domain, node.op_type, results:
            case "", "If", [one, other]:
                return [Form(a.type or b.type, a.shared_with(b).shape) for a, b in zip(one, other, strict=False)]
            case "", "Loop", [[_, *last]]:
                first = [form_of(value) for value in node.inputs[2:]]
                states = [Form(a.type or b.type, a.shared_with(b).shape) for a, b in zip(first, last, strict=False)]
                stacks = [Form(each.type, None if each.shape is None else (None, *each.shape)) for each in last]
                return states + [form.without_lengths() for form in stacks[len(first) :]]
            case "", "Scan", [last]:
                declared = self._declared_ranks(node.outputs)
                return [Form(each.type, form.shape) for each, form in zip(last, declared, strict=False)]
        return self._declared_ranks(node.outputs)
