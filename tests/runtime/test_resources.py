"""What a session takes on a big machine: threads to plan for, and tables of constants."""

import ctypes
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from onnx import numpy_helper, parser

import onnx_ops
from onnx_ops import _native
from tests.support import ROOT, assert_succeeded, one_node_model, run_python, session_of

pytestmark = [pytest.mark.builds, pytest.mark.skipif(sys.platform != "linux", reason="the tests preload a library")]

KEYS = np.random.default_rng(0).integers(2**62, size=1_000_000)


@pytest.fixture(scope="module")
def shim(tmp_path_factory):
    library, source = tmp_path_factory.mktemp("shim") / "shim.so", ROOT / "tests/runtime/c_host/big_machine.c"
    command = ["cc", "-shared", "-fPIC", source, "-o", library, "-ldl"]
    assert_succeeded(subprocess.run(command, capture_output=True, text=True))
    return library


@pytest.fixture
def evaluate(shim, tmp_path):
    """Evaluates a call of one of this module's functions on the big machine, which has these files."""

    def run(call, files=(), allowed=64):
        for name, text in dict(files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        script = f"from tests.runtime.test_resources import *; print({call})"
        process = run_python("-c", script, LD_PRELOAD=str(shim), FAKE_ROOT=str(tmp_path), ALLOWED=str(allowed))
        assert_succeeded(process)
        return float(process.stdout)

    return run


def bytes_allocated_by(action):
    counter = ctypes.c_long.in_dll(ctypes.CDLL(None), "allocated")
    before = counter.value
    action()
    return counter.value - before


def copies_of_a_table(threads):
    """IsIn reserves a copy of a small table for each thread that it plans for: 24 bytes a key."""
    model, feeds = one_node_model("IsIn", np.int64, 2), {"in0": KEYS, "in1": KEYS[:5000]}
    # On a busy machine, a thread can be late to be counted in any one session.
    sessions = (session_of(model, threads) for _ in range(60))
    most = max(bytes_allocated_by(partial(session.run, None, feeds)) for session in sessions)
    return round((most - KEYS.size) / (24 * 5000))


def usable_processors():
    return _native.usable_processors()


QUOTA_OF_TWO = {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "200000 100000\n"}


@pytest.mark.parametrize(
    ("threads", "machine", "planned"),
    [(1, {}, 1), (3, {}, 3), (8, {"allowed": 2}, 2), (8, {"files": QUOTA_OF_TWO}, 2)],
    ids=["one thread", "three threads", "two allowed processors", "a quota of two"],
)
def test_a_run_plans_for_the_threads_that_can_run(evaluate, threads, machine, planned):
    assert evaluate(f"copies_of_a_table({threads})", **machine) == planned


CONTROL_GROUPS = {
    "none": ({}, 64),
    "no quota": ({"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "max 100000\n"}, 64),
    "part of a processor": ({"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "20000 100000\n"}, 1),
    "a parent's quota": (
        {
            "proc/self/cgroup": "1:name=systemd:/other\n0::/pod/service\n",
            "sys/fs/cgroup/other/cpu.max": "100000 100000\n",
            "sys/fs/cgroup/pod/cpu.max": "250000 100000\n",
            "sys/fs/cgroup/pod/service/cpu.max": "800000 100000\n",
        },
        3,
    ),
    "version 1": (
        {
            "proc/self/cgroup": "4:cpu,cpuacct:/docker/abc\n",
            "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "400000\n",
            "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
        },
        4,
    ),
    "version 1, no quota": (
        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n"},
        64,
    ),
}


@pytest.mark.parametrize("name", CONTROL_GROUPS)
def test_a_quota_limits_the_processors(evaluate, name):
    files, expected = CONTROL_GROUPS[name]
    assert evaluate("usable_processors()", files) == expected


def bytes_to_load(op, features):
    inputs, outputs = (
        ", ".join(f"{kind}{name}{i}" for i in range(features)) for kind, name in (("int64[N] ", "x"), ("", "y"))
    )
    nodes = " ".join(f"y{i} = {onnx_ops.DOMAIN}.{op}(x{i}, keys)" for i in range(features))
    graph = parser.parse_graph(f"g ({inputs}) => ({outputs}) {{ {nodes} }}")
    graph.initializer.append(numpy_helper.from_array(KEYS, "keys"))
    model = onnx_ops.make_model(graph)
    return bytes_allocated_by(lambda: session_of(model))


@pytest.mark.parametrize("op", ["IndexOf", "IsIn"])
def test_nodes_that_read_one_constant_build_one_table(evaluate, op):
    assert evaluate(f"bytes_to_load('{op}', 20) / bytes_to_load('{op}', 1)") < 1.1


def bytes_to_pool_a_half_table():
    """Its neighbours make ONNX Runtime run the node in float32."""
    graph = parser.parse_graph(f"""g (int64[N] ids, int64[N] rows, float16[N] w) => (y) <int64 count = {{1}}> {{
        weights = Abs(w)  sums = {onnx_ops.DOMAIN}.SegmentReduce(table, ids, count, rows, weights)  y = Abs(sums) }}""")
    graph.initializer.append(numpy_helper.from_array(np.full((100_000, 8), 0.1, np.float16), "table"))
    session = session_of(onnx_ops.make_model(graph))
    feeds = {"ids": np.zeros(2, np.int64), "rows": np.array([5, 99_999]), "w": np.float16([1, -1])}
    allocated = bytes_allocated_by(partial(session.run, None, feeds))
    assert (session.run(None, feeds)[0] == 2 * np.float16(0.1)).all()
    return allocated


def test_a_run_makes_no_copy_of_a_constant_half_table(evaluate):
    assert evaluate("bytes_to_pool_a_half_table()") < 2_000_000
