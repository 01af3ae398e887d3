"""The nodes inside ONNX Runtime: loading, inference, control flow and constants."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper, parser

import onnx_ops
from onnx_ops import _native, domain
from tests.large_cases import numpy_index_of
from tests.support import (
    ANY_DTYPES,
    assert_identical,
    assert_succeeded,
    dtypes_of,
    model_of,
    needs_extensions,
    node,
    one_node_model,
    required_attributes,
    run_python,
    run_reference,
    run_session,
    session_of,
    strings,
    tensor,
    typed_node_model,
    value_pool,
)


@pytest.mark.parametrize("operator", domain.OPERATORS.values(), ids=lambda operator: operator.name)
def test_the_library_has_the_signatures_of_the_table(operator):
    for element_type in (*domain.ANY_TYPE, TensorProto.COMPLEX64, TensorProto.FLOAT8E5M2):
        dtype = helper.tensor_dtype_to_np_dtype(element_type)
        dtypes = [dtypes_of(port.types)[-1] if port.types else dtype for port in operator.inputs]
        model = typed_node_model(operator.name, dtypes, **required_attributes(operator))
        if element_type not in operator.types:
            with pytest.raises(Exception, match=r"(?i)type"):
                session_of(model)
            continue
        expected = [f"tensor({domain.type_name(port.output_type(element_type))})" for port in operator.outputs]
        assert [port.type for port in session_of(model).get_outputs()] == expected


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "message"),
    [
        ("IsIn", [None, None], {"invert": 2}, "IsIn: attribute 'invert' must be 0 or 1, but is 2"),
        ("Unique", [None], {"sorted": "no"}, "Unique: attribute 'sorted' must be 0 or 1"),
        ("Unique", [None], {"axis": [0]}, "Unique: attribute 'axis' must be an integer"),
        ("Unique", [[2, 2]], {"axis": 2}, "Unique: axis 2 is out of range"),
        ("HashCode", [None], {"algorithm": "tree\0"}, "HashCode: attribute 'algorithm' must be"),
        ("HashCode", [None], {"algorithm": "x" * 500}, "HashCode: attribute 'algorithm' must be"),
        ("HashCode", [None], {"algorithm": 1}, "HashCode: attribute 'algorithm' must be"),
        ("ListDiff", [["N"], [1, "M"]], {}, "ListDiff: y must be a vector"),
        ("InvertPermutation", [[2, 2]], {}, "InvertPermutation: without an axis"),
        ("HashBucket", [None], {}, "HashBucket: attribute 'buckets'"),
        ("HashBucket", [None], {"buckets": 0}, "HashBucket: attribute 'buckets' must be"),
        ("HashBucket", [None], {"buckets": 9, "key": [1, 2, 3]}, "HashBucket: attribute 'key' must be"),
        ("HashBucket", [None], {"buckets": 9, "key": 1}, "HashBucket: attribute 'key' must be"),
        ("SearchSorted", [None, None], {"side": "up"}, "SearchSorted: attribute 'side' must be"),
        ("Sort", [[2, 2]], {"axis": -3}, "Sort: axis -3 is out of range"),
        ("IndexOf", [[2, 5], [3, 5]], {}, "IndexOf: .*broadcast"),
    ],
)
def test_the_library_itself_refuses_a_faulty_node_at_load(op, shapes, attributes, message):
    inputs = [tensor(f"in{index}", np.int64, shape) for index, shape in enumerate(shapes)]
    with pytest.raises(Exception, match=message):
        session_of(model_of([node(op, [value.name for value in inputs], ["out"], **attributes)], inputs, ["out"]))


def test_create_session_refuses_an_attribute_that_the_runtime_would_ignore():
    with pytest.raises(ValueError, match="has no attribute 'inverted'; did you mean 'invert'"):
        onnx_ops.create_session(one_node_model("IsIn", np.int64, 2, inverted=1))


def test_later_nodes_need_no_value_info():
    nodes = [
        node("IsIn", ["x", "x"], ["mask"]),
        node("InvertPermutation", ["x"], ["inverse"], axis=1),
        node("Unique", ["inverse"], ["rows", "", "", "counts"], axis=0),
        node("Unique", ["rows"], ["values"]),
        node("ListDiff", ["values", "values"], ["rest"]),
        node("HashCode", ["counts"], ["checksum"]),
        helper.make_node("Not", ["mask"], ["absent"]),
        helper.make_node("Neg", ["counts"], ["negated"]),
    ]
    outputs = ["absent", "inverse", "rows", "rest", "checksum", "negated"]
    session = session_of(model_of(nodes, [tensor("x", np.int32, ["B", 3])], outputs))
    absent, inverse, rows, rest, checksum, _ = (port.shape for port in session.get_outputs())
    assert (absent, inverse, rows[1:], len(rest), checksum) == (["B", 3], ["B", 3], [3], 1, [])
    assert len({"B", rows[0], rest[0]}) == 3
    assert session.run(["negated"], {"x": np.int32([[2, 0, 1]] * 2)})[0].tolist() == [-2]


def test_the_runtime_knows_the_shapes_of_lookups_sorts_and_hashes():
    nodes = [
        node("IsInRow", ["x", "rows"], ["mask"]),
        node("IndexOf", ["rows", "x"], ["positions"]),
        node("SearchSorted", ["rows", "x"], ["bins"]),
        node("Sort", ["rows"], ["ordered"]),
        node("HashBucket", ["x"], ["buckets"], buckets=9),
        node("Fingerprint", ["rows"], ["fingerprints"]),
    ]
    inputs = [tensor("x", np.int32, ["N"]), tensor("rows", np.int32, ["B", 3])]
    session = session_of(model_of(nodes, inputs, [each.output[0] for each in nodes]))
    assert [port.shape for port in session.get_outputs()] == [["B", "N"], ["B", 3], ["B", "N"], ["B", 3], ["N"], ["B"]]


CONTROL_FLOW = """
    <ir_version: 9, opset_import: ["": 19, "local": 1, "ai.onnx.contrib": 1]>
    main (bool c, int64[N] x) => (int64[?] out, int64[?] sums, bool[2] folded)
    <int64[2] banned = {4, 2}, int64 trips = {3}> {
        start = If (c) <then_branch = a () => (int64[?] t) { t = ai.onnx.contrib.ListDiff(x, banned) },
                        else_branch = b () => (int64[?] e) { e = local.distinct <order = 0> (x) }>
        out, sums = Loop (trips, , start) <body = c (int64 i, bool going, int64[?] rest)
        => (bool on, int64[?] less, int64 sum) {
            on = Identity(going)
            largest = ReduceMax(rest)
            less = ai.onnx.contrib.ListDiff(rest, largest)
            sum = ai.onnx.contrib.HashCode(less)
        }>
        folded = ai.onnx.contrib.IsIn(banned, banned)
    }
    <domain: "local", opset_import: ["": 19, "ai.onnx.contrib": 1]>
    distinct <order> (v) => (u) { u = ai.onnx.contrib.Unique <sorted: int = @order> (v) }
