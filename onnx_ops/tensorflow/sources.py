"""The public conversion functions, one for each kind of TensorFlow model."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from onnx import ModelProto

from onnx_ops.tensorflow.conversion import convert_frozen
from onnx_ops.tensorflow.loading.freezing import freeze_function, freeze_graph, freeze_signature
from onnx_ops.tensorflow.loading.saved_models import load_objects, load_signature, traced_call_of
from onnx_ops.tensorflow.loading.tracing import trace


def from_function(
    function: Callable[..., Any],
    input_signature: Sequence[Any] | None = None,
    *,
    parsed_inputs: bool = False,
    **options: Any,
) -> ModelProto:
    """Convert a `tf.function`, a Keras model or a plain function.

    `input_signature` has a `tf.TensorSpec` for each argument, and defaults to the function's or the model's own.
    """
    concrete = trace(function, input_signature)
    return convert_frozen(freeze_function(concrete, parsed_inputs), **options)


def from_graph_def(
    graph_def: Any,
    *,
    input_names: Sequence[str],
    output_names: Sequence[str],
    tensors_to_rename: Mapping[str, str] | None = None,
    parsed_inputs: bool = False,
    **options: Any,
) -> ModelProto:
    """Convert a frozen graph. The names are those of tensors, as in `"x:0"`."""
    frozen = freeze_graph(graph_def, parsed_inputs, list(input_names), list(output_names), tensors_to_rename or {})
    return convert_frozen(frozen, **options)


def from_saved_model(
    model_path: str | os.PathLike[str],
    *,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    tag: str | None = None,
    signature_def: str | None = None,
    concrete_function: int | None = None,
    parsed_inputs: bool = False,
    **options: Any,
) -> ModelProto:
    """Convert a SavedModel, by default its `serving_default` signature."""
    if concrete_function is None:
        frozen = freeze_signature(
            load_signature(model_path, tag, signature_def), parsed_inputs, input_names, output_names
        )
    else:
        loaded = load_objects(model_path, tag)
        frozen = freeze_function(traced_call_of(loaded, concrete_function), parsed_inputs, input_names, output_names)
    return convert_frozen(frozen, **options)
