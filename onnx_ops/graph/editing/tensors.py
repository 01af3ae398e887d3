"""Converts between onnx-ir's tensors and Python or NumPy values, without losing the NULs that end a string."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

Literal = float | str | bytes | Sequence[Any] | np.generic | NDArray[Any]


def tensor_of(value: Literal, dtype: ir.DataType | None = None) -> ir.TensorProtocol:
    """Return the value as a tensor. Strings stay Python objects, since NumPy's string types drop trailing NULs."""
    if dtype == ir.DataType.STRING or (dtype is None and np.asarray(value).dtype.kind in "OSU"):
        texts = np.asarray(value, object)
        encoded = np.array([text.encode() if isinstance(text, str) else text for text in texts.flat], object)
        return ir.StringTensor(encoded.reshape(texts.shape))
    return ir.Tensor(np.asarray(value, None if dtype is None else dtype.numpy()))


def elements_of(tensor: ir.TensorProtocol) -> NDArray[Any]:
    """Return the tensor as an array, with strings as Python's bytes.

    Before 1.2, onnx-ir gives NumPy's own string type, which drops trailing NULs.
    """
    if tensor.dtype != ir.DataType.STRING:
        return tensor.numpy()
    return np.array(list(ir.serde.serialize_tensor(tensor).string_data), object).reshape(tensor.shape.numpy())
