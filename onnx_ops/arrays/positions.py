"""Converts the inputs that have integer types of their own: ids, indices and lengths."""

from typing import Any

import numpy as np

from onnx_ops.arrays.intake import as_operand
from onnx_ops.arrays.operands import Array
from onnx_ops.arrays.options import as_integer

_HIGHEST = np.iinfo(np.int64).max


def as_length(op_name: str, name: str, value: Any) -> Array:
    """Return an integer, or an array's only element, as the int64 scalar that a length input takes."""
    if isinstance(value, np.ndarray):
        if value.size != 1:
            raise ValueError(f"{op_name}: {name} must have one element, but has {value.size}")
        value = value.flat[0]
    return np.array(as_integer(op_name, name, value), np.int64)


def as_positions(op_name: str, name: str, value: Any) -> Array:
    """Return ids or indices as int32 or int64. As in NumPy's indexing, a float is not one, even if it is whole."""
    array = as_operand(op_name, value).array
    if array.dtype in (np.int32, np.int64):
        return array
    if not array.size:
        return np.empty(array.shape, np.int64)
    if array.dtype.kind not in "iu":
        raise TypeError(f"{op_name}: {name} must be integers, but has type {array.dtype}")
    if array.dtype != np.uint64:
        return array.astype(np.int32 if array.itemsize < 4 else np.int64)
    if array.max() > _HIGHEST:
        position = np.argmax(array > _HIGHEST)
        raise ValueError(f"{op_name}: {name}[{position}] = {array.flat[position]} is out of range of int64")
    return array.view(np.int64)
