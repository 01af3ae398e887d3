"""With no memory left, ONNX Runtime's API returns a NULL status for a failure, as it does for a success."""

import ctypes
import itertools
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import parser

import onnx_ops
from tests.support import LIBRARY, ROOT, assert_identical, assert_succeeded, one_node_model, run_python, strings

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the tests change the runtime's table of functions")

GRAPH = """
g (string[N] words, int64[B, 2] rows, float16[H] x, float16[H] y, int64[L] ids)
=> (string[?] kept, int64[?] buckets, int64[?] shape, int64[?, ?] distinct, int64[?] positions, float16[?] sums,
    int64 checksum, int64[?] pooled) <string[1] banned = {"b"}, int64[3] bounds = {1, 5, 5}, int64 two = {2}> {
    kept = ai.onnx.contrib.ListDiff(words, banned)
    buckets = ai.onnx.contrib.HashBucket <buckets = 1000, key = [0, 1]> (words)
    found = ai.onnx.contrib.Unique <axis = 0> (rows)
    shape = Shape(found)
    distinct = Identity(found)
    positions = ai.onnx.contrib.SearchSorted <side = "right"> (bounds, ids)
    sum = Add(x, y)
    values = ai.onnx.contrib.Unique(sum)
    sums = Abs(values)
    checksum = ai.onnx.contrib.HashCode(positions)
    least = ai.onnx.contrib.TopK <largest = 0> (ids, two)
    pooled = ai.onnx.contrib.SegmentReduce(least, least, two, "", "", least)
}
"""
FEEDS = {
    "words": strings("a" * 20, "b", "", "c"),
    "rows": np.array([[3, 1], [1, 2], [3, 1]]),
    "x": np.float16([2048, 2048]),
    "y": np.float16([0.5, 1]),
    "ids": np.arange(20_000) % 7,
}


def expected_results():
    positions = np.searchsorted([1, 5, 5], FEEDS["ids"], "right")
    buckets = onnx_ops.hash_bucket(FEEDS["words"], 1000, key=(0, 1))
    rows = np.unique(FEEDS["rows"], axis=0)
    return [
        strings("a" * 20, "", "c"),
        buckets,
        [2, 2],
        rows,
        positions,
        np.float16([2048]),
        onnx_ops.hash_code(positions),
        [0, 0],
    ]


class LossyRuntime:
    """A fresh copy of the library, behind tests/runtime/c_host/lost_status.c."""

    def __init__(self, shim, folder):
        folder.mkdir()
        self._path = shutil.copy(shim, folder / "shim.so")
        self._ours = bytes(shutil.copy(LIBRARY or onnx_ops.get_standalone_library_path(), folder / "ours.so"))
        library = ctypes.CDLL(self._path)
        ctypes.c_char_p.in_dll(library, "library_path").value = self._ours
        self.calls_until_loss = ctypes.c_long.in_dll(library, "calls_until_loss")
        self.has_no_statuses = ctypes.c_int.in_dll(library, "has_no_statuses")
        self.lost_function = ctypes.c_char_p.in_dll(library, "lost_function")

    def options(self):
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        options.register_custom_ops_library(str(self._path))
        return options


def lose_each_call(runtime, model, feeds, expected):
    """Load and run the model once for each API call, making that call fail silently. Return the functions that did."""
    options, lost = runtime.options(), set()
    for turn in itertools.count():
        runtime.calls_until_loss.value = turn
        try:
            results = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
        except Exception as error:
            assert "out of memory" in str(error), (runtime.lost_function.value, error)
        else:
            assert_identical(results, expected)
        if runtime.calls_until_loss.value >= 0:
            break
        lost.add(runtime.lost_function.value.decode())
    return lost


def check_lost_results(shim, folder):
    runtime = LossyRuntime(shim, folder / "in place")
    lost = lose_each_call(runtime, onnx_ops.make_model(parser.parse_graph(GRAPH)), FEEDS, expected_results())
    assert {"GetResizedStringTensorElementBuffer", "KernelInfoGetAttribute_int64", "SetDimensions"} <= lost
    assert "KernelInfo_GetInputName" in lost
    # Where the check of the strings' layout is lost, the library copies them.
    runtime = LossyRuntime(shim, folder / "copying")
    runtime.calls_until_loss.value = 1
    words = FEEDS["words"]
    lost = lose_each_call(runtime, one_node_model("Sort", object, wanted=[0]), {"in0": words}, [np.sort(words)])
    assert "GetStringTensorContent" in lost


def check_lost_registration(shim, folder):
    """The first calls check the layout of strings, and then make the domain."""
    model = one_node_model("Unique", object, wanted=[0]).SerializeToString()
    for turn in (0, 1, 2, 3, 10, 11, 12):
        runtime = LossyRuntime(shim, folder / f"turn {turn}")
        runtime.calls_until_loss.value = turn
        try:
            options = runtime.options()
        except Exception as error:
            assert runtime.lost_function.value == b"CreateCustomOpDomain" and "out of memory" in str(error)
            options = runtime.options()
        assert onnxruntime.InferenceSession(model, options).run(None, {"in0": strings("b", "a")})[0].tolist() == [
            "a",
            "b",
        ]


def check_failures_without_statuses(shim, folder):
    runtime = LossyRuntime(shim, folder / "library")
    options = runtime.options()
    session = onnxruntime.InferenceSession(one_node_model("InvertPermutation", np.int64).SerializeToString(), options)
    faulty = one_node_model("Unique", np.int64, sorted=2).SerializeToString()
    for fail in (
        lambda: session.run(None, {"in0": np.array([0, 0])}),
        lambda: onnxruntime.InferenceSession(faulty, options),
    ):
        runtime.has_no_statuses.value = False
        assert session.run(None, {"in0": np.array([1, 0])})[0].tolist() == [1, 0]
        runtime.has_no_statuses.value = True
        # The first failure returns the preallocated status, and the others throw.
        for message in ("onnx-ops: out of memory", "bad_alloc", "bad_alloc"):
            with pytest.raises(Exception, match=message):
                fail()


def run_checks(shim, folder):
    check_lost_results(Path(shim), Path(folder))
    check_lost_registration(Path(shim), Path(folder))
    check_failures_without_statuses(Path(shim), Path(folder))


@pytest.mark.builds
def test_no_lost_status_gives_a_wrong_result(tmp_path):
    shim, source = tmp_path / "shim.so", ROOT / "tests" / "runtime" / "c_host" / "lost_status.c"
    command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/cython_kernels", source, "-o", shim, "-ldl"]
    assert_succeeded(subprocess.run(command, capture_output=True, text=True))
    script = "import sys; from tests.runtime.test_lost_status import run_checks; run_checks(*sys.argv[1:])"
    assert_succeeded(run_python("-c", script, shim, tmp_path))
