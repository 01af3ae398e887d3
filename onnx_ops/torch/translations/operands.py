"""The types and shapes of traced values, and Python numbers as PyTorch converts them."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import onnx_ir as ir
import torch

from onnx_ops.graph.building.builder import HIGHEST, INT64, Builder
from onnx_ops.torch.tensors import numpy_dtype, to_array, torch_dtype

Number = ir.Value | float  # A tensor, a length that is not fixed, or a Python number.
Integer = ir.Value | int

NUMBER_KEY = "onnx_ops.number"  # The key, in a constant's `meta`, of the Python number that it was rounded from.


def dtype_of(x: ir.Value) -> ir.DataType:
    assert x.dtype is not None
    return x.dtype


def is_float(number: Number) -> bool:
    return dtype_of(number).is_floating_point() if isinstance(number, ir.Value) else isinstance(number, float)


def shape_of(x: ir.Value) -> list[Any]:
    """Return the traced shape, in which a length that is not an int is a symbol."""
    assert x.shape is not None
    return list(x.shape)


def rank_of(x: ir.Value) -> int:
    return len(shape_of(x))


def declared(value: ir.Value, dtype: ir.DataType, shape: Sequence[Any]) -> ir.Value:
    """Set the value's type and shape, which the stock translations read from their operands."""
    value.dtype, value.shape = dtype, ir.Shape(shape)
    return value


def onnx_dtype(dtype: torch.dtype) -> ir.DataType:
    return ir.DataType.from_numpy(numpy_dtype(dtype))


def stand_in(x: Number) -> Any:
    """Return a meta tensor or a number that PyTorch promotes as it does the traced value."""
    if not isinstance(x, ir.Value):
        return x
    return torch.empty([1] * rank_of(x), dtype=torch_dtype(dtype_of(x).numpy()), device="meta")


def result_type(x: Number, y: Number) -> ir.DataType:
    return onnx_dtype(torch.result_type(stand_in(x), stand_in(y)))


def as_type(op: Builder, x: Number, dtype: ir.DataType) -> ir.Value:
    """Convert to `dtype`. A number is rounded once, or wraps; the stock translations round it to float32 first."""
    if isinstance(x, ir.Value):
        return op.cast(x, dtype)
    widest = torch.float64 if isinstance(x, float) else torch.uint64 if x > HIGHEST else None
    return op.constant(to_array(torch.tensor(x, dtype=widest).to(torch_dtype(dtype.numpy()))))


def promoted(op: Builder, x: Number, y: Number) -> tuple[ir.Value, ir.Value, ir.DataType]:
    dtype = result_type(x, y)
    return as_type(op, x, dtype), as_type(op, y, dtype), dtype


def vector_of(op: Builder, integers: Sequence[Integer]) -> ir.Value:
    if not any(isinstance(each, ir.Value) for each in integers):
        return op.constant(list(integers), INT64)
    return op.join(*(op.flat(op.cast(each, INT64)) if isinstance(each, ir.Value) else [each] for each in integers))


def checked(op: Builder, x: ir.Value, conditions: Sequence[ir.Value], cause: str) -> ir.Value:
    """Call `Builder.checked` for any number of conditions. The result keeps the declared type and shape of `x`."""
    if not conditions:
        return x
    result = op.checked(x, reduce(op.And, conditions), cause)
    result.type, result.shape = x.type, x.shape
    return result


def checked_indices(op: Builder, indices: ir.Value) -> ir.Value:
    return checked(op, indices, [op.none_negative(indices)], f"an index in {indices.name!r} is negative")
