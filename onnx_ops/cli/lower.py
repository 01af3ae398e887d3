"""`onnx-ops lower`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

import onnx_ops
from onnx_ops.cli.inputs import read_inputs
from onnx_ops.cli.text import errors_naming, say
from onnx_ops.cli.verify import add_output_options, verify_rewrite
from onnx_ops.files.reading import read_model
from onnx_ops.files.writing import write_model


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("lower", help="replace onnx-ops nodes by standard ops, for runtimes that can't load a library")
    parser.add_argument("model", type=Path)
    add_output_options(parser)
    parser.add_argument(
        "--fallback",
        action="store_true",
        help="keep the nodes, and add standard ops that run in their place where the library is absent",
    )
    parser.set_defaults(handle=_lower)


def _lower(options: Namespace) -> None:
    model = read_model(options.model, options.output)
    feeds = None if options.verify is None else read_inputs(options.verify, model.graph)

    def compare(draft: Path) -> None:
        if feeds is not None:
            verify_rewrite(model, options.model, draft, feeds, of_fallbacks=options.fallback)

    lines: list[str] = []
    with errors_naming(options.model):
        lowered = (onnx_ops.with_fallback if options.fallback else onnx_ops.lower)(model, report=lines.append)
    for line in lines or ["found nothing to lower"]:
        say(line)
    write_model(lowered, options.output, options.model, compare)
    say(f"wrote {options.output}")
