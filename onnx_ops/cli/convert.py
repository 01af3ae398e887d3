"""`onnx-ops convert`: from TensorFlow to ONNX."""

import importlib
import io
import os
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from onnx import ModelProto

from onnx_ops.arrays.operands import Array
from onnx_ops.cli.inputs import read_inputs
from onnx_ops.cli.text import errors_naming, say
from onnx_ops.cli.verify import ROUNDING_TOLERANCE, Runner, add_output_options, runner_for, verify
from onnx_ops.files.writing import write_model

_STDOUT, _STDERR = 1, 2


def _names(text: str) -> list[str]:
    return text.split(",")


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("convert", help="convert a TensorFlow SavedModel or frozen graph")
    parser.add_argument("model", type=Path, help="a SavedModel's folder, or a frozen graph's .pb file")
    add_output_options(parser)
    parser.add_argument("--inputs", type=_names, metavar="x:0,...", help="a frozen graph's inputs (default: all)")
    parser.add_argument("--outputs", type=_names, metavar="y:0,...", help="a frozen graph's outputs")
    parser.add_argument("--signature", help="a SavedModel's signature (default: its only one, or serving_default)")
    parser.add_argument("--tag", metavar="TAG,...", help="a SavedModel's tag set (default: its only one, or serve)")
    parser.add_argument(
        "--parsed-inputs", action="store_true", help="start after the parser of tf.Examples, and take the features"
    )
    parser.add_argument("--opset", type=int, help="the opset of the standard ops (default: 18)")
    parser.set_defaults(handle=_convert)


@contextmanager
def _discard_output(descriptor: int) -> Iterator[None]:
    """Within the block, discard all that is written to this file descriptor, by native code too."""
    kept = os.dup(descriptor)
    with tempfile.TemporaryFile() as discarded:
        os.dup2(discarded.fileno(), descriptor)
        try:
            yield
        finally:
            os.dup2(kept, descriptor)
            os.close(kept)


# The converted model, and a function that takes feeds and prepares a run of the original in TensorFlow.
Source = tuple[ModelProto, Callable[[Mapping[str, Array]], Runner]]


def _from_saved_model(converter: Any, options: Namespace) -> Source:
    if options.inputs or options.outputs:
        raise ValueError("--inputs and --outputs are for a frozen graph; a SavedModel takes --signature")
    with errors_naming(options.model):
        model = converter.from_saved_model(
            options.model,
            tag=options.tag,
            signature_def=options.signature,
            parsed_inputs=options.parsed_inputs,
            opset=options.opset,
        )

    def original(feeds: Mapping[str, Array]) -> Runner:
        from onnx_ops.tensorflow.loading.saved_models import load_signature
        from onnx_ops.tensorflow.originals import signature_runner

        signature = load_signature(options.model, options.tag, options.signature)
        return signature_runner(signature, options.parsed_inputs, feeds)

    return model, original


def _from_frozen_graph(converter: Any, options: Namespace) -> Source:
    import tensorflow as tf

    if options.signature or options.tag:
        raise ValueError(
            "--signature and --tag are for a SavedModel's folder; a frozen graph takes --inputs and --outputs"
        )
    try:
        graph_def = tf.compat.v1.GraphDef.FromString(options.model.read_bytes())
    except DecodeError:
        graph_def = None
    if not graph_def or not graph_def.node or not all(node.op for node in graph_def.node):
        raise ValueError(
            f"{options.model} is not a frozen TensorFlow graph, or is cut short; "
            "give the folder of a SavedModel, which a Keras model's `export` writes"
        )
    if not options.outputs:
        read = {name.lstrip("^").partition(":")[0] for node in graph_def.node for name in node.input}
        unread = [f"{node.name}:0" for node in graph_def.node if node.name not in read and node.op != "Placeholder"]
        raise ValueError(f"a frozen graph needs --outputs; nothing in this one reads {','.join(unread)}")
    inputs = options.inputs or [f"{node.name}:0" for node in graph_def.node if node.op == "Placeholder"]
    with errors_naming(options.model):
        model = converter.from_graph_def(
            graph_def,
            input_names=inputs,
            output_names=options.outputs,
            parsed_inputs=options.parsed_inputs,
            opset=options.opset,
        )

    def original(feeds: Mapping[str, Array]) -> Runner:
        from onnx_ops.tensorflow.originals import graph_runner

        return graph_runner(graph_def, inputs, options.outputs, options.parsed_inputs, feeds)

    return model, original


def _paths_in(model: Path) -> Iterator[Path]:
    """Yield a TensorFlow model's files and folders, following links.

    An ONNX file beside saved_model.pb is skipped, since it is the result of an earlier conversion.
    """
    waiting = [model, *(path for path in model.glob("*") if path.suffix != ".onnx")]
    seen = {model.resolve()}
    for path in waiting:
        if path.is_dir() and path.resolve() not in seen:
            seen.add(path.resolve())
            waiting += path.iterdir()
        yield path


def _refuse_to_overwrite_input(options: Namespace) -> None:
    if not options.output.exists():
        return
    if any(path.exists() and path.samefile(options.output) for path in _paths_in(options.model)):
        raise ValueError(f"cannot write {options.output}: it is the TensorFlow model, or part of it")
    given = (text for argument in options.verify or () for text in (argument, argument.partition("=")[2]))
    # Path.is_file would raise for a literal that is too long to be a name.
    if any(os.path.isfile(text) and options.output.samefile(text) for text in given):  # noqa: PTH113
        raise ValueError(f"cannot write {options.output}: it is an input of --verify")


def _convert(options: Namespace) -> None:
    options.model.stat()
    _refuse_to_overwrite_input(options)
    # TensorFlow's native code logs from its import on, whatever its log level, and a model's tf.print can say anything.
    with _discard_output(_STDOUT), _discard_output(_STDERR), redirect_stdout(io.StringIO()) as printed:
        converter = importlib.import_module("onnx_ops.tensorflow")
        load = _from_saved_model if options.model.is_dir() else _from_frozen_graph
        model, original = load(converter, options)
        feeds = None if options.verify is None else read_inputs(options.verify, model.graph)

        def try_out(draft: Path) -> None:
            after = runner_for(draft, feeds or {})
            if feeds is not None:
                verify(original(feeds), after, [output.name for output in model.graph.output], ROUNDING_TOLERANCE)

        write_model(model, options.output, accept=try_out)
    for line in *printed.getvalue().splitlines(), f"wrote {options.output}":
        say(line)
