"""Our nodes see float16 values, also where ONNX Runtime computes their neighbours in float32 and doesn't round."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, parser
from onnxruntime import GraphOptimizationLevel, SessionOptions

import onnx_ops
from onnx_ops import domain
from tests.support import assert_identical, model_of, node, run_reference, session_of, stock_session, tensor

PREFIX = "InsertedPrecisionFreeCast_"
LEVELS = GraphOptimizationLevel.__members__
OPERATORS = {name: each for name, each in domain.OPERATORS.items() if TensorProto.FLOAT16 in each.types}
FEEDS = {"x": np.float16([2048, 2048, 1]), "y": np.float16([0.5, 1, 1])}
SUMS = FEEDS["x"] + FEEDS["y"]  # The first two are both 2048.


def options_at(level, saved=None):
    options = SessionOptions()
    options.graph_optimization_level = level
    options.optimized_model_filepath = str(saved or "")
    return options


def between_neighbours(op, sources, operands):
    """Each input is "computed", "fed" or "constant". Each output goes through a node that leaves its values alone."""
    nodes, feeds, constants = [], {}, {}
    for index, (source, operand) in enumerate(zip(sources, operands, strict=True)):
        if source == "computed":
            # The errors are too small for float16 to show, and put equal values in descending order.
            feeds |= {f"exact{index}": operand, f"error{index}": operand * np.float16(np.linspace(2e-4, 0, 8))}
            nodes.append(helper.make_node("Add", [f"exact{index}", f"error{index}"], [f"in{index}"]))
        else:
            (feeds if source == "fed" else constants)[f"in{index}"] = operand
    ports = OPERATORS[op].outputs
    nodes.append(node(op, [f"in{index}" for index in range(len(operands))], [f"ours_{port.name}" for port in ports]))
    for port in ports:
        reader = {TensorProto.FLOAT16: "Abs", TensorProto.INT64: "Max", TensorProto.BOOL: "Or"}[
            port.output_type(TensorProto.FLOAT16)
        ]
        read = [f"ours_{port.name}"] * (1 if reader == "Abs" else 2)
        nodes.append(helper.make_node(reader, read, [f"result_{port.name}"]))
    inputs = [tensor(name, np.float16, [None]) for name in feeds]
    return model_of(nodes, inputs, [f"result_{port.name}" for port in ports], constants), feeds


@pytest.mark.parametrize("level", LEVELS.values(), ids=LEVELS)
@pytest.mark.parametrize("op", OPERATORS)
def test_every_op_and_input(op, level):
    values = np.float16([3, 0, 7, 1, 2, 6, 5, 4] if op == "InvertPermutation" else [1, 1, 2, 3, 3, 3, 6, 2048])
    operands, placings = [values], [["computed"]]
    if op == "TopK":
        operands, placings = [values, np.array([4])], [["computed", "constant"]]
    elif op == "SegmentReduce":
        # A sum of two that float16 holds exactly only if its terms were rounded.
        operands = [np.float16([2048, -2047] * 4), np.arange(8) // 2, np.array([4])]
        placings = [["computed", "constant", "constant"]]
    elif len(OPERATORS[op].inputs) == 2 or op == "MultiUnique":
        operands = [values, np.float16([1, 3, 5, 5, 7, 9, 9, 2048])]
        if op == "MultiUnique":
            operands = [np.arange(8, dtype=np.float16), np.arange(7, 15, dtype=np.float16)]
        pairs = [["computed", other] for other in ("computed", "fed", "constant")]
        placings = pairs + [pair[::-1] for pair in pairs[1:]]
    for sources in placings:
        model, feeds = between_neighbours(op, sources, operands)
        session = session_of(model, options=options_at(level))
        assert_identical(session.run(None, feeds), run_reference(op, *operands))


def test_the_rounding_is_numpys(rng):
    """Products reach the subnormals, infinity and the ties. ListDiff keeps what differs from NumPy's products."""
    graph = parser.parse_graph("""g (float16[N] x, float16[N] y, float16[N] product) => (float16[?] out) {
        computed = Mul(x, y)  rest = ai.onnx.contrib.ListDiff(computed, product)  out = Abs(rest)
    }""")
    session = session_of(onnx_ops.make_model(graph))
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    for y in (np.full_like(x, 1.5), np.full_like(x, 0.5), np.full_like(x, 1.001), rng.permutation(x)):
        with np.errstate(all="ignore"):
            product = x * y
        (rest,) = session.run(None, {"x": x, "y": y, "product": product})
        assert np.isnan(rest).all() and rest.size == np.isnan(product).sum()


