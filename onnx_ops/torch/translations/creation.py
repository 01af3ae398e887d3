"""Tensors made from numbers: constants, ranges and random integers."""

from collections.abc import Sequence
from typing import Any

import onnx_ir as ir
import torch
from onnxscript.function_libs.torch_lib.ops import core

from onnx_ops.graph.building.arithmetic import scaled_to_integers
from onnx_ops.graph.building.builder import DOUBLE, INT64, Builder
from onnx_ops.torch.translations.operands import (
    NUMBER_KEY,
    Integer,
    Number,
    as_type,
    checked,
    dtype_of,
    is_float,
    onnx_dtype,
    vector_of,
)
from onnx_ops.torch.translations.registry import NO_DTYPE, translates

aten = torch.ops.aten


def _dtype_or(dtype: ir.DataType | None, default: ir.DataType) -> ir.DataType:
    return default if dtype is None or dtype in NO_DTYPE else dtype


def _default_type(*numbers: Number) -> ir.DataType:
    if any(map(is_float, numbers)):
        return onnx_dtype(torch.get_default_dtype())
    return ir.DataType.BOOL if all(isinstance(each, bool) for each in numbers) else INT64


@translates(aten.scalar_tensor.default)
def scalar_tensor(op: Builder, value: Number, dtype: ir.DataType | None = None, **_: Any) -> Any:
    if dtype in (ir.DataType.COMPLEX64, ir.DataType.COMPLEX128):
        return core.aten_scalar_tensor(value, dtype=dtype)
    scalar = as_type(op, value, _dtype_or(dtype, _default_type(0.0)))
    if not isinstance(value, ir.Value):
        scalar.meta[NUMBER_KEY] = value
    return scalar


@translates(aten.full.default)
def full(op: Builder, size: Sequence[Integer], value: Number, dtype: ir.DataType | None = None, **_: Any) -> ir.Value:
    return op.Expand(as_type(op, value, _dtype_or(dtype, _default_type(value))), vector_of(op, size))


@translates(aten.full_like.default, aten.fill.Scalar, aten.fill.Tensor)
def full_like(op: Builder, x: ir.Value, value: Number, dtype: ir.DataType | None = None, **_: Any) -> ir.Value:
    return op.Expand(as_type(op, value, _dtype_or(dtype, dtype_of(x))), op.Shape(x))


@translates(aten.new_full.default)
def new_full(
    op: Builder, x: ir.Value, size: Sequence[Integer], value: Number, dtype: ir.DataType | None = None, **_: Any
) -> ir.Value:
    return full(op, size, value, _dtype_or(dtype, dtype_of(x)))


@translates(aten.arange.start, aten.arange.start_step)
def arange(
    op: Builder, start: Number, end: Number, step: Number = 1, dtype: ir.DataType | None = None, **_: Any
) -> ir.Value:
    """Compute a range of floats as `start + i * step`. ONNX's Range adds its step repeatedly, and so drifts."""
    numbers = start, end, step
    dtype = _dtype_or(dtype, _default_type(*numbers))
    if dtype == INT64 or not any(map(is_float, numbers)):
        return op.cast(op.Range(*(as_type(op, each, INT64) for each in numbers)), dtype)
    first, last, stride = (as_type(op, each, DOUBLE) for each in numbers)
    positions = op.arange(op.Cast(op.Ceil(op.Div(op.Sub(last, first), stride)), to=INT64))
    wide = DOUBLE if dtype.is_floating_point() else INT64
    return op.cast(op.Add(op.cast(first, wide), op.Mul(op.cast(positions, wide), op.cast(stride, wide))), dtype)


@translates(aten.arange.default)
def arange_from_zero(op: Builder, end: Number, **options: Any) -> ir.Value:
    return arange(op, 0, end, **options)


def _uniform(op: Builder, shape: ir.Value) -> ir.Value:
    """Draw float64 numbers in [0, 1). float32 has too few values for ids, or to shuffle them without ties."""
    return op.RandomUniformLike(op.zeros(shape, DOUBLE))


def _random_integers(op: Builder, low: Integer, high: Integer, shape: ir.Value, dtype: ir.DataType) -> ir.Value:
    first, end = as_type(op, low, INT64), as_type(op, high, INT64)
    span = checked(op, op.Sub(end, first), [op.Less(first, end)], "the range of random integers is empty")
    return op.cast(scaled_to_integers(op, _uniform(op, shape), first, span), dtype)


@translates(aten.randint.low)
def randint_between(
    op: Builder, low: Integer, high: Integer, size: Sequence[Integer], dtype: ir.DataType | None = None, **_: Any
) -> ir.Value:
    return _random_integers(op, low, high, vector_of(op, size), _dtype_or(dtype, INT64))


@translates(aten.randint.default)
def randint(op: Builder, high: Integer, size: Sequence[Integer], **options: Any) -> ir.Value:
    return randint_between(op, 0, high, size, **options)


@translates(aten.randint_like.low_dtype)
def randint_like_between(
    op: Builder, x: ir.Value, low: Integer, high: Integer, dtype: ir.DataType | None = None, **_: Any
) -> ir.Value:
    return _random_integers(op, low, high, op.Shape(x), _dtype_or(dtype, dtype_of(x)))


@translates(aten.randint_like.default)
def randint_like(op: Builder, x: ir.Value, high: Integer, **options: Any) -> ir.Value:
    return randint_like_between(op, x, 0, high, **options)


@translates(aten.randperm.default)
def randperm(op: Builder, count: Integer, dtype: ir.DataType | None = None, **_: Any) -> ir.Value:
    order = op.ours("Sort", _uniform(op, vector_of(op, [count])), outputs=2)[1]
    return op.cast(order, _dtype_or(dtype, INT64))
