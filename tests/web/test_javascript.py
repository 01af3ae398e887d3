"""Lowered models and fallbacks in onnxruntime-web and onnxruntime-node, against the kernels' results."""

import base64
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import onnx_ops
from onnx_ops.graph.lowering.registry import LOWERINGS
from tests.graph.portable import with_one_nan
from tests.support import (
    ANY_DTYPES,
    FLOAT_DTYPES,
    NUMERIC_DTYPES,
    ROOT,
    assert_identical,
    edge_values,
    model_of,
    node,
    one_node_model,
    our_ops,
    strings,
    tensor,
    value_pool,
)

pytestmark = pytest.mark.web

PACKAGES = ROOT / "build" / "web"
DTYPES = [dtype for dtype in ANY_DTYPES if dtype.name != "bfloat16"]  # JavaScript has no array of it.
REWRITES = {"lowered": onnx_ops.lower, "fallback": onnx_ops.with_fallback}
POOLED = ("products", "least", "most", "weighted")  # The bits of a NaN in these are unspecified.
# For each op, input that its kernel refuses, and the cause.
FAULTS = {
    "InvertPermutation": ([[2, 0, 2]], "a value is repeated"),
    "SearchSorted": ([[9, 1, 5], [4]], "not in ascending order"),
    "ListDiff": ([[[1, 2]], [2]], "x must be a vector"),
    "IndexOf": ([[[1], [2]], [[1], [2], [3]]], "the rows don't broadcast"),
    "TopK": ([[1, 2], [3]], "k is out of range"),
    "SegmentReduce": ([[1, 2], [0, -1], [2]], "a value of segment_ids is out of range"),
}


def selecting_and_pooling(dtype):
    """Return nodes that keep half of each row of `keys`, and pool `x` and `rows` by the groups of `x`."""
    nodes = [
        helper.make_node("Shape", ["keys"], ["key_count"], start=1),
        helper.make_node("Div", ["key_count", "two"], ["k"]),
        node("TopK", ["keys", "k"], ["best", "best_places"]),
        node("TopK", ["keys", "k"], ["worst", "worst_places"], largest=0, sorted=0),
        helper.make_node("Shape", ["x"], ["count"]),
        helper.make_node("Mod", ["inverse", "two"], ["picks"]),
        helper.make_node("Div", ["inverse", "two"], ["ids"]),
        node("SegmentReduce", ["x", "ids", "count", "", "", "x"], ["products", "sizes"], reduction="prod"),
        node("SegmentReduce", ["x", "ids", "count"], ["least"], reduction="min", negative="drop"),
        node("SegmentReduce", ["rows", "ids", "count", "picks"], ["most"], reduction="max"),
    ]
    reduction = "mean" if dtype in FLOAT_DTYPES else "sum"
    return [*nodes, node("SegmentReduce", ["rows", "ids", "count", "picks", "x"], ["weighted"], reduction=reduction)]


def every_op(dtype, constant):
    """One model, since starting a session is most of the time."""
    nodes = [
        node("IsIn", ["rows", "y"], ["is_in"]),
        node("IsIn", ["x", "constant"], ["not_in"], invert=1),
        node("ListDiff", ["x", "y"], ["rest", "rest_places"]),
        node("MultiUnique", ["x", "y"], ["distinct"]),
        node("Unique", ["x"], ["values", "firsts", "inverse", "counts"], sorted=0),
        node("Unique", ["keys"], ["slices"], axis=1),
        node("IsInRow", ["rows", "keys"], ["in_row"]),
        node("IndexOf", ["rows", "keys"], ["places"]),
        node("IndexOf", ["x", "constant"], ["constant_places"]),
        node("Sort", ["keys"], ["ordered", "order"]),
        node("Sort", ["rows"], ["reversed", "reversed_order"], axis=0, descending=1),
        node("InvertPermutation", ["order"], ["ranks"], axis=-1),
    ]
    if dtype in NUMERIC_DTYPES:
        nodes += [node("SearchSorted", ["ordered", "rows"], [side], side=side) for side in ("left", "right")]
        nodes += [node("Sort", ["constant"], ["edges"]), node("SearchSorted", ["edges", "x"], ["bands"])]
        nodes += selecting_and_pooling(dtype)
    if dtype.kind != "O":
        nodes += [node("HashCode", ["rows"], [name], algorithm=name) for name in ("tree", "legacy")]
    inputs = [tensor(name, dtype, [None] * rank) for name, rank in [("x", 1), ("y", 1), ("rows", 2), ("keys", 2)]]
    return model_of(
        nodes,
        inputs,
        [name for each in nodes for name in each.output],
        {"constant": constant, "two": 2},
        opset_version=26 if dtype in FLOAT_DTYPES else 19,
        opset_imports=[helper.make_opsetid("ai.onnx.ml", 4)],
    )


