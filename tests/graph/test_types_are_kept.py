"""Types and constants that onnx or onnx-ir would lose on the way through a rewrite."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, defs, helper, parser

import onnx_ops
from tests.support import assert_identical, our_ops, session_of, stock_session, strings

OURS = onnx_ops.DOMAIN
each_rewrite = pytest.mark.parametrize("rewrite", [onnx_ops.optimize, onnx_ops.lower, onnx_ops.with_fallback])


def parse(graph, *functions, opset=19):
    imports = f'opset_import: ["": {opset}, "local": 1, "ai.onnx.ml": 3, "{OURS}": 1]'
    bodies = " ".join(f'<domain: "local", {imports}> {each}' for each in functions)
    return parser.parse_model(f"<ir_version: 10, {imports}> main {graph} {bodies}")


def assert_is_rewritten(rewrite, model, **feeds):
    """The model has one standard Unique and one Sort of ours."""
    result = rewrite(model)
    assert our_ops(result) == {"optimize": ["Sort", "Unique"], "lower": [], "with_fallback": ["Sort"]}[rewrite.__name__]
    assert (result.graph.input, result.graph.output) == (model.graph.input, model.graph.output)
    session = session_of(result) if rewrite is onnx_ops.optimize else stock_session(result)
    np.testing.assert_equal(session.run(None, feeds), session_of(model).run(None, feeds))
    return result


@each_rewrite
def test_maps_as_scikit_learn_s_exporter_writes_them(rewrite):
    model = parse(f"""(map(string, float) row) => (seq(map(int64, float)) classes, float[?] u, float[] s)
        <seq(map(int64, float)) zipped> {{
        p = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (row)
        scaled = ai.onnx.ml.Scaler <offset = [0.0], scale = [2.0]> (p)
        zipped = ai.onnx.ml.ZipMap <classlabels_int64s = [0, 1]> (p)
        classes = ai.onnx.ml.ZipMap <classlabels_int64s = [4, 5]> (scaled)
        u = Unique(scaled) s = {OURS}.Sort(p) }}""")
    result = assert_is_rewritten(rewrite, model, row={"a": 3.0, "b": 1.0})
    assert model.graph.value_info[0] in result.graph.value_info


@each_rewrite
def test_sequences_and_optionals(rewrite):
    model = parse(f"""(optional(seq(int64[N])) o) => (seq(int64[?]) both) <int64 first = {{0}}> {{
        all = OptionalGetElement(o) x = SequenceAt(all, first) u = Unique(x) s = {OURS}.Sort(x)
        both = SequenceConstruct(u, s) }}""")
    assert_is_rewritten(rewrite, model, o=[np.array([3, 1, 3])])


FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, ["N"])
OTHER_TYPES = {
    "sparse": helper.make_sparse_tensor_type_proto(TensorProto.FLOAT, [3, "N"]),
    "optional map": helper.make_optional_type_proto(helper.make_map_type_proto(TensorProto.STRING, FLOATS)),
    "opaque": onnx.TypeProto(opaque_type={"domain": "other", "name": "Handle"}),
    "sequence of anything": onnx.TypeProto(sequence_type={}),
    "shape without a type": helper.make_tensor_type_proto(TensorProto.UNDEFINED, [2]),
}


@each_rewrite
@pytest.mark.parametrize("kind", OTHER_TYPES)
def test_other_types_pass_through_branches_and_functions(rewrite, kind):
    branch = "() => (r) { r = Identity(a) }"
    model = parse(
        """(int64[N] x, bool c, given) => (int64[?] u, int64[N] s, taken) {
            u = Unique(x) s, taken = local.F(x, c, given) }""",
        f"""F (v, t, a) => (w, b) {{
            w = {OURS}.Sort(v) b = If (t) <then_branch = p {branch}, else_branch = q {branch}> }}""",
    )
    branches = [each.g for each in model.functions[0].node[1].attribute]
    for value in (model.graph.input[-1], model.graph.output[-1], *(each.output[0] for each in branches)):
        value.type.CopyFrom(OTHER_TYPES[kind])
    result = rewrite(model)
    assert result != model
    assert (result.graph.input, result.graph.output) == (model.graph.input, model.graph.output)
    [choice] = (each for scope in (result.graph, *result.functions) for each in scope.node if each.op_type == "If")
    assert [each.g.output[0].type for each in choice.attribute] == [OTHER_TYPES[kind]] * 2


BY_BODY = {
    ("GreaterOrEqual", 12): "c = GreaterOrEqual(x, x) y = Where(c, x, x)",
    ("GreaterOrEqual", 16): "c = GreaterOrEqual(x, x) y = Where(c, x, x)",
    ("GroupNormalization", 21): "y = GroupNormalization <num_groups = 1> (x, one, one)",
    ("LessOrEqual", 12): "c = LessOrEqual(x, x) y = Where(c, x, x)",
    ("MeanVarianceNormalization", 9): "y = MeanVarianceNormalization(x)",
    ("MeanVarianceNormalization", 13): "y = MeanVarianceNormalization <axes = [3]> (x)",
    ("GroupNormalization", 18): "y = GroupNormalization <num_groups = 1> (x, one, one)",
}


def test_the_ops_that_onnx_infers_only_by_their_body_are_listed():
    schemas = (each for each in defs.get_all_schemas_with_history() if not each.has_type_and_shape_inference_function)
    functions = (each for each in schemas if each.has_function or each.has_context_dependent_function)
    assert {each.name for each in functions} <= {name for name, _ in BY_BODY}


@pytest.mark.parametrize(("op", "opset"), BY_BODY)
def test_an_op_that_onnx_infers_only_by_its_body(op, opset):
    """The rule needs the type, and the rank."""
    reduction = "ReduceMax(f, first)" if opset >= 18 else "ReduceMax <axes = [0]> (f)"
    graph = f"""(float[1, 1, 1, N] x, float[M, 1, 1, 1, 1] set) => (bool[] out)
        <float[1] one = {{1}}, int64[1] first = {{0}}> {{
        {BY_BODY[op, opset]} e = Equal(y, set) f = Cast <to = 6> (e) r = {reduction} out = Cast <to = 9> (r) }}"""
    assert our_ops(onnx_ops.optimize(parse(graph, opset=max(opset, 11)))) == ["IsIn"]


KEYS = [b"a\0", b"a", b"b\0\0", b"\0"]
CONSTANTS = {
    "value_strings": {"value_strings": KEYS},
    "beyond ASCII": {"value_strings": ["é\0".encode(), b"a"]},
    "value": {"value": TensorProto(data_type=TensorProto.STRING, dims=[len(KEYS)], string_data=KEYS)},
    "value_string": {"value_string": KEYS[0]},
}


@pytest.mark.parametrize("rewrite", [onnx_ops.lower, onnx_ops.with_fallback])
@pytest.mark.parametrize("form", CONSTANTS)
def test_strings_keep_their_trailing_nuls(rewrite, form):
    model = parse(f"(string[N] x) => (bool[N] o) {{ o = {OURS}.IsIn(x, keys) }}")
    model.graph.node.insert(0, helper.make_node("Constant", [], ["keys"], **CONSTANTS[form]))
    feeds = {"x": strings("a", "a\0", "b", "b\0\0", "é", "é\0", "", "\0")}
    assert_identical(stock_session(rewrite(model)).run(None, feeds), session_of(model).run(None, feeds))


ROUNDED = {
    "Sort": "s, order = {}.Sort(a) out = Sub(s, x)",
    "ListDiff": "r, order = {}.ListDiff(a, y) out = Sub(r, x)",
    "Unique": "u, order = {}.Unique(a) out = Sub(u, x)",
    "IndexOf": "order = {}.IndexOf(a, x) out = Sub(x, x)",
    "SearchSorted": "order = {}.SearchSorted(a, x) out = Sub(x, x)",
    "IsInRow": "m = {}.IsInRow(a, x) order = Cast <to = 7> (m) out = Sub(x, x)",
}


@pytest.mark.parametrize("rewrite", [onnx_ops.lower, onnx_ops.with_fallback])
@pytest.mark.parametrize(("opset", "length"), [(11, "?"), (19, "?"), (19, "2")])
@pytest.mark.parametrize("op", ROUNDED)
def test_float16_is_rounded_between_float16_nodes(rewrite, opset, length, op):
    """Both sums round to 2048, so the results are those of a model that is given that."""
    signature = f"(float16[{length}] x, float16[{length}] y) => (float16[] out, int64[] order)"
    computed, given = (
        parse(f"{signature} {{ a = {source} {ROUNDED[op].format(OURS)} }}", opset=opset)
        for source in ("Add(x, y)", "Identity(x)")
    )
    feeds = {"x": np.float16([2048, 2048]), "y": np.float16([1, 0.5])}
    assert_identical(stock_session(rewrite(computed)).run(None, feeds), session_of(given).run(None, feeds))
