"""Freezes each kind of TensorFlow model into a GraphDef, for conversion."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf
from onnx import ModelProto
from tf2onnx import convert, tf_loader

from onnx_ops.tensorflow.conversion import convert_frozen


def from_function(
    function: Callable[..., Any], input_signature: Sequence[Any] | None = None, **options: Any
) -> ModelProto:
    """Convert a `tf.function`, a Keras model or a plain function.

    `input_signature` has a `tf.TensorSpec` for each argument, and defaults to the function's own.
    """
    is_traceable = hasattr(function, "get_concrete_function")
    traced: Any = function if is_traceable else tf.function(function)
    signature = traced.input_signature if input_signature is None else input_signature
    if signature is None:
        raise ValueError("from_function needs an input_signature: a tf.TensorSpec for each argument")
    concrete = traced.get_concrete_function(*signature)
    inputs, outputs = (
        [tensor.name for tensor in tensors if tensor.dtype != tf.resource]
        for tensors in (concrete.inputs, concrete.outputs)
    )
    renames = convert.tensor_names_from_structed(concrete, inputs, outputs)
    with tf.device("/cpu:0"):
        frozen = tf_loader.from_function(concrete, inputs, outputs, large_model=options.get("large_model", False))
    return convert_frozen(frozen, inputs, outputs, {old: new for old, new in renames.items() if new}, **options)


def from_graph_def(
    graph_def: Any,
    *,
    input_names: Sequence[str],
    output_names: Sequence[str],
    tensors_to_rename: Mapping[str, str] | None = None,
    **options: Any,
) -> ModelProto:
    """Convert a frozen graph. The names are those of tensors, as in `"x:0"`."""
    nodes = {node.name for node in graph_def.node}
    for name in (*input_names, *output_names):
        node, colon, _ = name.rpartition(":")
        if not colon or node not in nodes:
            raise ValueError(f"the graph has no tensor '{name}'" + (f"; write '{name}:0'" if name in nodes else ""))
    inputs, outputs = list(input_names), list(output_names)
    with tf.Graph().as_default(), tf.device("/cpu:0"):
        frozen = tf_loader.tf_optimize(inputs, outputs, graph_def)
    return convert_frozen(frozen, inputs, outputs, tensors_to_rename, **options)


def from_saved_model(
    model_path: str | os.PathLike[str],
    *,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    tag: str | None = None,
    signature_def: str | None = None,
    concrete_function: int | None = None,
    **options: Any,
) -> ModelProto:
    """Convert a SavedModel, by default its `serving_default` signature."""
    if not tf.saved_model.contains_saved_model(os.fspath(model_path)):
        raise ValueError(f"{model_path} is not a SavedModel: it has no saved_model.pb")
    frozen, inputs, outputs, tables, renames = tf_loader.from_saved_model(
        os.fspath(model_path),
        input_names,
        output_names,
        tag,
        [signature_def] if signature_def else None,
        concrete_function,
        options.get("large_model", False),
        return_initialized_tables=True,
        return_tensors_to_rename=True,
    )
    return convert_frozen(frozen, inputs, outputs, renames, initialized_tables=tables, **options)
