"""`onnx-ops convert`: from Keras, TensorFlow or PyTorch to ONNX."""

import io
import os
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from onnx_ops.cli.inputs import read_inputs
from onnx_ops.cli.progress import showing_steps
from onnx_ops.cli.sources import CONVERTIBLE, source_for
from onnx_ops.cli.summary import summary_of
from onnx_ops.cli.text import errors_naming, say
from onnx_ops.cli.verify import ROUNDING_TOLERANCE, add_output_options, runner_for, verify
from onnx_ops.files.writing import write_model
from onnx_ops.frameworks.extras import require
from onnx_ops.frameworks.steps import STEPS

_STDOUT, _STDERR = 1, 2


def _names(text: str) -> list[str]:
    return text.split(",")


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("convert", help="convert a model from Keras, TensorFlow or PyTorch")
    parser.add_argument("model", type=Path, help=CONVERTIBLE)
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


@contextmanager
def _holding_output() -> Iterator[io.StringIO]:
    """Yield what Python prints to stdout, and discard all other output.

    The frameworks log and warn from their import on, whatever their log level, and a `tf.print` can say anything.
    """
    with (
        _discard_output(_STDOUT),
        _discard_output(_STDERR),
        redirect_stderr(io.StringIO()),
        redirect_stdout(io.StringIO()) as printed,
    ):
        yield printed


def _paths_in(model: Path) -> Iterator[Path]:
    """Yield a model's files and folders, following links.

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
        raise ValueError(f"cannot write {options.output}: it is the model to convert, or part of it")
    given = (text for argument in options.verify or () for text in (argument, argument.partition("=")[2]))
    # Path.is_file would raise for a literal that is too long to be a name.
    if any(os.path.isfile(text) and options.output.samefile(text) for text in given):  # noqa: PTH113
        raise ValueError(f"cannot write {options.output}: it is an input of --verify")


def _convert(options: Namespace) -> None:
    _refuse_to_overwrite_input(options)
    source = source_for(options)
    require(source.extra)
    with showing_steps(), _holding_output() as printed:
        STEPS.debug("importing %s", source.extra)
        with errors_naming(options.model):
            model, original = source.convert(options)
        feeds = None if options.verify is None else read_inputs(options.verify, model.graph)

        def try_out(draft: Path) -> None:
            STEPS.debug("trying the new model")
            after = runner_for(draft, feeds or {})
            if feeds is not None:
                verify(original(feeds), after, [output.name for output in model.graph.output], ROUNDING_TOLERANCE)

        STEPS.debug("writing the new model")
        write_model(model, options.output, accept=try_out)
    for line in *printed.getvalue().splitlines(), *summary_of(model), f"wrote {options.output}":
        say(line)
