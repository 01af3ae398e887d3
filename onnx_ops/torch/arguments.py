"""Checks and converts the arguments of the functions on tensors."""

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.fx.experimental.symbolic_shapes import statically_known_true

from onnx_ops.arrays.operands import exact_common_type
from onnx_ops.arrays.options import as_integer
from onnx_ops.domain import INTEGERS
from onnx_ops.torch.tensors import numpy_dtype, onnx_type, torch_dtype

Length = int | torch.SymInt | Tensor


# torch.compile can't trace NumPy's types, and needn't: it compiles again for other types of tensor.
@torch.compiler.assume_constant_result
def _common_type(*dtypes: torch.dtype) -> torch.dtype | None:
    common = exact_common_type(frozenset(map(numpy_dtype, dtypes))) if all(map(onnx_type, dtypes)) else None
    return None if common is None else torch_dtype(common)


def check_tensors(op_name: str, *tensors: Tensor) -> None:
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{op_name}: the inputs must be tensors, but one is a {type(tensor).__name__}")


def with_common_type(op_name: str, *tensors: Tensor) -> list[Tensor]:
    check_tensors(op_name, *tensors)
    dtypes = [tensor.dtype for tensor in tensors]
    if all(dtype == dtypes[0] for dtype in dtypes):
        return [tensor.detach() for tensor in tensors]
    common = _common_type(*dtypes)
    if common is None:
        names = " and ".join(sorted({str(dtype) for dtype in dtypes}))
        raise TypeError(f"{op_name}: no type holds both {names} exactly; convert one of them first")
    return [tensor.detach().to(common) for tensor in tensors]


def as_positions(op_name: str, name: str, positions: Tensor) -> Tensor:
    """Return ids or indices as int32 or int64."""
    if positions.dtype in (torch.int32, torch.int64):
        return positions
    if onnx_type(positions.dtype) not in INTEGERS:
        raise TypeError(f"{op_name}: {name} must be integers, but has type {positions.dtype}")
    signed = positions.long()
    # One that is beyond int64 must stay out of range, and not turn negative.
    return torch.where(signed < 0, torch.iinfo(torch.int64).max, signed) if positions.dtype == torch.uint64 else signed


def as_length(op_name: str, name: str, value: Length) -> int | torch.SymInt:
    """Return the value of a length input. One that is symbolic stays so."""
    if isinstance(value, Tensor):
        if value.numel() != 1:
            raise ValueError(f"{op_name}: {name} must have one element, but has {value.numel()}")
        if onnx_type(value.dtype) not in INTEGERS:
            raise TypeError(f"{op_name}: {name} must be an integer, but has type {value.dtype}")
        value = value.item()  # type: ignore[assignment]
    if isinstance(value, int | torch.SymInt) and not any(
        map(statically_known_true, (value < -(2**63), value >= 2**63))
    ):
        return value
    return as_integer(op_name, name, value)


def in_type_of_data(name: str, tensor: Tensor | None, dtype: torch.dtype) -> Tensor | None:
    if tensor is None or tensor.dtype == dtype:
        return tensor
    if not (onnx_type(tensor.dtype) and dtype.is_floating_point) and _common_type(tensor.dtype, dtype) != dtype:
        raise TypeError(f"SegmentReduce: data's type, {dtype}, can't hold {name} of {tensor.dtype}; convert one first")
    return tensor.to(dtype)


def may_need_derivative(x: Tensor) -> bool:
    """Return whether a derivative may flow through `x`.

    If so, the caller must pick its results from `x` by indexing, which carries derivatives in both modes.
    """
    if not x.is_floating_point() or torch.onnx.is_in_onnx_export():
        return False
    if x.requires_grad or torch.compiler.is_compiling():
        return True
    # A transform's wrapper hides the derivatives of those around it.
    return torch.func.debug_unwrap(x) is not x or forward_ad.unpack_dual(x).tangent is not None
