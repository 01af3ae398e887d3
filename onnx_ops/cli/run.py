"""`onnx-ops run`: run a model once."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np

from onnx_ops.cli.archives import save_archive
from onnx_ops.cli.feeds import run_session, start_session
from onnx_ops.cli.inputs import INPUT_HELP, read_inputs
from onnx_ops.cli.text import errors_naming, escape_unprintable, say
from onnx_ops.files.reading import read_model
from onnx_ops.runtime.sessions import CUDA_PROVIDER


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("run", help="run a model, and print or save its outputs")
    parser.add_argument("model", type=Path)
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help=INPUT_HELP)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.npz", help="save the outputs instead of printing")
    parser.add_argument("--cuda", action="store_true", help=f"use {CUDA_PROVIDER}")
    parser.set_defaults(handle=_run)


def _run(options: Namespace) -> None:
    if options.output and options.output.suffix != ".npz":
        raise ValueError(f"the outputs are saved as a .npz file, but the name given is {options.output}")
    feeds = read_inputs(options.inputs, read_model(options.model, options.output).graph)
    with errors_naming(options.model):
        session = start_session(options.model, providers=[CUDA_PROVIDER] if options.cuda else None)
        outputs = dict(zip((port.name for port in session.get_outputs()), run_session(session, feeds), strict=True))
    if options.output:
        keys = save_archive(options.output, outputs)
        say(f"saved {', '.join(keys)} to {options.output}")
        return
    for name, value in outputs.items():
        if isinstance(value, np.ndarray):
            kind = "string" if value.dtype == object else value.dtype
            print(f"{escape_unprintable(name)}: {kind}{list(value.shape)} = {np.array2string(value, separator=', ')}")
        else:
            print(f"{escape_unprintable(name)} = {value}")
