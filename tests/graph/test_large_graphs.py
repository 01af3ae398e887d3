"""Work is counted in Python calls, which unlike time is the same on every run."""

import cProfile
import inspect
import sys

import numpy as np
import pytest
from onnx import parser

import onnx_ops
from benchmarks.rewrites import LARGE_GRAPHS, LargeGraph
from tests.support import assert_identical, our_ops

each_graph = pytest.mark.parametrize("graph", LARGE_GRAPHS, ids=lambda each: f"{each.rewrite.__name__}: {each.title}")


def calls_to_rewrite(graph, size):
    model = graph.build(size)
    with cProfile.Profile() as profile:
        graph.rewrite(model)
    return sum(entry.callcount for entry in profile.getstats())


@each_graph
def test_work_is_linear_and_the_stack_stays_shallow(graph):
    calls_to_rewrite(graph, 1)
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack(0)) + 60)
    try:
        small, large = calls_to_rewrite(graph, 30), calls_to_rewrite(graph, 90)
    finally:
        sys.setrecursionlimit(limit)
    assert large < 3.3 * small


def nested_loops(depth):
    """Return a model of nested loops. Each keeps the rank of one state, and raises that of the other."""
    body = f"k{depth} = Unique(s{depth})"
    for level in range(depth, 0, -1):
        inputs = f"int64 i{level}, bool go{level}, int64[] s{level}, int64[] t{level}"
        body = f"""k{level - 1}, l{level} = Loop(n, c, s{level - 1}, s{level - 1}) <
            body = b ({inputs}) => (bool on{level}, int64[] k{level}, int64[] u{level}) {{
                on{level} = Identity(go{level}) u{level} = Unsqueeze <axes = [0]> (t{level}) {body} }}>"""
    graph = parser.parse_graph(f"g (int64 n, bool c, int64[N] s0) => (int64[] k0) {{ {body} }}")
    return onnx_ops.make_model(graph, opset_version=11)


def test_the_ranks_in_nested_loops_take_no_exponential_work():
    graph = LargeGraph("nested loops", onnx_ops.optimize, nested_loops)
    calls_to_rewrite(graph, 1)
    assert calls_to_rewrite(graph, 12) < 4.4 * calls_to_rewrite(graph, 6)


@each_graph
def test_results_are_kept(graph):
    model = graph.build(11)
    feeds = {"x0": np.array([2, 0, 3, 1]), "y0": np.array([3, 9, 2, 9])}
    rewritten = graph.rewrite(model)
    assert graph.makes is None or graph.makes in our_ops(rewritten)
    before, after = (onnx_ops.create_session(each).run(None, feeds) for each in (model, rewritten))
    assert_identical(after, before)
