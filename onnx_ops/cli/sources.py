"""The kinds of model that `onnx-ops convert` takes. Each imports its framework only when it is used."""

import os
from argparse import Namespace
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError
from onnx import ModelProto

from onnx_ops.arrays.operands import Array
from onnx_ops.cli.verify import Runner
from onnx_ops.errors import root_cause
from onnx_ops.files.kinds import Kind, kind_of
from onnx_ops.files.reading import parse_model
from onnx_ops.frameworks.steps import STEPS

CONVERTIBLE = "a .keras, .h5 or .pt2 file, a SavedModel's folder, or a frozen graph's .pb file"

# The converted model, and a function that takes its feeds and prepares a run of the original in its framework.
Converted = tuple[ModelProto, Callable[[Mapping[str, Array]], Runner]]


def _in_order(feeds: Mapping[str, Array], model: ModelProto) -> list[Array]:
    return [feeds[port.name] for port in model.graph.input]


def _from_saved_model(options: Namespace) -> Converted:
    from onnx_ops.tensorflow import from_saved_model
    from onnx_ops.tensorflow.loading.saved_models import load_signature
    from onnx_ops.tensorflow.originals import signature_runner

    STEPS.debug("loading the SavedModel")
    path, tag, name, parsed_inputs = options.model, options.tag, options.signature, options.parsed_inputs
    model = from_saved_model(path, tag=tag, signature_def=name, parsed_inputs=parsed_inputs, opset=options.opset)
    return model, lambda feeds: signature_runner(load_signature(path, tag, name), parsed_inputs, feeds)


def _read_graph(path: Path) -> Any:
    import tensorflow as tf

    try:
        graph_def = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    except DecodeError:
        graph_def = None
    if not graph_def or not graph_def.node or not all(node.op for node in graph_def.node):
        raise ValueError(f"{path} is not a frozen TensorFlow graph, or is cut short; convert takes {CONVERTIBLE}")
    return graph_def


def _from_frozen_graph(options: Namespace) -> Converted:
    from onnx_ops.tensorflow import from_graph_def
    from onnx_ops.tensorflow.loading.graph_defs import node_of
    from onnx_ops.tensorflow.originals import graph_runner

    STEPS.debug("loading the graph")
    graph_def, outputs, parsed_inputs = _read_graph(options.model), options.outputs, options.parsed_inputs
    if not outputs:
        read = {node_of(name) for node in graph_def.node for name in node.input}
        unread = [f"{node.name}:0" for node in graph_def.node if node.name not in read and node.op != "Placeholder"]
        raise ValueError(f"a frozen graph needs --outputs; nothing in this one reads {','.join(unread)}")
    inputs = options.inputs or [f"{node.name}:0" for node in graph_def.node if node.op == "Placeholder"]
    model = from_graph_def(
        graph_def, input_names=inputs, output_names=outputs, parsed_inputs=parsed_inputs, opset=options.opset
    )
    return model, lambda feeds: graph_runner(graph_def, inputs, outputs, parsed_inputs, feeds)


def _from_keras(options: Namespace) -> Converted:
    # The user's own choice of backend may be another, and TensorFlow imports Keras.
    os.environ["KERAS_BACKEND"] = "tensorflow"
    from onnx_ops.tensorflow.keras_files import convert_keras_file
    from onnx_ops.tensorflow.originals import function_runner

    STEPS.debug("loading the Keras model")
    model, function = convert_keras_file(options.model, options.opset)
    return model, lambda feeds: function_runner(function, _in_order(feeds, model))


def _from_torch(options: Namespace) -> Converted:
    from onnx_ops.torch import export
    from onnx_ops.torch.originals import program_runner
    from onnx_ops.torch.saved_programs import load_program, output_names_of

    STEPS.debug("loading the program")
    program = load_program(options.model)
    try:
        exported = export(program, opset_version=options.opset, output_names=output_names_of(program), verbose=False)
    except RuntimeError as error:
        # The stock exporter wraps the cause in coloured advice on reporting it.
        raise ValueError(f"cannot export the program: {root_cause(error)}") from error
    model = exported.model_proto
    return model, lambda feeds: program_runner(program, _in_order(feeds, model))


class Source(NamedTuple):
    name: str
    convert: Callable[[Namespace], Converted]
    extra: str  # Of this package, with the framework.
    options: tuple[str, ...] = ()  # Those that not every source takes.


_SAVED_MODEL = Source("a SavedModel", _from_saved_model, "tensorflow", ("signature", "tag", "parsed_inputs"))
_FROZEN_GRAPH = Source("a frozen graph", _from_frozen_graph, "tensorflow", ("inputs", "outputs", "parsed_inputs"))
_KERAS = Source("a Keras model", _from_keras, "tensorflow")
_SOURCES = {
    Kind.SAVED_MODEL: _SAVED_MODEL,
    Kind.KERAS: _KERAS,
    Kind.KERAS_HDF5: _KERAS,
    Kind.TORCH_PROGRAM: Source("a program from torch.export", _from_torch, "torch"),
}
_FIRST_NODE = b"\n"  # The tag with which a GraphDef starts.


def _source_at(path: Path) -> Source:
    if kind := kind_of(path):
        if kind not in _SOURCES:
            raise kind.refusal(path)
        return _SOURCES[kind]
    if path.is_dir():
        return _SAVED_MODEL  # Its loader says which of the folders inside would do.
    with path.open("rb") as file:
        if file.read(1) == _FIRST_NODE:
            return _FROZEN_GRAPH
    if parse_model(path):
        raise ValueError(f"{path} is an ONNX model already: to speed it up, use `onnx-ops optimize`")
    if path.suffix != ".pb":
        raise ValueError(f"{path} is of no kind that we know; convert takes {CONVERTIBLE}")
    return _FROZEN_GRAPH


def source_for(options: Namespace) -> Source:
    """Return how to convert the model. Raise ValueError if it is of another kind, or doesn't take an option."""
    source = _source_at(options.model)
    for option in (*_SAVED_MODEL.options, *_FROZEN_GRAPH.options):
        if getattr(options, option) and option not in source.options:
            raise ValueError(f"--{option.replace('_', '-')} is not for {source.name}, such as {options.model}")
    return source