def test_the_sorted_products_are_numpys(rng):
    graph = parser.parse_graph("""g (float16[N] x, float16[N] y) => (float16[N] out, int64[N] order) {
        product = Mul(x, y)  values, indices = ai.onnx.contrib.Sort(product)  out = Neg(values)  order = Neg(indices)
    }""")
    x, y = rng.integers(2**16, size=(2, 200_000), dtype=np.uint16).view(np.float16)
    out, order = session_of(onnx_ops.make_model(graph)).run(None, {"x": x, "y": y})
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(-order, np.argsort(x * y, stable=True))
        # NumPy 2.6 leaves some float16 arrays out of order.
        np.testing.assert_array_equal(-out, np.sort((x * y).astype(np.float32)))


BODY = "sum = Add(x, y)  values = ai.onnx.contrib.Unique(sum)  {} = Abs(values)"
SCOPES = {
    "main": BODY.format("out"),
    "function": "out = local.distinct(x, y)",
    "branch": f"""out = If (yes) <then_branch = a () => (float16[?] t) {{ {BODY.format("t")} }},
                                  else_branch = b () => (float16[?] e) {{ e = Identity(x) }}>""",
    "loop": f"""out = Loop (one, yes, x) <body = b (int64 i, bool on, float16[?] a) => (bool still, float16[?] c) {{
        still = Identity(on)  {BODY.format("c")} }}>""",
}


def model_with(scope_name):
    imports = 'opset_import: ["": 19, "local": 1, "ai.onnx.contrib": 1]'
    return parser.parse_model(f"""<ir_version: 9, {imports}>
        g (float16[N] x, float16[N] y, bool yes) => (float16[?] out) <int64 one = {{1}}> {{ {SCOPES[scope_name]} }}
        <domain: "local", {imports}> distinct (x, y) => (out) {{ {BODY.format("out")} }}""")


@pytest.mark.parametrize("scope_name", SCOPES)
def test_subgraphs_functions_fallbacks_and_saved_models(tmp_path, scope_name):
    model, feeds = model_with(scope_name), FEEDS | {"yes": np.array(True)}
    portable = onnx_ops.with_fallback(model)
    sessions = [session_of(portable), stock_session(portable)]
    for saved in (tmp_path / "saved.onnx", tmp_path / "saved.ort"):
        sessions += [session_of(model, options=options_at(LEVELS["ORT_ENABLE_EXTENDED"], saved)), session_of(saved)]
    for session in sessions:
        assert_identical(session.run(None, feeds), [np.unique(SUMS)])


def test_the_runtime_renames_the_output_of_a_node_that_it_turns_into_float32(tmp_path):
    """The library knows such a node by this name alone, and it is not part of the runtime's API."""
    session_of(model_with("main"), options=options_at(LEVELS["ORT_DISABLE_ALL"], tmp_path / "saved.onnx"))
    (ours,) = (each for each in onnx.load(tmp_path / "saved.onnx").graph.node if each.op_type == "Unique")
    assert ours.output == [f"{PREFIX}values"]


@pytest.mark.parametrize("level", LEVELS.values(), ids=LEVELS)
def test_float32_beside_float16_is_not_rounded(level):
    graph = parser.parse_graph("""
        g (float16[N] x, float16[N] y, float[N] z) => (float[?] rest, int64[?] counts, float16[?] halves) {
            sum = Add(x, y)  wide = Cast <to = 1> (sum)  rest = ai.onnx.contrib.ListDiff(z, wide)
            values, first, inverse, tally = ai.onnx.contrib.Unique(z)
            counts = Abs(tally)  narrow = Cast <to = 10> (values)  halves = Abs(narrow)
        }""")
    z = np.float32([2048.25, 2048.125, 2.0001])
    rest, counts, _ = session_of(onnx_ops.make_model(graph), options=options_at(level)).run(None, FEEDS | {"z": z})
    assert_identical([rest, counts], [z, [1, 1, 1]])


def test_a_constant_table_is_rounded_if_it_was_computed_in_float32():
    """Loading a saved model can fold its float32 nodes into such a constant."""
    pool = node("SegmentReduce", ["table", "ids", "count"], [f"{PREFIX}y"])
    constants = {"table": np.float32([2048.5, -2047]), "count": 1}
    session = session_of(model_of([pool], [tensor("ids", np.int64)], pool.output, constants))
    assert session.run(None, {"ids": np.array([0, 0])})[0].tolist() == [1]
