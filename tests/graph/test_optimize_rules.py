"""Each rule for sets on the forms it must rewrite, and on the near misses it must leave."""

import numpy as np
import pytest
from onnx import helper

import onnx_ops
from onnx_ops.version import metadata_of
from tests.graph.rewriting import assert_left, assert_rewritten, parse

VECTORS = "(int64[N] x, int64[M] y) => (bool[N] out)"
COMPARED = "c = Unsqueeze(x, last) e = Equal(c, y) f = Cast <to = 7> (e)"
ANY = f"{COMPARED} r = ReduceMax <keepdims = 0> (f, last) m = Cast <to = 9> (r)"


@pytest.mark.parametrize(
    ("signature", "body"),
    [
        (VECTORS, f"{ANY} out = Identity(m)"),
        (VECTORS, f"{COMPARED} r = ReduceSum <keepdims = 0> (f, second) out = Greater(r, zero)"),
        (VECTORS, f"{COMPARED} r = ReduceSum <keepdims = 0> (f, second) out = Equal(r, zero)"),
        (VECTORS, "c = Unsqueeze(y, last) e = Equal(c, x) out = ReduceMax <keepdims = 0> (e, first)"),
        (VECTORS, "c = Unsqueeze(x, last) e = Equal(c, y) n = Not(e) out = ReduceMin <keepdims = 0> (n, last)"),
        (
            "(float[B, N] x, float[M] y) => (bool[B, N, 1] out)",
            f"{COMPARED} r = ReduceMax(f, last) out = Cast <to = 9> (r)",
        ),
        (
            "(int32[N, 1] x, int32[1, 1, M] y) => (bool[1, N] out)",
            "e = Equal(x, y) out = ReduceMax <keepdims = 0> (e, last)",
        ),
        ("(int64[1] x, int64[M] y) => (bool[1] out)", "e = Equal(y, x) out = ReduceMax(e)"),
        (
            "(int64[N, 1, 1] x, int64[B, M] y) => (bool[N] out)",
            "e = Equal(y, x) axes = Concat <axis = 0> (second, two) out = ReduceMax <keepdims = 0> (e, axes)",
        ),
    ],
)
def test_is_in(rng, signature, body):
    assert_rewritten(rng, parse(signature, body), ["IsIn"])


def test_is_in_with_axes_as_attributes(rng):
    body = "e = Equal(x, y) f = Cast <to = 1> (e) r = ReduceMax <keepdims = 0, axes = [1]> (f) out = Cast <to = 9> (r)"
    assert_rewritten(rng, parse("(int64[N, 1] x, int64[M] y) => (bool[N] out)", body, opset=11), ["IsIn"])


@pytest.mark.parametrize(
    ("signature", "body", "reason"),
    [
        ("(int64[N] x, int64[N, M] y) => (bool[N] out)", f"{ANY} out = Identity(m)", None),
        (
            "(int64[N, M] x, int64[M] y) => (bool[N] out)",
            "e = Equal(x, y) out = ReduceMax <keepdims = 0> (e, last)",
            None,
        ),
        (VECTORS, f"{COMPARED} r = ReduceMin <keepdims = 0> (f, last) out = Cast <to = 9> (r)", None),
        (VECTORS, "c = Unsqueeze(x, last) e = Equal(c, y) n = Not(e) out = ReduceMax(n, last)", None),
        (VECTORS, f"{COMPARED} r = ReduceSum <keepdims = 0> (f, last) out = Greater(r, one)", None),
        (VECTORS, f"{COMPARED} r = ReduceSum <keepdims = 0> (f, last) out = Greater(zero, r)", None),
        (
            VECTORS,
            f"{COMPARED} r = ReduceSum <keepdims = 0, noop_with_empty_axes = 1> (f) out = Greater(r, zero)",
            "whole set",
        ),
        (VECTORS, "c = Unsqueeze(x, last) e = Less(c, y) out = ReduceMax <keepdims = 0> (e, last)", None),
        (VECTORS, f"{COMPARED} b = Cast <to = 2> (e) r = ReduceSum(b, last) out = Cast <to = 9> (r)", "overflow"),
        ("(int64[N] x, int64[M] y, int64[1] last) => (bool[N] out)", f"{ANY} out = Identity(m)", "not known"),
        (
            "(int64[N] x, int64[M] y, int64[1] second) => (bool[N] out)",
            f"{COMPARED} out = ReduceMax <keepdims = 0> (e, second)",
            "not constant",
        ),
    ],
)
def test_is_in_near_misses(signature, body, reason):
    assert_left(parse(signature, body), "IsIn", reason)


