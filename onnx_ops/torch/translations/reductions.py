"""Reductions and running totals. The repairs make those of integers exact, and those of floats keep a NaN."""

from collections.abc import Sequence

import onnx_ir as ir
import torch

from onnx_ops.graph.analysis.facts import is_never_zero
from onnx_ops.graph.building.builder import BOOL, DOUBLE, FLOAT, INT32, INT64, Builder
from onnx_ops.graph.building.scans import scan_by_doubling, scan_product
from onnx_ops.torch.translations.operands import checked, dtype_of, rank_of, shape_of
from onnx_ops.torch.translations.registry import NO_DTYPE, translates

aten = torch.ops.aten
Dims = int | Sequence[int] | None


def reduced_axes(x: ir.Value, dim: Dims) -> list[int]:
    """Return the sorted axes that `dim` names, or all if it names none. A scalar takes 0 and -1, but has no axis."""
    dims = [dim] if isinstance(dim, int) else dim or range(rank_of(x))
    return sorted(each % rank_of(x) for each in dims) if rank_of(x) else []


def _accumulated_type(x: ir.Value, dtype: ir.DataType | None) -> ir.DataType:
    if dtype is None or dtype in NO_DTYPE:
        return dtype_of(x) if dtype_of(x).is_floating_point() else INT64
    return dtype


def _for_accumulating(op: Builder, x: ir.Value, dtype: ir.DataType | None) -> ir.Value:
    """Cast the input to the result's type. The stock translations cast the result, which has overflowed by then."""
    return op.cast(x, _accumulated_type(x, dtype))


def _greatest_flag(op: Builder, flags: ir.Value, axes: Sequence[int], keepdim: bool) -> ir.Value:
    """Return a positive integer where any flag is true. Over no flags it is negative, or in some runtimes 0."""
    return op.reduce("ReduceMax", op.Cast(flags, to=INT32), axes, keepdim)


def _tested_axes(x: ir.Value, dim: Dims) -> list[int]:
    """Return the axes of an `any` or an `all`, for which an empty list of dims means none."""
    return [] if isinstance(dim, Sequence) and not dim else reduced_axes(x, dim)


@translates(aten.any.default, aten.any.dim, aten.any.dims)
def any_true(op: Builder, x: ir.Value, dim: Dims = None, keepdim: bool = False) -> ir.Value:
    return op.Greater(_greatest_flag(op, op.cast(x, BOOL), _tested_axes(x, dim), keepdim), 0)


@translates(aten.all.default, aten.all.dim, aten.all.dims)
def all_true(op: Builder, x: ir.Value, dim: Dims = None, keepdim: bool = False) -> ir.Value:
    return op.Less(_greatest_flag(op, op.Not(op.cast(x, BOOL)), _tested_axes(x, dim), keepdim), 1)


@translates(aten.sum.default, aten.sum.dim_IntList)
def total(
    op: Builder, x: ir.Value, dim: Dims = None, keepdim: bool = False, dtype: ir.DataType | None = None
) -> ir.Value:
    return op.reduce("ReduceSum", _for_accumulating(op, x, dtype), reduced_axes(x, dim), keepdim)


@translates(aten.prod.default, aten.prod.dim_int)
def product(
    op: Builder, x: ir.Value, dim: Dims = None, keepdim: bool = False, dtype: ir.DataType | None = None
) -> ir.Value:
    return op.reduce("ReduceProd", _for_accumulating(op, x, dtype), reduced_axes(x, dim), keepdim)


@translates(aten.mean.default, aten.mean.dim)
def mean(
    op: Builder, x: ir.Value, dim: Dims = None, keepdim: bool = False, dtype: ir.DataType | None = None
) -> ir.Value:
    return op.reduce("ReduceMean", _for_accumulating(op, x, dtype), reduced_axes(x, dim), keepdim)


@translates(aten.cumsum.default)
def running_total(op: Builder, x: ir.Value, dim: int, dtype: ir.DataType | None = None) -> ir.Value:
    terms = _for_accumulating(op, x, dtype)
    return op.CumSum(terms, dim % rank_of(x)) if rank_of(x) else terms


@translates(aten.einsum.default)
def einsum(op: Builder, equation: str, tensors: Sequence[ir.Value], path: Sequence[int] | None = None) -> ir.Value:
    """Translate einsum, and keep it exact for integers.

    The kernel sums in float64 over an axis that only one operand has. So that sum becomes a product with ones.
    """
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms, operands = left.split(","), list(tensors)
    for term, x in zip(terms.copy(), tensors, strict=True) if dtype_of(tensors[0]).is_integer() else ():
        head, _, tail = term.partition("...")
        axes = dict(zip(head, range(len(head)), strict=True)) | dict(zip(tail, range(-len(tail), 0), strict=True))
        for label, axis in axes.items():
            is_summed = label not in right if arrow else term.count(label) > 1
            if is_summed and left.count(label) == term.count(label):
                terms.append(label)
                operands.append(op.filled(op.length(x, axis), 1, dtype_of(x)))
    return op.Einsum(*operands, equation=",".join(terms) + arrow + right)


