"""Sharing the domain with onnxruntime-extensions and its users, and versions of it that we don't have."""

import warnings

import numpy as np
import onnxruntime
import pytest
from onnx import parser

import onnx_ops
from onnx_ops.runtime.options import register_library
from onnx_ops.schemas.validation import find_problems
from tests.support import assert_succeeded, needs_extensions, one_node_model, run_python

# Python ops last as long as the process. The frameworks are hidden because the package would import them.
PRELUDE = """
import sys
sys.modules.update(torch=None, transformers=None)
import numpy, onnx, onnxruntime, pytest, onnx_ops

def define(name):
    from onnxruntime_extensions import PyCustomOpDef, onnx_op
    onnx_op(op_type=name, inputs=[PyCustomOpDef.dt_int64], outputs=[PyCustomOpDef.dt_int64])(lambda x: -x)

def run(name):
    graph = onnx.parser.parse_graph(f"g (int64[N] x) => (int64[?] y) {{ y = ai.onnx.contrib.{name}(x) }}")
    return onnx_ops.create_session(onnx_ops.make_model(graph)).run(None, {"x": numpy.array([4, 4])})[0].tolist()

clash = pytest.raises(ValueError, match="Python op 'Unique' of onnxruntime-extensions")
"""
AFTERWARDS = """
onnx_ops.get_library_path()
for name in onnx_ops.domain.OPERATORS:
    with pytest.raises(ValueError, match=f"Python op '{name}' of onnxruntime-extensions has the name"): define(name)
define("UniqueRows"), define("mine::Unique")
assert (run("Unique"), run("UniqueRows")) == ([4], [-4, -4])
"""


@needs_extensions
@pytest.mark.parametrize(
    "script",
    ["define('Unique')\nwith clash: run('Unique')", AFTERWARDS, "import onnxruntime_extensions" + AFTERWARDS],
    ids=["defined first", "defined and imported after the path", "defined after the path"],
)
def test_only_a_python_op_with_one_of_our_names_is_refused(script):
    assert_succeeded(run_python("-c", PRELUDE + script, timeout=120))


@needs_extensions
def test_the_kernels_can_be_handed_over_before_the_library_knows_a_runtime():
    script = """
import ctypes, onnxruntime_extensions
ours, path = ctypes.CDLL(onnx_ops.get_standalone_library_path()), onnxruntime_extensions.get_library_path()
assert not ours.OnnxOpsAddToExtensions(None, ctypes.CDLL(path).AddExternalCustomOp)
options = onnxruntime.SessionOptions()
options.register_custom_ops_library(path)
graph = onnx.parser.parse_graph("g (int64[N] x) => (int64[?] y) { y = ai.onnx.contrib.Unique(x) }")
session = onnxruntime.InferenceSession(onnx_ops.make_model(graph).SerializeToString(), options)
assert session.run(None, {"x": numpy.array([4, 4])})[0].tolist() == [4]
"""
    assert_succeeded(run_python("-c", PRELUDE + script, timeout=120))


def checksum_with(options):
    session = onnx_ops.create_session(one_node_model("HashCode", np.int64), options)
    return session.run(None, {"in0": np.array([1])})[0]


def test_threads_make_their_first_sessions_with_one_options_object():
    script = """
import threading
from concurrent.futures import ThreadPoolExecutor
from tests.runtime.test_registration import checksum_with
shared, together = onnxruntime.SessionOptions(), threading.Barrier(8)

def start(options):
    together.wait()
    return checksum_with(options)

with ThreadPoolExecutor(8) as pool:
    assert list(pool.map(start, [shared] * 6 + [None] * 2)) == [32] * 8
assert checksum_with(shared) == 32
"""
    assert_succeeded(run_python("-c", PRELUDE + script, timeout=120))


@pytest.mark.parametrize("find_library", [onnx_ops.get_library_path, onnx_ops.get_standalone_library_path])
def test_options_may_have_our_library_already(find_library):
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(find_library())
    assert checksum_with(options) == checksum_with(options) == 32


def test_the_options_of_a_session_serve_for_another():
    """`get_session_options` returns a copy of the options that has lost the library."""
    session = onnx_ops.create_session(one_node_model("HashCode", np.int64), onnxruntime.SessionOptions())
    assert checksum_with(session.get_session_options()) == 32


def test_looking_at_the_options_leaves_no_trace(tmp_path, capfd):
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    register_library(options)
    assert (options.enable_profiling, list(tmp_path.iterdir()), capfd.readouterr()) == (True, [], ("", ""))


def test_options_with_two_libraries_are_named():
    options = onnxruntime.SessionOptions()
    checksum_with(options)
    options.register_custom_ops_library(onnx_ops.get_standalone_library_path())
    with pytest.raises(ValueError, match=r"sess_options has two libraries .* make new options"):
        checksum_with(options)


@needs_extensions
def test_options_with_only_onnxruntime_extensions_are_refused_and_stay_usable():
    script = """
import onnxruntime_extensions
from tests.runtime.test_registration import checksum_with
options = onnxruntime.SessionOptions()
options.register_custom_ops_library(onnxruntime_extensions.get_library_path())
with pytest.raises(ValueError, match=r"sess_options has onnxruntime-extensions without .*get_library_path"):
    checksum_with(options)
graph = onnx.parser.parse_graph("g (string[N] x) => (string[N] y) { y = ai.onnx.contrib.StringUpper(x) }")
assert onnx_ops.create_session(onnx_ops.make_model(graph), options).run(None, {"x": ["a"]})[0].tolist() == ["A"]
"""
    assert_succeeded(run_python("-c", PRELUDE + script, timeout=120))


def test_a_misspelt_op_is_named_when_nobody_has_it():
    model = one_node_model("Unique", np.int64)
    model.graph.node[0].op_type, model.graph.node[0].name = "Uniqe", "a\nb"
    with pytest.raises(ValueError, match=r"Uniqe node 'a\\nb': .* no such op; did you mean 'Unique'"):
        onnx_ops.create_session(model)


def test_a_later_version_of_the_domain_runs_with_a_warning():
    model = one_node_model("HashCode", np.int64)
    with warnings.catch_warnings(action="error"):
        onnx_ops.create_session(model)
    model.opset_import[1].version = 2
    with pytest.warns(UserWarning, match="imports 'ai.onnx.contrib' at version 2, but .* has only version 1"):
        assert onnx_ops.create_session(model).run(None, {"in0": np.array([1])}) == [32]


@needs_extensions
def test_a_hash_that_is_not_tensorflows_runs_with_a_warning():
    graph = parser.parse_graph("""g (string[N] x, int64[1] count) => (int64[N] y) {
        y = ai.onnx.contrib.StringToHashBucketFast(x, count)
    }""")
    with pytest.warns(UserWarning, match="other buckets than TensorFlow's"):
        onnx_ops.create_session(onnx_ops.make_model(graph))


def test_a_value_of_a_subgraph_does_not_take_the_type_of_an_outer_one():
    graph = parser.parse_graph("""g (bool c, int64[N] x) => (int64[?] out, int64[2,2] v) {
        out = If (c) <then_branch = a () => (int64[?] t) { v = Neg(x) t = ai.onnx.contrib.ListDiff(v, x) },
                      else_branch = b () => (int64[?] e) { e = ai.onnx.contrib.ListDiff(v, x) }>
    }""")
    (problem,) = find_problems(onnx_ops.make_model(graph))
    assert "['e']" in problem
