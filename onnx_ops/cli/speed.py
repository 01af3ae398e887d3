"""`--time`: how much faster a new model is, and where the rest of its time goes."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, ValueInfoProto, helper
from onnxruntime import SessionOptions

from onnx_ops.arrays.operands import Array
from onnx_ops.cli.feeds import run_session, start_session
from onnx_ops.cli.ports import form_of, lengths_of, required_inputs
from onnx_ops.cli.text import describe, say
from onnx_ops.cli.timing import duration, seconds_in_turns
from onnx_ops.cli.verify import runner_for
from onnx_ops.domain import FLOATS

_TURNS, _SECONDS_IN_A_TURN = 3, 0.15
_MAX_PROFILED_RUNS, _PROFILED_SECONDS, _LISTED_OPS = 20, 0.5, 5
_MAX_MADE_UP_ELEMENTS = 2**28
_ID_RANGES = (1000, 10, 2, 1)  # Integers may index a table, so smaller ones are tried in turn.


def _fixed_shape(value: ValueInfoProto) -> list[int] | None:
    fixed = [length for length in lengths_of(value) if length is not None]
    return fixed if value.type.tensor_type.HasField("shape") and fixed == lengths_of(value) else None


def _drawn(rng: np.random.Generator, value: ValueInfoProto, below: int) -> Array:
    element_type, shape = value.type.tensor_type.elem_type, _fixed_shape(value)
    if element_type == TensorProto.STRING:
        return np.asarray(rng.integers(below, size=shape)).astype(str).astype(object)
    drawn = (
        rng.normal(size=shape)
        if element_type in FLOATS
        else rng.integers(2 if element_type == TensorProto.BOOL else below, size=shape)
    )
    return np.asarray(drawn).astype(helper.tensor_dtype_to_np_dtype(element_type))


def made_up_inputs(graph: GraphProto, path: Path) -> dict[str, Array]:
    """Return random inputs on which the model runs, or raise a ValueError that names those that are needed."""
    inputs = required_inputs(graph)
    wanted = " and ".join(f"{value.name!r} as {form_of(value)}" for value in inputs)
    needed = f"give it {wanted}, all in one .json or .npz file"
    if unknown := [value.name for value in inputs if _fixed_shape(value) is None]:
        raise ValueError(f"--time can't make up inputs, since the shapes of {unknown} are not fixed, so {needed}")
    if sum(math.prod(_fixed_shape(value) or ()) for value in inputs) > _MAX_MADE_UP_ELEMENTS:
        raise ValueError(f"--time makes up no more than {_MAX_MADE_UP_ELEMENTS:,} elements, so {needed}")
    session, rng, failure = start_session(path), np.random.default_rng(0), ""
    for below in _ID_RANGES:
        feeds = {value.name: _drawn(rng, value, below) for value in inputs}
        try:
            run_session(session, feeds)
        except Exception as error:  # ONNX Runtime's exceptions have no narrower base.
            failure = describe(error)
            continue
        if inputs:
            say(
                f"the inputs are made up (normal floats, ids below {below:,}), which can mislead: give --time real ones"
            )
        return feeds
    raise ValueError(f"--time made up inputs on which the model fails ({failure}), so {needed}")


def _own_times(events: Iterable[Mapping[str, Any]]) -> Counter[str]:
    """Return the time in each op. That of a node with a subgraph is less the time of the nodes in there."""
    times: Counter[str] = Counter()
    enclosing: list[Mapping[str, Any]] = []
    for event in sorted(events, key=lambda each: (each["ts"], -each["dur"])):
        while enclosing and enclosing[-1]["ts"] + enclosing[-1]["dur"] <= event["ts"]:
            enclosing.pop()
        if enclosing:
            times[enclosing[-1]["args"]["op_name"]] -= event["dur"]
        times[event["args"]["op_name"]] += event["dur"]
        enclosing.append(event)
    return +times


def _profile(path: Path, feeds: Mapping[str, Array], seconds: float) -> Counter[str]:
    """Return the microseconds in each op over a few runs. The first run, which allocates the memory, is left out."""
    with TemporaryDirectory() as folder:
        options = SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, str(Path(folder, "profile"))
        session = start_session(path, options=options)
        for _ in range(2 + min(_MAX_PROFILED_RUNS, int(_PROFILED_SECONDS / seconds))):
            run_session(session, feeds)
        try:
            events = json.loads(Path(session.end_profiling()).read_bytes())
        except ValueError:  # ONNX Runtime may write a node's name as it is, with quotes or bytes that aren't text.
            say("no profile: ONNX Runtime's is not valid JSON, because of a name in the model")
            return Counter()
    warm = min((each["ts"] + each["dur"] for each in events if each["name"] == "model_run"), default=0)
    return _own_times(
        each for each in events if each["cat"] == "Node" and each["ts"] >= warm and "op_name" in each["args"]
    )


def compare_speed(original: Path, new: Path | None, feeds: Mapping[str, Array]) -> None:
    """Time the models in turns, and profile the last. `new` is None if it is the same as the original."""
    runners = [runner_for(new or original, feeds)]
    runners[0]()
    if new:
        with suppress(Exception):  # Mending a model that doesn't load is one of the uses of optimize.
            runners.insert(0, runner_for(original, feeds))
    *before, after = seconds_in_turns(runners, _SECONDS_IN_A_TURN, _TURNS)
    if before:
        say(f"time: {duration(before[0])} before, {duration(after)} after, a speed-up of {before[0] / after:.3g}x")
    else:
        say(f"time: {duration(after)}{'; the original does not load in ONNX Runtime' * bool(new)}")
    if times := _profile(new or original, feeds, after):
        shares = ", ".join(f"{op_type} {time / times.total():.0%}" for op_type, time in times.most_common(_LISTED_OPS))
        say(f"where {'the rest' if before else 'it'} goes, by ONNX Runtime's profile: {shares}")