ANY_LAST = "e = Equal(c, d) f = Cast <to = 6> (e) r = ReduceMax <keepdims = 0> (f, last) out = Cast <to = 9> (r)"
PAIRED = "c = Unsqueeze(x, last) d = Unsqueeze(y, second)"


@pytest.mark.parametrize(
    ("signature", "body"),
    [
        *(
            (f"({t}[B, N] x, {t}[B, M] y) => (bool[B, N] out)", f"{PAIRED} {ANY_LAST}")
            for t in ("int64", "float", "float16")
        ),
        ("(int64[N] x, int64[B, M] y) => (bool[B, N] out)", f"{PAIRED} {ANY_LAST}"),
        ("(int64[B, N, M, 1] c, int64[B, 1, 1, 50] d) => (bool[B, N, M] out)", ANY_LAST),
        ("(int64[N, B, 1] c, int64[B, M] d) => (bool[N, B] out)", ANY_LAST),
        ("(int64[B, 1, N] x, int64[B, M, 1] y) => (bool[B, 1, N] out)", "e = Equal(y, x) out = ReduceMax(e, second)"),
        (
            "(double[B, N] x, double[B, M] y) => (bool[B, N] out)",
            f"{PAIRED} e = Equal(c, d) n = Not(e) out = ReduceMin <keepdims = 0> (n, two)",
        ),
    ],
)
def test_is_in_row(rng, signature, body):
    assert_rewritten(rng, parse(signature, body), ["IsInRow"])


@pytest.mark.parametrize(
    ("signature", "body", "reason"),
    [
        ("(int64[B, 1] x, int64[B, M] y) => (bool[B, 1] out)", f"{PAIRED} {ANY_LAST}", None),
        ("(int64[B, N, M] c, int64[B, 1, M] d) => (bool[B, N] out)", ANY_LAST, None),
        (
            "(float16[B, N] z, float16[B, M] y) => (bool[B, N] out)",
            f"x = Add(z, z) {PAIRED} {ANY_LAST}",
            "computed float16",
        ),
    ],
)
def test_is_in_row_near_misses(signature, body, reason):
    assert_left(parse(signature, body), "IsInRow", reason)


def test_an_empty_set_holds_nothing():
    session = onnx_ops.create_session(onnx_ops.optimize(parse(VECTORS, f"{ANY} out = Identity(m)")))
    assert session.run(None, {"x": np.arange(2), "y": np.arange(0)})[0].tolist() == [False, False]


def test_intermediates_that_others_read_are_kept(rng):
    model = parse("(int64[N] x, int64[M] y) => (bool[N] m, bool[N, M] e)", ANY)
    optimized = assert_rewritten(rng, model, ["IsIn"])
    assert [node.op_type for node in optimized.graph.node] == ["Unsqueeze", "Equal", "IsIn"]


SELECTION = "(int64[N] x, int64[M] y, int64[N] z) => (int64[?] out)"


@pytest.mark.parametrize(
    "selection",
    [
        "out = Compress(x, n)",
        "p = NonZero(n) q = Squeeze(p, first) out = Gather(x, q)",
        "p = NonZero(n) q = Transpose(p) out = GatherND(x, q)",
    ],
)
def test_list_diff(rng, selection):
    assert_rewritten(rng, parse(SELECTION, f"{ANY} n = Not(m) {selection}"), ["ListDiff"])


@pytest.mark.parametrize(
    ("signature", "selection", "reason"),
    [
        (SELECTION, "out = Compress(z, n)", "another tensor"),
        (SELECTION, "out = Compress(x, m)", None),
        (SELECTION, "o = Not(n) out = Compress(x, o)", None),
        (SELECTION, "p = NonZero(n) out = Gather(x, p)", None),
        (SELECTION, "p = NonZero(n) q = Squeeze(p, first) s = Sub(q, one) out = Gather(x, s)", None),
        (
            "(int64[N, 1] x, int64[M] y) => (int64[?, 1] out)",
            "s = Reshape(n, last) out = Compress <axis = 0> (x, s)",
            "vector",
        ),
    ],
)
def test_list_diff_near_misses(signature, selection, reason):
    assert_left(parse(signature, f"{ANY} n = Not(m) {selection}"), "ListDiff", reason)


GUARD = "(int64[N] x, int64[M] y) => (bool out)"
COUNTED = "j = Concat <axis = 0> (x, y) u = Unique(j) d = Size(u) t = Size(j)"


