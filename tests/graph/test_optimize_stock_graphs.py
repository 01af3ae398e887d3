import onnx
import pytest

import onnx_ops
from tests.stock_graphs import ENTRIES, FOLDER, assert_gives_recorded_outputs
from tests.support import needs_recent_opsets, our_ops, stock_session

EXPECTED = {
    "IsIn": ["torch_isin_static_small_False", "torch_isin_manual", "legacy_isin_manual", "hf_suppress", "jax_isin"],
    "InvertPermutation": [
        "torch_argsort2",
        "torch_mae",
        "hf_vitmae",
        "tf2onnx_sort_unsort",
        "keras_argsort2",
        "jax_argsort2",
    ],
    "Unique": ["torch_unique", "torch_unique_inv_cnt", "torch_unique_i32", "torch_unique_nan", "tf2onnx_unique_counts"],
    "MultiUnique": ["torch_alldistinct"],
    "ListDiff": ["tf2onnx_listdiff_i32"],
    "Sort": ["torch_argsort_perm", "tf2onnx_invperm_i64"],
    None: ["torch_inv_put"],
}
OP_FOR_FILE = {f"{name}.onnx": op for op, names in EXPECTED.items() for name in names}

# These have several spellings each: the ops that are made of them, and those that must be gone.
ALL_PAIRS = {
    "jax_pairs.onnx": ({"IndexOf", "SearchSorted", "SegmentReduce", "Sort"}, {"Trilu", "Gemm", "ArgMax", "Pad"}),
    "sklearn_logistic.onnx": (set(), {"OneHotEncoder"}),
    "sklearn_bins.onnx": ({"SearchSorted"}, {"OneHotEncoder", "ArgMax", "Less"}),
}


def test_no_graph_is_forgotten():
    files = {file for file, entry in ENTRIES.items() if entry.get("rewrite") not in (None, "fix at conversion")}
    assert files == {*OP_FOR_FILE, *ALL_PAIRS}


@pytest.mark.parametrize(
    ("file", "op"),
    [pytest.param(file, op, marks=[needs_recent_opsets] * file.startswith("jax")) for file, op in OP_FOR_FILE.items()],
)
def test_optimize_then_lower(file, op):
    original = onnx.load(FOLDER / file)
    untouched = original.SerializeToString()
    optimized = onnx_ops.optimize(original)
    assert original.SerializeToString() == untouched
    assert our_ops(optimized) == sorted([op, "Sort"] if op == "InvertPermutation" else [op] if op else [])
    assert op or optimized == original
    assert onnx_ops.optimize(optimized) == optimized
    onnx.checker.check_model(optimized, full_check=True)
    assert (optimized.graph.input, optimized.graph.output) == (original.graph.input, original.graph.output)
    opsets = [{(entry.domain, entry.version) for entry in each.opset_import} for each in (optimized, original)]
    assert opsets[0] - {(onnx_ops.DOMAIN, 1)} == opsets[1]
    assert_gives_recorded_outputs(onnx_ops.create_session(optimized), file)
    assert_gives_recorded_outputs(stock_session(onnx_ops.lower(optimized)), file)


@pytest.mark.parametrize("file", [file for file, op in OP_FOR_FILE.items() if op in ("IsIn", "InvertPermutation")])
def test_the_slow_nodes_are_gone(file):
    op_types = [node.op_type for node in onnx_ops.optimize(onnx.load(FOLDER / file)).graph.node]
    assert "TopK" not in op_types
    assert "Equal" not in op_types


@needs_recent_opsets
@pytest.mark.parametrize("file", ALL_PAIRS)
def test_all_pairs_from_jax_and_scikit_learn(file):
    lines, (made, gone) = [], ALL_PAIRS[file]
    optimized = onnx_ops.optimize(onnx.load(FOLDER / file), report=lines.append)
    assert all(line.startswith("replaced") for line in lines), lines
    assert set(our_ops(optimized)) == made
    assert not gone & {node.op_type for node in optimized.graph.node}
    onnx.checker.check_model(optimized, full_check=True)
    assert_gives_recorded_outputs(onnx_ops.create_session(optimized), file)
    assert_gives_recorded_outputs(stock_session(onnx_ops.with_fallback(optimized)), file)
