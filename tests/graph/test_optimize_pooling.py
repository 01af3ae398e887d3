"""The rules that make TopK and SegmentReduce. The reference is the model itself, on one thread."""

import numpy as np
import pytest

import onnx_ops
from tests.graph.portable import op_types
from tests.graph.rewriting import assert_left, assert_rewritten, draw, parse, report_of
from tests.support import assert_identical, our_ops, session_of

POOL = ["SegmentReduce"]
ROWS = "float[N, 3] x, int64[M] ids, float[M, 3] rows"
EDGES = "float[N, 3] x, int64[M] ids, int64[E] sources, float[W] w"
EXPANDED = "c = Unsqueeze(ids, last) s = Shape(rows) i = Expand(c, s)"
ZEROS = "z = Shape(x) zeros = ConstantOfShape(z)"


def numbers(rng, *shape, dtype=np.float32):
    """Return values whose sums depend on their order."""
    return (rng.standard_normal(shape) * 100).astype(dtype)


def rows_and_ids(rng, dtype=np.float32, width=3):
    return [
        {
            "x": numbers(rng, n, width, dtype=dtype),
            "ids": rng.integers(-n, n, m),
            "rows": numbers(rng, m, 3, dtype=dtype),
        }
        for n, m in [(5, 300), (40, 7), (1, 1), (4, 0)]
    ]


def edges(rng):
    """Return feeds in which the weights, or the gathered rows, may be broadcast."""
    return [
        {
            "x": numbers(rng, 6, 3),
            "ids": rng.integers(-6, 6, m),
            "sources": rng.integers(-6, 6, e),
            "w": numbers(rng, w),
        }
        for m, e, w in [(200, 200, 200), (9, 9, 1), (9, 1, 9), (0, 0, 0), (0, 0, 1)]
    ]


@pytest.mark.parametrize("element", ["float", "int64", "double"])
@pytest.mark.parametrize("attributes", ["", "<largest = 0>", "<axis = 0>"])
def test_partial_top_k(rng, element, attributes):
    model = parse(f"({element}[N, N] x) => ({element}[?, ?] v, int64[?, ?] i)", f"v, i = TopK {attributes} (x, two)")
    assert_rewritten(rng, model, ["TopK"])


def test_top_k_with_a_fed_k_or_an_attribute(rng):
    x = numbers(rng, 50)
    fed = parse("(float[N] x, int64[1] k) => (float[?] v)", "v, i = TopK(x, k)")
    assert_rewritten(rng, fed, ["TopK"], [{"x": x, "k": np.array([k])} for k in (0, 7, 50)])
    assert_rewritten(
        rng, parse("(float[N] x) => (float[?] v)", "v, i = TopK <k = 3> (x)", opset=9), ["TopK"], [{"x": x}]
    )


@pytest.mark.parametrize(
    ("x", "body", "reason"),
    [
        ("float[N]", "v, i = TopK <sorted = 0> (x, two)", "another order"),
        ("float[999]", "v, i = TopK(x, two)", "no faster"),
        ("float[N, 8]", "v, i = TopK(x, second)", "no faster"),
        ("float16[N]", "y = Neg(x) v, i = TopK(y, two)", "float16"),
    ],
)
def test_top_k_that_is_left(x, body, reason):
    assert_left(parse(f"({x} x) => (int64[] i)", body), "TopK", reason)


@pytest.mark.parametrize("reduction", ["add", "mul", "max", "min"])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize(
    "body",
    [EXPANDED + " y = ScatterElements <{}> (x, i, rows)", "i = Unsqueeze(ids, last) y = ScatterND <{}> (x, i, rows)"],
)
def test_scatters_of_rows_keep_their_bits(rng, body, dtype, reduction):
    signature = f"({ROWS}) => (float[N, 3] y)".replace("float", "float" if dtype == np.float32 else "int64")
    model = parse(signature, body.format(f'reduction = "{reduction}"'))
    assert_rewritten(rng, model, POOL, rows_and_ids(rng, dtype))


