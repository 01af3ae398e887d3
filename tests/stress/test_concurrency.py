"""Threads, sessions and processes at once give what one thread gives."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

import onnx_ops
from tests.stress.scale import SCALE
from tests.support import assert_identical, model_of, node, run_op, session_of, tensor

NODES = [
    node("IsIn", ["x", "blocklist"], ["mask"]),
    node("ListDiff", ["x", "blocklist"], ["rest", "places"]),
    node("IsIn", ["blocklist", "x"], ["used"]),
    node("Unique", ["x"], ["values", "firsts", "inverse", "counts"]),
    node("MultiUnique", ["values", "blocklist"], ["distinct"]),
    node("InvertPermutation", ["order"], ["ranks"]),
    node("HashCode", ["x"], ["checksum"]),
    node("IsInRow", ["x", "blocklist"], ["row_mask"]),
    node("IndexOf", ["x", "blocklist"], ["numbers"]),
    node("Sort", ["x"], ["ordered", "indices"]),
    node("SearchSorted", ["ordered", "blocklist"], ["bins"]),
    node("HashBucket", ["x"], ["buckets"], buckets=1000),
    node("Fingerprint", ["x"], ["fingerprints"]),
]


@pytest.fixture
def work(rng):
    """A model with a constant set, and feeds with the results of one thread."""
    pool = rng.integers(2**62, size=100_000)
    inputs = [tensor("x", np.int64, [None]), tensor("order", np.int64, [None])]
    model = model_of(NODES, inputs, [name for each in NODES for name in each.output], {"blocklist": pool[::5]})
    feeds = [{"x": rng.choice(pool, size), "order": rng.permutation(size)} for size in (0, 9, 3000, 70_000, 200_000)]
    alone = session_of(model, threads=1)
    return model, [(each, alone.run(None, each)) for each in feeds]


def run_on_eight_threads(session_for, cases):
    def run_all(thread):
        session = session_for(thread)
        for feeds, expected in (cases[thread % 5 :] + cases) * 2 * SCALE:
            assert_identical(session.run(None, feeds), expected)
            with pytest.raises(Exception, match="is repeated"):
                session.run(["ranks"], {"x": feeds["x"], "order": np.zeros(2, np.int64)})

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(run_all, range(8)))


def test_one_session(work):
    session = session_of(work[0], threads=3)
    run_on_eight_threads(lambda _: session, work[1])


def test_sessions_made_and_run_at_once(work):
    run_on_eight_threads(lambda thread: session_of(work[0], threads=1 + thread % 3), work[1])


def test_parallel_execution_mode(work):
    options = onnxruntime.SessionOptions()
    options.execution_mode = onnxruntime.ExecutionMode.ORT_PARALLEL
    options.inter_op_num_threads = 3
    session = session_of(work[0], options=options)
    run_on_eight_threads(lambda _: session, work[1])


def count_distinct(x):
    model = model_of([node("Unique", ["x"], ["out"])], [tensor("x", np.int64)], ["out"])
    return len(onnx_ops.unique(x)), len(onnx_ops.create_session(model).run(None, {"x": x})[0])


@pytest.mark.filterwarnings("ignore:.*fork.*")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_child_processes(rng, method):
    x = rng.choice(rng.integers(2**62, size=200_000), 600_000)
    expected = len(run_op("Unique", x)[0]), len(np.unique(x))
    assert count_distinct(x) == expected
    with multiprocessing.get_context(method).Pool(2) as processes:
        assert processes.map_async(count_distinct, [x, x]).get(timeout=120) == [expected] * 2