"""


@pytest.mark.parametrize("suffix", [".onnx", ".ort"])
def test_control_flow_functions_and_a_saved_optimised_model(tmp_path, suffix):
    model = parser.parse_model(CONTROL_FLOW)
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / f"saved{suffix}")
    x = np.array([2, 9, 1, 4, 7, 1, 8, 3])
    for session in (onnx_ops.create_session(model, options), onnx_ops.create_session(tmp_path / f"saved{suffix}")):
        for condition, expected in [(True, [1, 1, 3]), (False, [2, 1, 4, 3])]:
            out, sums, folded = session.run(None, {"c": np.array(condition), "x": x})
            assert (out.tolist(), sums[-1], folded.tolist()) == (expected, onnx_ops.hash_code(expected), [True] * 2)


@pytest.mark.parametrize("dtype", ANY_DTYPES, ids=str)
@pytest.mark.parametrize("size", [0, 3, 3000])
def test_constant_sets(rng, dtype, size):
    pool = value_pool(rng, dtype, 2 * size + 5)
    y = rng.choice(pool, size)
    nodes = [node("ListDiff", ["x", "y"], ["out", "idx"]), node("IsIn", ["x", "y"], ["mask"])]
    session = session_of(model_of(nodes, [tensor("x", dtype)], ["out", "idx", "mask"], {"y": y}))
    for x in (rng.choice(pool, 2000), rng.choice(pool, 5)):
        assert_identical(run_session(session, {"x": x}), run_reference("ListDiff", x, y) + run_reference("IsIn", x, y))


def test_nodes_that_share_a_table_keep_their_own_attributes(rng):
    """The sessions follow each other, so the constants of one are likely to lie where those of the last did."""
    source = """
    g (int64[N] x, bool flag) => (bool[N] a, bool[N] b, int64[N] left, int64[N] right, int64[N] c, int64[N] d) {
        a = ai.onnx.contrib.IsIn(x, keys)
        b = ai.onnx.contrib.IsIn <invert = 1> (x, keys)
        left = ai.onnx.contrib.SearchSorted(keys, x)
        right = ai.onnx.contrib.SearchSorted <side = "right"> (keys, x)
        c = ai.onnx.contrib.IndexOf(x, keys)
        d = If(flag) <
            then_branch = t () => (int64[N] same) { same = ai.onnx.contrib.IndexOf(x, keys) },
            else_branch = e () => (int64[N] other) { other = ai.onnx.contrib.IndexOf(x, others) }>
    }"""
    for flag in [True, False] * 3:
        x = rng.integers(2**62, size=3000)
        keys, others = np.sort(x[:1000]), x[1000:2000]
        graph = parser.parse_graph(source)
        graph.initializer.extend([numpy_helper.from_array(keys, "keys"), numpy_helper.from_array(others, "others")])
        found = np.isin(x, keys)
        expected = [found, ~found, np.searchsorted(keys, x), np.searchsorted(keys, x, "right")]
        expected += [numpy_index_of(x, keys), numpy_index_of(x, keys if flag else others)]
        assert_identical(session_of(onnx_ops.make_model(graph)).run(None, {"x": x, "flag": np.array(flag)}), expected)


def test_an_initializer_that_a_feed_overrides_is_not_constant():
    inputs = [tensor("x", np.int64, [None]), tensor("y", np.int64, [None])]
    session = session_of(model_of([node("ListDiff", ["x", "y"], ["out"])], inputs, ["out"], {"y": [1]}))
    x = np.arange(3)
    assert [session.run(None, feeds)[0].tolist() for feeds in ({"x": x}, {"x": x, "y": x[2:]})] == [[0, 2], [0, 1]]


@needs_extensions
def test_the_ops_of_onnxruntime_extensions_work_in_the_same_model():
    nodes = [node("StringUpper", ["x"], ["upper"]), node("Unique", ["upper"], ["out"])]
    session = onnx_ops.create_session(model_of(nodes, [tensor("x", object, [None])], ["out"]))
    assert "onnxruntime_extensions" in onnx_ops.get_library_path()
    assert session.run(None, {"x": strings("b", "a", "B")})[0].tolist() == ["A", "B"]


def test_without_onnxruntime_extensions_the_standalone_library_serves():
    script = """
