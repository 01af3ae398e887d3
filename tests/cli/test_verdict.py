"""`onnx-ops optimize` as a report, and with --time and --fallback."""

import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from onnx_ops.cli import speed, timing
from tests.graph.rewriting import parse
from tests.support import ROOT, examples_in, needs_recent_opsets, our_ops, stock_session

FIRST = "c = Unsqueeze(x, last) e = Equal(c, y) f = Cast <to = 6> (e) out = ArgMax <axis = 1, keepdims = 0> (f)"


@pytest.fixture(autouse=True)
def short_timings(monkeypatch):
    monkeypatch.setattr(timing, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(speed, "_SECONDS_IN_A_TURN", 0.001)


def save(inputs, body, outputs="int64[?] out"):
    onnx.save(parse(f"({inputs}) => ({outputs})", body), "m.onnx")


def test_without_an_output_nothing_is_written(cli):
    save("int64[N] x, int64[M] y", FIRST)
    assert cli("optimize m.onnx").splitlines() == [
        "would replace ArgMax node 'out' by IndexOf: removes int32[N, M] and bool[N, M]",
        "verdict: onnx-ops helps in 1 place, and the new model needs the onnx-ops library",
        "nothing was written: add --output FILE.onnx, or --time to measure the gain",
    ]
    cli("optimize m.onnx --fallback --time x=[1] y=[1,2] --verify")
    assert [path.name for path in Path().iterdir()] == ["m.onnx"]


@needs_recent_opsets
def test_the_output_in_the_readme_is_real(cli):
    [(_, text)] = examples_in(ROOT / "README.md", "console")
    command, *lines = text.splitlines()
    shutil.copytree(ROOT / "models", "models")
    out = cli(command.removeprefix("$ onnx-ops "))
    measured = r"(time|where the rest goes.*?): .*"
    assert re.sub(measured, r"\1", out).splitlines() == [re.sub(measured, r"\1", line) for line in lines]


def test_an_ordinary_model_gets_a_verdict(cli):
    save("float[4] x", "a = Relu(x) e = Greater(a, half) out = Cast <to = 7> (e)")
    assert cli("optimize m.onnx").startswith("verdict: found nothing to optimize; the model has no all-pairs")
    assert re.search(r"made up.*\ntime: [\d.]+ .s\n", cli("optimize m.onnx --time"))


def test_faulty_kernels_are_named_together(cli):
    sums = " ".join(f"s{index} = ReduceSum(x)" for index in range(5))
    body = (
        f"{sums} out = Concat <axis = 0> (s0, s1, s2, s3, s4) rows = Gather(words, first) n = Shape(x) m = ReduceSum(n)"
    )
    save("int64[N] x, string[N, 2] words", body, "int64[5] out, string[1, 2] rows, int64[1] m")
    assert cli("optimize m.onnx").splitlines()[:-1] == [
        "beware of 5 ReduceSum nodes ('s0', 's1', 's2' and 2 more): "
        "ONNX Runtime's kernel rounds integers above 2^53, and saturates where they should wrap",
        "beware of Gather node 'rows': ONNX Runtime's kernel copies only the first string of each slice",
    ]


def test_names_stay_text(cli):
    model, name = parse("(int64[N] x, int64[M] y) => (int64[?] out)", FIRST), 'a"\n\x1b[2J{0}%s'
    model.graph.node[-1].name = model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    model.graph.node.append(helper.make_node("Abs", ["x"], ["other"], name=name + "\\"))
    model.graph.output.append(helper.make_tensor_value_info("other", onnx.TensorProto.INT64, None))
    onnx.save(model, "m.onnx")
    out = cli("optimize m.onnx --time x=[1] y=[1]")
    assert out.count(repr(name)) == 3
    assert all(line.isprintable() for line in out.split("\n"))
    cli("optimize m.onnx --time", fails="the shapes of ['x', 'y'] are not fixed, so give it 'x' as int64[a")


def test_time(cli):
    save("int64[3000] x, int64[300] y", FIRST)
    out = cli("optimize m.onnx --time")
    assert "the inputs are made up" in out
    assert re.search(r"time: .* before, .* after, a speed-up of [\d.]+x\nwhere the rest goes.*IndexOf \d+%", out)
    np.savez("in.npz", np.arange(3000), np.arange(300))
    assert "made up" not in cli("optimize m.onnx --time in.npz") + cli("optimize m.onnx --time --verify in.npz")


def test_made_up_ids_fit_a_small_table(cli):
    save("int64[50] x, float[3] table", "out = Gather(table, x)", "float[50] out")
    assert "ids below 2)" in cli("optimize m.onnx --time")
    save("int64[50] x, float[0] table", "out = Gather(table, x)", "float[50] out")
    cli("optimize m.onnx --time", fails="inputs on which the model fails")
    save("float[100000, 100000] x", "out = Relu(x)", "float[?, ?] out")
    cli("optimize m.onnx --time", fails="no more than")


def test_the_profile_counts_the_nodes_of_a_subgraph_once():
    spans = [("Loop", 0, 100), ("If", 10, 50), ("Add", 20, 30), ("Add", 70, 10), ("Mul", 100, 5)]
    events = [{"ts": start, "dur": length, "args": {"op_name": op}} for op, start, length in spans]
    assert speed._own_times(events[::-1]) == Counter(Loop=40, If=20, Add=40, Mul=5)


def test_fallback(cli):
    save("int64[N] x, int64[M] y", FIRST)
    out = cli("optimize m.onnx --fallback -o both.onnx --verify x=[5,9] y=[1,5,5]")
    assert "also runs without our library" in out and "verified: same results without the library" in out
    assert our_ops(both := onnx.load("both.onnx")) == ["IndexOf"]
    assert stock_session(both).run(None, {"x": np.array([5, 9]), "y": np.array([1, 5, 5])})[0].tolist() == [1, 0]


def test_tables_in_external_data_are_read_and_stay_there(cli, rng):
    body = "c = Unsqueeze(x, last) e = Equal(c, y) f = Cast <to = 1> (e) s = ReduceSum(f, first) out = MatMul(s, w)"
    model = parse("(int64[N] x) => (float[1, 8] out)", body)
    tables = {"y": rng.permutation(3000), "w": rng.normal(size=(3000, 8)).astype(np.float32)}
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in tables.items())
    onnx.save(model, "m.onnx", save_as_external_data=True, location="m.data")
    np.save("x.npy", rng.integers(3000, size=500))
    out = cli("optimize m.onnx -o out.onnx --verify x.npy")
    assert "by a lookup of its weights" in out and "same results to within rounding" in out
    assert Path("out.onnx").stat().st_size < 5000
