"""`onnx-ops optimize` and `onnx-ops lower`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

import onnx_ops
from onnx_ops.cli.inputs import read_inputs
from onnx_ops.cli.text import errors_naming, say
from onnx_ops.cli.verify import add_output_options, runner_for, verify
from onnx_ops.files.reading import read_model
from onnx_ops.files.writing import write_model
from onnx_ops.schemas.validation import needs_other_libraries

_SUMMARIES = {
    "optimize": "replace slow standard subgraphs by onnx-ops nodes",
    "lower": "replace onnx-ops nodes by standard ops, for runtimes that can't load a library",
}


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    for name, summary in _SUMMARIES.items():
        parser = add_parser(name, help=summary)
        parser.add_argument("model", type=Path)
        add_output_options(parser)
        parser.set_defaults(handle=_rewrite, rewrite=name, verb=name)
        if name == "lower":
            parser.add_argument(
                "--fallback",
                action="store_const",
                dest="rewrite",
                const="with_fallback",
                default=name,
                help="keep the nodes, and add standard ops that run in their place where the library is absent",
            )


def _rewrite(options: Namespace) -> None:
    model = read_model(options.model, options.output)
    feeds = None if options.verify is None else read_inputs(options.verify, model.graph)

    def compare(draft: Path) -> None:
        if feeds is None:
            return
        # With the library, the kernels would be compared with themselves.
        has_library = options.rewrite != "with_fallback"
        if not has_library and needs_other_libraries(model):
            has_library = True
            say("the fallbacks are not compared: the model's other custom ops load only along with the kernels")
        after = runner_for(draft, feeds, has_library)
        try:
            before = runner_for(options.model, feeds)
        except Exception:  # Repairing a model that doesn't load is one of the uses of optimize.
            after()
            say("not compared: the original doesn't load in ONNX Runtime; the new model runs")
            return
        verify(before, after, [output.name for output in model.graph.output])

    lines: list[str] = []
    with errors_naming(options.model):
        rewritten = getattr(onnx_ops, options.rewrite)(model, report=lines.append)
    for line in lines or [f"found nothing to {options.verb}"]:
        say(line)
    write_model(rewritten, options.output, options.model, compare)
    say(f"wrote {options.output}")
