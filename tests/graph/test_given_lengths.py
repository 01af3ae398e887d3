"""What the analysis proves of TopK and SegmentReduce, and what `optimize` then makes of the nodes around them."""

import numpy as np
import onnx_ir as ir
import pytest

import onnx_ops
from onnx_ops.graph.analysis.facts import length_of
from onnx_ops.graph.analysis.inference import Inference
from onnx_ops.graph.analysis.ranges import range_of
from tests.graph.rewriting import assert_left, assert_rewritten, parse
from tests.support import our_ops

OURS = onnx_ops.DOMAIN


def test_types_lengths_and_ranges_pass_through():
    signature = "(int8[N, M] x, int32[7] ids, int64 fed) => (int8[?, ?] y)"
    body = f"""
        n = Shape <end = 1> (x)
        y, sizes = {OURS}.SegmentReduce(x, ids, n, ids, "", x)
        best, positions = {OURS}.TopK(y, two)
        some, places = {OURS}.TopK <axis = 0> (x, fed)
        pooled, counts = {OURS}.SegmentReduce(x, ids, fed, ids)
    """
    model = ir.from_proto(parse(signature, body))
    with Inference(model, is_converted=False) as inference:
        values = {value.name: value for _, node in inference.nodes() for value in node.outputs}
        lengths = {name: [length_of(value, axis) for axis in range(len(value.shape))] for name, value in values.items()}
        n, m = (length_of(model.graph.inputs[0], axis) for axis in (0, 1))
        assert not inference.refusals
        assert [values[name].dtype.name for name in ("y", "sizes", "best", "positions")] == ["INT8", "INT64"] * 2
        assert (lengths["y"], lengths["sizes"]) == ([n, m], [n])
        assert (lengths["best"][0], values["best"].shape[1]) == (n, 2)
        assert lengths["some"] == lengths["places"] == [lengths["some"][0], m] != [n, m]
        assert lengths["pooled"] == [*lengths["counts"], m] != [n, m]
        assert (range_of(values["sizes"]), range_of(values["positions"]).low) == ((0, 7), 0)


@pytest.mark.parametrize(
    ("op", "step"),
    [
        ("TopK", f"kept = {OURS}.TopK <sorted = 0> (x, n)"),
        ("SegmentReduce", f'ids = Mod(m, n) kept = {OURS}.SegmentReduce <reduction = "max"> (x, ids, n, ids)'),
    ],
)
def test_a_standard_top_k_of_the_given_length_is_a_sort(rng, op, step):
    signature = "(float[N] x, int64[M] m) => (float[?] y, int64[?] order)"
    assert_rewritten(rng, parse(signature, f"n = Shape(x) {step} y, order = TopK(kept, n)"), sorted([op, "Sort"]))


def test_the_default_of_a_length_proves_nothing():
    model = parse(
        "(float[9] x, int64[1] k = {5}) => (float[?] y, int64[?] order)",
        f"""
        five = Constant <value_ints = [5]> () kept = {OURS}.TopK(x, k) y, order = TopK(kept, five)""",
    )
    assert_left(model, "Sort", None)


def test_an_unsorted_top_k_gives_no_permutation(rng):
    body = f"""n = Shape(x) y, order = {OURS}.TopK <sorted = 0> (x, n)
        unread, ranks = {OURS}.TopK <largest = 0> (order, n)"""
    assert_rewritten(rng, parse("(float[N] x) => (float[?] y, int64[?] ranks)", body), ["Sort", "TopK"])


def test_a_node_that_fails_still_fails_beside_a_rewrite():
    body = f"""sums = {OURS}.SegmentReduce(x, ids, two, "", x)
        n = Shape(x) y, order = TopK(x, n)"""
    optimized = onnx_ops.optimize(parse("(float[N] x, int64[N] ids) => (float[?] sums, float[?] y)", body))
    assert our_ops(optimized) == ["SegmentReduce", "Sort"]
    with pytest.raises(Exception, match=r"segment_ids\[1\] = 2 is out of range"):
        onnx_ops.create_session(optimized).run(None, {"x": np.float32([1, 2]), "ids": np.array([0, 2])})
