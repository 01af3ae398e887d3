"""Builds one-node models, runs them, and makes test data."""

import copy
import ctypes
import os
import re
import subprocess
import sys
from functools import lru_cache
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import onnx_ops
from onnx_ops import _native, domain, reference
from onnx_ops.cli.feeds import run_session
from onnx_ops.schemas.validation import all_nodes, is_ours

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"

# The same tests run against other builds of the library, and on the GPU.
LIBRARY = os.environ.get("ONNX_OPS_TEST_LIBRARY")
PROVIDER = os.environ.get("ONNX_OPS_TEST_PROVIDER", "CPUExecutionProvider")
# Only a build with the CUDA kernels has them, and the tests use such a build only to run them.
ON_DEVICE = LIBRARY is not None and bool(ctypes.CDLL(LIBRARY).onnx_ops_device_kernels())

# The instruction sets that this processor has, the best last.
INSTRUCTION_SETS = ["baseline", "neon"] if _native.instruction_set() == "neon" else ["baseline", "avx2", "avx512"]
del INSTRUCTION_SETS[INSTRUCTION_SETS.index(_native.instruction_set()) + 1 :]

RUNTIME_VERSION = tuple(map(int, onnxruntime.__version__.split(".")[:2]))

# Before 1.32, the runtime's own TopK is no reference for NaN, and kills the process on an empty batch.
TOPK_IS_SOUND = RUNTIME_VERSION >= (1, 32)

needs_recent_opsets = pytest.mark.skipif(RUNTIME_VERSION < (1, 26), reason="this ONNX Runtime may lack opsets 23 to 26")
needs_extensions = pytest.mark.skipif(
    sys.version_info >= (3, 14) or sys.platform == "win32", reason="onnxruntime-extensions can't take our kernels here"
)


def dtypes_of(element_types):
    return [helper.tensor_dtype_to_np_dtype(each) for each in element_types]


ANY_DTYPES = dtypes_of(domain.ANY_TYPE)
NUMERIC_DTYPES = dtypes_of(domain.NUMERIC)
FLOAT_DTYPES = dtypes_of(domain.FLOATS)
FIXED_WIDTH_DTYPES = dtypes_of(domain.NUMERIC_OR_BOOL)


def onnx_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def tensor(name, dtype, shape=None):
    return helper.make_tensor_value_info(name, onnx_type(dtype), shape)


def node(op, inputs, outputs, **attributes):
    return helper.make_node(op, inputs, outputs, domain=onnx_ops.DOMAIN, **attributes)


def model_of(nodes, inputs, outputs, constants=None, **fields):
    """`outputs` are value infos, or names to leave the types to inference."""
    outputs = [helper.make_empty_tensor_value_info(each) if isinstance(each, str) else each for each in outputs]
    initializers = [numpy_helper.from_array(np.asarray(array), name) for name, array in (constants or {}).items()]
    return onnx_ops.make_model(helper.make_graph(nodes, "test", inputs, outputs, initializers), **fields)


def required_attributes(operator):
    return {attribute.name: 7 for attribute in operator.attributes if attribute.required}


def typed_node_model(op, dtypes, wanted=None, **attributes):
    """One node with an input of each type. None leaves an input out."""
    wanted = range(len(domain.OPERATORS[op].outputs)) if wanted is None else wanted
    inputs = ["" if dtype is None else f"in{index}" for index, dtype in enumerate(dtypes)]
    outputs = [f"out{index}" if index in wanted else "" for index in range(max(wanted) + 1)]
    declared = [tensor(name, dtype) for name, dtype in zip(inputs, dtypes, strict=True) if name]
    return model_of([node(op, inputs, outputs, **attributes)], declared, filter(None, outputs))


def one_node_model(op, dtype, input_count=1, wanted=None, **attributes):
    return typed_node_model(op, [dtype] * input_count, wanted, **attributes)


def quiet_options(options=None):
    """Log nothing, and let idle threads sleep, since other tests need the cores."""
    options = options or onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def session_of(model, threads=2, options=None):
    """A session that bypasses create_session's own checks, so that the library's are what is tested."""
    options = quiet_options(options)
    options.intra_op_num_threads = threads
    # Without the arena each buffer is an allocation of its own, whose bounds a sanitizer knows.
    options.enable_cpu_mem_arena = False
    options.register_custom_ops_library(LIBRARY or onnx_ops.get_library_path())
    source = model if isinstance(model, str | Path) else model.SerializeToString()
    return onnxruntime.InferenceSession(source, options, providers=[PROVIDER])


