"""Gives a model's values their types, shapes and facts, for as long as a rewrite needs them.

onnx's inference of a whole model is not used. It takes an initializer's default for its value, believes the shapes that
a model declares, confuses values of one name, and would have to run again after each rewrite.

Of the declared shapes, only those that ONNX Runtime checks are believed: those of the model's tensor inputs, unless the
rank is 0. A value's `doubt` says whether the runtime may believe more of it than is proved.

A converter's declarations come from the source framework, and are right. There every input's shape is believed, and so
is the declared rank where nothing can be inferred: after an unknown op, and for the state of a loop.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, repeat

import onnx_ir as ir

from onnx_ops.graph.analysis.barriers import barrier_behind
from onnx_ops.graph.analysis.checks import check_behind
from onnx_ops.graph.analysis.control_flow import carried_states, control_flow_results, first_arguments, shaping_inputs
from onnx_ops.graph.analysis.declarations import Declarations
from onnx_ops.graph.analysis.facts import FACTS_KEY, MISTYPED_KEY, Doubt, doubt_of, rank_of
from onnx_ops.graph.analysis.node_types import Form, InvalidNodeError, form_of, output_forms
from onnx_ops.graph.analysis.propagation import constant_tensor, propagate
from onnx_ops.graph.editing.proto_types import type_set_aside
from onnx_ops.graph.editing.walking import callees_first, opset_of, schema_of, subgraphs_of

# In a value's `meta`: a Form that a converter knows from the source framework, and that is believed.
KNOWN_FORM_KEY = "onnx_ops.known_form"
# A function is inferred once for each signature. Past this many, its arguments' lengths are left out of the signature.
_MAX_SIGNATURES = 16
# After this many trials of a loop's body in which a state changed its rank, no state is taken to keep one.
_MAX_FAILED_TRIALS = 3

# A walk is a generator. It yields each node once it is inferred, or a nested walk that `_run` must finish first.
_Walk = Iterator["ir.Node | _Walk"]
_Signature = tuple[tuple[Form, ...], tuple[tuple[str, bytes], ...]]  # A call's arguments and attributes.


@dataclass(frozen=True)
class _Context:
    scope: ir.Graph
    caller_attributes: Mapping[str, ir.Attr] | None = None  # None unless the walk is for one particular call.
    is_trial: bool = False  # Whether the walk only tests that a loop's states keep their ranks.

    def attributes_of(self, node: ir.Node) -> dict[str, ir.Attr] | None:
        """Return the node's attributes with the caller's filled in, or None if it needs those and they are unknown."""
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
    doubt_of_arguments: Doubt = Doubt.NONE
    doubt_of_results: Doubt = Doubt.NONE


def _padded(forms: Iterable[Form]) -> Iterator[Form]:
    return chain(forms, repeat(Form()))


def _arguments(call: ir.Node, function: ir.Function) -> tuple[Form, ...]:
    return tuple(form for form, _ in zip(_padded(map(form_of, call.inputs)), function.inputs, strict=False))


class Inference:
    """Infers a model. Use it in a `with` block: afterwards, each value has the type and shape that the model declared.

    `is_converted` says that the model comes straight from a converter of ours.
    """

    def __init__(self, model: ir.Model, *, is_converted: bool = True) -> None:
        self._model = model
        self._is_converted = is_converted
        self._declarations = Declarations()
        self._unsteady_states: set[ir.Value] = set()
        self._failed_trials: Counter[ir.Graph] = Counter()
        self._declared: dict[ir.Value, tuple[ir.TypeProtocol | None, ir.Shape | None]] = {}
        self._calls: dict[ir.OperatorIdentifier, _Calls] = defaultdict(_Calls)
        self.refusals: dict[ir.Node, str] = {}  # For each node that its schema refuses, the reason.

    def __enter__(self) -> "Inference":
        return self

    def __exit__(self, *_: object) -> None:
        for value, (value_type, shape) in self._declared.items():
            value.type, value.shape = value_type, shape
            del value.meta[FACTS_KEY]

    def nodes(self) -> Iterator[tuple[ir.Graph, ir.Node]]:
        """Yield each node with its scope, once it is inferred and before its readers are. It may then be replaced.

        In a function, values have what all the calls to it have in common.
        """
        functions = callees_first(self._model)
        main = self._model.graph
        for value in main.inputs:
            self._assign(value, self._input_form(value))
        yield from self._visit(main)
        for function in reversed(functions):
            calls = self._calls[function.identifier()]
            self._assign_all(function.inputs, calls.shared_arguments or (), calls.doubt_of_arguments)
            yield from self._visit(function.graph)

    def add(self, scope: ir.Graph, new_nodes: Iterable[ir.Node]) -> None:
        """Infer the nodes that replaced the one that `nodes` yielded last."""
        for _ in self._run(self._walk_nodes(new_nodes, _Context(scope))):
            pass

    def declare_type(self, value: ir.Value, value_type: ir.TypeProtocol) -> None:
        """Give a type to a value that has none, also beyond the `with` block."""
        value.type = value_type
        self._declared[value] = value_type, self._declared[value][1]

    def correct_shape(self, value: ir.Value) -> None:
        """Have the value keep its inferred shape beyond the `with` block, if its declared shape claims more."""
        value_type, shape = self._declared[value]
        if self._declarations.doubt_in(shape, value):
            self._declared[value] = value_type, value.shape

    def _visit(self, scope: ir.Graph) -> Iterator[tuple[ir.Graph, ir.Node]]:
        for node in self._run(self._walk_graph(scope, _Context(scope))):
            if (function := self._model.functions.get(node.op_identifier())) is not None:
                calls, arguments = self._calls[function.identifier()], _arguments(node, function)
                calls.shared_arguments = list(map(Form.shared_with, calls.shared_arguments or arguments, arguments))
                calls.doubt_of_arguments = max(calls.doubt_of_arguments, doubt_of(node.inputs))
            yield scope, node

    @staticmethod
    def _run(walk: _Walk) -> Iterator[ir.Node]:
        """Yield the walk's own nodes, and run its nested walks on an explicit stack: calls can nest deeply."""
        stack = [walk]
        while stack:
            step = next(stack[-1], None)
            if step is None:
                stack.pop()
            elif not isinstance(step, ir.Node):
                stack.append(step)
            elif len(stack) == 1:
                yield step

    def declared_form(self, value: ir.Value) -> Form:
        value_type, shape = self._declared.get(value, (value.type, value.shape))
        return Form.of(value_type or type_set_aside(value), shape)

    def _believed_forms(self, values: Iterable[ir.Value]) -> list[Form]:
        """Return what is believed of the declarations of values whose shapes no runtime checks."""
        forms = map(self.declared_form, values)
        return [form.without_lengths() if self._is_converted else Form(form.type) for form in forms]

    def _input_form(self, value: ir.Value) -> Form:
        declared = self.declared_form(value)
        content = declared.type.elem_type if isinstance(declared.type, ir.OptionalType) else declared.type
        is_checked = isinstance(content, ir.TensorType) and declared.shape != ()
        return declared if is_checked else self._believed_forms([value])[0]

    def _assign(self, value: ir.Value, form: Form, doubt: Doubt = Doubt.NONE) -> None:
        """Give the value its form and facts. `doubt` is that of the values from which a runtime infers its shape."""
        _, declared_shape = self._declared.setdefault(value, (value.type, value.shape))
        form = form.refined_by(value.meta.get(KNOWN_FORM_KEY, form))
        value.type, value.shape = form.type, None if form.shape is None else ir.Shape(form.shape)
        facts = propagate(value)
        # A runtime has a constant's own shape, whatever is declared.
        if not self._is_converted and constant_tensor(value) is None:
            inherited = doubt if doubt and barrier_behind(value) is None else Doubt.NONE
            facts.doubt = max(inherited, self._declarations.doubt_in(declared_shape, value))
        if value.graph is self._model.graph:
            facts.is_stored |= value.is_graph_input()
            facts.is_model_output = value.is_graph_output()

    def _assign_all(self, values: Iterable[ir.Value], forms: Iterable[Form], doubt: Doubt = Doubt.NONE) -> None:
        for value, form in zip(values, _padded(forms), strict=False):
            self._assign(value, form, doubt)

    def _walk_graph(self, graph: ir.Graph, context: _Context) -> _Walk:
        for value in graph.initializers.values():
            if not value.is_graph_input():
                self._assign(value, self._constant_form(value) or self.declared_form(value))
        yield from self._walk_nodes(list(graph), context)

    @staticmethod
    def _constant_form(value: ir.Value) -> Form | None:
        tensor = constant_tensor(value)
        return None if tensor is None else Form.of(ir.TensorType(tensor.dtype), tensor.shape)

    def _walk_nodes(self, nodes: Iterable[ir.Node], context: _Context) -> _Walk:
        for node in nodes:
            doubt = doubt_of(shaping_inputs(node))
            if subgraphs := subgraphs_of(node):
                for graph in subgraphs:
                    yield from self._walk_body(node, graph, context)
                forms = self._control_flow_results(node, subgraphs, context)
                doubt = max(doubt, *(doubt_of(graph.outputs) for graph in subgraphs))
            elif (function := self._model.functions.get(node.op_identifier())) is not None:
                signature, attributes = self._signature(node, function, context)
                calls = self._calls[function.identifier()]
                if signature not in calls.results:
                    yield self._walk_call(function, signature, attributes)
                forms, doubt = calls.results[signature], max(doubt, calls.doubt_of_results)
            else:
                forms = self._results(node, context)
            for value, form in zip(node.outputs, _padded(forms), strict=False):
                self._assign(value, Form(form.type or self.declared_form(value).type, form.shape), doubt)
            yield node

    def _results(self, node: ir.Node, context: _Context) -> Sequence[Form]:
        """Return the forms of the outputs of a node that has no subgraph and calls no function."""
        if len(node.outputs) == 1 and (constant := self._constant_form(node.outputs[0])):
            return [constant]
        if len(node.outputs) == 1 and (check := check_behind(node.outputs[0])):
            return [form_of(check[0])]
        if len(node.outputs) == 1 and (x := barrier_behind(node.outputs[0])) is not None:
            return [form_of(x)]
        version = opset_of(context.scope, node.domain) or opset_of(self._model.graph, node.domain)
        # PyTorch's exporter adds the import of a custom domain only after the rules have run.
        schema = schema_of(node, version or 1)
        if schema is None:
            return self._believed_forms(node.outputs)
        # Without a function of its own, onnx may infer only the types.
        believed = [] if schema.has_type_and_shape_inference_function else self._believed_forms(node.outputs)
        if (attributes := context.attributes_of(node)) is None:
            return believed
        self.refusals.pop(node, None)  # A trial may have taken a rank that doesn't hold.
        try:
            return list(map(Form.refined_by, output_forms(node, schema, attributes, version or 1), _padded(believed)))
        except InvalidNodeError as refusal:
            self.refusals[node] = str(refusal)
            types = {name: int(each.type) for name, each in schema.attributes.items()}  # type: ignore[call-overload]
            node.meta[MISTYPED_KEY] = {name for name, each in attributes.items() if each.type != types.get(name)}
            return believed

    def _signature(
        self, call: ir.Node, function: ir.Function, context: _Context
    ) -> tuple[_Signature, Mapping[str, ir.Attr] | None]:
        attributes = context.attributes_of(call)
        if attributes is not None:
            attributes = {
                name: each for name, each in function.attributes.items() if each.value is not None
            } | attributes
        arguments = _arguments(call, function)
        if len(self._calls[function.identifier()].results) >= _MAX_SIGNATURES:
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
        calls = self._calls[function.identifier()]
        calls.results[signature] = [form_of(value) for value in function.outputs]
        calls.doubt_of_results = max(calls.doubt_of_results, doubt_of(function.outputs))

    def _assign_arguments(self, node: ir.Node, body: ir.Graph, context: _Context) -> None:
        declared = [self.declared_form(value) for value in body.inputs]
        passed = first_arguments(node, body, declared, context.attributes_of(node))
        doubt = doubt_of(shaping_inputs(node))
        for value, believed, first in zip(body.inputs, self._believed_forms(body.inputs), passed, strict=True):
            if not self._is_converted:
                shape = None if value in self._unsteady_states else first.shape
            else:  # A declared rank that the first iteration already breaks is no promise about the others.
                shape = believed.shape if first.shape is None else believed.shared_with(first).shape
            self._assign(value, Form(believed.type or first.type, shape), doubt)

    def _walk_body(self, node: ir.Node, body: ir.Graph, context: _Context) -> _Walk:
        """Infer a subgraph. A loop's state keeps its first rank if a trial walk shows that one iteration keeps it.

        Within a trial, an inner loop's last trial serves as its walk, or nested loops would take exponential time.
        """
        states = [] if self._is_converted else carried_states(node, body, context.attributes_of(node))
        self._assign_arguments(node, body, context)
        while ranked := [(state, result) for state, result in states if state.shape is not None]:
            yield self._walk_graph(body, replace(context, is_trial=True))
            if not (changed := [state for state, result in ranked if rank_of(result) != rank_of(state)]):
                if context.is_trial:
                    return
                break
            self._failed_trials[body] += 1
            self._unsteady_states.update(changed if self._failed_trials[body] < _MAX_FAILED_TRIALS else dict(ranked))
            self._assign_arguments(node, body, context)
        yield from self._walk_graph(body, context)

    def _control_flow_results(self, node: ir.Node, subgraphs: Sequence[ir.Graph], context: _Context) -> Sequence[Form]:
        forms = control_flow_results(node, subgraphs, context.attributes_of(node))
        if forms is None:
            return self._believed_forms(node.outputs)
        if node.op_type in ("If", "Loop"):
            return forms
        return list(map(Form.refined_by, forms, self._believed_forms(node.outputs)))
