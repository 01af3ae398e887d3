"""What each op asks of the CUDA runtime."""

import pytest

from onnx_ops.domain import OPERATORS
from tests.cuda.provider.cases import CASES
from tests.cuda.provider.device import bind_on_device, cuda_session, model_for, new_stream, trace, without_waiting

# Kernel launches (CUB's too), fills of memory, and waits for the stream. Each wait is for one result that is read back.
EXPECTED = {
    "IsIn, tiny set": (1, 0, 0),
    "IsIn": (2, 1, 0),
    "IsIn, large set": (3, 1, 0),
    "IsIn, constant": (1, 0, 0),
    "IsIn, bool": (4, 1, 0),
    "IsInRow": (1, 0, 0),
    "IndexOf": (2, 1, 0),
    "IndexOf, constant": (1, 0, 0),
    "ListDiff": (5, 1, 1),
    "ListDiff, constant": (4, 0, 1),
    "SearchSorted": (2, 1, 1),
    "SearchSorted, constant": (1, 0, 0),
    "MultiUnique, 50 inputs": (1, 2, 0),
    "Unique, first seen": (9, 1, 1),
    "Unique, many elements": (10, 2, 3),
    "Unique, sorted": (21, 11, 1),
    "Unique, long slices": (22, 3, 1),
    "Sort, short lanes": (1, 0, 0),
    "Sort, one long lane": (8, 6, 0),
    "Sort, long lanes": (12, 9, 0),
    "InvertPermutation": (2, 2, 1),
    "HashCode": (3, 0, 0),
    "HashBucket": (1, 0, 0),
    "Fingerprint": (1, 0, 0),
    "TopK, short lanes": (1, 0, 0),
    "TopK, much of short lanes": (1, 0, 0),
    "TopK, one long lane": (2, 0, 0),
    "TopK, large k": (10, 1, 0),
    "SegmentReduce, sorted ids": (3, 1, 1),
    "SegmentReduce, one long segment": (4, 1, 1),
    "SegmentReduce, inputs left out": (7, 1, 1),
}


def calls_of_a_run(model, feeds):
    stream = new_stream()
    session = cuda_session(model, user_compute_stream=str(stream))
    binding = bind_on_device(session, feeds)
    with trace() as calls:
        session.run_with_iobinding(binding, without_waiting())
    assert {used for _, used in calls} == {stream}
    return {what: count for (what, _), count in calls.items()}


def test_every_op_is_counted():
    assert {CASES[name].op for name in EXPECTED} == set(OPERATORS)


@pytest.mark.parametrize("name", CASES)
def test_counts(name):
    op, inputs, attributes, constant = CASES[name]
    model, feeds = model_for(op, inputs, constant, **attributes)
    calls = calls_of_a_run(model, feeds)
    launches, fills, waits = EXPECTED[name]
    expected = {"launch": launches, "fill": fills, "wait": waits, "download": waits}
    calls.pop("copy", None)  # A merge sort of an odd number of passes ends with one.
    assert calls == {what: count for what, count in expected.items() if count}
