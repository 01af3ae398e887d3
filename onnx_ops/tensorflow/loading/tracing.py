"""Traces a `tf.function`, a Keras model or a plain function."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

_KERAS_OWN_ARGUMENTS = ("training", "mask")


def _is_keras_model(function: Any) -> bool:
    """Recognise a Keras model by its methods, because Keras 3 and tf_keras have no class in common."""
    return hasattr(function, "call") and hasattr(function, "predict")


def _signature_of_keras(model: Any) -> list[Any] | None:
    """Return the model's input signature, or None for a subclassed model, which has none."""
    inputs = getattr(model, "inputs", None)
    if not inputs:
        return None
    specs = tf.nest.map_structure(
        lambda each: tf.TensorSpec(each.shape, each.dtype, each.name), getattr(model, "input", inputs)
    )
    return [specs]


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
    if _is_keras_model(function):
        signature = _signature_of_keras(function) if signature is None else signature
        function = _inference_call(function, signature)
    traced = function if hasattr(function, "get_concrete_function") else tf.function(function)
    signature = traced.input_signature if signature is None else signature
    if signature is None:
        raise ValueError("from_function needs an input_signature: a tf.TensorSpec for each argument")
    return traced.get_concrete_function(*(signature if isinstance(signature, Sequence) else [signature]))
