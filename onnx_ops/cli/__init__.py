"""The `onnx-ops` command."""

import argparse
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

import onnxruntime

from onnx_ops.cli import check, convert, info, lower, optimize, run
from onnx_ops.cli.text import complain, describe, escape_unprintable
from onnx_ops.files.signals import ENDED_BY_SIGNAL
from onnx_ops.version import VERSION

_FATAL_ONLY = 4


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {escape_unprintable(message)} (see '{self.prog} --help')\n")


@contextmanager
def _own_messages_only() -> Iterator[None]:
    """Silence the logs of libraries, and print each warning as one escaped line.

    Libraries log the errors that they raise or recover from, with tracebacks and with a model's names unescaped.
    """
    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    discard = logging.NullHandler()
    logging.root.addHandler(discard)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(f"onnx-ops: warning: {message}")
            yield
    finally:
        logging.root.removeHandler(discard)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="onnx-ops", description="Run, check and convert ONNX models that use onnx-ops.")
    parser.add_argument("--version", action="version", version=f"onnx-ops {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (run, check, convert, optimize, lower, info):
        module.add_commands(commands.add_parser)
    options = parser.parse_args(arguments)
    try:
        with _own_messages_only():
            status = int(options.handle(options) or 0)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return ENDED_BY_SIGNAL + signal.SIGINT
    except BrokenPipeError:
        # The reader has closed the pipe, as `head` does. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:  # ONNX Runtime's exceptions have no narrower base.
        complain(f"onnx-ops: error: {describe(error)}")
        return 1
    return status
