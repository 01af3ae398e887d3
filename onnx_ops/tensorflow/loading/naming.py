"""The names that a model's inputs and outputs get in ONNX."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager.wrap_function import WrappedFunction

from onnx_ops.tensorflow.loading.graph_defs import node_of

SPARSE_PARTS = ("indices", "values", "dense_shape")


def _components(value: Any) -> list[Any]:
    """Flatten a value into its plain tensors. A ragged or sparse tensor gives several, and a Python value none."""
    return [each for each in tf.nest.flatten(value, True) if isinstance(each, tf.TensorSpec | tf.Tensor)]


def output_names_of(counts: Mapping[str, int]) -> list[str]:
    """Name the plain tensors of a dictionary of results, given how many each key has. Its keys are taken in order."""
    return [f"{key}{f'_{index}' * (counts[key] > 1)}" for key in sorted(counts) for index in range(counts[key])]


def input_renames(concrete: Any, inputs: Sequence[str]) -> dict[str, str]:
    specs = _components(concrete.structured_input_signature)
    if keywords := getattr(concrete, "_arg_keywords", None) if isinstance(concrete, WrappedFunction) else None:
        # A signature of TensorFlow 1 lists a sparse input's parts in another order than its keywords.
        return dict(zip(inputs, keywords, strict=False))
    return {tensor: spec.name or node_of(tensor) for tensor, spec in zip(inputs, specs, strict=False)}


def output_renames(concrete: Any, outputs: Sequence[str]) -> dict[str, str]:
    results = concrete.structured_outputs
    if not isinstance(results, Mapping):
        return {}
    names = output_names_of({key: len(_components(result)) for key, result in results.items()})
    return dict(zip(outputs, names, strict=False))


def without_clashes(renames: Mapping[str, str]) -> dict[str, str]:
    """Add a suffix to each repeated name. TensorFlow lets an output have the name of an input, and ONNX doesn't."""
    wanted, taken, distinct = set(renames.values()), set(), {}
    for tensor, name in renames.items():
        candidate, number = name, 0
        while candidate in taken or (number and candidate in wanted):
            number += 1
            candidate = f"{name}_{number}"
        taken.add(candidate)
        distinct[tensor] = candidate
    return distinct
