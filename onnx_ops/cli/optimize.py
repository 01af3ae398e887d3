"""`onnx-ops optimize`: say whether a model gains from onnx-ops and, if asked, time and write the faster one."""

import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx_ops
from onnx_ops.cli.inputs import read_inputs
from onnx_ops.cli.speed import compare_speed, made_up_inputs
from onnx_ops.cli.text import errors_naming, say
from onnx_ops.cli.verify import ROUNDING_TOLERANCE, add_output_options, verify_rewrite
from onnx_ops.files.reading import external_data, read_model
from onnx_ops.files.signals import before_termination
from onnx_ops.files.writing import write_model


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("optimize", help="say whether onnx-ops would speed up a model, and write the faster one")
    parser.add_argument("model", type=Path)
    add_output_options(parser, is_required=False)
    parser.add_argument(
        "--time",
        nargs="*",
        metavar="INPUT",
        help="time both models on these inputs, or else on those of --verify, or else on made-up ones",
    )
    parser.add_argument(
        "--fallback", action="store_true", help="add standard ops, so that the model also runs without the library"
    )
    parser.set_defaults(handle=_optimize)


def _optimize(options: Namespace) -> None:
    # The graph tools take a while to import, which the other commands need not wait for.
    from onnx_ops.cli.verdict import conclusion, findings
    from onnx_ops.graph.optimizing import assess

    model = read_model(options.model, options.output)
    to_time = read_inputs(options.time, model.graph) if options.time else None
    to_verify = None
    if options.verify is not None:
        to_verify = to_time if options.time and not options.verify else read_inputs(options.verify, model.graph)
    to_time = to_time if options.time else to_verify
    notes: list[str] = []
    with errors_naming(options.model):
        data_files = {data.location: data.file for data in external_data(model, options.model)}
        optimized, verdict = assess(model, data_files, notes.append)
        if options.fallback:
            optimized = onnx_ops.with_fallback(optimized)
    for line in (*findings(verdict, is_written=options.output is not None), *notes):
        say(line)
    say(conclusion(verdict, optimized))

    def try_out(draft: Path) -> None:
        if to_verify is not None:
            tolerance = ROUNDING_TOLERANCE if verdict.may_round else 0
            verify_rewrite(model, options.model, draft, to_verify, tolerance)
            if options.fallback:
                verify_rewrite(model, options.model, draft, to_verify, tolerance, of_fallbacks=True)
        if options.time is not None:
            feeds = made_up_inputs(model.graph, draft) if to_time is None else to_time
            compare_speed(options.model, draft if verdict.replaced else None, feeds)

    if options.output:
        write_model(optimized, options.output, options.model, try_out)
        say(f"wrote {options.output}")
    elif options.time is not None or options.verify is not None:
        with TemporaryDirectory() as folder, before_termination(partial(shutil.rmtree, folder, ignore_errors=True)):
            write_model(optimized, Path(folder, "optimized.onnx"), options.model, try_out)
    if verdict.replaced and not options.output:
        advice = ", or --time to measure the gain" if options.time is None else " to keep the new model"
        say(f"nothing was written: add --output FILE.onnx{advice}")