import sys
sys.modules["onnxruntime_extensions"] = None
import numpy, onnx_ops
from tests.support import run_op
assert onnx_ops.get_library_path() == onnx_ops.get_standalone_library_path()
assert run_op("Unique", numpy.array([2, 1, 2]))[0].tolist() == [1, 2]
"""
    assert_succeeded(run_python("-c", script))


def test_create_session_takes_each_form_of_model_and_reuses_options(tmp_path):
    model = one_node_model("HashCode", np.int64)
    onnx.save(model, tmp_path / "model.onnx")
    options = onnxruntime.SessionOptions()
    for source in (model, model.SerializeToString(), tmp_path / "model.onnx", str(tmp_path / "model.onnx")):
        assert onnx_ops.create_session(source, options).run(None, {"in0": np.array([1])}) == [32]


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_asking_for_cuda_never_falls_back_silently():
    reason = "could not start that provider" if _native.cuda_architectures() else "built without its CUDA kernels"
    with pytest.warns(UserWarning, match=f"nodes will run on the CPU: .*{reason}"):
        onnx_ops.create_session(one_node_model("HashCode", np.int64), providers=[("CUDAExecutionProvider", {})])


def test_make_model_keeps_what_it_is_given():
    graph = one_node_model("HashCode", np.int64).graph
    model = onnx_ops.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], producer_name="me")
    assert {entry.domain: entry.version for entry in model.opset_import} == {"": 21, onnx_ops.DOMAIN: 1}
    assert (model.ir_version, model.producer_name) == (10, "me")
