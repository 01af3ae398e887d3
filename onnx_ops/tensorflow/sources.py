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

    Variables, captured tensors and tables become constants. The keys of a returned dictionary name the outputs.

    Parameters
    ----------
    function : callable
        What to convert. A Keras model is converted for inference.
    input_signature : list of tf.TypeSpec, optional
        A spec for each argument, whose name becomes that of the input. The default is the function's or the model's
        own.
    parsed_inputs : bool, default False
        Whether the model starts after its parser of `tf.Example`s, and takes the features themselves.
    **options
        `output_path` is a file to write the model to, and `opset` the version of the standard ops, by default 18. These
        are as in tf2onnx: `name`, `target`, `extra_opset`, `shape_override`, `inputs_as_nchw`, `outputs_as_nchw`,
        `custom_ops`, `custom_op_handlers` and `custom_rewriter`. `large_model` is ignored, since any size works.

    Returns
    -------
    model : onnx.ModelProto
        A model for `create_session`, which gives TensorFlow's results and fails where TensorFlow fails.

    Raises
    ------
    ValueError
        There is no signature, or nodes can't be converted exactly, and the message lists each. Or the result doesn't
        load. Nothing is written then.

    Examples
    --------
    >>> model = onnx_ops.tensorflow.from_function(lambda x: tf.sort(x), [tf.TensorSpec([None], tf.int64, "x")])
    >>> onnx_ops.create_session(model).run(None, {"x": [3, 1, 2]})[0].tolist()
    [1, 2, 3]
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
    """Convert a frozen graph.

    Parameters
    ----------
    graph_def : tf.compat.v1.GraphDef
        A graph without variables. It must hold the initializer of each table.
    input_names : list of str
        The tensors that are fed, as in "x:0".
    output_names : list of str
        The tensors that are returned.
    tensors_to_rename : dict, optional
        Names in ONNX for any of those tensors.
    parsed_inputs : bool, default False
        Whether the model starts after its parser of `tf.Example`s, and takes the features themselves.
    **options
        As for `from_function`.

    Returns
    -------
    model : onnx.ModelProto
        A model for `create_session`, which gives TensorFlow's results and fails where TensorFlow fails.

    Raises
    ------
    ValueError
        The graph has no such tensor, or an output depends on one that is not fed. Or as for `from_function`.

    Examples
    --------
    >>> function = tf.function(lambda x: tf.sort(x), input_signature=[tf.TensorSpec([None], tf.int64, "x")])
    >>> graph_def = function.get_concrete_function().graph.as_graph_def()
    >>> model = onnx_ops.tensorflow.from_graph_def(graph_def, input_names=["x:0"], output_names=["Identity:0"])
    >>> onnx_ops.create_session(model).run(None, {"x:0": [3, 1, 2]})[0].tolist()
    [1, 2, 3]
    """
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
    """Convert a SavedModel, loaded as TensorFlow Serving loads it.

    Parameters
    ----------
    model_path : path
        The folder that holds saved_model.pb.
    input_names : list of str, optional
        Tensors to feed, in place of the signature's inputs.
    output_names : list of str, optional
        Tensors to return, in place of the signature's outputs.
    tag : str, optional
        The tag set, joined by commas. The default is the only one, or "serve".
    signature_def : str, optional
        The signature. The default is the only one, or "serving_default".
    concrete_function : int, optional
        The index of a saved trace of `__call__`, to convert in place of a signature.
    parsed_inputs : bool, default False
        Whether the model starts after its parser of `tf.Example`s, and takes the features themselves.
    **options
        As for `from_function`.

    Returns
    -------
    model : onnx.ModelProto
        A model for `create_session`, which gives TensorFlow's results and fails where TensorFlow fails.

    Raises
    ------
    ValueError
        The folder is damaged, or has no such tag set or signature, and the message lists those that it has. Or as for
        `from_function`.

    Examples
    --------
    >>> function = tf.function(lambda x: tf.sort(x), input_signature=[tf.TensorSpec([None], tf.int64, "x")])
    >>> tf.saved_model.save(tf.Module(), "saved", signatures=function)
    >>> model = onnx_ops.tensorflow.from_saved_model("saved", output_path="model.onnx")
    >>> onnx_ops.create_session("model.onnx").run(None, {"x": [3, 1, 2]})[0].tolist()
    [1, 2, 3]
    """
    if concrete_function is None:
        frozen = freeze_signature(
            load_signature(model_path, tag, signature_def), parsed_inputs, input_names, output_names
        )
    else:
        loaded = load_objects(model_path, tag)
        frozen = freeze_function(traced_call_of(loaded, concrete_function), parsed_inputs, input_names, output_names)
    return convert_frozen(frozen, **options)
