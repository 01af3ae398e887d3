"""`--verify`: compare a model's results and times before and after a command."""

import time
from argparse import ArgumentParser
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onnx_ops.arrays.operands import Array, element_type
from onnx_ops.cli.feeds import run_session, start_session
from onnx_ops.cli.inputs import INPUT_HELP
from onnx_ops.domain import FLOATS

Runner = Callable[[], Sequence[Any]]

_TIMING_SECONDS = 0.2


def add_output_options(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.onnx", help="the model to write")
    parser.add_argument(
        "--verify",
        nargs="*",
        metavar="INPUT",
        help=f"write it only if these inputs give the same results before and after: {INPUT_HELP}",
    )


def runner_for(path: Path, feeds: Mapping[str, Array], has_library: bool = True) -> Runner:
    session = start_session(path, has_library=has_library)
    return lambda: run_session(session, feeds)


def _milliseconds(run: Runner) -> str:
    """Repeat the run for _TIMING_SECONDS, and return its fastest time as text."""
    times: list[float] = []
    while sum(times) < _TIMING_SECONDS:
        started = time.perf_counter()
        run()
        times.append(time.perf_counter() - started)
    return f"{1000 * min(times):.3f} ms"


def _same(before: Any, after: Any, tolerance: float) -> bool:
    if isinstance(before, list):
        return len(before) == len(after) and all(_same(*pair, tolerance) for pair in zip(before, after, strict=True))
    before, after = np.asarray(before), np.asarray(after)
    if before.shape != after.shape or element_type(before.dtype) != element_type(after.dtype):
        return False
    if element_type(before.dtype) in FLOATS:
        return np.allclose(before.astype(float), after.astype(float), tolerance, tolerance, equal_nan=True)
    return np.array_equal(before, after)


def verify(before: Runner, after: Runner, names: Sequence[str], tolerance: float = 0) -> None:
    for name, old, new in zip(names, before(), after(), strict=True):
        if not _same(old, new, tolerance):
            raise ValueError(f"output {name!r} differs before and after, so nothing was written")
    print(f"verified: same results; {_milliseconds(before)} before, {_milliseconds(after)} after")
