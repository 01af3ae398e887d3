"""The rules for Sort and InvertPermutation, on the forms they must rewrite and the near misses they must leave."""

import numpy as np
import pytest
from onnx import numpy_helper

import onnx_ops
from tests.graph.rewriting import LENGTHS, assert_left, assert_rewritten, draw, parse
from tests.support import TOPK_IS_SOUND

RANKS = "(float[B, N] x) => (int64[B, N] out)"
STATIC_RANKS = "(float[3, 300] x) => (int64[3, 300] out)"
ARGSORT = "k = Shape <start = 1> (x) v, p = TopK(x, k)"


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize(
    ("signature", "step"),
    [
        (RANKS, "q = Identity(p)"),
        (RANKS, "q = Neg(p)"),
        (RANKS, "q = Sub(one, p)"),
        (RANKS, "a = Add(one, p) q = Cast <to = 11> (a)"),
        (STATIC_RANKS, "q = Cast <to = 1> (p)"),
    ],
)
def test_invert_permutation(rng, signature, step, largest):
    body = f"{ARGSORT} {step} w, out = TopK <largest = {largest}> (q, k)"
    assert_rewritten(rng, parse(signature, body), ["InvertPermutation", "Sort"])


def test_three_argsorts(rng):
    model = parse(RANKS, f"{ARGSORT} w, q = TopK <largest = 0> (p, k) u, out = TopK(q, k)")
    assert_rewritten(rng, model, ["InvertPermutation", "InvertPermutation", "Sort"])


@pytest.mark.parametrize(
    ("signature", "body", "reason"),
    [
        (RANKS, f"{ARGSORT} w, out = TopK(p, two)", None),
        (RANKS, f"{ARGSORT} w, out = TopK <sorted = 0> (p, k)", "unsorted"),
        (RANKS, "v, p = TopK(x, two) w, out = TopK(p, two)", None),
        (RANKS, f"{ARGSORT} w, out = TopK(v, k)", None),
        (RANKS, f"{ARGSORT} q = Div(p, two) w, out = TopK(q, k)", None),
        (RANKS, f"{ARGSORT} j = Shape <end = 1> (x) w, out = TopK <axis = 0> (p, j)", "another axis"),
        (RANKS, f"{ARGSORT} q = Cast <to = 1> (p) w, out = TopK(q, k)", "through float"),
        (RANKS, f"{ARGSORT} q = Add(p, big) w, out = TopK(q, k)", "through int64"),
        (STATIC_RANKS, f"{ARGSORT} b = Cast <to = 2> (p) q = Cast <to = 7> (b) w, out = TopK(q, k)", "through uint8"),
        (STATIC_RANKS, f"{ARGSORT} q = Cast <to = 16> (p) w, out = TopK(q, k)", "through bfloat16"),
        ("(float[B, N] x) => (int64[B, N] out, int64[B, N] w)", f"{ARGSORT} w, out = TopK(p, k)", "values are read"),
        (
            "(float[N] x, float[N] z) => (int64[N] out)",
            "k = Shape(z) v, p = TopK(x, k) w, out = TopK(p, k)",
            None,
        ),
        (
            "(float[N] x, int64[N] t) => (int64[N] out)",
            "k = Shape(x) v, p = TopK(x, k) q = GatherElements(t, p) w, out = TopK(q, k)",
            None,
        ),
    ],
)
def test_invert_permutation_near_misses(signature, body, reason):
    assert_left(parse(signature, body), "InvertPermutation", reason)


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize(
    ("name", "dtype"), [("float", "f4"), ("double", "f8"), ("float16", "f2"), ("int32", "i4"), ("int64", "i8")]
)
def test_sort_keeps_ties_nan_and_the_sign_of_zero(rng, name, dtype, axis, largest):
    length = f"s = Shape(x) k = Gather(s, {'last' if axis else 'first'})"
    body = f"{length} v, p = TopK <axis = {axis}, largest = {largest}> (x, k)"
    model = parse(f"({name}[B, N] x) => ({name}[B, N] v, int64[B, N] p)", body)
    shapes = [(1, 1), (2, 3), (5, 17), (3, 700), (700, 3), *([(0, 4), (4, 0)] if TOPK_IS_SOUND else [])]
    optimized = assert_rewritten(rng, model, ["Sort"], [{"x": draw(rng, dtype, shape)} for shape in shapes * 4])
    assert len(optimized.graph.node) == 1