@translates(aten.cumprod.default)
def cumulative_product(op: Builder, x: ir.Value, dim: int, dtype: ir.DataType | None = None) -> ir.Value:
    """Compute the running product. Floats are multiplied in the next wider type, as in PyTorch."""
    factors, rank = _for_accumulating(op, x, dtype), rank_of(x)
    result_type = _accumulated_type(x, dtype)
    if not rank:
        return factors
    if not result_type.is_floating_point():
        return scan_by_doubling(op, "Mul", factors, dim % rank, rank)
    wide = op.cast(op.rounded(factors, result_type), FLOAT if result_type.bitwidth < FLOAT.bitwidth else DOUBLE)
    return op.cast(scan_product(op, wide, dim % rank, rank), result_type)


def _running_extreme(op: Builder, op_type: str, x: ir.Value, dim: int) -> list[ir.Value]:
    """Return the running maximum or minimum, and the last position at which each occurred."""
    if not (rank := rank_of(x)):
        return [x, op.constant(0)]
    axis = dim % rank
    extremes = scan_by_doubling(op, op_type, x, axis, rank)
    leads = op.Or(op.Equal(x, extremes), op.is_nan(x))
    positions = op.Mul(op.lane_positions(x, axis), op.Cast(leads, to=INT64))
    return [extremes, scan_by_doubling(op, "Max", positions, axis, rank)]


@translates(aten.cummax.default)
def running_maximum(op: Builder, x: ir.Value, dim: int) -> list[ir.Value]:
    return _running_extreme(op, "Max", x, dim)


@translates(aten.cummin.default)
def running_minimum(op: Builder, x: ir.Value, dim: int) -> list[ir.Value]:
    return _running_extreme(op, "Min", x, dim)


def _checked_not_empty(op: Builder, result: ir.Value, x: ir.Value, axes: Sequence[int]) -> ir.Value:
    """Fail the run if a reduced axis is empty, as PyTorch does. ONNX would give the type's least or greatest value."""
    doubtful = [axis for axis in axes if not is_never_zero(shape_of(x)[axis])]
    conditions = [op.Less(0, op.dimension(x, axis)) for axis in doubtful]
    return checked(op, result, conditions, f"{x.name!r} is empty, and so has no maximum or minimum")


def _extreme(op: Builder, op_type: str, x: ir.Value, dim: Dims, keepdim: bool) -> ir.Value:
    axes = reduced_axes(x, dim)
    return _checked_not_empty(op, op.reduce(op_type, x, axes, keepdim), x, axes)


def _position_of_extreme(op: Builder, op_type: str, x: ir.Value, dim: int | None, keepdim: bool) -> ir.Value:
    if dim is None or not rank_of(x):
        position = op.unsqueeze(op.node(op_type, op.flat(x), keepdims=0)[0], range(rank_of(x) * keepdim))
    else:
        [position] = op.node(op_type, x, axis=dim % rank_of(x), keepdims=keepdim)
    return _checked_not_empty(op, position, x, reduced_axes(x, dim))


@translates(aten.max.default, aten.amax.default)
def maximum(op: Builder, x: ir.Value, dim: Dims = None, keepdim: bool = False) -> ir.Value:
    return _extreme(op, "ReduceMax", x, dim, keepdim)


@translates(aten.min.default, aten.amin.default)
def minimum(op: Builder, x: ir.Value, dim: Dims = None, keepdim: bool = False) -> ir.Value:
    return _extreme(op, "ReduceMin", x, dim, keepdim)


@translates(aten.argmax.default)
def position_of_maximum(op: Builder, x: ir.Value, dim: int | None = None, keepdim: bool = False) -> ir.Value:
    return _position_of_extreme(op, "ArgMax", x, dim, keepdim)


@translates(aten.argmin.default)
def position_of_minimum(op: Builder, x: ir.Value, dim: int | None = None, keepdim: bool = False) -> ir.Value:
    return _position_of_extreme(op, "ArgMin", x, dim, keepdim)


@translates(aten.max.dim)
def maximum_and_position(op: Builder, x: ir.Value, dim: int, keepdim: bool = False) -> list[ir.Value]:
    return [maximum(op, x, dim, keepdim), position_of_maximum(op, x, dim, keepdim)]


@translates(aten.min.dim)
def minimum_and_position(op: Builder, x: ir.Value, dim: int, keepdim: bool = False) -> list[ir.Value]:
    return [minimum(op, x, dim, keepdim), position_of_minimum(op, x, dim, keepdim)]
