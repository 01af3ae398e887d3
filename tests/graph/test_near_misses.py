from collections import Counter

import numpy as np
import onnxruntime
import pytest

import onnx_ops
from onnx_ops.graph.rules.pairs import cost
from tests.graph.near_misses import near_miss
from tests.graph.pair_near_misses import pair_near_miss
from tests.support import assert_identical, our_ops


@pytest.fixture(autouse=True)
def every_rewrite_gains(monkeypatch):
    """The cases are too small for most rewrites of all pairs to be faster."""
    for name in "_PER_PAIR", "_PER_CELL":
        monkeypatch.setattr(cost, name, 1e9)


def start(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    # The runtime's own rewrites believe the shapes that an initializer's default gives.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnx_ops.create_session(model, options)


def runs_of(case):
    """Yield the feeds that the original model takes, with its results."""
    try:
        session = start(case.model)
    except Exception:
        return
    for feeds in case.feeds:
        try:
            yield feeds, session.run(None, feeds)
        except Exception:
            continue


def compare(seed):
    """Check one case. Return the ops that were made, ["left"] if none was, or [] if the original doesn't run."""
    case = near_miss(seed)
    if not (runs := list(runs_of(case))):
        return []
    try:
        optimized = onnx_ops.optimize(case.model)
        if not our_ops(optimized):
            assert optimized == case.model
            return ["left"]
        assert onnx_ops.optimize(optimized) == optimized
        for rewritten in (optimized, onnx_ops.lower(optimized)):
            session = start(rewritten)
            for feeds, expected in runs:
                assert_identical(session.run(None, feeds), expected)
    except Exception as error:
        raise AssertionError(f"seed {seed}: {case.text}") from error
    return set(our_ops(optimized))


def test_results_are_kept():
    outcomes = Counter(outcome for seed in range(300) for outcome in compare(seed))
    sets = "IsIn", "IsInRow", "ListDiff", "Unique", "MultiUnique"
    assert all(outcomes[each] >= 3 for each in ("left", *sets, "Sort", "InvertPermutation", "SearchSorted", "IndexOf"))


def compare_pairs(seed):
    """Check one all-pairs case, and return the lines of its report."""
    case, lines = pair_near_miss(seed), []
    if not (runs := list(runs_of(case))):
        return []
    try:
        optimized = onnx_ops.optimize(case.model, report=lines.append)
        assert onnx_ops.optimize(optimized) == optimized
        session = start(optimized)
        for feeds, (expected,) in runs:
            tolerance = 1e-6 * any("may differ by rounding" in line for line in lines)
            np.testing.assert_allclose(session.run(None, feeds)[0], expected, tolerance, tolerance, strict=True)
    except Exception as error:
        raise AssertionError(f"seed {seed}: {case.text}") from error
    return lines


def test_results_of_all_pairs_are_kept():
    lines = [line for seed in range(300) for line in compare_pairs(seed)]
    made = "IsIn:", "IsInRow", "IndexOf:", "by SearchSorted", "by Sort and", "IndexOf and Sort", "Unique", "a lookup of"
    left = "masks set pairs", "for each pair", "within a triangle", "finite"
    assert [each for each in (*made, *left) if not any(each in line for line in lines)] == []
