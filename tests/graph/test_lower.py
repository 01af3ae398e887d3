import numpy as np
import onnx
import pytest
from onnx import helper, parser

import onnx_ops
from onnx_ops.cli.feeds import run_session
from tests.graph.portable import op_types
from tests.support import (
    ANY_DTYPES,
    FIXED_WIDTH_DTYPES,
    FLOAT_DTYPES,
    NUMERIC_DTYPES,
    assert_identical,
    edge_values,
    model_of,
    needs_recent_opsets,
    node,
    one_node_model,
    our_ops,
    random_bits,
    run_reference,
    stock_session,
    tensor,
    value_pool,
)

each_opset = pytest.mark.parametrize("opset", [11, 13, 19])
each_rewrite = pytest.mark.parametrize("rewrite", [onnx_ops.lower, onnx_ops.with_fallback])


def check(op, cases, opset, *, is_static=False, **attributes):
    """Compare the lowered op, and its fallback, with the reference on cases that share their types.

    The model declares the ranks if the cases share those, and the lengths if `is_static`.
    """
    has_ranks = len({tuple(x.ndim for x in case) for case in cases}) == 1

    def declared(stem, arrays, has_lengths=False):
        shapes = [x.shape if has_lengths else [None] * x.ndim if has_ranks else None for x in arrays]
        return [tensor(f"{stem}{index}", x.dtype, shapes[index]) for index, x in enumerate(arrays)]

    if cases[0][0].dtype.name == "bfloat16":
        opset = max(opset, 13)
    expected = [run_reference(op, *case, **attributes) for case in cases]
    inputs, outputs = declared("in", cases[0], is_static), declared("out", expected[0])
    names = [value.name for value in inputs]
    model = model_of([node(op, names, [y.name for y in outputs], **attributes)], inputs, outputs, opset_version=opset)
    lowered = onnx_ops.lower(model)
    assert [(entry.domain, entry.version) for entry in lowered.opset_import] == [("", opset)]
    for portable in [lowered, onnx_ops.with_fallback(model)] if opset >= 19 else [lowered]:
        if has_ranks:  # The checker insists on ranks.
            onnx.checker.check_model(portable, full_check=True)
        session = stock_session(portable)
        for case, outputs in zip(cases, expected, strict=True):
            assert_identical(run_session(session, dict(zip(names, case, strict=True))), outputs)
    return lowered


def draws(rng, dtype, *shapes):
    pool = np.concatenate([value_pool(rng, dtype, 9), edge_values(dtype)])
    return [np.asarray(pool[rng.integers(len(pool), size=shape)], pool.dtype) for shape in shapes]


@each_opset
@pytest.mark.parametrize("dtype", ANY_DTYPES, ids=str)
def test_set_ops(rng, dtype, opset):
    check("ListDiff", [draws(rng, dtype, *sizes) for sizes in [(60, 9), (0, 3), (5, 0), (0, 0), (3, 90)]], opset)
    pairs = [draws(rng, dtype, *shapes) for shapes in [((6, 9), (3, 3)), ((3, 0), (1, 1)), ((2, 2), (0, 3))]]
    for invert in (0, 1):
        check("IsIn", pairs, opset, invert=invert)
    edges = edge_values(dtype)
    lists = [
        draws(rng, dtype, 1, 2),
        draws(rng, dtype, 0, 0),
        *([edges[i : i + 1], edges[i:][:2]] for i in range(len(edges))),
    ]
    check("MultiUnique", [*lists, [edges[:1], edges[1:2]]], opset)
    matrices = [draws(rng, dtype, shape) for shape in [(90, 2), (1, 70), (0, 2), (3, 0)]]
    for is_sorted in (0, 1):
        for axis in ({}, {"axis": 0}, {"axis": -1}):
            check("Unique", matrices, opset, sorted=is_sorted, **axis)


ROW_SHAPES = [
    ((3, 40), (3, 17)),
    ((40,), (3, 16)),
    ((2, 1, 9), (3, 7)),
    ((2, 3, 9), (15,)),
    ((), (5,)),
    ((4, 1), (1, 1)),
    ((3, 0), (3, 4)),
    ((3, 4), (3, 0)),
    ((0, 4), (0, 3)),
    ((4,), (0, 3)),
    ((0, 4), (1, 3)),
    ((2,), (0,)),
]


