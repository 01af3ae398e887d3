"""What the examples share: their command line, and a table of times by the benchmarks' own method."""

import argparse
import sys
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import ArrayLike

import onnx_ops

sys.path.append(str(Path(__file__).parents[1]))

from onnx_ops.cli.timing import duration, seconds_in_turns

Run = Callable[[], Any]


@cache
def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/models"), help="where to save the model")
    parser.add_argument("--no-timing", action="store_true", help="only check the results")
    return parser.parse_args()


def output_path(name: str) -> Path:
    folder: Path = _arguments().folder
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


def runner(model: onnx.ModelProto | Path) -> Callable[..., Run]:
    """Start a session. Return a function that takes the model's inputs in order, and returns a run on them."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # It would remark on each Loop of a stock export.
    session = onnx_ops.create_session(model, options)

    def on(*inputs: ArrayLike) -> Run:
        feeds = {port.name: np.asarray(x) for port, x in zip(session.get_inputs(), inputs, strict=True)}
        return partial(session.run, None, feeds)

    return on


def print_times(title: str, runs: Mapping[str, Run]) -> None:
    """Time the runs in turns, and print each time over the first one's."""
    print(title)
    if _arguments().no_timing:
        return
    times = seconds_in_turns(list(runs.values()), budget=0.15, turns=5)
    for name, seconds in zip(runs, times, strict=True):
        print(f"  {name:<44}{duration(seconds):>10}{seconds / times[0]:9.2f}x", flush=True)
