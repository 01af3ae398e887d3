"""Helpers for the tests of lowered models, and of models with fallbacks."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import ModelProto

import onnx_ops
from onnx_ops.domain import OPERATORS
from onnx_ops.schemas.validation import all_nodes
from tests.support import FLOAT_DTYPES, RUNTIME_VERSION

needs_overloads = pytest.mark.skipif(RUNTIME_VERSION < (1, 27), reason="this ONNX Runtime ignores overloads")


def op_types(model):
    return {each.op_type for each in all_nodes(model)}


def with_one_nan(arrays):
    """Return the arrays with the same bits for every NaN."""
    with np.errstate(invalid="ignore"):
        return [np.where(x != x, np.array(np.nan, x.dtype), x) if x.dtype in FLOAT_DTYPES else x for x in arrays]


def kernels_run(model, feeds, folder):
    """Return the outputs with the library, and our ops that the profile shows. An inlined fallback shows none."""
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnx_ops.create_session(model if isinstance(model, ModelProto) else Path(model), options)
    outputs = session.run(None, feeds)
    events = json.loads(Path(session.end_profiling()).read_text())
    # A fallback's standard TopK or Unique has the op name of ours, so it is told apart by the name of its node.
    outside_functions = (event for event in events if "_inlfunc_" not in event["name"])
    return outputs, {event.get("args", {}).get("op_name") for event in outside_functions} & set(OPERATORS)
