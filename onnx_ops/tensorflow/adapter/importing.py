"""Makes tf2onnx's graphs from TensorFlow's.

tf2onnx's own import drops control edges, takes bfloat16 for float16, and stops at an attribute or a type that it
doesn't know. It also gives a loop's body the shapes of its first iteration.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import tensorflow as tf
from onnx import AttributeProto, NodeProto, TensorProto, helper
from tensorflow.python.framework.function_def_to_graph import function_def_to_graph
from tf2onnx import tf_loader, tf_utils
from tf2onnx.graph import Graph

from onnx_ops.arrays.operands import Array
from onnx_ops.tensorflow.adapter.assertions import Effect, ancestors_of, tie_effects
from onnx_ops.tensorflow.adapter.loops import LOOP_COUNTERS
from onnx_ops.tensorflow.adapter.tensors import TensorStore
from onnx_ops.tensorflow.loading.constants import is_plain, known_values
from onnx_ops.tensorflow.loading.frozen import Frozen
from onnx_ops.tensorflow.loading.graph_defs import describe

_TYPES = tf_utils.TF_TO_ONNX_DTYPE | {tf.bfloat16.as_datatype_enum: TensorProto.BFLOAT16}
_CONTROL_FLOW = {
    **dict.fromkeys(("If", "StatelessIf"), ("then_branch", "else_branch")),
    **dict.fromkeys(("While", "StatelessWhile"), ("cond", "body")),
}


def _onnx_type(dtype: Any) -> int:
    return int(_TYPES.get(dtype.base_dtype.as_datatype_enum, TensorProto.UNDEFINED))


def _attribute(name: str, value: Any) -> AttributeProto | None:
    """Convert an attribute to the form that tf2onnx's handlers expect.

    Return None for a value that ONNX can't represent. No handler reads those.
    """
    if isinstance(value, tf.DType):
        return helper.make_attribute("to" if name == "DstT" else name, _onnx_type(value))
    if name == "shape" and hasattr(value, "unknown_rank"):
        value = None if value.unknown_rank else [dimension.size for dimension in value.dim]
    if isinstance(value, list):
        value = [_onnx_type(each) if isinstance(each, tf.DType) else each for each in value]
        if not all(isinstance(each, int | float | bytes) for each in value):
            return None
        return helper.make_attribute(name, value, attr_type=None if value else AttributeProto.INTS)
    return helper.make_attribute(name, value) if isinstance(value, int | float | bytes) else None


def _is_loop_invariant(function: Any, index: int) -> bool:
    """Return whether a loop's body returns that argument unchanged."""
    identities = {node.name: node.input[0] for node in function.node_def if node.op == "Identity"}
    source = function.ret[function.signature.output_arg[index].name]
    while (name := source.partition(":")[0]) in identities:
        source = identities[name]
    return bool(source == function.signature.input_arg[index].name)


def _output_to_tie(outputs: Sequence[Any], first: int, effect: Effect) -> int:
    """Return the index of the output to tie effects to. ONNX Runtime copies it, so pick the likely smallest."""
    choices = [index for index in range(first, len(outputs)) if is_plain(outputs[index])]
    if not choices:
        raise ValueError(f"cannot convert {describe(effect.operation.type, effect.operation.name)}: no result has it")
    lengths = {index: outputs[index].shape.as_list() if outputs[index].shape else [None] * 9 for index in choices}
    return min(choices, key=lambda index: (lengths[index].count(None), sum(filter(None, lengths[index]))))


class _Nodes:
    """The nodes of one graph, with the types and shapes of their outputs."""

    def __init__(self, renames: Mapping[str, str]) -> None:
        self.renames = dict(renames)
        self.protos: list[NodeProto] = []
        self.types: dict[str, int] = {}
        self.shapes: dict[str, list[int | None] | None] = {}

    def name(self, tensor: Any) -> str:
        return str(self.renames.get(tensor.name, tensor.name))

    def add(self, op_type: str, name: str, inputs: Sequence[str], outputs: Mapping[str, Any]) -> NodeProto:
        """Append a node. `outputs` maps each output's name to a tensor that has its type and shape."""
        for output, like in outputs.items():
            self.types[output], self.shapes[output] = _onnx_type(like.dtype), tf_utils.get_tf_tensor_shape(like)
        self.protos.append(helper.make_node(op_type, inputs, list(outputs), name))
        return self.protos[-1]

    def tied(self, tensor: Any, effects: Sequence[Effect], final_name: str | None = None) -> str:
        """Add nodes that make a copy of the tensor depend on each effect, and return the name of that copy."""
        latest = self.name(tensor)
        for effect in effects:
            name = effect.operation.name + ("/tied" if effect.message is None else "")
            result = final_name if final_name and effect is effects[-1] else f"{name}:tied"
            op_type = "ControlEdge" if effect.message is None else "Assert"
            node = self.add(op_type, name, [latest, self.name(effect.tensor)], {result: tensor})
            node.attribute.append(helper.make_attribute("message", effect.message or ""))
            latest = result
        return latest