@pytest.mark.parametrize(
    "body",
    [
        f'{EXPANDED} y = ScatterElements <reduction = "add"> (x, i, rows)',
        """c = Unsqueeze(ids, last) n = Constant <value_ints = [1, 3]> () i = Tile(c, n)
           y = ScatterElements <reduction = "add"> (x, i, rows)""",
        """a = Transpose(x) b = Transpose(rows) s = Shape(b) i = Expand(ids, s)
           t = ScatterElements <axis = -1, reduction = "add"> (a, i, b) y = Transpose(t)""",
    ],
)
def test_a_scatter_into_part_of_each_row(rng, body):
    model = parse(f"({ROWS.replace('N, 3', 'N, W')}) => (float[N, W] y)", body)
    assert_rewritten(rng, model, POOL, [*rows_and_ids(rng), *rows_and_ids(rng, width=5)])


def test_one_id_for_all_rows(rng):
    model = parse(
        f"({ROWS}) => (float[N, 3] y)".replace("M] ids", "L] ids"),
        f'{EXPANDED} y = ScatterElements <reduction = "add"> (x, i, rows)',
    )
    assert_rewritten(rng, model, POOL, [rows_and_ids(rng)[0] | {"ids": np.array([2])}])


@pytest.mark.parametrize(
    ("signature", "body", "reason"),
    [
        ("float[N, 3] x, int64[M, 3] i, float[M, 3] rows", "", "one expanded vector"),
        (
            "float[N, 3] x, int64[M, 1] c, float[L, 3] rows",
            "n = Constant <value_ints = [2, 3]> () i = Tile(c, n)",
            "one expanded",
        ),
        ("float[N] x, int64[255] i, float[255] rows", "", "no faster"),
        ("string[N] x, int64[M] i, string[M] rows", "", "type"),
    ],
)
def test_scatters_that_are_left(signature, body, reason):
    model = parse(
        f"({signature}) => (int64[?] s)", f'{body} y = ScatterElements <reduction = "add"> (x, i, rows) s = Shape(y)'
    )
    assert_left(model, "SegmentReduce", reason)


@pytest.mark.parametrize(
    "known", ["[2, 4, 3] x, int64[M, 5, 2] i, {0}[M, 5, 3]", "[A, B, C] x, int64[M, L, D] i, {0}[M, L, C]"]
)
@pytest.mark.parametrize(("element", "dtype"), [("double", np.float64), ("bool", bool)])
def test_scatter_nd_by_several_coordinates(rng, known, element, dtype):
    model = parse(
        f"({element}{known.format(element)} u) => ({element}[?, ?, ?] y)", 'y = ScatterND <reduction = "add"> (x, i, u)'
    )
    x, u = ((numbers(rng, *shape) > 150) * numbers(rng, *shape) for shape in ((2, 4, 3), (9, 5, 3)))
    feeds = {"x": x.astype(dtype), "i": rng.integers([-2, -4], [2, 4], (9, 5, 2)), "u": u.astype(dtype)}
    session = session_of(assert_rewritten(rng, model, POOL, [feeds]))
    feeds["i"][0, 0] = 0, 4  # As a flat position, this would be inside.
    with pytest.raises(Exception, match="out of bounds"):
        session.run(None, feeds)


def test_the_race_is_mended_at_any_size_and_reported():
    def model(length):
        signature = f"(float[3, 16] x, int64[{length}, 1] i, float[{length}, 16] u) => (float[3, 16] y)"
        return parse(signature, 'y = ScatterND <reduction = "add"> (x, i, u)')

    assert "race" in report_of(model(2))[0]
    session = session_of(onnx_ops.optimize(model("M")), threads=2)
    feeds = {"x": np.zeros((3, 16), "f"), "i": np.arange(99_999)[:, None] % 3, "u": np.ones((99_999, 16), "f")}
    assert all((session.run(None, feeds)[0] == 33_333).all() for _ in range(50))


