"""Malformed nodes and damaged files give an error, never a crash or a hang. Each runs in its own process."""

import contextlib
import io
import multiprocessing
import tempfile
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

from onnx_ops.cli import main
from onnx_ops.cli.feeds import run_session
from onnx_ops.domain import ANY_TYPE, OPERATORS
from tests.stock_graphs import FOLDER
from tests.stress.scale import SCALE
from tests.support import DATA, model_of, node, required_attributes, session_of

REFUSED, ACCEPTED = 10, 11
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([__name__, "onnx_ops.graph"])

ODD_VALUES = [-1, 2, 2**63 - 1, -(2**63), 0.5, "tree\0", b"\xff", "", [0], [1, 2, 3], [0.5], ["tree"], None]
FAULTS = ["inputs", "outputs", "rank", "type", "attribute", "opset", "unnamed"]


def malformed_model(rng, operator, fault):
    """A valid node with one thing changed at random, which now and then leaves it valid."""

    def pick(choices):
        return choices[rng.integers(len(choices))]

    count = rng.integers(len(operator.inputs) + 3) if fault == "inputs" else len(operator.inputs)
    odd_types = [*ANY_TYPE, TensorProto.COMPLEX64, TensorProto.FLOAT8E5M2, TensorProto.INT4]
    types = [pick(odd_types) if fault == "type" else TensorProto.INT64 for _ in range(count)]
    shapes = [pick([(), (0,), (2, 3), (1, 0, 2), (1,) * 20]) if fault == "rank" else (3,) for _ in range(count)]
    length = operator.input_index(operator.length_input)
    if 0 <= length < count and (fault != "rank" or rng.integers(4)):
        shapes[length] = ()
    inputs = [f"in{index}" for index in range(count)]
    declared = [
        helper.make_tensor_value_info(*each) for each in zip(inputs, types, pick([shapes, [None] * count]), strict=True)
    ]
    outputs = [f"out{index}" for index in range(pick(range(7)) if fault == "outputs" else len(operator.outputs))]
    if fault == "unnamed":
        names = pick([inputs, outputs])
        names[rng.integers(len(names))] = ""
    names = [attribute.name for attribute in operator.attributes]
    attributes = required_attributes(operator)
    if fault == "attribute":
        attributes[pick([*names, *names, "other"])] = pick(ODD_VALUES)
    if fault == "rank" and "axis" in names:
        attributes["axis"] = pick([None, -3, -1, 0, 2, 25])
    model = model_of([node(operator.name, inputs, outputs, **attributes)], declared, filter(None, outputs))
    if fault == "opset":
        model.opset_import[1].version = pick([0, -1, 2, 1001, 2**40])
    dtypes = map(helper.tensor_dtype_to_np_dtype, types)
    feeds = [np.full(shape, 0 if shape else 3, dtype) for shape, dtype in zip(shapes, dtypes, strict=True)]
    return model, {value.name: feed for value, feed in zip(declared, feeds, strict=True)}


def run_in_the_runtime(model, feeds):
    try:
        run_session(session_of(model, threads=1), feeds)
    except Exception as error:
        raise SystemExit(REFUSED if str(error) else 1) from None
    raise SystemExit(ACCEPTED)


def run_the_commands(content):
    statuses = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(content)
        for command in (["check"], ["optimize", "-o", f"{folder}/out.onnx"], ["lower", "-o", f"{folder}/out.onnx"]):
            with contextlib.redirect_stderr(io.StringIO()) as errors:
                statuses.append(main([*command, str(path)]))
            assert statuses[-1] == 0 or errors.getvalue().strip()
    raise SystemExit(REFUSED if statuses[0] else ACCEPTED)


def outcome_of(function, *arguments):
    process = PROCESSES.Process(target=function, args=arguments)
    process.start()
    process.join(60)
    process.kill()
    assert process.exitcode in (REFUSED, ACCEPTED), arguments
    return process.exitcode


@pytest.mark.parametrize("fault", FAULTS)
def test_malformed_nodes(rng, fault):
    outcomes = []
    for operator in [*OPERATORS.values()] * 2 * SCALE:
        model, feeds = malformed_model(rng, operator, fault)
        outcomes.append(outcome_of(run_in_the_runtime, model, feeds))
        outcome_of(run_the_commands, model.SerializeToString())
    assert REFUSED in outcomes


def test_damaged_files(rng):
    originals = [*sorted((DATA / "opset1").glob("*.onnx")), *sorted(FOLDER.glob("torch_*.onnx"))]
    outcomes = []
    for path in originals * 2 * SCALE:
        content = np.fromfile(path, np.uint8)
        places = rng.integers(len(content), size=rng.integers(1, 4))
        content[places] = rng.integers(256, size=len(places))
        outcomes.append(outcome_of(run_the_commands, content.tobytes()))
    assert REFUSED in outcomes