class Importer:
    """Imports a frozen graph and its subgraphs into `graphs`.

    Each graph there comes after its branches and loop bodies, which are registered with tf2onnx by name.
    """

    def __init__(self, frozen: Frozen, imported: Any, store: TensorStore) -> None:
        self._functions = {function.signature.name: function for function in frozen.graph_def.library.function}
        self._imported, self._store = imported, store
        self._bodies: dict[Any, dict[str, Any]] = {}
        self._numbers = count()
        self.graphs: list[Any] = []
        inputs, outputs = ([*map(imported.get_tensor_by_name, names)] for names in (frozen.inputs, frozen.outputs))
        self._import(imported, inputs, outputs, frozen.weights, frozen.renames)

    def _argument_shapes(self, operation: Any) -> list[Any]:
        if "body" not in _CONTROL_FLOW[operation.type]:
            return [tensor.shape for tensor in operation.inputs[1:]]
        body = self._functions[operation.get_attr("body").name]
        pairs = enumerate(zip(operation.inputs, operation.outputs, strict=True))
        return [first.shape if _is_loop_invariant(body, index) else last.shape for index, (first, last) in pairs]

    def _function_graph(self, operation: Any, attribute: str) -> Any:
        function = self._functions[operation.get_attr(attribute).name]
        with self._imported.as_default():
            # The shapes that are recorded in a function may be those from before its variables were frozen.
            with suppress(ValueError):
                return function_def_to_graph(function, input_shapes=self._argument_shapes(operation))
            return function_def_to_graph(function)

    def _bodies_of(self, operation: Any) -> dict[str, Any]:
        if operation not in self._bodies:
            attributes = _CONTROL_FLOW.get(operation.type, ())
            self._bodies[operation] = {name: self._function_graph(operation, name) for name in attributes}
        return self._bodies[operation]

    def _add_constant(self, nodes: _Nodes, tensor: Any, array: Array) -> None:
        name = tensor.op.name + (f"/output_{tensor.value_index}" if tensor.value_index else "")
        array = array.view(array.dtype[0]) if array.dtype.names else array  # Quantized types are one-field records.
        node = nodes.add("Const", name, [], {nodes.name(tensor): tensor})
        node.attribute.append(helper.make_attribute("value", self._store.from_array(array, nodes.name(tensor))))
        nodes.shapes[nodes.name(tensor)] = list(array.shape)

    def _add_operation(self, nodes: _Nodes, operation: Any, inputs: Sequence[str]) -> None:
        node = nodes.add(operation.type, operation.name, inputs, {nodes.name(x): x for x in operation.outputs})
        for name in operation.node_def.attr:
            is_ignored = name in tf_utils.TF_IGNORED_NODE_ATTRS or name.startswith("_")
            if not is_ignored and (attribute := _attribute(name, operation.get_attr(name))):
                node.attribute.append(attribute)
        for name, body in self._bodies_of(operation).items():
            # tf2onnx changes a graph as it uses it, so each call gets its own copy.
            graph_name = f"{body.name}_{next(self._numbers)}"
            first_candidate = LOOP_COUNTERS if name == "body" else 0
            self._import(body, body.inputs, body.outputs, {}, {}, graph_name, first_candidate)
            tf_loader.set_function(graph_name, self.graphs[-1])
            node.attribute.append(helper.make_attribute(name, graph_name))

    def _import(
        self,
        graph: Any,
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        weights: Mapping[str, Array],
        renames: Mapping[str, str],
        name: str | None = None,
        first_candidate: int = 0,
    ) -> None:
        values, nodes = known_values(graph, list(outputs), weights), _Nodes(renames)
        ends = [tensor.op for tensor in (*inputs, *outputs)]
        read = ancestors_of(ends, lambda tensor: tensor.name in values)
        outermost, inner = tie_effects(graph, ends + getattr(graph, "control_outputs", []), read, self._bodies_of)
        effects = [*outermost, *(effect for each in inner.values() for effect in each)]
        needed = ancestors_of([*ends, *(effect.tensor.op for effect in effects)], lambda tensor: tensor.name in values)
        output_names = [nodes.name(tensor) for tensor in outputs]
        if outermost:
            index = _output_to_tie(outputs, first_candidate, outermost[0])
            final_name = None if name else output_names[index]
            if final_name:  # A model's output keeps its name.
                nodes.renames[outputs[index].name] = f"{outputs[index].name}/unchecked"
            output_names[index] = nodes.tied(outputs[index], outermost, final_name)
        for operation in filter(needed.__contains__, graph.get_operations()):
            if known := [tensor for tensor in operation.outputs if tensor.name in values]:
                for tensor in known:
                    self._add_constant(nodes, tensor, values[tensor.name])
            elif operation.type == "Const":
                self._add_constant(nodes, operation.outputs[0], tf.make_ndarray(operation.get_attr("value")))
            else:
                tied = [
                    nodes.tied(x, inner.get((operation, position), ())) for position, x in enumerate(operation.inputs)
                ]
                self._add_operation(nodes, operation, tied)
        ports = {"input_names": [nodes.name(tensor) for tensor in inputs], "output_names": output_names}
        self.graphs.append(
            Graph(nodes.protos, nodes.shapes, nodes.types, is_subgraph=bool(name), graph_name=name, **ports)
        )
