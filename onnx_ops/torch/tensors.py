"""Converts tensors to the NumPy arrays that the CPU kernels take, and back."""

import ml_dtypes
import numpy as np
import torch
from onnx import helper
from torch import Tensor

from onnx_ops.arrays.operands import Array
from onnx_ops.domain import NUMERIC_OR_BOOL


def numpy_dtype(dtype: torch.dtype) -> np.dtype:
    return np.dtype(str(dtype).removeprefix("torch."))


def torch_dtype(dtype: np.dtype) -> torch.dtype:
    found: torch.dtype = getattr(torch, dtype.name)
    return found


_ONNX_TYPES = {torch_dtype(helper.tensor_dtype_to_np_dtype(each)): each for each in NUMERIC_OR_BOOL}


def onnx_type(dtype: torch.dtype) -> int | None:
    """Return the ONNX element type, or None if our ops take no such type."""
    return _ONNX_TYPES.get(dtype)


def to_array(tensor: Tensor) -> Array:
    if tensor.dtype == torch.bfloat16:
        return np.asarray(tensor.detach().view(torch.int16).numpy(force=True).view(ml_dtypes.bfloat16))
    return tensor.numpy(force=True)


def to_tensor(array: Array, device: torch.device) -> Tensor:
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16).to(device)
    return torch.from_numpy(array).to(device)