def encode(array):
    if array.dtype.kind == "O":
        return {"type": "string", "dims": array.shape, "data": array.ravel().tolist()}
    return {"type": array.dtype.name, "dims": array.shape, "data": base64.b64encode(array.tobytes()).decode()}


def decode(encoded):
    if encoded["type"] == "string":
        return strings(*encoded["data"]).reshape(encoded["dims"])
    return np.frombuffer(base64.b64decode(encoded["data"]), encoded["type"]).reshape(encoded["dims"])


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """The file that lists them, and the kernels' results for each type."""
    folder, rng, listed, expected = tmp_path_factory.mktemp("web"), np.random.default_rng(0), {}, {}
    for dtype in DTYPES:
        pool = np.concatenate([value_pool(rng, dtype, 30), edge_values(dtype)])
        if dtype.kind == "O":  # These packages pass strings as C's, which end at a NUL.
            pool = strings(*(text for text in pool if "\0" not in text))
        model = every_op(dtype, rng.choice(pool, 40))
        shapes = [(60, 9, (3, 600), (3, 17)), (1, 1, (2, 1), (1, 1)), (0, 3, (2, 0), (2, 3)), (5, 0, (2, 3), (2, 0))]
        feeds = [[rng.choice(pool, shape) for shape in case] for case in shapes]
        session = onnx_ops.create_session(model)
        names = [port.name for port in session.get_inputs()]
        expected[dtype] = [session.run(None, dict(zip(names, feed, strict=True))) for feed in feeds]
        for name, rewrite in REWRITES.items():
            onnx.save(rewrite(model), path := folder / f"{name}_{dtype}.onnx")
            listed[path.stem] = {"model": str(path), "feeds": [list(map(encode, feed)) for feed in feeds]}
    for op, (feed, _) in FAULTS.items():
        for name, rewrite in REWRITES.items():
            onnx.save(rewrite(one_node_model(op, np.int64, len(feed))), path := folder / f"{name}_{op}.onnx")
            listed[path.stem] = {"model": str(path), "feeds": [[encode(np.int64(x)) for x in feed]]}
    (folder / "jobs.json").write_text(json.dumps(listed))
    return folder / "jobs.json", expected


@pytest.fixture(scope="module", params=["onnxruntime-web", "onnxruntime-node"])
def results(request, jobs):
    if not shutil.which("node") or not (PACKAGES / "node_modules" / request.param).is_dir():
        pytest.fail(f"this needs Node.js, and {request.param} in {PACKAGES}; `make test-web` installs the latter")
    path = jobs[0].with_name(f"{request.param}.json")
    script = Path(__file__).with_name("run_models.js")
    subprocess.run(["node", script, request.param, jobs[0], path], cwd=PACKAGES, check=True, timeout=600)
    return json.loads(path.read_text())


def test_the_model_has_every_op_that_can_be_lowered():
    assert set(our_ops(every_op(np.dtype(np.int64), [1]))) == set(LOWERINGS)


@pytest.mark.parametrize("rewrite", REWRITES)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_results_are_the_kernels(jobs, results, dtype, rewrite):
    runs = results[f"{rewrite}_{dtype}"]
    assert isinstance(runs, list), runs
    names = [output.name for output in every_op(dtype, edge_values(dtype)).graph.output]
    for outputs, expected in zip(runs, jobs[1][dtype], strict=True):
        assert isinstance(outputs, list), outputs
        for name, found, wanted in zip(names, map(decode, outputs), expected, strict=True):
            assert_identical(*(with_one_nan([each]) if name in POOLED else [each] for each in (found, wanted)))


@pytest.mark.parametrize("rewrite", REWRITES)
@pytest.mark.parametrize("op", FAULTS)
def test_faulty_input_fails_the_run(results, op, rewrite):
    [message] = results[f"{rewrite}_{op}"]
    assert FAULTS[op][1] in message