@pytest.mark.parametrize(
    ("signature", "body"),
    [
        (GUARD, f"{COUNTED} out = Equal(d, t)"),
        (GUARD, f"{COUNTED} out = Less(d, t)"),
        (GUARD, f"{COUNTED} out = LessOrEqual(t, d)"),
        (GUARD, f"{COUNTED} a = Size(x) b = Size(y) s = Add(a, b) out = Greater(s, d)"),
        ("(int64[N] x, int64[M] y) => (bool[1] out)", f"{COUNTED} a = Shape(u) b = Shape(j) out = Equal(a, b)"),
        ("(int64[B, N] x) => (bool out)", "u = Unique(x) d = Size(u) t = Size(x) out = Equal(t, d)"),
    ],
)
def test_multi_unique(rng, signature, body):
    model = parse(signature, body)
    for unused in [node for node in model.graph.node if node.op_type == "Size"]:
        if not any(unused.output[0] in node.input for node in model.graph.node):
            model.graph.node.remove(unused)
    assert_rewritten(rng, model, ["MultiUnique"])


@pytest.mark.parametrize(
    ("signature", "body", "reason"),
    [
        (GUARD, f"{COUNTED} a = Size(x) out = Equal(d, a)", "number of elements"),
        (GUARD, f"{COUNTED} a = Sub(t, one) out = Equal(d, a)", "number of elements"),
        (GUARD, f"{COUNTED} out = Greater(d, t)", "number of elements"),
        (
            "(int64[B, N] x) => (bool[1] out)",
            "u = Unique(x) d = Shape(u) t = Shape <end = 1> (x) out = Equal(d, t)",
            "number of",
        ),
        (
            "(int64[B, N] x) => (bool out)",
            "u = Unique <axis = 0> (x) d = Size(u) t = Size(x) out = Equal(d, t)",
            "slices",
        ),
    ],
)
def test_multi_unique_near_misses(signature, body, reason):
    assert_left(parse(signature, body), "MultiUnique", reason)


def test_unique_keeps_its_attributes_and_drops_unread_outputs(rng):
    model = parse("(int64[N, 2] x) => (int64[?, 2] u, int64[?] c)", "u, i, n, c = Unique <axis = 0, sorted = 0> (x)")
    (unique,) = assert_rewritten(rng, model, ["Unique"]).graph.node
    assert list(unique.output) == ["u", "", "", "c"]


def test_subgraphs_and_functions(rng):
    functions = f"""
        <domain: "local", opset_import: ["": 20, "local": 1]> outer (a, b) => (c) {{ c = local.member(a, b) }}
        <domain: "local", opset_import: ["": 20]>
        member (x, y) => (m) {{ last = Constant <value_ints = [-1]> () {ANY} }}
        <domain: "local", opset_import: ["": 20]>
        distinct <order> (v) => (u) {{ u = Unique <sorted: int = @order> (v) }}
    """
    body = f"""
        found = local.outer(x, y)
        seen = local.distinct <order = 0> (x)
        out = If (flag) <then_branch = a () => (int64[?] kept) {{ {ANY} n = Not(m) kept = Compress(x, n) }},
                         else_branch = b () => (int64[?] each) {{ each = Unique(y) }}>
    """
    model = parse(
        "(bool flag, int64[N] x, int64[M] y) => (bool[N] found, int64[?] seen, int64[?] out)", body, functions
    )
    helper.set_model_props(model, {"owner": "search"})
    optimized = assert_rewritten(rng, model, ["IsIn", "ListDiff", "Unique"])
    assert metadata_of(optimized) == {**metadata_of(model), "onnx_ops.version": onnx_ops.__version__}
    lines = []
    onnx_ops.optimize(model, report=lines.append)
    assert "replaced Compress node 'kept' by ListDiff" in lines
    assert "left Unique node 'u': its function's caller sets one of its attributes" in lines


def test_a_function_called_with_two_shapes_is_rewritten_only_if_both_allow_it():
    function = """
        <domain: "local", opset_import: ["": 20]>
        any (a, b) => (m) { last = Constant <value_ints = [-1]> () e = Equal(a, b) m = ReduceMax(e, last) }
    """
    signature = "(int64[N, 1] x, int64[N, 4] w, int64[4] y) => (bool[N, 1] p, bool[N, 1] q)"
    assert_left(parse(signature, "p = local.any(x, y) q = local.any(w, y)", function), "IsIn", None)
