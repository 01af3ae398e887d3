"""Sessions and memory under the CUDA provider, on the stand-in's devices or on a GPU."""

import ctypes
import json
import os
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from onnx_ops.domain import OPERATORS
from onnx_ops.runtime.cuda import CUDA_PROVIDER
from tests.cuda.libraries import STAND_IN
from tests.support import LIBRARY, feeds_of, model_of, node, tensor

ON_GPU = "CUDA_STAND_IN_KERNELS" not in os.environ
needs_stand_in = pytest.mark.skipif(ON_GPU, reason="it watches or steers CUDA, or needs two devices")

if ON_GPU:
    cudart = ctypes.CDLL(f"libcudart.so.{onnxruntime.cuda_version.partition('.')[0]}")
else:
    cudart = ctypes.CDLL(STAND_IN)
    cudart.stand_in_end_trace.restype = ctypes.c_char_p
    cudart.stand_in_await_hold.restype = ctypes.c_bool


def cuda_session(model, options=None, **provider_options):
    options = options or onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.register_custom_ops_library(LIBRARY)
    source = model if isinstance(model, Path) else model.SerializeToString()
    session = onnxruntime.InferenceSession(source, options, [(CUDA_PROVIDER, provider_options)], enable_fallback=0)
    assert CUDA_PROVIDER in session.get_providers()
    return session


def profiling(folder):
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(folder / "profile")
    return options


def placements(session):
    """Each node that ran, in order: its op, and "CPU" or "CUDA"."""
    events = json.loads(Path(session.end_profiling()).read_text())
    nodes = [each["args"] for each in events if "provider" in each.get("args", {})]
    return [(each["op_name"], each["provider"].removesuffix("ExecutionProvider")) for each in nodes]


def model_for(op, inputs, constant=False, **attributes):
    """One node with all its outputs, and its feeds. An input of None is left out.

    Its length input is an initializer and, with `constant`, so is the input that it prepares.
    """
    row, feeds = OPERATORS[op], feeds_of(inputs)
    outputs = [port.name + "_out" for port in row.outputs]
    names = ["" if array is None else f"in{index}" for index, array in enumerate(inputs)]
    fixed = {row.length_input, row.prepared_input if constant else None}
    constants = {name: feeds.pop(name) for name, port in zip(names, row.inputs, strict=False) if port.name in fixed}
    declared = [tensor(name, array.dtype) for name, array in feeds.items()]
    return model_of([node(op, names, outputs, **attributes)], declared, outputs, constants), feeds


def bind_on_device(session, feeds, device=0):
    binding = session.io_binding()
    for name, array in feeds.items():
        binding.bind_ortvalue_input(name, onnxruntime.OrtValue.ortvalue_from_numpy(np.asarray(array), "cuda", device))
    for port in session.get_outputs():
        binding.bind_output(port.name, "cuda", device)
    return binding


def without_waiting():
    options = onnxruntime.RunOptions()
    options.add_run_config_entry("disable_synchronize_execution_providers", "1")
    return options


def new_stream():
    stream = ctypes.c_void_p()
    assert cudart.cudaStreamCreateWithFlags(ctypes.byref(stream), 1) == 0
    return stream.value


@contextmanager
def trace():
    """Fills a Counter of (what, stream) with the stand-in's calls."""
    calls = Counter()
    cudart.stand_in_start_trace()
    try:
        yield calls
    finally:
        lines = cudart.stand_in_end_trace().decode().splitlines()
        calls.update((what, int(stream)) for what, stream in map(str.split, lines))
