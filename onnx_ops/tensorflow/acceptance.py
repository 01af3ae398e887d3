"""Judges a converted model, so that one that is returned loads and has just the declared inputs."""

from collections.abc import Collection, Sequence

import onnx_ir as ir
import onnxruntime
from onnx import ModelProto, defs, helper

from onnx_ops.domain import DOMAIN, OPERATORS
from onnx_ops.files.reading import SMALL_TENSOR_BYTES
from onnx_ops.graph.builder import ML_DOMAIN
from onnx_ops.graph.facts import attribute
from onnx_ops.graph.rules.rule import NearMiss
from onnx_ops.graph.walking import nodes_of
from onnx_ops.runtime.sessions import create_session
from onnx_ops.tensorflow.adapter.markers import FAILURE, FAILURE_TEXT, MARKER, is_marker
from onnx_ops.tensorflow.loading.graph_defs import describe

_STANDARD_DOMAINS = ("", ML_DOMAIN)
_FATAL_ONLY = 4
# Only the caller's `custom_ops` and handlers can ask for it.
_WRONG_HASH = (DOMAIN, "StringToHashBucketFast")
_WRONG_HASH_REASON = "the op of this name in onnxruntime-extensions gives other buckets than TensorFlow"


def refuse_unconverted(model: ir.Model, left: Sequence[NearMiss]) -> None:
    """`left` has the nodes that a translation or a repair could not make right."""
    failures = [describe(miss.op_type.removeprefix(MARKER), miss.node_name, miss.reason) for miss in left]
    for node in nodes_of(model.graph):
        if node.op_type == FAILURE:
            failures.append(attribute(node, FAILURE_TEXT))
        elif not (node.domain or defs.has(node.op_type) or is_marker(node)):  # One handler left it for another.
            failures.append(describe(node.op_type, node.name or ""))
        elif (node.domain, node.op_type) == _WRONG_HASH:
            failures.append(describe(node.op_type, node.name or "", _WRONG_HASH_REASON))
    if failures:
        raise ValueError(f"cannot convert these TensorFlow ops: {'; '.join(dict.fromkeys(failures))}")


def refuse_other_inputs(model: ir.Model, declared: Collection[str]) -> None:
    if others := [port.name for port in model.graph.inputs if port.name not in declared]:
        raise ValueError(f"the outputs also depend on {others}, which are not among the inputs {list(declared)}")


def has_foreign_nodes(model: ir.Model) -> bool:
    nodes = nodes_of(model.graph)
    return any(
        node.domain not in _STANDARD_DOMAINS and (node.domain != DOMAIN or node.op_type not in OPERATORS)
        for node in nodes
    )


def _without_weights(model: ModelProto) -> ModelProto:
    """The model with inputs in the place of its large tensors: quick to load, and never past 2 GB."""
    graph = model.graph
    inputs, small = {port.name: port for port in graph.input}, []
    for tensor in graph.initializer:
        if len(tensor.raw_data) > SMALL_TENSOR_BYTES:
            inputs[tensor.name] = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        else:
            small.append(tensor)
    light = helper.make_graph(graph.node, graph.name, list(inputs.values()), graph.output, small)
    light.value_info.extend(graph.value_info)
    return helper.make_model(light, opset_imports=model.opset_import, ir_version=model.ir_version)


def refuse_unloadable(model: ModelProto) -> None:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = 1
    try:
        create_session(_without_weights(model), options)
    except Exception as error:  # ONNX Runtime's exceptions have no narrower base.
        raise ValueError(f"the converted model does not load in ONNX Runtime: {error}") from error
