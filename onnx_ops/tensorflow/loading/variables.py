"""Replaces a signature's variables by their values."""

from collections.abc import Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import convert_to_constants

from onnx_ops.arrays.operands import Array
from onnx_ops.tensorflow.loading.sessions import evaluate
from onnx_ops.tensorflow.loading.signatures import Signature
from onnx_ops.tensorflow.loading.weights import MAX_INLINE_BYTES, as_placeholder


def _read(tensors: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: tf.raw_ops.ReadVariableOp(resource=x, dtype=x.op.get_attr("dtype")) if x.dtype == tf.resource else x
        for name, x in tensors.items()
    }


def _is_large(value: Array) -> bool:
    return value.nbytes > MAX_INLINE_BYTES and value.dtype != object and not value.dtype.names


def _proto_unless_large(value: Array, dtype: int, shape: tuple[int, ...]) -> Any:
    return tf.make_tensor_proto(value.flat[0] if _is_large(value) else value, dtype, shape)


def replace_variables(signature: Signature, graph_def: Any) -> tuple[Any, dict[str, Array]]:
    """Return the graph without variables, and by their tensors' names the large values, which become Placeholders."""
    present = {node.name for node in graph_def.node}
    tensors = {
        name: x
        for name, x in signature.captures.items()
        if name in present and (x.dtype != tf.resource or x.op.type == "VarHandleOp")
    }
    data, weights = convert_to_constants._ConverterData(graph_def), {}
    for name, read in evaluate(signature.session, partial(_read, tensors)).items():
        value = np.asarray(read, object if isinstance(read, bytes) else None)
        data.tensor_data[name] = convert_to_constants._TensorData(
            value, tf.as_dtype(value.dtype).as_datatype_enum, None
        )
        if _is_large(value):
            weights[f"{name}:0"] = value
    # TensorFlow would copy each value into the graph, and refuse one of more than 2 GB.
    with mock.patch.object(convert_to_constants, "tensor_util", SimpleNamespace(make_tensor_proto=_proto_unless_large)):
        frozen, _ = convert_to_constants._replace_variables_by_constants(data)
    for node in frozen.node:
        if f"{node.name}:0" in weights:
            node.CopyFrom(as_placeholder(node))
    return frozen, weights
