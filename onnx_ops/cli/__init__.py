"""The `onnx-ops` command."""

import argparse
import sys
from collections.abc import Sequence
from typing import NoReturn

import onnxruntime

from onnx_ops.cli import check, convert, info, rewrite, run

_FATAL_ONLY = 4


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see '{self.prog} --help')\n")


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).split()) or type(error).__name__


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="onnx-ops", description="Run, check and convert ONNX models that use onnx-ops.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (run, check, convert, rewrite, info):
        module.add_commands(commands.add_parser)
    options = parser.parse_args(arguments)
    # ONNX Runtime would log each error that it also raises.
    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    try:
        return int(options.handle(options) or 0)
    except Exception as error:  # ONNX Runtime's exceptions have no narrower base.
        print(f"onnx-ops: error: {_one_line(error)}", file=sys.stderr)
        return 1
