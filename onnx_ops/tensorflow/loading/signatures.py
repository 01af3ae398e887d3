"""Finds the graph of a SavedModel's signature, and the names of its inputs and outputs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf
from tensorflow.python.framework.function_def_to_graph import function_def_to_graph_def

from onnx_ops.tensorflow.loading.graph_defs import CALLS, node_of, pruned
from onnx_ops.tensorflow.loading.naming import SPARSE_PARTS, output_names_of

_HOLDS_STATE = re.compile(r"VarHandleOp|Variable(V2)?|\w*HashTable\w*V2")


@dataclass(frozen=True)
class Signature:
    """`inputs` and `outputs` map tensors of `graph_def` to their names in the signature.

    `captures` maps each node that stands for a variable, a table or a captured constant to its tensor in the session.
    """

    session: Any
    graph_def: Any
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    captures: Mapping[str, Any]


def _parts(info: Any) -> list[str]:
    """Return the names of the plain tensors that a TensorInfo describes."""
    match info.WhichOneof("encoding"):
        case "coo_sparse":
            return [getattr(info.coo_sparse, f"{part}_tensor_name") for part in SPARSE_PARTS]
        case "composite_tensor":
            return [name for component in info.composite_tensor.components for name in _parts(component)]
    return [info.name]


def ports_of(signature_def: Any) -> list[str]:
    return [name for info in (*signature_def.inputs.values(), *signature_def.outputs.values()) for name in _parts(info)]


def _named_inputs(signature_def: Any) -> Iterator[tuple[str, str]]:
    for key, info in sorted(signature_def.inputs.items()):
        for index, tensor in enumerate(_parts(info)):
            match info.WhichOneof("encoding"):
                case "coo_sparse":
                    yield tensor, f"{key}_{SPARSE_PARTS[index]}"
                case "composite_tensor":
                    yield tensor, f"{key}_component_{index}"
                case _:
                    yield tensor, key


def _with_own_tensors(graph: Any, outputs: Sequence[tuple[str, str]], inputs: Mapping[str, str]) -> dict[str, str]:
    """Give an Identity to each output that is an input or an earlier output, since a tensor has one name in ONNX."""
    distinct: dict[str, str] = {}
    with graph.as_default():
        for tensor, name in outputs:
            is_taken = tensor in inputs or tensor in distinct
            distinct[tf.identity(graph.get_tensor_by_name(tensor)).name if is_taken else tensor] = name
    return distinct


def _whole_graph(session: Any, inputs: Mapping[str, str], outputs: Sequence[tuple[str, str]]) -> Signature:
    """Return a signature of TensorFlow 1, which is a part of the session's graph."""
    distinct = _with_own_tensors(session.graph, outputs, inputs)
    graph_def = pruned(session.graph.as_graph_def(), [*inputs, *distinct])
    operations = (session.graph.get_operation_by_name(node.name) for node in graph_def.node)
    captures = {each.name: each.outputs[0] for each in operations if _HOLDS_STATE.fullmatch(each.type)}
    return Signature(session, graph_def, inputs, distinct, captures)


def _spec_names(objects: Any, function: str) -> set[str]:
    *_, keywords = objects.concrete_functions[function].canonicalized_input_signature.tuple_value.values
    return {spec.tensor_spec_value.name for spec in keywords.dict_value.fields.values()}


def _called_function(
    session: Any, call: Any, inputs: Mapping[str, str], outputs: Sequence[tuple[str, str]], objects: Any
) -> Signature:
    """Return a signature of TensorFlow 2, whose tensors have the names that they had as the function was traced."""
    name, library = call.get_attr("f").name, session.graph.as_graph_def().library
    function = next(each for each in library.function if each.signature.name == name)
    with session.graph.as_default():
        graph_def, flat_names = function_def_to_graph_def(function, [tensor.shape for tensor in call.inputs])
    graph_def.library.CopyFrom(library)
    arguments = {argument.name: x for argument, x in zip(function.signature.input_arg, call.inputs, strict=True)}
    results = [flat_names[function.ret[argument.name]] for argument in function.signature.output_arg]
    # TensorFlow may have put a name in lower case, and programs that load the model know it by that.
    spec_names = _spec_names(objects, name)
    keys = {f"{node}:0": inputs[x.name] for node, x in arguments.items() if x.name in inputs}
    return Signature(
        session,
        graph_def,
        {tensor: key.lower() if key.lower() in spec_names else key for tensor, key in keys.items()},
        {results[session.graph.get_tensor_by_name(tensor).value_index]: key for tensor, key in outputs},
        {node: x for node, x in arguments.items() if x.name not in inputs},
    )


def signature_in(session: Any, signature_def: Any, objects: Any) -> Signature:
    """Return a signature of the session's graph. `objects` is the object graph, which TensorFlow 1 lacks."""
    inputs = dict(_named_inputs(signature_def))
    parts = {key: _parts(info) for key, info in signature_def.outputs.items()}
    tensors = [tensor for key in sorted(parts) for tensor in parts[key]]
    outputs = list(zip(tensors, output_names_of({key: len(each) for key, each in parts.items()}), strict=True))
    match [session.graph.get_operation_by_name(name) for name in set(map(node_of, tensors))]:
        case [call] if call.type in CALLS and call.get_attr("f").name in objects.concrete_functions:
            return _called_function(session, call, inputs, outputs, objects)
    return _whole_graph(session, inputs, outputs)
