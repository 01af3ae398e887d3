"""Shows on a terminal which step a long command has come to, and for how long it has run."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from onnx_ops.frameworks.steps import STEPS


@contextmanager
def showing_steps() -> Iterator[None]:
    """Show the latest record of `STEPS` in one line, which is gone afterwards. Print nothing into a file or a pipe."""
    if not sys.stderr.isatty():
        yield
        return
    # The other commands need not wait for this import.
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    # The descriptor is a copy, since the command goes on to discard what is written to the original.
    with os.fdopen(os.dup(sys.stderr.fileno()), "w") as terminal:
        columns = (SpinnerColumn("line"), TimeElapsedColumn(), TextColumn("{task.description}"))
        progress = Progress(
            *columns, console=Console(file=terminal), transient=True, redirect_stdout=False, redirect_stderr=False
        )
        task = progress.add_task("starting", total=None)

        class Display(logging.Handler):
            def emit(self, record: logging.LogRecord) -> None:
                progress.update(task, description=record.getMessage(), refresh=True)

        STEPS.setLevel(logging.DEBUG)
        STEPS.addHandler(display := Display())
        try:
            with progress:
                progress.console.show_cursor()  # A signal would leave it hidden.
                yield
        finally:
            STEPS.removeHandler(display)