def test_a_maximum_keeps_each_nan_and_the_report_says_so():
    model = parse(
        "(float[1] x, int64[M] i, float[M] u) => (float[1] y)", 'y = ScatterElements <reduction = "max"> (x, i, u)'
    )
    assert "NaN" in report_of(model)[0]
    feeds = {"x": np.float32([0]), "i": np.int64([0, 0]), "u": np.float32([np.nan, 1])}
    assert np.isnan(session_of(onnx_ops.optimize(model)).run(None, feeds)[0][0])


@pytest.mark.parametrize("gather", ["g = Gather(x, sources)", "k = Unsqueeze(sources, last) g = GatherND(x, k)"])
@pytest.mark.parametrize("product", ["rows = Mul(g, column)", "rows = Mul(column, g)"])
@pytest.mark.parametrize(
    "scatter",
    [
        f'{EXPANDED} y = ScatterElements <reduction = "add"> (x, i, rows)',
        f'{ZEROS} i = Unsqueeze(ids, last) y = ScatterND <reduction = "add"> (zeros, i, rows)',
    ],
)
def test_gathered_and_weighted_rows_are_not_made(rng, gather, product, scatter):
    model = parse(f"({EDGES}) => (float[N, 3] y)", f"{gather} column = Unsqueeze(w, last) {product} {scatter}")
    optimized = assert_rewritten(rng, model, POOL, edges(rng))
    assert not {"g", "rows", "zeros"} & {name for node in optimized.graph.node for name in node.output}


@pytest.mark.parametrize(
    ("rows", "reduction"),
    [
        ("column = Unsqueeze(w, last) rows = Mul(g, column)", "max"),
        ("row = Gather(x, zero) rows = Mul(g, row)", "add"),
        ("column = Unsqueeze(w, last) h = Mul(g, column) rows = Mul(h, column)", "add"),
        ("rows = Gather <axis = 1> (g, order)", "add"),
    ],
)
def test_what_is_no_weight_or_row_stays(rng, rows, reduction):
    body = f"""order = Constant <value_ints = [2, 0, 1]> () g = Gather(x, sources) {rows}
               i = Unsqueeze(ids, last) y = ScatterND <reduction = "{reduction}"> (x, i, rows)"""
    assert_rewritten(rng, parse(f"({EDGES}) => (float[N, 3] y)", body), POOL, edges(rng)[:2])


@pytest.mark.parametrize("negative", ["error", "drop", "wrap"])
@pytest.mark.parametrize(
    ("ids", "sources"), [([0, 1], [-1, 2]), ([-1, 1], [0, 2]), ([-1, 1], [6, 2]), ([0, 1], [-7, 2])]
)
def test_a_fused_node_keeps_the_errors_of_both(rng, negative, ids, sources):
    body = f'g = Gather(x, sources) y = {onnx_ops.DOMAIN}.SegmentReduce <negative = "{negative}"> (g, ids, two)'
    model = parse(f"({EDGES}) => (float[2, 3] y)", body)
    optimized, feeds = onnx_ops.optimize(model), edges(rng)[0] | {"ids": np.array(ids), "sources": np.array(sources)}
    assert "g" not in {name for node in optimized.graph.node for name in node.output}
    if abs(sources[0]) >= 6 or (ids[0] < 0 and negative == "error"):
        for each in (model, optimized):
            with pytest.raises(Exception, match="Non-zero status"):
                session_of(each).run(None, feeds)
    else:
        assert_identical(session_of(optimized).run(None, feeds), session_of(model).run(None, feeds))


@pytest.mark.parametrize(
    "body",
    [
        "y = ReduceSum <keepdims = 0> (g, second)",
        "y = ReduceMean <keepdims = 0> (g, second)",
        *(
            f"""m = Less(w, half) c = Unsqueeze(m, last) z = Constant <value_float = 0.0> () p = Where(c, {choices})
                y = ReduceSum <keepdims = 0> (p, second)"""
            for choices in ("g, z", "z, g")
        ),
        "c = Unsqueeze(w, last) p = Mul(g, c) k = ReduceSum(p, second) y = Squeeze(k, second)",
    ],
)
def test_bags_of_one_length(rng, body):
    model = parse("(float[N, 3] x, int64[B, L] ids, float[B, L] w) => (float[B, 3] y)", f"g = Gather(x, ids) {body}")
    whole = [(rng.integers(-5, 5, shape), rng.integers(4, size=shape)) for shape in [(7, 4), (1, 1), (0, 2), (2, 0)]]
    x = rng.integers(9, size=(5, 3)).astype("f")
    assert_rewritten(rng, model, POOL, [{"x": x, "ids": ids, "w": w.astype("f")} for ids, w in whole])
    assert "rounding" in report_of(model)[0]


