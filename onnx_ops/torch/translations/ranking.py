"""The elements of a given rank: the best few, the k-th and the median. NaN is the largest, as in PyTorch."""

import math

import onnx_ir as ir
import torch

from onnx_ops.graph.building.builder import HIGHEST, INT64, Builder
from onnx_ops.torch.translations.operands import Integer, dtype_of, rank_of, vector_of
from onnx_ops.torch.translations.registry import translates

aten = torch.ops.aten


@translates(aten.topk.default)
def top_k(
    op: Builder, x: ir.Value, k: Integer, dim: int = -1, largest: bool = True, sorted: bool = True
) -> list[ir.Value]:
    if not rank_of(x):
        return [x, op.constant(0)]
    return op.ours("TopK", x, vector_of(op, [k]), outputs=2, axis=dim, largest=largest, sorted=sorted)


def _smallest(op: Builder, x: ir.Value, k: ir.Value, axis: int, cause: str) -> list[ir.Value]:
    k = op.checked(k, op.Less(0, op.squeeze(k, [0])), cause)
    return op.ours("TopK", x, k, outputs=2, axis=axis, largest=0)


@translates(aten.kthvalue.default)
def kth_value(op: Builder, x: ir.Value, k: Integer, dim: int = -1, keepdim: bool = False) -> list[ir.Value]:
    if not rank_of(x):
        return [x, op.constant(0)]
    found = _smallest(op, x, vector_of(op, [k]), dim, "`kthvalue` counts from 1")
    return [op.squeeze(op.slice(each, -1, HIGHEST, dim), [] if keepdim else [dim]) for each in found]


def _median_along(op: Builder, x: ir.Value, axis: int, skips_nan: bool) -> list[ir.Value]:
    """Return the lower of the middle elements and its index, with the axis kept."""
    length, dtype = op.length(x, axis), op.type_of(x)
    lower_half = _smallest(op, x, op.Div(op.Add(length, 1), 2), axis, "an empty axis has no median")
    middle = [op.slice(each, -1, HIGHEST, axis) for each in lower_half]
    if dtype is None or not dtype.is_floating_point():
        return middle
    if skips_nan:
        numbers = op.reduce("ReduceSum", op.Cast(op.Equal(x, x), to=INT64), [axis], keepdims=True)
        places = op.Div(op.maximum(op.Sub(numbers, 1), 0), 2)
        return [op.GatherElements(each, places, axis=axis) for each in lower_half]
    largest = op.ours("TopK", x, [1], outputs=2, axis=axis)  # This is the first NaN, if there is one.
    return [op.Where(op.IsNaN(largest[0]), *choices) for choices in zip(largest, middle, strict=True)]


def _median(op: Builder, x: ir.Value, dim: int, keepdim: bool, skips_nan: bool) -> list[ir.Value]:
    if not (rank := rank_of(x)):
        return [x, op.constant(0)]
    return [op.squeeze(each, [] if keepdim else [dim % rank]) for each in _median_along(op, x, dim % rank, skips_nan)]


def _median_of_all(op: Builder, x: ir.Value, skips_nan: bool) -> ir.Value:
    """The median of nothing is NaN, which PyTorch casts to an integer type as x86 does."""
    dtype = dtype_of(x)
    nan = math.nan if dtype.is_floating_point() else int(dtype.min) * (dtype.bitwidth >= 32)
    spare = op.filled(op.flat(op.Cast(op.Equal(op.Size(x), 0), to=INT64)), nan, dtype)
    return op.squeeze(_median_along(op, op.join(op.flat(x), spare), 0, skips_nan)[0], [0])


@translates(aten.median.dim)
def median(op: Builder, x: ir.Value, dim: int, keepdim: bool = False) -> list[ir.Value]:
    return _median(op, x, dim, keepdim, skips_nan=False)


@translates(aten.nanmedian.dim)
def median_of_numbers(op: Builder, x: ir.Value, dim: int, keepdim: bool = False) -> list[ir.Value]:
    return _median(op, x, dim, keepdim, skips_nan=True)


@translates(aten.median.default)
def median_of_all(op: Builder, x: ir.Value) -> ir.Value:
    return _median_of_all(op, x, skips_nan=False)


@translates(aten.nanmedian.default)
def median_of_all_numbers(op: Builder, x: ir.Value) -> ir.Value:
    return _median_of_all(op, x, skips_nan=True)
