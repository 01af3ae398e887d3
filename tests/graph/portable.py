"""Helpers for the tests of models with fallbacks."""

import json
from pathlib import Path

import onnxruntime
import pytest
from onnx import ModelProto

import onnx_ops
from onnx_ops.domain import OPERATORS
from tests.support import RUNTIME_VERSION

needs_overloads = pytest.mark.skipif(RUNTIME_VERSION < (1, 27), reason="this ONNX Runtime ignores overloads")


def kernels_run(model, feeds, folder):
    """Return the outputs with the library, and our ops that the profile shows. An inlined fallback shows none."""
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnx_ops.create_session(model if isinstance(model, ModelProto) else Path(model), options)
    outputs = session.run(None, feeds)
    events = json.loads(Path(session.end_profiling()).read_text())
    return outputs, {event.get("args", {}).get("op_name") for event in events} & set(OPERATORS)