@pytest.mark.parametrize(
    ("signature", "body"),
    [
        ("(float[N, 3] x, int64[B, L] ids) => (float[?, ?, ?] y, float[?, ?, ?] g)", "y = ReduceSum(g, second)"),
        ("(float[N, 3] x, int64[B, L] ids) => (float[?, ?, ?] y)", "y = ReduceSum(g, last)"),
        ("(float[N, 3] x, int64[B, L] ids) => (float[?, ?, ?] y)", "y = ReduceSum(g, first)"),
        ("(float[N, 3] x, int64[8, 9] ids) => (float[?, ?, ?] y)", "y = ReduceSum(g, second)"),
    ],
)
def test_reductions_that_are_left(signature, body):
    assert our_ops(onnx_ops.optimize(parse(signature, f"g = Gather(x, ids) {body}"))) == []


SEEN = "n = Shape <start = 1> (x) m = Squeeze(n, first) r = Range(zero, m, one)"
BY_ROW = f"{SEEN} items = Unsqueeze(r, first) mask = {onnx_ops.DOMAIN}.IsInRow"


@pytest.mark.parametrize(
    "body",
    [
        f"{BY_ROW}(items, seen) y = Where(mask, half, x)",
        f"{BY_ROW} <invert = 1> (items, seen) y = Where(mask, x, half)",
        f"{SEEN} mask = {onnx_ops.DOMAIN}.IsIn(r, seen) y = Where(mask, half, x)",
    ],
)
def test_a_fill_of_seen_positions_is_a_scatter(rng, body):
    model = parse("(float[B, N] x, int64[C, M] seen) => (float[?, ?] y)", body)
    shapes = [(3, 9, 3, 4), (1, 9, 3, 4), (3, 9, 1, 4), (2, 9, 2, 0), (0, 9, 0, 2), (1, 9, 0, 2), (2, 0, 2, 3)]
    cases = [
        {"x": numbers(rng, b, n), "seen": rng.choice(ids, (c, m))}
        for b, n, c, m in shapes
        for ids in (range(9), [-1, 0, 8, 9, -(2**63), 2**63 - 1, 2**32])
    ]
    assert_rewritten(rng, model, [], cases)


@pytest.mark.parametrize(
    "body",
    [
        f"{BY_ROW}(items, seen) y = Where(mask, x, half)",
        f"{BY_ROW}(items, seen) z = Neg(x) y = Where(mask, z, x)",
        f"{SEEN} s = Add(r, one) mask = {onnx_ops.DOMAIN}.IsIn(s, seen) y = Where(mask, half, x)",
        f"{SEEN} c = Unsqueeze(r, last) mask = {onnx_ops.DOMAIN}.IsIn(c, seen) y = Where(mask, half, x)",
    ],
)
def test_other_fills_are_left(body):
    model = parse("(float[B, N] x, int64[C, M] seen) => (float[?, ?] y)", body)
    assert onnx_ops.optimize(model) == model


FILL_AND_K = "low = Constant <value_float = -inf> () k = Constant <value_ints = [3]> ()"
RANKING = "(float[B, N] x, int64[C, M] seen) => (float[?, ?] v, int64[?, ?] i)"


