"""What is particular to `with_fallback`. test_lower.py runs each fallback on every type."""

import numpy as np
import onnx
import pytest
from onnx import parser

import onnx_ops
from onnx_ops.schemas.validation import OVERLOAD_GUARD, find_missing_fallbacks, find_stale_fallbacks
from tests.graph.portable import kernels_run, needs_overloads
from tests.support import assert_identical, our_ops, stock_session

OURS = onnx_ops.DOMAIN
IMPORTS = f'opset_import: ["": 19, "local": 1, "{OURS}": 1]'
FEEDS = {"c": np.array(True), "a": np.int32([3, 1, 3]), "b": np.float32([np.nan, 2.5, 1, 2.5, 2])}


def parse(outputs, body, functions=""):
    return parser.parse_model(
        f"<ir_version: 8, {IMPORTS}> main (bool c, int32[N] a, float[M] b) => ({outputs}) {{ {body} }} {functions}"
    )


def several_forms():
    return parse(
        "int32[?] x, float[?] y, int64[?] counts, bool[N] inside, bool[N] outside, float[?] z",
        f"""x = local.distinct <order = 0> (a)
            y = If (c) <then_branch = yes () => (float[?] t) {{ t = local.distinct <order = 1> (b) }},
                        else_branch = no () => (float[?] e) {{ e = {OURS}.ListDiff(b, b) }}>
            unread, "", "", counts = {OURS}.Unique(b)
            doubled = local.twice(x)
            inside = {OURS}.IsIn(a, doubled)
            outside = {OURS}.IsIn <invert = 1> (a, doubled)
            rounds = Constant <value = int64 {{2}}> ()
            z = Loop (rounds, c, b) <body = again (int64 i, bool go, float[?] v) => (bool on, float[?] w) {{
                on = Identity(go)
                w = {OURS}.Unique <sorted = 0> (v)
            }}>""",
        f"""<domain: "local", {IMPORTS}> distinct <order> (v) => (u) {{ u = {OURS}.Unique <sorted: int = @order> (v) }}
            <domain: "local", opset_import: ["": 19]> twice (v) => (u) {{ u = Add(v, v) }}""",
    )


def assert_runs_both_ways(portable, original, tmp_path):
    onnx.checker.check_model(portable, full_check=True)
    assert find_missing_fallbacks(portable) + find_stale_fallbacks(portable) == []
    ran = set()
    for condition in (True, False):
        feeds = FEEDS | {"c": np.array(condition)}
        expected = onnx_ops.create_session(original).run(None, feeds)
        assert_identical(stock_session(portable).run(None, feeds), expected)
        outputs, kernels = kernels_run(portable, feeds, tmp_path)
        assert_identical(outputs, expected)
        ran |= kernels
    assert ran == set(our_ops(portable))


@needs_overloads
def test_several_forms_in_subgraphs_and_functions(tmp_path):
    model, lines = several_forms(), []
    before = model.SerializeToString()
    portable = onnx_ops.with_fallback(model, report=lines.append)
    assert model.SerializeToString() == before
    assert our_ops(portable) == ["IsIn"] * 2 + ["ListDiff"] + ["Unique"] * 4
    assert len(lines) == 7 and "gave IsIn node 'inside' a fallback" in lines
    assert_runs_both_ways(portable, model, tmp_path)


def test_it_is_idempotent_and_renews_a_stale_fallback():
    portable = onnx_ops.with_fallback(several_forms())
    assert onnx_ops.with_fallback(portable) == portable
    next(each for each in portable.graph.node if "outside" in each.output).attribute[0].i = 0
    assert len(find_stale_fallbacks(portable)) == 1
    renewed = onnx_ops.with_fallback(portable)
    assert find_stale_fallbacks(renewed) == []
    assert [each.overload for each in renewed.functions if each.name == "IsIn"] == [""]


def test_forms_with_one_body_need_no_overload(tmp_path):
    body = f"short = Cast <to = 5> (a) x = {OURS}.IsIn(a, a) y = {OURS}.IsIn <invert = 0> (short, short)"
    model = parse("bool[N] x, bool[N] y", body)
    portable = onnx_ops.with_fallback(model)
    assert (portable.ir_version, [(each.name, each.overload) for each in portable.functions]) == (9, [("IsIn", "")])
    assert_runs_both_ways(portable, model, tmp_path)


def test_a_runtime_that_ignores_overloads_fails_to_load():
    """Such a runtime keeps the last function of each name."""
    portable = onnx_ops.with_fallback(parse("int32[?] x, float[?] y", f"x = {OURS}.Unique(a) y = {OURS}.Unique(b)"))
    del portable.functions[:-1]
    for each in (*portable.functions, *portable.graph.node):
        each.overload = ""
    with pytest.raises(Exception, match=OVERLOAD_GUARD):
        stock_session(portable)
    assert len(onnx_ops.create_session(portable).run(None, FEEDS)[0]) == 2


def test_lower_removes_the_fallbacks():
    model = several_forms()
    lowered = onnx_ops.lower(onnx_ops.with_fallback(model))
    assert (our_ops(lowered), [each.name for each in lowered.functions]) == ([], ["twice"])
    assert OURS not in [entry.domain for entry in lowered.opset_import]
    assert_identical(stock_session(lowered).run(None, FEEDS), onnx_ops.create_session(model).run(None, FEEDS))


def test_optimize_leaves_the_fallbacks_alone_and_gives_its_nodes_theirs(tmp_path):
    model = parse("int64[?] x, float[?] y", f"wide = Cast <to = 7> (a) x = Unique(wide) y = {OURS}.ListDiff(b, b)")
    lines = []
    faster = onnx_ops.optimize(onnx_ops.with_fallback(model), report=lines.append)
    assert (our_ops(faster), len(lines)) == (["ListDiff", "Unique"], 1)
    assert_runs_both_ways(faster, model, tmp_path)
    assert onnx_ops.optimize(faster) == faster


def test_optimize_reports_a_node_that_can_have_none():
    model = onnx_ops.with_fallback(parse("int32[?] x", f"x = {OURS}.Unique(a)"))
    model.graph.node.append(parser.parse_node(f"h = {OURS}.HashCode(b)"))
    lines = []
    assert len(find_missing_fallbacks(onnx_ops.optimize(model, report=lines.append))) == 1
    assert len(lines) == 1 and lines[0].startswith("left without a fallback: cannot lower HashCode node 'h'")


def test_a_model_without_our_nodes_is_copied():
    model = parse("float[M] y", "y = Abs(b)")
    assert onnx_ops.with_fallback(model) == model
    with pytest.raises(TypeError, match="ModelProto"):
        onnx_ops.with_fallback("model.onnx")
