"""Models that declare shapes which don't hold. ONNX Runtime doesn't check those, but it acts on them."""

import numpy as np
import pytest
from onnx import parser

import onnx_ops
from tests.support import assert_identical, our_ops, session_of, stock_session

OURS = onnx_ops.DOMAIN
each_rewrite = pytest.mark.parametrize("rewrite", [onnx_ops.lower, onnx_ops.with_fallback])
each_opset = pytest.mark.parametrize("opset", [11, 19])
X, Y = np.float32([2, 1, 2]), np.float32([7, 2, 9, 4, 0])


def parse(graph, *functions, opset=19):
    imports = f'opset_import: ["": {opset}, "local": 1, "com.microsoft": 1, "ai.onnx.ml": 2, "{OURS}": 1]'
    bodies = " ".join(f'<domain: "local", {imports}> {each}' for each in functions)
    return parser.parse_model(f"<ir_version: 10, {imports}> main {graph} {bodies}")


def loop(state, body, outputs):
    return f"""rounds = Constant <value = int64 {{2}}> () going = Constant <value = bool {{1}}> ()
        end, o = Loop(rounds, going, x) <body = b (int64 i, bool go, {state}) => (bool on, {outputs}) {{
            on = Identity(go) {body} }}>"""


LOOKUP = f"o = {OURS}.IndexOf(u, y)"
MISDECLARED = {
    **{
        f"a value as {shape}": f"""(float[?] x, float[M] y) => (int64[] o) <{shape} v> {{
            v = Unique(x) u = Abs(v) {LOOKUP} }}"""
        for shape in ("float[0]", "float[7]", "float[M]")
    },
    "the rank of a value": f"(float[] x, float[M] y) => (int64[] o) <float u> {{ u = Abs(x) {LOOKUP} }}",
    "an output": f"(float[N] x, float[M] y) => (int64[] o, float[0] u) {{ u = Unique(x) {LOOKUP} }}",
    "a value as one element": f"""(double[] wide, double[?] set) => (bool[] o) <double[1] u> {{
        u = Abs(wide) o = {OURS}.IsIn(u, set) }}""",
    "a scalar input": f"(float x, float[M] y) => (int64[] o) {{ u = Abs(x) {LOOKUP} }}",
    "a scalar set": f"(float[N] x, float y) => (bool[] o) {{ o = {OURS}.IsIn(x, y) }}",
    "one name for two lengths": f"(float[N] x, float[N] y) => (int64[] o) {{ o = {OURS}.IndexOf(y, x) }}",
    "our own result": f"""(float[3] x, float[5] y) => (float[] o) <float[1] r> {{
        r = {OURS}.ListDiff(y, x) o = Concat <axis = 0> (r) }}""",
    "our other result": f"""(float[] x) => (float[] o, int64 order) {{
        s, order = {OURS}.Sort(x) o = Concat <axis = 0> (s) }}""",
    "a loop's state": "(float[N] x, float[M] y) => (int64[] o) {{ {} }}".format(
        loop("float[0] s", f"next = Abs(s) p = {OURS}.IndexOf(s, y)", "float[?] next, int64[?] p")
    ),
    "an element of a sequence": f"""(seq(float) xs, float[M] y) => (int64[] o) <int64 first = {{0}}> {{
        u = SequenceAt(xs, first) {LOOKUP} }}""",
}


@each_rewrite
@each_opset
@pytest.mark.parametrize("fault", MISDECLARED)
def test_standard_ops_give_the_kernels_results(rewrite, opset, fault):
    model = parse(MISDECLARED[fault], opset=opset)
    known = {"x": X, "y": Y, "xs": [X], "wide": np.float64(X), "set": np.float64(Y)}
    feeds = {port.name: known[port.name] for port in model.graph.input}
    assert_identical(stock_session(rewrite(model)).run(None, feeds), session_of(model).run(None, feeds))


@each_rewrite
def test_a_value_that_passes_through_a_function(rewrite):
    graph = f"(float[N] x, float[M] y) => (int64[] o) <float[0] v> {{ v = Unique(x) u = local.F(v) {LOOKUP} }}"
    model = parse(graph, "F (a) => (b) { b = Abs(a) }")
    assert stock_session(rewrite(model)).run(None, {"x": X, "y": Y})[0].tolist() == [-1, 1]