@pytest.mark.parametrize("domain", ["", f"{onnx_ops.DOMAIN}."])
@pytest.mark.parametrize(
    ("test", "body"),
    [
        ("IsInRow", f"{BY_ROW}(items, seen) y = Where(mask, low, x)"),
        ("IsInRow", f"{BY_ROW} <invert = 1> (items, seen) y = Where(mask, x, low)"),
        ("IsIn", f"{SEEN} mask = {onnx_ops.DOMAIN}.IsIn(r, seen) y = Where(mask, low, x)"),
    ],
)
def test_the_best_unseen_come_from_a_shortlist(rng, domain, test, body):
    model = parse(RANKING, f"{FILL_AND_K} {body} v, i = {domain}TopK(y, k)")
    shapes = [(3, 20, 3, 4), (1, 20, 3, 4), (3, 20, 1, 4), (2, 9, 2, 0), (2, 3, 2, 5), (2, 6, 2, 30), (2, 900, 2, 300)]
    cases = [
        {"x": draw(rng, np.float32, (b, n)), "seen": rng.choice(ids, (c, m))}
        for b, n, c, m in shapes * 8
        for ids in (range(n), [-1, 0, 1, 2, n, -(2**63), 2**63 - 1, 2**32])
    ]
    cases.append({"x": np.float32([[-np.inf] * 6 + [1, 2]]), "seen": np.int64([[7, 0]])})
    assert "ScatterElements" not in op_types(assert_rewritten(rng, model, sorted([test, "TopK", "TopK"]), cases))


@pytest.mark.parametrize(("members", "ops"), [(100, ["IsInRow", "TopK", "TopK"]), (249, ["TopK"])])
def test_a_shortlist_of_a_fixed_length_must_be_short(rng, members, ops):
    signature = RANKING.replace("N]", "2000]").replace("M]", f"{members}]")
    model = parse(signature, f"{FILL_AND_K} {BY_ROW}(items, seen) y = Where(mask, low, x) v, i = TopK(y, k)")
    x = numbers(rng, 3, 2000)
    assert_rewritten(rng, model, ops, [{"x": x, "seen": np.argsort(-x)[:, :members]}])


def test_a_shortlist_fails_as_a_top_k_of_too_many_does():
    body = f"{FILL_AND_K} {BY_ROW}(items, seen) y = Where(mask, low, x) v, i = TopK(y, k)"
    session = session_of(onnx_ops.optimize(parse(RANKING, body)))
    with pytest.raises(Exception, match="TopK"):
        session.run(None, {"x": np.zeros((1, 2), np.float32), "seen": np.int64([[1]])})


@pytest.mark.parametrize(
    "body",
    [
        "y = Where(mask, half, x) v, i = TopK(y, k)",
        "y = Where(mask, low, x) v, i = TopK <largest = 0> (y, k)",
        "y = Where(mask, low, x) v, i = TopK <axis = 0> (y, k)",
        "y = Where(mask, low, x) v = Neg(y) w, i = TopK(y, k)",
        "v = Where(mask, low, x) w, i = TopK(v, k)",
    ],
)
def test_other_top_ks_of_a_fill_keep_the_scatter(rng, body):
    cases = [{"x": numbers(rng, 4, 20), "seen": rng.integers(20, size=(4, 6))}]
    model = parse(RANKING, f"{FILL_AND_K} {BY_ROW}(items, seen) {body}")
    assert "ScatterElements" in op_types(assert_rewritten(rng, model, ["TopK"], cases))


def test_a_scatter_that_undoes_a_sort(rng):
    body = "k = Shape <start = 1> (x) v, p = TopK(x, k) y = ScatterElements <axis = 1> (t, p, v)"
    model = parse("(float[B, N] x, float[C, M] t) => (float[?, ?] y)", body)
    cases = [{"x": numbers(rng, 3, 50), "t": numbers(rng, *shape)} for shape in [(3, 50), (4, 50), (5, 60)]]
    assert "ScatterElements" not in op_types(assert_rewritten(rng, model, ["InvertPermutation", "Sort"], cases))


def test_an_unread_copy_does_not_keep_the_rows(rng):
    body = """g = Gather(x, sources) early = Identity(g) i = Unsqueeze(ids, last)
              y = ScatterND <reduction = "add"> (x, i, g) late = Identity(g)"""
    optimized = assert_rewritten(rng, parse(f"({EDGES}) => (float[N, 3] y)", body), POOL, edges(rng)[:2])
    assert not {"Gather", "Identity"} & op_types(optimized)