def test_sort_in_an_opset_where_k_is_an_attribute(rng):
    model = parse("(float[B, 9] x) => (float[B, 9] v)", "v, p = TopK <k = 9> (x)", opset=9)
    assert list(assert_rewritten(rng, model, ["Sort"]).graph.node[0].output) == ["v"]


def test_the_inverse_of_our_own_sort(rng):
    body = f"v, p = {onnx_ops.DOMAIN}.Sort(x) w, out = {onnx_ops.DOMAIN}.Sort <descending = 1> (p)"
    assert_rewritten(rng, parse(RANKS, body), ["InvertPermutation", "Sort"])


@pytest.mark.parametrize(
    ("signature", "body", "reason"),
    [
        (RANKS, "v, out = TopK(x, two)", None),
        (STATIC_RANKS, "v, out = TopK(x, two)", None),
        (RANKS, "k = Shape <start = 1> (x) v, out = TopK <sorted = 0> (x, k)", "unsorted"),
        (RANKS, "k = Shape <end = 1> (x) v, out = TopK(x, k)", None),
        ("(float[N, 2] x) => (int64[N, 2] out)", "v, out = TopK(x, two)", "no faster"),
        ("(float[9] x, int64[1] k = {9}) => (int64[?] out)", "v, out = TopK(x, k)", None),
        ("(float16[N] z) => (int64[N] out)", "x = Add(z, z) k = Shape(x) v, out = TopK(x, k)", "computed float16"),
        ("(float16[N] x) => (float16[N] out)", "k = Shape(x) v, p = TopK(x, k) out = Exp(v)", "float16 result"),
    ],
)
def test_sort_near_misses(signature, body, reason):
    assert_left(parse(signature, body), "Sort", reason)


ROWS = f"{ARGSORT} s = Shape(p) z = Expand(zero, s) n = Squeeze(k) r = Range(zero, n, one)"
VECTOR = "(float[N] x, int64[N] t) => (int64[N] out)"
ORDER = "k = Shape(x) v, p = TopK(x, k) z = Expand(zero, k) n = Size(x) r = Range(zero, n, one)"
PUT = "c = Unsqueeze(p, last) out = ScatterND(z, c, r)"


@pytest.mark.parametrize(
    ("signature", "body"),
    [
        (RANKS, f"{ROWS} u = Expand(r, s) out = ScatterElements <axis = -1> (z, p, u)"),
        (RANKS, f"{ROWS} u = Expand(r, s) q = Cast <to = 6> (p) out = ScatterElements <axis = 1> (p, q, u)"),
        (VECTOR, f"{ORDER} {PUT}"),
        (VECTOR, f"{ORDER} out = ScatterElements(z, p, r)"),
        (
            "(float[N] x) => (int32[N] out)",
            f"{ORDER} a = Cast <to = 6> (z) b = Cast <to = 6> (r) out = ScatterElements(a, p, b)",
        ),
    ],
)
def test_a_scatter_of_positions(rng, signature, body):
    optimized = assert_rewritten(rng, parse(signature, body), ["InvertPermutation", "Sort"])
    assert not any(node.op_type.startswith("Scatter") for node in optimized.graph.node)


