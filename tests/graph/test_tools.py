"""A model with fallbacks in other people's tools: afterwards it is right, with our kernels and without them."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser

import onnx_ops
from onnx_ops.schemas.validation import find_missing_fallbacks, find_stale_fallbacks
from tests.graph.portable import kernels_run, needs_overloads
from tests.support import ROOT, assert_identical, assert_succeeded, examples_in, our_ops, stock_session

pytestmark = pytest.mark.tools

OURS = onnx_ops.DOMAIN
USERS, ITEMS, WIDTH = 3, 40, 32

RANKER = f"""
    ranker (float[B, {WIDTH}] users, int64[N] items, int64[B, M] seen, float[N] prices)
        => (float[B, N] scores, float[B, N] ordered, int64[B, N] order, int64[B, N] ranks, bool[B, N] unseen,
            int64[N] rows, int64[N] bands, int64[?] fresh {{outputs}}) {{{{
        rows = {OURS}.IndexOf(items, vocabulary)
        bands = {OURS}.SearchSorted <side = "right"> (edges, prices)
        by_id = Gather(embeddings, rows)
        by_price = Gather(embeddings, bands)
        vectors = Add(by_id, by_price)
        columns = Transpose(vectors)
        hidden = MatMul(users, weights)
        scores = MatMul(hidden, columns)
        unseen = {OURS}.IsInRow <invert = 1> (items, seen)
        ordered, order = {OURS}.Sort <descending = 1> (scores)
        ranks = {OURS}.InvertPermutation <axis = -1> (order)
        fresh = {OURS}.ListDiff(items, vocabulary)
        {{nodes}}
    }}}}"""
FORMS = {
    "one form": {"outputs": "", "nodes": ""},
    "overloads": {"outputs": ", int64[N] by_size", "nodes": f"by_size = {OURS}.Sort(items)"},
}


def ranker(forms, rng):
    graph = parser.parse_graph(RANKER.format(**FORMS[forms]))
    constants = {
        "vocabulary": rng.permutation(60)[:50] * 2**33,
        "edges": np.float32([1, 2.5, 5]),
        "embeddings": rng.standard_normal((50, WIDTH), np.float32),
        "weights": rng.standard_normal((WIDTH, WIDTH), np.float32),
    }
    graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items())
    return onnx_ops.make_model(graph)


def request_of(rng):
    return {
        "users": rng.standard_normal((USERS, WIDTH), np.float32),
        "items": rng.permutation(60)[:ITEMS] * 2**33,
        "seen": rng.integers(60, size=(USERS, 9)) * 2**33,
        "prices": rng.integers(16, size=ITEMS).astype(np.float32) / 2,
    }


def operators(path):
    return {each.op_type for each in onnx.load(path).graph.node}


def quantize_static(source, target, feeds):
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):
        waiting = iter([feeds])

        def get_next(self):
            return next(self.waiting, None)

    quantization.quantize_static(source, target, Samples())
    assert "QuantizeLinear" in operators(target)


def quantize_dynamic(source, target, _):
    from onnxruntime import quantization

    quantization.quantize_dynamic(source, target)
    assert "MatMulInteger" in operators(target)


def to_float16(source, target, _):
    from onnxruntime.transformers import float16

    converted = float16.convert_float_to_float16(onnx.load(source), keep_io_types=True)
    assert onnx.TensorProto.FLOAT16 in {each.data_type for each in converted.graph.initializer}
    onnx.save(converted, target)


def slim(source, target, _):
    import onnxslim

    slimmed = onnxslim.slim(onnx.load(source))
    # onnxslim clears the nodes' overloads, and drops the inputs that a function doesn't read.
    is_damaged = find_missing_fallbacks(slimmed) or find_stale_fallbacks(slimmed)
    onnx.save(onnx_ops.with_fallback(slimmed) if is_damaged else slimmed, target)


def optimize_as_transformer(source, target, _):
    from onnxruntime.transformers import optimizer

    optimizer.optimize_model(str(source), opt_level=0).save_model_to_file(str(target))


def prepare_for_quantization(source, target, _):
    from onnxruntime import quantization

    quantization.quant_pre_process(source, target, skip_optimization=True)


def convert_version(source, target, _):
    converted = onnx.version_converter.convert_version(onnx.load(source), 21)
    assert not converted.functions
    onnx.save(onnx_ops.with_fallback(converted), target)


def assert_ranks(outputs, model, feeds):
    """A tool may change the scores a little. What our nodes make of them must be exact."""
    expected = onnx_ops.create_session(model).run(None, feeds)
    scores, ordered, order, ranks, *others = outputs
    np.testing.assert_allclose(scores, expected[0], atol=0.05 * np.abs(expected[0]).max())
    np.testing.assert_allclose(ordered, np.take_along_axis(scores, order, -1), rtol=2**-10)
    assert (np.diff(ordered) <= 0).all()
    assert_identical([ranks, *others], [order.argsort(), *expected[4:]])


@pytest.mark.parametrize("rewrite", [onnx_ops.lower, onnx_ops.with_fallback])
def test_the_checks_survive_optimizers(rewrite):
    import onnxslim
    from onnxscript import optimizer

    graph = parser.parse_graph(f"""g (int64[3] x, int64[3] edges) => (int64[3] inverse, int64[3] positions) {{
        inverse = {OURS}.InvertPermutation(x) positions = {OURS}.SearchSorted(edges, x) }}""")
    for tool in (onnxslim.slim, optimizer.optimize):
        session = stock_session(tool(rewrite(onnx_ops.make_model(graph))))
        session.run(None, {"x": np.array([2, 0, 1]), "edges": np.array([1, 2, 3])})
        for x, edges in ([2, 0, 2], [1, 2, 3]), ([-1, 0, 1], [1, 2, 3]), ([2, 0, 1], [1, 3, 2]):
            with pytest.raises(Exception, match=r"not a permutation|not in ascending order"):
                session.run(None, {"x": np.array(x), "edges": np.array(edges)})


ON_ANY_MODEL = [quantize_static, quantize_dynamic, to_float16, slim]


@pytest.fixture(params=["one form", pytest.param("overloads", marks=needs_overloads)])
def model(request, rng):
    return ranker(request.param, rng)


@pytest.mark.parametrize("tool", [*ON_ANY_MODEL, prepare_for_quantization, optimize_as_transformer, convert_version])
def test_the_kernels_and_the_fallbacks_survive(tool, model, rng, tmp_path):
    feeds, source, target = request_of(rng), tmp_path / "source.onnx", tmp_path / "target.onnx"
    onnx.save(onnx_ops.with_fallback(model), source)
    tool(source, target, feeds)
    outputs, kernels = kernels_run(target, feeds, tmp_path)
    assert kernels == set(our_ops(model))
    assert_ranks(outputs, model, feeds)
    assert_ranks(stock_session(onnx.load(target)).run(None, feeds), model, feeds)


@pytest.mark.parametrize("tool", ON_ANY_MODEL)
def test_a_lowered_model_survives(tool, rng, tmp_path):
    model, feeds, source, target = ranker("overloads", rng), request_of(rng), tmp_path / "a.onnx", tmp_path / "b.onnx"
    onnx.save(onnx_ops.lower(model), source)
    tool(source, target, feeds)
    assert_ranks(stock_session(onnx.load(target)).run(None, feeds), model, feeds)


POOLER = f"""
    pooler (float[B, {WIDTH}] users, int64[B] groups) => (float[2, 3] best, int64[2, 3] places) <int64 two = {{2}}> {{
        hidden = MatMul(users, weights)
        attention = MatMul(users, query)
        start = MatMul(priors, weights)
        pooled = {OURS}.SegmentReduce(hidden, groups, two, "", attention, start)
        scores = MatMul(pooled, weights)
        three = Constant <value_ints = [3]> ()
        best, places = {OURS}.TopK(scores, three)
    }}"""


@pytest.mark.parametrize("tool", [quantize_static, to_float16, slim])
def test_top_k_and_pooling_survive(tool, rng, tmp_path):
    """Their fallbacks have subgraphs, which then read dequantized tensors."""
    graph, source, target = parser.parse_graph(POOLER), tmp_path / "source.onnx", tmp_path / "target.onnx"
    for name, shape in {"weights": (WIDTH, WIDTH), "query": (WIDTH,), "priors": (2, WIDTH)}.items():
        graph.initializer.append(numpy_helper.from_array(rng.standard_normal(shape, np.float32), name))
    model = onnx_ops.make_model(graph)
    feeds = {"users": rng.standard_normal((USERS, WIDTH), np.float32), "groups": np.array([1, 0, 1])}
    expected, _ = onnx_ops.create_session(model).run(None, feeds)
    onnx.save(onnx_ops.with_fallback(model), source)
    tool(source, target, feeds)
    with_kernels, kernels = kernels_run(target, feeds, tmp_path)
    assert kernels == {"SegmentReduce", "TopK"}
    for each in (onnx.load(target), onnx_ops.lower(onnx.load(target))):
        for best, _ in (with_kernels, stock_session(each).run(None, feeds)):
            np.testing.assert_allclose(best, expected, atol=0.05 * expected.max())


def test_a_saved_optimization_has_no_nodes_of_ours(rng, tmp_path):
    from onnxruntime import quantization
    from onnxruntime.transformers import optimizer

    model, feeds, source = ranker("one form", rng), request_of(rng), tmp_path / "source.onnx"
    onnx.save(onnx_ops.with_fallback(model), source)
    quantization.quant_pre_process(source, tmp_path / "prepared.onnx")
    for result in (onnx.load(tmp_path / "prepared.onnx"), optimizer.optimize_model(str(source)).model):
        assert not our_ops(result)
        assert_ranks(stock_session(result).run(None, feeds), model, feeds)


def test_calibration_needs_the_fallbacks(rng, tmp_path):
    onnx.save(ranker("one form", rng), tmp_path / "plain.onnx")
    with pytest.raises(Exception, match="is not a registered function/op"):
        quantize_static(tmp_path / "plain.onnx", tmp_path / "out.onnx", request_of(rng))


@pytest.mark.parametrize("has_library", [True, False])
def test_the_ort_format_keeps_what_ran_in_the_conversion(has_library, model, rng, tmp_path):
    from onnxruntime.tools import convert_onnx_models_to_ort as conversion

    onnx.save(onnx_ops.with_fallback(model), tmp_path / "model.onnx")
    conversion.convert_onnx_models_to_ort(
        tmp_path / "model.onnx",
        optimization_styles=[conversion.OptimizationStyle.Fixed],
        custom_op_library_path=Path(onnx_ops.get_standalone_library_path()) if has_library else None,
    )
    feeds = request_of(rng)
    outputs, kernels = kernels_run(tmp_path / "model.ort", feeds, tmp_path)
    assert kernels == (set(our_ops(model)) if has_library else set())
    assert_ranks(outputs, model, feeds)
    if not has_library:
        assert_ranks(onnxruntime.InferenceSession(tmp_path / "model.ort").run(None, feeds), model, feeds)


def test_serving_needs_only_onnxruntime_and_the_library(tmp_path):
    """Run the script of docs/tools.md on its model without fallbacks, in a Python that can import nothing else."""
    packages = tmp_path / "packages"
    packages.mkdir()
    for name in ("onnxruntime", "numpy"):
        folder = Path(find_spec(name).origin).parent
        for part in (folder, *folder.parent.glob(f"{name}.libs")):
            (packages / part.name).symlink_to(part)
    blocks = [code for _, code in examples_in(ROOT / "docs" / "tools.md", "python")]
    subprocess.run([sys.executable, "-c", blocks[0].replace("onnx_ops.with_fallback", "")], cwd=tmp_path, check=True)
    shutil.copy(onnx_ops.get_standalone_library_path(), tmp_path)

    def run(code):
        environment = os.environ | {"PYTHONPATH": str(packages)}
        return subprocess.run(
            [sys.executable, "-S", "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    assert "No module named 'onnx'" in run("import onnx").stderr
    assert_succeeded(run(next(code for code in blocks if "libonnx_ops.so" in code)))
