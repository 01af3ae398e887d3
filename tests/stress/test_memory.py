"""Memory stays flat, a cap fails only the run that exceeds it, and lengths pass 2^31."""

import ctypes
import gc
import resource
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import helper

import onnx_ops
from tests.stress.scale import SCALE
from tests.support import (
    assert_succeeded,
    model_of,
    node,
    one_node_model,
    run_op,
    run_python,
    session_of,
    strings,
    tensor,
)


class MallocInfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in ("a", "b", "c", "d", "mapped", "e", "f", "in_use", "g", "h")]


def heap_bytes():
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = MallocInfo
    info = mallinfo()
    return info.in_use + info.mapped


def growth_per_call(function, count):
    """Return the median growth of five periods. A leak shows in each, but a table that doubles in only one."""
    sizes = [heap_bytes()]
    for _ in range(5):
        for _ in range(count // 5):
            function()
        sizes.append(heap_bytes())
    return np.median(np.diff(sizes)) / (count // 5)


def test_the_measure_sees_a_leak():
    assert growth_per_call(lambda: ctypes.CDLL(None).malloc(32), 5000) >= 32


def test_200_000_runs(rng):
    numbers = session_of(one_node_model("Unique", np.int64))
    words = session_of(one_node_model("ListDiff", object, 2))
    failing = session_of(one_node_model("InvertPermutation", np.int64))
    x, text = rng.integers(2**62, size=700), strings(*(40 * letter for letter in "abc"))

    def four_runs():
        numbers.run(None, {"in0": x})
        words.run(None, {"in0": text, "in1": text[:1]})
        failing.run(None, {"in0": np.arange(3)})
        onnx_ops.unique(text, return_counts=True)
        with pytest.raises(Exception, match="out of range"):
            failing.run(None, {"in0": np.full(20_000, -1)})

    assert growth_per_call(four_runs, 50_000 * SCALE) < 8


def test_2000_sessions(rng):
    """With the standalone library, since onnxruntime-extensions keeps memory each time it is registered."""
    constants = {"y": rng.integers(2**62, size=2000)}
    nodes = [node("IsIn", ["x", "y"], ["mask"]), node("Unique", ["mask"], ["out"])]
    good, faulty = (model_of(nodes, [tensor("x", np.int64, ["N"])], ["out"], constants) for _ in range(2))
    faulty.graph.node[1].attribute.append(helper.make_attribute("sorted", 7))

    def load(model):
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        options.register_custom_ops_library(onnx_ops.get_standalone_library_path())
        return onnxruntime.InferenceSession(model.SerializeToString(), options)

    def two_sessions():
        load(good).run(None, {"x": np.arange(3)})
        with pytest.raises(Exception, match="must be 0 or 1"):
            load(faulty)

    assert growth_per_call(two_sessions, 1000 * SCALE) < 16


def allow_64_mib_more():
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**26, resource.RLIM_INFINITY))


def run_under_a_memory_cap():
    x = np.random.default_rng(0).integers(2**62, size=20_000_000)
    sessions = [onnx_ops.create_session(one_node_model(op, np.int64, wanted=[0])) for op in ("MultiUnique", "Unique")]
    calls = [onnx_ops.multi_unique, onnx_ops.unique, *(lambda x, s=s: s.run(None, {"in0": x})[0] for s in sessions)]
    expected = [call(x[:1000]) for call in calls]
    wide_row = np.ones((1, 24_000_000), np.float16)
    allow_64_mib_more()
    for call, result in zip(calls, expected, strict=True):
        with pytest.raises(Exception, match="Unique: out of memory: cannot allocate"):
            call(x)
        assert np.array_equal(call(x[:1000]), result)
    onnx_ops.set_max_threads(1)
    allow_64_mib_more()
    # These outputs fit, but the float32 totals and the transposed lanes don't.
    with pytest.raises(MemoryError, match="TopK: out of memory: cannot allocate"):
        onnx_ops.top_k(x.reshape(-1, 2), 1, axis=0)
    with pytest.raises(MemoryError, match="SegmentReduce: out of memory: cannot allocate"):
        onnx_ops.segment_reduce(wide_row, [0], 1)
    assert onnx_ops.top_k(x, 1)[1] == x.argmax()


def test_a_memory_cap_fails_only_the_run_that_exceeds_it():
    assert_succeeded(run_python("-c", f"import {__name__} as test; test.run_under_a_memory_cap()"))


def test_a_permutation_whose_split_writes_need_64_bits():
    size = 2**26 + 1
    positions = np.arange(size, dtype=np.int32)
    x = (positions * np.int64(1_000_003) % size).astype(np.int32)
    assert np.array_equal(run_op("InvertPermutation", x)[0][x], positions)
    x[-1] = x[5]
    with pytest.raises(Exception, match=rf"x\[{size - 1}\] = {x[5]} is repeated"):
        run_op("InvertPermutation", x)


def test_more_than_2_to_the_31_elements():
    size = 2**31 + 2**25
    x = np.zeros(size, np.int8)
    x[-3], x[-1] = 5, -7
    zero = np.zeros(1, np.int8)
    assert [each.tolist() for each in run_op("ListDiff", x, zero)] == [[5, -7], [size - 3, size - 1]]
    assert np.flatnonzero(run_op("IsIn", x, zero, invert=1)[0]).tolist() == [size - 3, size - 1]
    assert run_op("IsIn", np.int8([5, 6]), x)[0].tolist() == [True, False]
    values, firsts, counts = (each.tolist() for each in run_op("Unique", x, wanted=(0, 1, 3)))
    assert (values, firsts, counts) == ([-7, 0, 5], [size - 1, 0, size - 3], [1, size - 2, 1])
    assert run_op("MultiUnique", x) == [False]

    assert run_op("TopK", x, 2)[1].tolist() == [size - 3, 0]
    assert run_op("TopK", x, 2, largest=0, sorted=0)[1].tolist() == [0, size - 1]
    ids, indices = np.array([size - 1, 0, size - 1]), np.array([-1, -3, -3])
    (y,) = run_op("SegmentReduce", x, ids, size, indices, wanted=(0,), negative="wrap")
    assert (y[0], y[-1], np.count_nonzero(y)) == (5, -2, 2)
    del y

    # The hash of 32^5 elements is a node of the tree, whose top two levels then hash those nodes.
    nodes = np.array([onnx_ops.hash_code(piece) for piece in x.reshape(-1, 32**5)])
    assert run_op("HashCode", x) == run_op("HashCode", nodes)

    lanes = x.reshape(-1, 128)
    lanes[:] = np.roll(np.arange(128), 1)
    assert run_op("InvertPermutation", lanes, axis=1)[0][-1].tolist() == np.roll(np.arange(128), -1).tolist()