@pytest.mark.parametrize(
    ("count", "ops"),
    [
        ("t = Mul(b, n) k = Mul(t, two)", ["InvertPermutation", "Sort"]),
        ("t = Mul(two, n) k = Mul(t, b)", ["InvertPermutation", "Sort"]),
        ("t = Mul(b, n) u = Mul(t, two) k = Add(u, one)", ["Sort"]),
        ("t = Mul(n, n) k = Mul(t, two)", ["Sort"]),
    ],
)
def test_a_length_that_is_computed_from_the_batch_and_the_sequence(rng, count, ops):
    """PyTorch's dynamo exporter writes the number of routed tokens in this way."""
    body = f"""
        b = Shape <end = 1> (x) n = Shape <start = 1, end = 2> (x) {count}
        s = Constant <value_ints = [-1, 4]> () tokens = Reshape(x, s)
        gate = Constant <value = float[4, 3] {{1, 0, 2, 0, 1, 0, 3, 0, 1, 0, 2, 0}}> ()
        scores = MatMul(tokens, gate) w, chosen = TopK(scores, two)
        experts = Reshape(chosen, last) m = Shape(experts) v, p = TopK(experts, m)
        z = Expand(zero, k) l = Size(p) r = Range(zero, l, one) {PUT}
    """
    # An infinite feature would give a NaN score, which older runtimes' TopK puts anywhere.
    cases = [{"x": draw(rng, np.int64, (each["B"], each["N"], 4)).astype(np.float32)} for each in LENGTHS * 6]
    assert_rewritten(rng, parse("(float[B, N, 4] x) => (int64[?] out)", body), [*ops, "TopK"], cases)


@pytest.mark.parametrize(("change", "ops"), [(0, ["InvertPermutation", "Sort"]), (1, ["Sort"])])
def test_a_scatter_of_constant_positions(rng, change, ops):
    positions = np.tile(np.arange(300), (3, 1))
    positions[-1, -1] += change
    model = parse(STATIC_RANKS, f"{ARGSORT} out = ScatterElements <axis = 1> (p, p, u)")
    model.graph.initializer.append(numpy_helper.from_array(positions, "u"))
    assert_rewritten(rng, model, ops)


@pytest.mark.parametrize(
    ("signature", "body", "reason"),
    [
        (VECTOR, f"{ORDER} out = ScatterElements(z, t, r)", "not known to be a permutation"),
        (VECTOR, f"{ORDER} q = Sub(p, one) out = ScatterElements(z, q, r)", "not known to be a permutation"),
        (VECTOR, f"{ORDER} out = ScatterElements(t, p, r)", "every element"),
        (VECTOR, f'{ORDER} out = ScatterElements <reduction = "add"> (p, p, r)', None),
        (VECTOR, f"{ORDER} out = ScatterElements(z, p, t)", None),
        (VECTOR, f"{ORDER} m = Add(n, one) u = Range(one, m, one) out = ScatterElements(z, p, u)", None),
        (VECTOR, f"{ORDER} b = Cast <to = 3> (r) u = Cast <to = 7> (b) out = ScatterElements(z, p, u)", "int8"),
        (
            VECTOR,
            f"{ORDER} a = Unsqueeze(p, last) b = Cast <to = 3> (a) c = Cast <to = 7> (b) out = ScatterND(z, c, r)",
            "int8",
        ),
        # The range may have one element, which is then repeated.
        (VECTOR, f"{ORDER} m = Size(t) a = Range(zero, m, one) u = Expand(a, k) out = ScatterElements(z, p, u)", None),
        (RANKS, f"{ROWS} u = Expand(r, s) out = ScatterElements <axis = 0> (z, p, u)", None),
        (
            "(float[5, 5] x) => (int64[5, 5] out)",
            f"{ROWS} c = Unsqueeze(r, last) u = Expand(c, s) out = ScatterElements <axis = 0> (z, p, u)",
            "another axis",
        ),
        (
            "(float[5, 5] x) => (int64[5, 5] out)",
            f"{ROWS} c = Unsqueeze(r, last) u = Expand(c, s) out = ScatterElements <axis = 1> (z, p, u)",
            None,
        ),
    ],
)
def test_scatter_near_misses(signature, body, reason):
    assert_left(parse(signature, body), "InvertPermutation", reason)