def test_shapes_that_hold_cost_no_nodes():
    def op_types(declarations):
        graph = f"(float[N] x, float[5] y) => (int64[N] o) <{declarations}> {{ u = Abs(x) {LOOKUP} }}"
        return [each.op_type for each in onnx_ops.lower(parse(graph)).graph.node]

    assert op_types("float[N] u") == op_types("float[?] u") != op_types("float[3] u")


ANY = "e = Equal(c, y) f = Cast <to = 6> (e) r = ReduceMax <keepdims = 0> (f) m = Cast <to = 9> (r)"
SCANNED = "<num_scan_inputs = 1, body = b (float c) => (bool m)"
NOT_SCALARS = {
    "an input": f"(float c, float[M] y) => (bool m) {{ {ANY} }}",
    "an unknown op's result": f"(float[N] x, float[M] y) => (bool m) <float c> {{ c = com.microsoft.Gelu(x) {ANY} }}",
    "an unknown op's output": f"(float[N] x, float[M] y) => (bool m, float c) {{ c = com.microsoft.Gelu(x) {ANY} }}",
    "an element of a sequence": f"""(seq(float) xs, float[M] y) => (bool m) <int64 first = {{0}}> {{
        c = SequenceAt(xs, first) {ANY} }}""",
    "a loop's state": "(float[] x, float[M] y) => (bool[] o) {{ {} }}".format(
        loop("float c", f"next = Abs(c) {ANY}", "float[] next, bool m")
    ),
    "a state whose rank grows": """(float[1] first, float[M] y) => (bool[] o) {{
        x = ReduceMin <keepdims = 0> (first) {} }}""".format(
        loop("float c", f"next = Add(c, y) {ANY}", "float[] next, bool m")
    ),
    "a scanned slice": f"(float[] rows, float[M] y) => (bool[] o) {{ o = Scan(rows) {SCANNED} {{ {ANY} }}> }}",
    "a mapped element": f"""(seq(float[]) xs, float[M] y) => (bool o) <int64 first = {{0}}> {{
        all = SequenceMap(xs) <body = b (float c) => (bool m) {{ {ANY} }}> o = SequenceAt(all, first) }}""",
}


@pytest.mark.parametrize("fault", NOT_SCALARS)
def test_a_declared_scalar_is_not_taken_for_one(fault):
    """The elements are all in the set, but none is equal to its counterpart."""
    model, x = parse(NOT_SCALARS[fault]), np.float32([10, 20, 30])
    known = {"c": x, "x": x, "xs": [x], "rows": x[None], "first": x[:1] - 20, "y": np.float32([30, 10, 20])}
    feeds = {port.name: known[port.name] for port in model.graph.input}
    assert_identical(session_of(onnx_ops.optimize(model)).run(None, feeds), session_of(model).run(None, feeds))


@pytest.mark.parametrize(
    "body",
    [
        loop("float[] s", f"next = Abs(s) c = ReduceMin <keepdims = 0> (s) {ANY}", "float[] next, bool m"),
        f"o = Scan(x) <num_scan_inputs = 1, body = b (float[] c) => (bool m) {{ {ANY} }}>",
    ],
    ids=["Loop", "Scan"],
)
def test_ranks_in_a_body_are_inferred(body):
    model = parse(f"(float[N] x, float[M] y) => (bool[?] o) {{ {body} }}")
    faster, feeds = onnx_ops.optimize(model), {"x": np.float32([1, 2]), "y": np.float32([1, 3])}
    assert our_ops(faster) == ["IsIn"]
    assert_identical(session_of(faster).run(None, feeds), stock_session(model).run(None, feeds))


@pytest.mark.parametrize("opset", [11, 19])
@pytest.mark.parametrize("declared", ["int64[0, 2] u", "int64 u"])
def test_a_new_node_does_not_carry_a_wrong_shape_further(opset, declared):
    """Our Unique infers the length of the inverse."""
    graph = f"""(int64[?, 2] x) => (int64[] length) <{declared}> {{
        u = Abs(x) v, firsts, inverse = Unique(u) length = Shape(inverse) }}"""
    model, feeds = parse(graph, opset=opset), {"x": np.array([[3, 1], [3, 5]])}
    faster = onnx_ops.optimize(model)
    assert our_ops(faster) == ["Unique"]
    assert_identical(onnx_ops.create_session(faster).run(None, feeds), stock_session(model).run(None, feeds))
