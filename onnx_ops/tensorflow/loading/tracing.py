"""Traces a `tf.function`, a Keras model or a plain function."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

_KERAS_OWN_ARGUMENTS = ("training", "mask")


def _is_keras_model(function: Any) -> bool:
    """Recognise a Keras model by its methods, because Keras 3 and tf_keras have no class in common."""
    return hasattr(function, "call") and hasattr(function, "predict")


def _composite_spec(port: Any) -> Any:
    """Return the spec of a Keras input that is sparse or ragged, or else None."""
    if getattr(port, "sparse", False):
        return tf.SparseTensorSpec(port.shape, port.dtype)
    return tf.RaggedTensorSpec(port.shape, port.dtype) if getattr(port, "ragged", False) else None


def _specs_of(port: Any) -> Any:
    """Return a Keras input's spec. One that is sparse or ragged gets a list of its parts' specs, which have names."""
    if (spec := _composite_spec(port)) is None:
        return tf.TensorSpec(port.shape, port.dtype, port.name)
    parts = enumerate(tf.nest.flatten(spec, expand_composites=True))
    return [tf.TensorSpec(x.shape, x.dtype, f"{port.name}_{index}" if index else port.name) for index, x in parts]


def _call_by_own_inputs(model: Any) -> tuple[Callable[..., Any], list[Any]]:
    """Return a function that calls a functional model for inference, and its signature of plain tensors."""
    ports = getattr(model, "input", model.inputs[0] if len(model.inputs) == 1 else model.inputs)
    wholes = tf.nest.map_structure(lambda port: _composite_spec(port) or tf.TensorSpec(None), ports)

    def call(*parts: Any) -> Any:
        return model(tf.nest.pack_sequence_as(wholes, parts, expand_composites=True), training=False)

    return call, tf.nest.flatten(tf.nest.map_structure(_specs_of, ports))


def _inference_call(model: Any, signature: Sequence[Any] | None) -> Callable[..., Any]:
    """Return a function that calls the model with `training=False`.

    Most models take all their inputs as one argument, while a signature may list them one by one.
    """
    parameters = inspect.signature(model.call).parameters.values()
    kinds = [
        each.kind for each in parameters if each.name not in _KERAS_OWN_ARGUMENTS and each.kind < each.KEYWORD_ONLY
    ]
    takes_one = len(kinds) == 1 and kinds[0] != inspect.Parameter.VAR_POSITIONAL
    names = [getattr(spec, "name", None) for spec in signature] if isinstance(signature, Sequence) else []
    ports = getattr(model, "input", None)

    def call(*args: Any) -> Any:
        # Keras would pair a list with a dictionary's keys in their sorted order.
        if isinstance(ports, Mapping) and set(ports) == set(names):
            return model(dict(zip(names, args, strict=True)), training=False)
        return model(*([list(args)] if takes_one and len(args) > 1 else args), training=False)

    return call


def trace(function: Any, signature: Sequence[Any] | None) -> Any:
    if isinstance(function, tf.types.experimental.ConcreteFunction):
        return function
    if _is_keras_model(function) and signature is None and getattr(function, "inputs", None):
        function, signature = _call_by_own_inputs(function)
    elif _is_keras_model(function):
        function = _inference_call(function, signature)
    traced = function if hasattr(function, "get_concrete_function") else tf.function(function)
    signature = traced.input_signature if signature is None else signature
    if signature is None:
        raise ValueError("from_function needs an input_signature: a tf.TensorSpec for each argument")
    return traced.get_concrete_function(*(signature if isinstance(signature, Sequence) else [signature]))