@lru_cache(maxsize=32)
def _one_node_session(op, type_codes, wanted, threads, attributes):
    dtypes = [code and helper.tensor_dtype_to_np_dtype(code) for code in type_codes]
    return session_of(typed_node_model(op, dtypes, wanted, **dict(attributes)), threads)


def feeds_of(inputs):
    return {f"in{index}": np.asarray(array) for index, array in enumerate(inputs) if array is not None}


def types_of(inputs):
    return [None if array is None else np.asarray(array).dtype for array in inputs]


def run_op(op, *inputs, wanted=None, threads=2, **attributes):
    type_codes = tuple(None if dtype is None else onnx_type(dtype) for dtype in types_of(inputs))
    return run_session(_one_node_session(op, type_codes, wanted, threads, tuple(attributes.items())), feeds_of(inputs))


def run_reference(op, *inputs, **attributes):
    model = typed_node_model(op, types_of(inputs), **attributes)
    return ReferenceEvaluator(model, new_ops=reference.OPS).run(None, feeds_of(inputs))


def assert_identical(actual, expected):
    """Assert that each output has the expected type, shape and bits."""
    assert len(actual) == len(expected)
    for one, other in zip(actual, expected, strict=True):
        one, other = np.asarray(one), np.asarray(other)
        assert (one.dtype, one.shape) == (other.dtype, other.shape)
        if one.dtype.kind in "OUST":
            assert one.tolist() == other.tolist()
        else:
            np.testing.assert_array_equal(one.view(f"u{one.itemsize}"), other.view(f"u{one.itemsize}"))


def assert_matches_reference(op, *inputs, **attributes):
    assert_identical(run_op(op, *inputs, **attributes), run_reference(op, *inputs, **attributes))


def strings(*values):
    return np.array(values, dtype=object)


def edge_values(dtype):
    """Extremes, both zeros, several NaNs, and strings around NUL. All ones also marks a table's empty slots."""
    dtype = np.dtype(dtype)
    if onnx_type(dtype) == TensorProto.STRING:
        return strings("", "\0", "a", "a\0", "a\0b", "a\0c", "\0\0", "é", "z", "\U0001f600", "a" * 8, "a" * 9, "a" * 17)
    if dtype == np.bool_:
        return np.array([False, True])
    top = 1 << (8 * dtype.itemsize - 1)
    unsigned = f"u{dtype.itemsize}"
    patterns = [0, 1, 2, top - 1, top, top + 1, 2 * top - 2, 2 * top - 1]
    if dtype in FLOAT_DTYPES:
        infinity = int(np.array(np.inf, dtype).view(unsigned))
        patterns += [infinity - 1, infinity, infinity + 1, top + infinity, top + infinity + 1]
    return np.array(patterns, unsigned).view(dtype)


def random_bits(rng, dtype, count):
    dtype = np.dtype(dtype)
    if onnx_type(dtype) == TensorProto.STRING:
        letters = strings(*"ab\0é")
        return strings(*("".join(letters[rng.integers(len(letters), size=rng.integers(12))]) for _ in range(count)))
    if dtype == np.bool_:
        return rng.integers(2, size=count).astype(bool)
    return rng.integers(256, size=count * dtype.itemsize, dtype=np.uint8).view(dtype)


def value_pool(rng, dtype, count):
    """About `count` values to draw from: scattered or dense, with or without the edge values."""
    dtype = np.dtype(dtype)
    if dtype in NUMERIC_DTYPES and rng.integers(2):
        pool = (np.arange(count) - rng.integers(count + 1)).astype(dtype)
    else:
        pool = random_bits(rng, dtype, count)
    return np.concatenate([pool, edge_values(dtype)]) if rng.integers(2) else pool


def run_python(*arguments, timeout=600, **environment):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | environment,
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=timeout,
    )


def assert_succeeded(process):
    assert process.returncode == 0, process.stdout[-4000:] + process.stderr[-4000:]


def examples_in(page, *languages):
    """The language and the code of each such block in a Markdown file."""
    return re.findall(rf"^```({'|'.join(languages)})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def our_ops(model):
    return sorted(each.op_type for each in all_nodes(model) if is_ours(each))


def stock_session(model):
    """Return a session that doesn't have our library."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def shapes_made(model, inputs):
    """Return the shape of each tensor that a node of the main graph makes in a run."""
    spied = copy.deepcopy(model)
    del spied.graph.output[:]
    made = (name for each in spied.graph.node for name in each.output if name)
    spied.graph.output.extend(map(helper.make_empty_tensor_value_info, made))
    feeds = {port.name: np.asarray(x) for port, x in zip(model.graph.input, inputs, strict=True)}
    return {each.shape for each in session_of(spied).run(None, feeds)}
