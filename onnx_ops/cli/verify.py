"""`--verify`: compare a model's results and times before and after a command."""

from argparse import ArgumentParser
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto

from onnx_ops.arrays.operands import Array, element_type
from onnx_ops.cli.feeds import run_session, start_session
from onnx_ops.cli.inputs import INPUT_HELP
from onnx_ops.cli.text import say
from onnx_ops.cli.timing import duration, seconds_per_call
from onnx_ops.domain import FLOATS
from onnx_ops.schemas.validation import needs_other_libraries

Runner = Callable[[], Sequence[Any]]

ROUNDING_TOLERANCE = 1e-4  # For floats that another runtime computes, or that are added in another order.
_TIMING_SECONDS = 0.2


def add_output_options(parser: ArgumentParser, is_required: bool = True) -> None:
    summary = "the model to write" if is_required else "the model to write; without it, nothing is written"
    parser.add_argument("-o", "--output", type=Path, required=is_required, metavar="FILE.onnx", help=summary)
    parser.add_argument(
        "--verify",
        nargs="*",
        metavar="INPUT",
        help=f"write it only if these inputs give the same results before and after: {INPUT_HELP}",
    )


def runner_for(path: Path, feeds: Mapping[str, Array], has_library: bool = True) -> Runner:
    session = start_session(path, has_library=has_library)
    return lambda: run_session(session, feeds)


def _same(before: Any, after: Any, tolerance: float) -> bool:
    if isinstance(before, list):
        return len(before) == len(after) and all(_same(*pair, tolerance) for pair in zip(before, after, strict=True))
    if isinstance(before, dict):
        return before.keys() == after.keys() and all(
            _same(value, after[key], tolerance) for key, value in before.items()
        )
    before, after = np.asarray(before), np.asarray(after)
    if before.shape != after.shape or element_type(before.dtype) != element_type(after.dtype):
        return False
    if element_type(before.dtype) in FLOATS:
        return np.allclose(before.astype(float), after.astype(float), tolerance, tolerance, equal_nan=True)
    return np.array_equal(before, after)


def verify(before: Runner, after: Runner, names: Sequence[str], tolerance: float = 0, how: str = "") -> None:
    for name, old, new in zip(names, before(), after(), strict=True):
        if not _same(old, new, tolerance):
            raise ValueError(f"output {name!r} differs before and after, so nothing was written")
    old_time, new_time = (duration(seconds_per_call(run, _TIMING_SECONDS, has_run=True)) for run in (before, after))
    say(f"verified: same results{how}; {old_time} before, {new_time} after")


def verify_rewrite(
    model: ModelProto,
    original: Path,
    new: Path,
    feeds: Mapping[str, Array],
    tolerance: float = 0,
    of_fallbacks: bool = False,
) -> None:
    """Compare two files of the model. With `of_fallbacks`, the new one runs without the library."""
    if of_fallbacks and needs_other_libraries(model):
        of_fallbacks = False
        say("the fallbacks are not compared: the model's other custom ops load only along with the kernels")
    after = runner_for(new, feeds, has_library=not of_fallbacks)
    try:
        before = runner_for(original, feeds)
    except Exception:  # Mending a model that doesn't load is one of the uses of optimize.
        after()
        say("not compared: the original doesn't load in ONNX Runtime; the new model runs")
        return
    how = " to within rounding" * bool(tolerance) + " without the library" * of_fallbacks
    verify(before, after, [output.name for output in model.graph.output], tolerance, how)
