"""Starts a session and runs it on NumPy arrays of any type, even bfloat16, which `InferenceSession.run` refuses."""

import ctypes
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from onnx import TensorProto
from onnxruntime import InferenceSession, OrtValue, SessionOptions

from onnx_ops.arrays.operands import Array
from onnx_ops.runtime.sessions import Providers, create_session


def start_session(
    path: Path, providers: Providers | None = None, has_library: bool = True, options: SessionOptions | None = None
) -> InferenceSession:
    # ONNX Runtime prints some errors, with the model's names in them, before it tries again and raises them.
    with redirect_stdout(None):
        try:
            return create_session(path, options, providers) if has_library else InferenceSession(path)
        except UnicodeDecodeError as error:  # Its message quotes a name that is not UTF-8.
            raise ValueError(error.object.decode(errors="backslashreplace")) from None


def _to_value(array: Array) -> OrtValue:
    array = np.require(array, requirements="C")
    if array.dtype == ml_dtypes.bfloat16:
        return OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(np.uint16), TensorProto.BFLOAT16)
    return OrtValue.ortvalue_from_numpy(array)


def _to_array(value: OrtValue) -> Array:
    if value.element_type() != TensorProto.BFLOAT16:
        return np.asarray(value.numpy())
    array = np.empty(value.shape(), ml_dtypes.bfloat16)
    if array.size:
        ctypes.memmove(array.ctypes.data, value.data_ptr(), array.nbytes)
    return array


def run_session(session: InferenceSession, feeds: Mapping[str, Array]) -> list[Any]:
    """Run the session, and return all the model's outputs in order."""
    ports = (*session.get_inputs(), *session.get_outputs())
    if all(port.type != "tensor(bfloat16)" for port in ports):
        return list(session.run(None, feeds))
    values = {name: _to_value(array) for name, array in feeds.items()}
    return [_to_array(value) for value in session.run_with_ort_values(None, values)]
