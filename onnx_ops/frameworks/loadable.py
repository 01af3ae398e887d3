"""Loads a converted model in ONNX Runtime, so that a converter never returns one that fails to load."""

import onnx_ir as ir
import onnxruntime

from onnx_ops.domain import DOMAIN, OPERATORS
from onnx_ops.files.reading import SMALL_TENSOR_BYTES
from onnx_ops.graph.editing.walking import ML_DOMAIN, nodes_of
from onnx_ops.runtime.sessions import create_session

_STANDARD_DOMAINS = ("", ML_DOMAIN)
_FATAL_ONLY = 4


def has_foreign_nodes(model: ir.Model) -> bool:
    """Return whether any node is neither standard nor ours, and so may need a library that only the caller has."""
    nodes = nodes_of(model.graph)
    return any(
        node.domain not in _STANDARD_DOMAINS and (node.domain != DOMAIN or node.op_type not in OPERATORS)
        for node in nodes
    )


def _without_weights(model: ir.Model) -> bytes:
    """Serialize the model with its large tensors turned into inputs, so that it loads fast and stays below 2 GB."""
    graph = model.graph
    initializers, inputs = list(graph.initializers.values()), list(graph.inputs)
    weights = {each: tensor for each in initializers if (tensor := each.const_value) is not None and _is_large(tensor)}
    try:
        for value, tensor in weights.items():
            del graph.initializers[value.name or ""]
            value.dtype, value.shape = tensor.dtype, ir.Shape(tensor.shape.numpy())
        graph.inputs.extend(each for each in weights if not each.is_graph_input())
        serialized: bytes = ir.to_proto(model).SerializeToString()
        return serialized
    finally:
        while len(graph.inputs) > len(inputs):
            graph.inputs.pop()
        graph.initializers.clear()
        for value in initializers:
            graph.register_initializer(value)


def _is_large(tensor: ir.TensorProtocol) -> bool:
    return tensor.dtype != ir.DataType.STRING and tensor.nbytes > SMALL_TENSOR_BYTES


def refuse_unloadable(model: ir.Model) -> None:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = 1
    light = _without_weights(model)
    try:
        create_session(light, options)
    except Exception as error:  # ONNX Runtime's exceptions have no narrower base.
        raise ValueError(f"the converted model does not load in ONNX Runtime: {error}") from error