def in_order(rows):
    return run_reference("Sort", rows)[0]


@each_opset
@pytest.mark.parametrize("dtype", ANY_DTYPES, ids=str)
def test_row_ops(rng, dtype, opset):
    pairs = [draws(rng, dtype, *shapes) for shapes in ROW_SHAPES] + [[edge_values(dtype)] * 2]
    check("IndexOf", pairs, opset)
    check("IsInRow", pairs, opset, invert=opset % 3 // 2)
    for side in ("left", "right") if dtype in NUMERIC_DTYPES else ():
        check("SearchSorted", [[in_order(rows), x] for x, rows in pairs], opset, side=side)


@each_opset
@pytest.mark.parametrize("dtype", ANY_DTYPES, ids=str)
def test_sort(rng, dtype, opset):
    tensors = [draws(rng, dtype, shape) for shape in [(3, 90), (70, 2, 2), (1, 1), (0, 3), (3, 0), (2, 0, 2)]]
    for axis, descending in [(-1, 0), (-1, 1), (0, 1), (1, 0), (-2, 0)]:
        check("Sort", tensors, opset, axis=axis, descending=descending)


@each_opset
@pytest.mark.parametrize("dtype", NUMERIC_DTYPES, ids=str)
def test_invert_permutation(rng, dtype, opset):
    vectors = [
        rng.permutation(size).astype(dtype).reshape(shape) for size in (0, 9) for shape in [(1, size), (size, 1)]
    ]
    check("InvertPermutation", [[x] for x in vectors], opset)
    for axis in (0, -2, 2):
        tensors = [rng.random(shape).argsort(axis).astype(dtype) for shape in [(3, 5, 4), (2, 0, 2)]]
        check("InvertPermutation", [[x] for x in tensors], opset, axis=axis)


@pytest.mark.parametrize("algorithm", ["tree", "legacy"])
@pytest.mark.parametrize(
    "dtype",
    [pytest.param(each, marks=needs_recent_opsets) if each in FLOAT_DTYPES else each for each in FIXED_WIDTH_DTYPES],
    ids=str,
)
def test_hash_code(rng, dtype, algorithm):
    cases = [[random_bits(rng, dtype, size)] for size in (0, 1, 32, 33, 1024, 1025, 40_000)] + [[edge_values(dtype)]]
    for opset in [26] if dtype in FLOAT_DTYPES else [11, 19]:
        check("HashCode", cases, opset, algorithm=algorithm)


@pytest.mark.parametrize(
    ("op", "dtype", "opset", "attributes", "reason"),
    [
        ("HashCode", np.float32, 19, {}, "needs BitCast, from opset 26"),
        ("MultiUnique", np.int64, 10, {}, "needs opset 11"),
        ("HashBucket", np.int64, 19, {"buckets": 7}, "HashBucket has no form in standard ops"),
        ("Fingerprint", np.int64, 19, {}, "Fingerprint has no form in standard ops"),
    ],
)
@each_rewrite
def test_refusals_name_the_node(rewrite, op, dtype, opset, attributes, reason):
    nodes = [helper.make_node(op, ["x"], ["y"], "culprit", domain=onnx_ops.DOMAIN, **attributes)]
    with pytest.raises(ValueError, match=f"cannot lower {op} node 'culprit' at opset {opset}: .*{reason}"):
        rewrite(model_of(nodes, [tensor("x", dtype)], ["y"], opset_version=opset))


@each_rewrite
@pytest.mark.parametrize("op", ["Sort", "Unique", "InvertPermutation"])
@pytest.mark.parametrize("source", ["x", "computed"])
@pytest.mark.parametrize("axis", [2, -3, 2**62])
def test_a_wrong_axis_is_named(rewrite, op, source, axis):
    nodes = [helper.make_node("Abs", ["x"], ["computed"]), node(op, [source], ["y"], name="culprit", axis=axis)]
    with pytest.raises(ValueError, match=f"^{op} node 'culprit': axis {axis} is out of range for an input of rank 2"):
        rewrite(model_of(nodes, [tensor("x", np.int64, ["N", 3])], ["y"]))


@pytest.mark.parametrize("dtype", [np.dtype(each) for each in ("int32", "uint64", "float16", "float64", "O")], ids=str)
def test_known_lengths_need_no_loop(rng, dtype):
    for shapes in [
        ((3, 50), (3, 33)),
        ((50,), (2, 32)),
        ((), (3,)),
        ((2, 1, 9), (64,)),
        ((2, 9), (2, 70)),
        ((3,), (0,)),
        ((0, 2), (0, 5)),
    ]:
        x, rows = draws(rng, dtype, *shapes)
        cases = {"IsIn": [x, rows], "IsInRow": [x, rows], "IndexOf": [x, rows], "SearchSorted": [in_order(rows), x]}
        for op in list(cases)[: 4 if dtype in NUMERIC_DTYPES else 3]:
            used = op_types(check(op, [cases[op]], 19, is_static=True))
            assert "Loop" not in used and ("Unique" in used) <= (dtype.kind == "O")
    for op in ("Sort", "Unique", "MultiUnique"):
        assert "Loop" not in op_types(check(op, [draws(rng, dtype, (3, 20))], 19, is_static=True))


@pytest.mark.parametrize("dtype", NUMERIC_DTYPES, ids=str)
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_search_of_few_edges(rng, dtype, side):
    edges = edge_values(dtype)
    for rows in (edges, edges[-1:], *draws(rng, dtype, (2, 1, 8))):
        lowered = check("SearchSorted", [[in_order(rows), edges]], 11, is_static=True, side=side)
        assert "GatherElements" not in op_types(lowered)
    for rows in (in_order(edges), in_order(edges[:3])):
        nodes = [node("SearchSorted", ["rows", "x"], ["y"], side=side)]
        session = stock_session(onnx_ops.lower(model_of(nodes, [tensor("x", dtype)], "y", {"rows": rows})))
        assert_identical(run_session(session, {"x": edges}), run_reference("SearchSorted", rows, edges, side=side))


@pytest.mark.parametrize("dtype", ANY_DTYPES, ids=str)
@pytest.mark.parametrize("ml_opset", [None, 1, 4])
def test_constant_keys_use_label_encoder_where_it_is_exact_and_allowed(rng, dtype, ml_opset):
    x, keys = draws(rng, dtype, 80, 40)
    x, keys = np.concatenate([x, edge_values(dtype)]), np.concatenate([keys, edge_values(dtype)[::-2]])
    ops = {"IsIn": ["a"], "IsInRow": ["b"], "IndexOf": ["c"], "ListDiff": ["d", "e"]}
    imports = [helper.make_opsetid("ai.onnx.ml", ml_opset)] if ml_opset else []
    nodes = [node(op, ["x", "keys"], outputs) for op, outputs in ops.items()]
    model = model_of(nodes, [tensor("x", dtype, [None])], "abcde", {"keys": keys}, opset_imports=imports)
    lowered = onnx_ops.lower(model)
    is_used = ml_opset != 1 and dtype != np.float64
    assert (("LabelEncoder" in op_types(lowered)), ("TopK" in op_types(lowered))) == (is_used, not is_used)
    versions = {entry.domain: entry.version for entry in lowered.opset_import}
    assert versions.get("ai.onnx.ml") == (ml_opset or (2 if is_used else None))
    expected = [output for op in ops for output in run_reference(op, x, keys)]
    assert_identical(run_session(stock_session(lowered), {"x": x}), expected)


@pytest.mark.parametrize("keys", [[0.0, 1.0], [np.nan, -0.0], [np.nan], []], ids=str)
def test_constant_zeros_and_nans(keys):
    x, keys = np.float32([0, -0.0, np.nan, 1]), np.float32(keys)
    model = model_of([node("IndexOf", ["x", "keys"], ["y"])], [tensor("x", np.float32, [4])], "y", {"keys": keys})
    assert_identical(stock_session(onnx_ops.lower(model)).run(None, {"x": x}), run_reference("IndexOf", x, keys))


def test_keys_that_a_feed_can_override_are_not_built_in():
    inputs = [tensor("x", np.int64, [None]), tensor("keys", np.int64, [None])]
    imports = [helper.make_opsetid("ai.onnx.ml", 4)]
    model = model_of([node("IndexOf", ["x", "keys"], ["y"])], inputs, "y", {"keys": [5, 6]}, opset_imports=imports)
    feeds = {"x": np.array([5]), "keys": np.array([7, 8, 5])}
    assert stock_session(onnx_ops.lower(model)).run(None, feeds)[0].tolist() == [2]


def test_a_constant_that_is_out_of_order_is_refused():
    model = model_of([node("SearchSorted", ["edges", "x"], ["y"])], [tensor("x", np.int64)], "y", {"edges": [1, 3, 2]})
    with pytest.raises(ValueError, match=r"SearchSorted node 'y'.*sorted\[2\]"):
        onnx_ops.lower(model)


@each_rewrite
def test_after_an_op_that_onnx_does_not_know(rewrite):
    nodes = [helper.make_node("Gelu", ["x"], ["smooth"], domain="com.microsoft"), node("Sort", ["smooth"], ["y"])]
    inputs, imports = [tensor("x", np.float32, [3])], [helper.make_opsetid("com.microsoft", 1)]
    with pytest.raises(ValueError, match="type of its input is not known; declare it"):
        rewrite(model_of(nodes, inputs, "y", opset_imports=imports))
    model, feeds = (
        model_of(nodes, inputs, [tensor("y", np.float32)], opset_imports=imports),
        {"x": np.float32([3, 1, 2])},
    )
    assert_identical(stock_session(rewrite(model)).run(None, feeds), onnx_ops.create_session(model).run(None, feeds))


def test_functions_and_subgraphs():
    model = parser.parse_model("""
        <ir_version: 9, opset_import: ["": 19, "local": 1, "ai.onnx.contrib": 1]>
        main (bool c, int32[N] a, float[M] b) => (int32[?] x, float[?] y, int64 h) {
            x = local.distinct <order = 0> (a)
            y = If (c) <then_branch = yes () => (float[?] t) { t = local.distinct <order = 1> (b) },
                        else_branch = no () => (float[?] e) { e = ai.onnx.contrib.ListDiff(b, b) }>
            unread = ai.onnx.contrib.MultiUnique(a)
            doubled = local.twice(x)
            h = ai.onnx.contrib.HashCode(doubled)
        }
        <domain: "local", opset_import: ["": 19, "ai.onnx.contrib": 1]>
        distinct <order> (v) => (u) { u = ai.onnx.contrib.Unique <sorted: int = @order> (v) }
        <domain: "local", opset_import: ["": 19]>
        twice (v) => (u) { u = Add(v, v) }
    """)
    lowered = onnx_ops.lower(model)
    assert (our_ops(lowered), [function.name for function in lowered.functions]) == ([], ["twice"])
    for condition in (True, False):
        feeds = {"c": np.array(condition), "a": np.int32([3, 1, 3]), "b": np.float32([np.nan, 2, 1, 2])}
        assert_identical(stock_session(lowered).run(None, feeds), onnx_ops.create_session(model).run(None, feeds))


def test_large_sets_need_no_matrix(rng):
    x, y = rng.integers(10**6, size=(2, 200_000))
    check("IsIn", [[x, y]], 19)


def test_a_shared_row_is_not_copied_for_each_element(rng):
    """A copy of each row of keys for each row of x would take 320 GB."""
    x, keys = rng.integers(10**6, size=(100_000, 1, 1)), rng.permutation(10**6)[:400_000].reshape(2, -1)
    session = stock_session(onnx_ops.lower(one_node_model("IsInRow", np.int64, 2)))
    expected = np.concatenate([np.isin(x, row) for row in keys], axis=1)
    assert_identical(session.run(None, {"in0": x, "in1": keys}), [expected])
