"""Models on which a careless rewrite would change a result, or give a model that doesn't load."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper, parser

import onnx_ops
from onnx_ops.graph.lowering.registry import LOWERINGS
from tests.support import needs_recent_opsets, our_ops, stock_session

OURS = onnx_ops.DOMAIN
LAST = "last = Constant <value = int64[1] {-1}> ()"
ANY = "e = Equal(c, y) f = Cast <to = 6> (e) r = ReduceMax <keepdims = 0> (f, last) m = Cast <to = 9> (r)"


def imports(opset):
    return f'opset_import: ["": {opset}, "local": 1, "{OURS}": 1]'


def parse(graph, *functions, opset=19, function_opset=None):
    bodies = " ".join(f'<domain: "local", {imports(function_opset or opset)}> {each}' for each in functions)
    return parser.parse_model(f"<ir_version: 9, {imports(opset)}> main {graph} {bodies}")


def run(session, **feeds):
    return [each.tolist() for each in session.run(None, {name: np.asarray(x) for name, x in feeds.items()})]


def optimized(model, ops, **feeds):
    """Return the optimized model's results, which must be the original's.

    Both run with the library: in older runtimes, any library moves where float16 is rounded.
    """
    rewritten = onnx_ops.optimize(model)
    assert our_ops(rewritten) == ops
    results = run(onnx_ops.create_session(rewritten), **feeds)
    assert results == run(onnx_ops.create_session(model), **feeds)
    return results


def lowered(model, **feeds):
    return run(stock_session(onnx_ops.lower(model)), **feeds)


@pytest.mark.parametrize(("state", "constants"), [("x", ""), ("s", "<int64[3] x = {7, 8, 9}>")])
def test_a_subgraph_that_reuses_an_outer_name(state, constants):
    model = parse(f"""(int64[3] x, int64[M] y, int64[3] z, int64 n, bool t) => (bool[?, 3] out) {{
        {LAST} c = Unsqueeze(x, last)
        end, out = Loop(n, t, z) <body = b (int64 i, bool go, int64[3] {state}) => (bool on, int64[3] next, bool[3] m)
            {constants} {{ on = Identity(go) next = Neg({state}) {ANY} }}> }}""")
    assert optimized(model, ["IsIn"], x=[1, 2, 3], y=[2], z=[7, 8, 9], n=1, t=True) == [[[False, True, False]]]


def test_an_inlined_subgraph_that_reuses_an_argument_s_name():
    function = f"""F (p, q, k, t) => (out) {{
        end, out = Loop(k, t, q) <body = b (int64 i, bool go, int64[3] x) => (bool on, int64[3] next, int64 h) {{
            on = Identity(go) next = Identity(x) h = {OURS}.HashCode(p) }}> }}"""
    model = parse("(int64[3] x, int64[3] z, int64 n, bool t) => (int64[?] o) { o = local.F(x, z, n, t) }", function)
    assert lowered(model, x=[1, 2, 3], z=[7, 8, 9], n=1, t=True) == [[30817]]


@pytest.mark.parametrize("prepare", [lambda model: model, onnx.shape_inference.infer_shapes])
def test_an_initializer_that_a_feed_overrides(prepare):
    model = parse(f"""(int64[6] x, int64[3] y, int64[2] s = {{6, 1}}) => (bool[?] out) {{
        {LAST} c = Reshape(x, s) {ANY} out = Identity(m) }}""")
    assert optimized(prepare(model), [], x=[1, 2, 3, 4, 5, 6], y=[2, 0, 6], s=[2, 3]) == [[False, True]]


def test_a_length_that_holds_only_for_the_default_does_not_reach_a_branch():
    branch = f"() => (double[?, ?] d) {{ q = {OURS}.InvertPermutation <axis = 1> (p) d = Cast <to = 11> (q) }}"
    model = parse(f"""(int64[6] x, bool t, int64[2] s = {{2, 3}}) => (double[?, ?] out) <int64[2, 3] m> {{
        m = Reshape(x, s) v, p = {OURS}.Sort(m) out = If (t) <then_branch = a {branch}, else_branch = b {branch}> }}""")
    assert lowered(model, x=[1, 2, 4, 3, 5, 6], t=True, s=[3, 2]) == [[[0, 1], [1, 0], [0, 1]]]


@pytest.mark.parametrize(
    "body",
    [
        'k = Shape(x) v, out = TopK <axis = "a"> (x, k)',
        "k = Shape(x) v, p = TopK <axis = [0]> (x, k) w, out = TopK(p, k)",
        "out = ScatterElements <axis = 0.5> (x, x, x)",
        "e = Equal(x, x) f = Cast <to = 7> (e) r = ReduceMax <axes = 0> (f) out = Cast <to = 9> (r)",
    ],
)
def test_an_attribute_of_the_wrong_type_is_left_for_the_runtime_to_refuse(body):
    model = parse(f"(int64[N] x) => (out) {{ {body} }}", opset=13)
    assert onnx_ops.optimize(model) == model


def test_a_declared_length_that_does_not_hold():
    model = parse(f"(int64[N, K] x, int64[M] y) => (bool[?] m) <int64[?, 1] c> {{ {LAST} c = Abs(x) {ANY} }}")
    assert optimized(model, [], x=[[1, 2], [2, 1]], y=[2, 1]) == [[False, True]]


def test_a_transpose_that_reorders_positions():
    model = parse(f"""(int64[N] x, int64[M] y) => (int64[?] out) <int64[2] two = {{2, -1}}> {{
        {LAST} c = Unsqueeze(x, last) {ANY} n = Not(m) p = NonZero(n)
        q = Reshape(p, two) t = Transpose(q) u = Reshape(t, last) out = Gather(x, u) }}""")
    assert optimized(model, ["IsIn"], x=[10, 11, 12, 13, 14], y=[12]) == [[10, 13, 11, 14]]


def test_lengths_that_wrap_around():
    model = parse("""(int64[N] x) => (bool out) <int64 big = {9223372036854775805}> {
        u = Unique(x) d = Size(u) n = Size(x) a = Add(d, big) b = Add(n, big) out = Less(a, b) }""")
    assert optimized(model, ["Unique"], x=[1, 1, 2]) == [False]


def test_nodes_out_of_order_and_the_long_name_of_the_standard_domain():
    model = parse(f"(int64[N, 1] c, int64[M] y) => (bool[N] m) {{ {LAST} {ANY} }}")
    model.graph.node.reverse()
    model.opset_import[0].domain = "ai.onnx"
    assert optimized(model, ["IsIn"], c=[[1], [2]], y=[2]) == [[False, True]]


def test_calls_whose_types_are_not_declared():
    functions = "F (a) => (b) { c = local.G(a) b = Neg(c) }", "G (a) => (b) { b = Unique(a) }"
    model = parse("(int64[N] x) => (int64[?] out) { h = local.F(x) out = Neg(h) }", *functions)
    assert optimized(model, ["Unique"], x=[3, 1, 3]) == [[1, 3]]
    assert lowered(onnx_ops.optimize(model), x=[3, 1, 3]) == [[1, 3]]


def test_inlining_takes_defaults_and_arguments_left_out():
    function = f"""F <order: int = 0> (a, low) => (b, c) {{
        k = Clip(a, low) b = {OURS}.Unique <sorted: int = @order> (k) c = Neg(b) }}"""
    graph = "(int64[N] x) => (int64[?] p, int64[?] q) { p, unread = local.F(x) r, q = local.F <order = 1> (x) }"
    assert lowered(parse(graph, function, opset=18, function_opset=17), x=[3, 1, 3]) == [[3, 1], [-1, -3]]


HALVES = {"x": np.float16([2048, 2048]), "y": np.float16([0.5, 1])}  # Both sums round to 2048.


@pytest.mark.parametrize(
    ("output", "body", "ops"),
    [
        ("float16", "a = Add(x, y) out = Unique(a)", []),
        ("bool", "a = Add(x, y) k = Shape(a) v, p = TopK(a, k) m = ReduceMax(v) out = Equal(a, m)", []),
        ("float16", "a = Add(x, y) u = Unique(x) c = Concat <axis = 0> (u, a) out = Sub(c, u)", []),
        ("bool", "a = Add(x, y) u = Unique(a) d = Size(u) n = Size(a) out = Equal(d, n)", []),
        ("bool", f"{LAST} a = Div(y, x) c = Unsqueeze(a, last) {ANY} out = Identity(m)", []),
        ("bool", f"{LAST} c = Unsqueeze(x, last) {ANY} out = Identity(m)", ["IsIn"]),
        ("float16", "out = Unique(x)", ["Unique"]),
    ],
)
def test_float16_is_rewritten_only_where_nothing_rounds(output, body, ops):
    optimized(parse(f"(float16[N] x, float16[N] y) => ({output}[] out) {{ {body} }}"), ops, **HALVES)


@needs_recent_opsets
@pytest.mark.parametrize(
    ("output", "node", "expected"),
    [
        ("bool", "MultiUnique(a)", False),
        ("bool", "IsIn(a, x)", [True, True]),
        ("float16", "Unique(a)", [2048]),
        ("float16", "ListDiff(a, x)", []),
        ("int64", "HashCode(a)", onnx_ops.hash_code(HALVES["x"])),
    ],
)
def test_a_lowered_node_sees_rounded_float16(output, node, expected):
    graph = f"(float16[N] x, float16[N] y) => ({output}[] out) {{ a = Add(x, y) out = {OURS}.{node} }}"
    assert lowered(parse(graph, opset=26), **HALVES) == [expected]


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -2, -3])
def test_lowering_slices_needs_no_rank(axis):
    x = np.random.default_rng(0).integers(2, size=(2, 1, 2)).repeat(2, 0).repeat(3, 1).repeat(2, 2)
    model = parse(f"(int64[] x) => (int64[] u) {{ u = {OURS}.Unique <axis = {axis}> (x) }}")
    assert lowered(model, x=x) == [np.unique(x, axis=axis).tolist()]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (parse(f"(bfloat16[N] x) => (bool o) {{ o = {OURS}.MultiUnique(x) }}", opset=12), "bfloat16 from opset 13"),
        (
            parse(f"(int64[N, 2] x) => (int64[] u) {{ h = Abs(x) u = {OURS}.Unique <axis = 5> (h) }}"),
            "Unique node 'u': axis 5 is out of range for an input of rank 2",
        ),
        (
            parse(
                "(int64[N, 1] x) => (int64 o) { o = local.F(x) }",
                f"F (a) => (b) {{ s = Squeeze <axes = [1]> (a) b = {OURS}.HashCode(s) }}",
                function_opset=11,
            ),
            "'Squeeze' differs between its opset 11 and the model's opset 19",
        ),
        (parse(f"(int64[N] x) => (int64 o) {{ o = {OURS}.HashCode(w) }}"), "reads 'w', which nothing defines"),
        (parse(f"(int64[N] x) => (int64 o) {{ o = {OURS}.HashCode(w) w = Abs(o) }}"), "cycle"),
    ],
)
def test_lower_names_the_cause_and_logs_nothing(caplog, model, message):
    with pytest.raises(ValueError, match=message):
        onnx_ops.lower(model)
    assert not caplog.records


def test_an_op_without_a_lowering_is_refused_by_name(monkeypatch):
    monkeypatch.delitem(LOWERINGS, "HashCode")
    with pytest.raises(ValueError, match="HashCode has no form in standard ops"):
        onnx_ops.lower(parse(f"(int64[N] x) => (int64 o) {{ o = {OURS}.HashCode(x) }}"))


def test_a_sparse_initializer_in_a_subgraph_is_refused():
    model = parse("""(float[3] x, bool t) => (float[?] u, float[3] o) { u = Unique(x)
        o = If (t) <then_branch = a () => (float[3] p) { p = Add(x, s) },
                    else_branch = b () => (float[3] q) { q = Neg(x) }> }""")
    values, indices = numpy_helper.from_array(np.float32([5]), "s"), numpy_helper.from_array(np.array([1]))
    model.graph.node[1].attribute[0].g.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [3]))
    with pytest.raises(ValueError, match="sparse initializers"):
        onnx_ops.optimize(model)


def test_names_in_a_report_are_inert():
    model = parse("(int64[N] x) => (int64[?] u) { u = Unique(x) }")
    model.graph.node[0].name = "\x1b[31m\nverified"
    lines = []
    faster = onnx_ops.optimize(model, report=lines.append)
    faster.graph.node[0].name = model.graph.node[0].name
    onnx_ops.lower(faster, report=lines.append)
    assert len(lines) == 2
    assert all(line.isprintable() and "verified" in line for line in lines)
