from collections import Counter

import onnxruntime

import onnx_ops
from tests.graph.near_misses import near_miss
from tests.support import assert_identical, our_ops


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
