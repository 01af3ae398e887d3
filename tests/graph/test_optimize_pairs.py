"""All-pairs work: what each form becomes, and what the report says. test_near_misses.py mixes the forms at random."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import onnx_ops
from tests.graph.portable import op_types
from tests.graph.rewriting import assert_left, assert_rewritten, parse, report_of
from tests.support import assert_identical, our_ops, session_of, stock_session, strings

IDS, FLOATS, ROWS = "int64[N] x, int64[M] y", "float[N] x, float[M] y", "float[B, N] x"
EQUAL = "c = Unsqueeze(x, last) e = Equal(c, y)"
LESS = "c = Unsqueeze(x, last) e = Less(c, y)"
OWN = "c = Unsqueeze(x, last) d = Unsqueeze(x, second) e = Equal(c, d)"
COUNT = "f = Cast <to = 7> (e) out = ReduceSum <keepdims = 0> (f, last)"
FIRST = "f = Cast <to = 6> (e) out = ArgMax <axis = -1, keepdims = 0> (f)"
EARLIER = "k = Squeeze(last) f = Cast <to = 7> (e) t = Trilu <upper = 0> (f, k)"


@pytest.mark.parametrize(
    ("inputs", "body", "ops"),
    [
        (IDS, f"{EQUAL} {FIRST}", ["IndexOf"]),
        (IDS, f"{EQUAL} {FIRST.replace('axis', 'select_last_index = 1, axis')}", ["IndexOf"]),
        (IDS, f"c = Unsqueeze(x, last) d = Sub(c, y) e = Equal(d, zero) {FIRST}", ["IndexOf"]),
        (IDS, f"{EQUAL} {COUNT}", ["IndexOf", "SegmentReduce", "Unique"]),
        (FLOATS, f"{LESS} {COUNT}", ["SearchSorted", "Sort"]),
        (FLOATS, f"{LESS} {FIRST}", ["SearchSorted", "SearchSorted", "Sort", "Sort"]),
        (ROWS, f"{OWN} {COUNT}", ["SearchSorted", "SearchSorted", "Sort"]),
        (
            ROWS,
            f"{OWN} {EARLIER} r = ReduceMax <keepdims = 0> (t, last) b = Cast <to = 9> (r) out = Cast <to = 7> (b)",
            ["IndexOf"],
        ),
    ],
)
def test_what_each_form_becomes(rng, inputs, body, ops):
    assert_rewritten(rng, parse(f"({inputs}) => (int64[{'B, N' if inputs == ROWS else 'N'}] out)", body), ops)


def test_edges_that_the_model_has_sorted_are_not_sorted_again(rng):
    body = f"k = Shape(z) y, order = TopK <largest = 0> (z, k) {LESS} {FIRST}"
    assert_rewritten(rng, parse("(int64[N] x, int64[M] z) => (int64[N] out)", body), ["SearchSorted", "Sort"])


def test_the_greatest_weight_below_each_masked_element(rng):
    body = f"""{LESS} m = Unsqueeze(mask, last) a = And(e, m) f = Cast <to = 6> (a) p = Mul(f, w)
        out = ReduceMax <keepdims = 0> (p, last)"""
    model = parse(f"({IDS}, bool[N] mask, int32[M] w) => (int32[N] out)", body)
    assert_rewritten(rng, model, ["SearchSorted", "Sort"])


def test_strings_are_counted():
    model = parse("(string[N] x, string[M] y) => (int64[N] out)", f"{EQUAL} {COUNT}")
    feeds = {"x": strings("a", "b\0", "", "a"), "y": strings("a", "b", "a", "")}
    optimized = onnx_ops.optimize(model)
    assert our_ops(optimized)
    assert session_of(optimized).run(None, feeds)[0].tolist() == [2, 0, 1, 2]


def test_a_weight_that_is_not_finite_spoils_the_sums_that_it_did():
    model = parse(f"({IDS}, float[M, 2] w) => (float[N, 2] out)", f"{EQUAL} f = Cast <to = 1> (e) out = MatMul(f, w)")
    feeds = {"x": np.array([7, 8, 9]), "y": np.array([7, 8, 7]), "w": np.float32([[1, 2], [np.inf, 3], [4, 5]])}
    optimized = onnx_ops.optimize(model)
    assert "MatMul" not in op_types(optimized)
    np.testing.assert_array_equal(session_of(optimized).run(None, feeds)[0], [[np.nan, 7], [np.inf, 3], [np.nan, 0]])


@pytest.mark.parametrize(
    ("more", "body", "shape"),
    [
        ("float[K, 8] other", "out = MatMul(f, other)", (2999, 8)),
        ("float[K, 1] other", "j = Concat <axis = 1> (f, other) out = MatMul(j, w)", (1, 1)),
    ],
)
def test_lengths_that_dont_fit_still_fail(more, body, shape):
    model = parse(f"(int64[N] x, {more}) => (float[N, 8] out)", f"{EQUAL} f = Cast <to = 1> (e) {body}")
    tables = {"y": np.arange(3000), "w": np.ones((3001, 8), np.float32)}
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in tables.items())
    optimized = onnx_ops.optimize(model)
    assert our_ops(optimized) == ["IndexOf"]
    with pytest.raises(Exception, match=r"differ in length|cannot be reshaped"):
        session_of(optimized).run(None, {"x": np.arange(3), "other": np.ones(shape, np.float32)})


def linear_model(zeros=1, weight=0.5, count=2000, more=""):
    body = f"""
        hot = ai.onnx.ml.OneHotEncoder <cats_int64s = {list(range(0, 3 * count, 3))}, zeros = {zeros}> (x)
        out = ai.onnx.ml.LinearRegressor <coefficients = {[weight, *map(float, range(1, count))]}> (hot) {more}"""
    model = parse("(int64[N] x) => (float[N, 1] out)", body)
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    return model


def test_an_encoder_before_a_linear_model_needs_no_library():
    optimized = onnx_ops.optimize(linear_model())
    onnx.checker.check_model(optimized, full_check=True)
    assert "OneHotEncoder" not in op_types(optimized)
    assert stock_session(optimized).run(None, {"x": np.array([0, 1, 30, -3])})[0].ravel().tolist() == [0.5, 0, 10, 0]


def test_an_unknown_category_still_fails():
    session = stock_session(onnx_ops.optimize(linear_model(zeros=0)))
    assert session.run(None, {"x": np.array([30])})[0].tolist() == [[10]]
    with pytest.raises(Exception, match="an unknown category"):
        session.run(None, {"x": np.array([30, 31])})


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"weight": 3e38}, "finite"),
        ({"more": 'y = ai.onnx.ml.LabelEncoder <classes_strings = ["a"]> (x)'}, "version 2 of ai.onnx.ml"),
    ],
)
def test_linear_near_misses(options, reason):
    model = linear_model(**options)
    assert onnx_ops.optimize(model) == model
    assert any(reason in line and "it keeps float[N, 2000]" in line for line in report_of(model))


def test_a_batch_that_is_fixed_at_one_is_looked_up(rng):
    model = parse("(int64[1] x) => (float[1, 8] out)", f"{EQUAL} f = Cast <to = 1> (e) out = MatMul(f, w)")
    tables = {"y": rng.permutation(3000), "w": rng.normal(size=(3000, 8)).astype(np.float32)}
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in tables.items())
    assert_rewritten(rng, model, ["IndexOf"], [{"x": np.array([each])} for each in (0, 2999)])


@pytest.mark.parametrize(
    ("inputs", "body", "reason"),
    [
        ("int64[4] x, int64[9] y", f"{EQUAL} {COUNT}", r"too few pairs .*faster; it keeps int64\[4, 9\] \(288 bytes\)"),
        ("int64[N] x, int64[9] y", f"{EQUAL} {COUNT}", "give the input a fixed shape"),
        ("int64[] x, int64[M] y", f"{EQUAL} {COUNT}", "declare the shapes"),
        (f"{IDS}, bool[N, M] m", f"{EQUAL.replace('e =', 'g =')} e = And(g, m) {COUNT}", "differ for each pair"),
        (IDS, f"{LESS} {EARLIER} out = ReduceSum(t, last)", "within a triangle"),
        (IDS, f"{EQUAL} out = Cast <to = 7> (e)", r"are an output; it keeps int64\[N, M\] and bool\[N, M\]"),
        # The difference may wrap around.
        (IDS, f"c = Unsqueeze(x, last) d = Sub(c, y) e = Less(d, zero) {COUNT}", "the work of ReduceSum"),
        (IDS, f"{EQUAL} out = NonZero(e)", "the work of NonZero node 'out'"),
        (IDS, "out = ScatterElements(x, y, y)", "only overwrites"),
    ],
)
def test_what_is_left_has_one_line_with_the_reason(inputs, body, reason):
    model = parse(f"({inputs}) => (int64[] out)", body)
    assert_left(model, "IndexOf", reason)
    assert len(report_of(model)) == 1


def test_the_report_has_the_sizes_of_what_goes_away():
    model = parse("(float[20000] x, float[2000] y) => (int64[20000] out)", f"{LESS} {COUNT}")
    assert report_of(model) == [
        "replaced ReduceSum node 'out' by Sort and SearchSorted: "
        "removes int64[20000, 2000] (320 MB) and bool[20000, 2000] (40 MB)"
    ]


def test_pairs_that_are_still_read_are_not_said_to_go_away():
    lines = report_of(parse(f"({IDS}) => (int64[N] out, bool[N, M] e)", f"{EQUAL} {FIRST}"))
    assert lines == [
        "replaced ArgMax node 'out' by IndexOf: removes int32[N, M]",
        "left Equal node 'e': all the pairs are an output; it keeps bool[N, M]",
    ]


def test_pairs_that_are_only_measured_are_not_made():
    model = parse(f"({IDS}) => (int64[N] out, int64[2] shape)", f"{EQUAL} {FIRST} shape = Shape(f)")
    optimized, feeds = onnx_ops.optimize(model), {"x": np.arange(3), "y": np.arange(2)}
    assert not any(node.op_type == "Equal" and "y" in node.input for node in optimized.graph.node)
    assert_identical(session_of(optimized).run(None, feeds), session_of(model).run(None, feeds))


@pytest.mark.parametrize(("length", "ops"), [(20, []), (200, ["SegmentReduce"])])
def test_small_bags_are_left_for_a_batch_of_one(length, ops):
    body = "g = Gather(table, x) out = ReduceSum <keepdims = 0> (g, second)"
    model = parse(f"(int64[B, {length}] x, float[9, 16] table) => (float[B, 16] out)", body)
    optimized = onnx_ops.optimize(model)
    assert our_ops(optimized) == ops
    assert ops or "a batch of one" in report_of(model)[0]
    for batch in 0, 3:
        ids, table = (
            np.arange(batch * length).reshape(batch, length) % 9,
            np.arange(144, dtype=np.float32).reshape(9, 16),
        )
        assert_identical(session_of(optimized).run(None, {"x": ids, "table": table}), [table[ids].sum(1)])
