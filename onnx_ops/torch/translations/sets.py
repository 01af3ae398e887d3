"""Membership, distinct values, searches and sorts: PyTorch's ops that become our nodes, and our own custom ops."""

from typing import Any

import onnx_ir as ir
import torch

from onnx_ops.graph.building.builder import BOOL, HIGHEST, INT32, INT64, Builder
from onnx_ops.torch.custom_ops import CUSTOM_OPS, CustomOp
from onnx_ops.torch.translations.operands import (
    Number,
    as_type,
    checked,
    onnx_dtype,
    promoted,
    rank_of,
    result_type,
    stand_in,
)
from onnx_ops.torch.translations.registry import Build, translates

aten = torch.ops.aten

_SCALAR_TYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}
_ISIN_SORTS_FOR_A_SCALAR_FROM = 10


@translates(aten.isin.Tensor_Tensor, aten.isin.Tensor_Scalar, aten.isin.Scalar_Tensor)
def isin(op: Builder, x: Number, y: Number, assume_unique: bool = False, invert: bool = False) -> ir.Value:
    """Translate to IsIn. Mixed types are compared as PyTorch compares them, even where that rounds."""

    def compared_as(dtype: ir.DataType) -> ir.Value:
        return op.ours("IsIn", as_type(op, x, dtype), as_type(op, y, dtype), invert=invert)[0]

    dtype, left, right = result_type(x, y), stand_in(x), stand_in(y)
    if not isinstance(right, torch.Tensor) or right.ndim == 0:
        return compared_as(dtype)
    # For a short `y`, PyTorch compares all pairs, and a scalar takes the tensor's type. For a longer one it sorts both
    # together, in the type that they promote to as two tensors.
    own_type = left.dtype if isinstance(left, torch.Tensor) else _SCALAR_TYPES[type(left)]
    joined_type = onnx_dtype(torch.promote_types(own_type, right.dtype))
    if joined_type == dtype:
        return compared_as(dtype)
    is_sorted = op.at_most(_ISIN_SORTS_FOR_A_SCALAR_FROM, op.Size(y))
    return op.Or(op.And(is_sorted, compared_as(joined_type)), op.And(op.Not(is_sorted), compared_as(dtype)))


@translates(aten._unique2.default)
def unique(op: Builder, x: ir.Value, *_: bool, **__: bool) -> list[ir.Value]:
    """Translate to a sorted Unique, since PyTorch sorts even with `sorted=False`."""
    values, _first, inverse, counts = op.ours("Unique", x, outputs=4)
    return [values, op.reshape_like(inverse, x), counts]


@translates(aten._unique.default)
def unique_without_counts(op: Builder, x: ir.Value, *_: bool, **__: bool) -> list[ir.Value]:
    return unique(op, x)[:2]


@translates(aten.unique_dim.default)
def unique_slices(op: Builder, x: ir.Value, dim: int, *_: bool, **__: bool) -> list[ir.Value]:
    values, _first, inverse, counts = op.ours("Unique", x, outputs=4, axis=dim)
    return [values, inverse, counts]


@translates(aten.unique_consecutive.default)
def unique_consecutive(
    op: Builder, x: ir.Value, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> list[ir.Value]:
    """Keep the start of each run: the first slice, and each one that differs from the one before."""
    rank = rank_of(x)
    slices, axis = (op.as_vector(x), 0) if dim is None or not rank else (x, dim % rank)
    changes = op.differs(op.slice(slices, 1, HIGHEST, axis), op.slice(slices, 0, -1, axis))
    if slices is x and rank > 1:
        others = [each for each in range(rank) if each != axis]
        changes = op.Greater(op.reduce("ReduceMax", op.Cast(changes, to=INT32), others), 0)
    count = op.length(slices, axis)
    is_start = op.slice_axes(op.join(op.constant([True], BOOL), changes), [0], count, [0])
    starts = op.flat(op.NonZero(is_start))
    inverse = op.Sub(op.CumSum(op.Cast(is_start, to=INT64), 0), 1)
    counts = op.Sub(op.slice(op.join(starts, count), 1, HIGHEST), starts)
    return [op.Gather(slices, starts, axis=axis), op.reshape_like(inverse, x) if dim is None else inverse, counts]


@translates(aten.searchsorted.Tensor, aten.searchsorted.Scalar)
def searchsorted(
    op: Builder,
    boundaries: ir.Value,
    x: Number,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: ir.Value | None = None,
) -> ir.Value:
    rows, probes, _ = promoted(op, boundaries, x)
    if sorter is not None:
        is_valid = [op.none_negative(sorter), op.all_of(op.Equal(op.Shape(sorter), op.Shape(rows)))]
        cause = f"{sorter.name!r} doesn't hold a position for each boundary"
        rows = op.GatherElements(rows, checked(op, sorter, is_valid, cause), axis=-1)
    # Our op would broadcast a single row, where PyTorch fails.
    agree = [op.Equal(op.dimension(rows, axis), op.dimension(probes, axis)) for axis in range(rank_of(boundaries) - 1)]
    [positions] = op.ours("SearchSorted", rows, probes, side="right" if right else side or "left")
    positions = checked(op, positions, agree, f"{boundaries.name!r} has not one row for each row of values")
    return op.Cast(positions, to=INT32) if out_int32 else positions


@translates(aten.bucketize.Tensor, aten.bucketize.Scalar)
def bucketize(op: Builder, x: Number, boundaries: ir.Value, out_int32: bool = False, right: bool = False) -> ir.Value:
    return searchsorted(op, boundaries, x, out_int32, right)


# PyTorch itself writes argsort and msort with these.
@translates(aten.sort.default, aten.sort.stable)
def sort(op: Builder, x: ir.Value, dim: int = -1, descending: bool = False, stable: Any = None) -> list[ir.Value]:
    if not rank_of(x):
        return [x, op.constant(0)]
    return op.ours("Sort", x, outputs=2, axis=dim, descending=descending)


def _as_its_node(custom_op: CustomOp) -> Build:
    operator = custom_op.operator

    def own_node(op: Builder, *positional: Any, **named: Any) -> Any:
        arguments = custom_op.bind(*positional, **named)
        inputs = list(arguments.inputs)
        while inputs[-1] is None:
            inputs.pop()
        if operator.length_input:  # A length that was read from a tensor has that tensor's type.
            index = operator.input_index(operator.length_input)
            inputs[index] = as_type(op, inputs[index], INT64)
        outputs = op.ours(operator.name, *inputs, outputs=len(operator.outputs), **arguments.attributes)
        return custom_op.as_result(arguments.wanted(outputs))

    return own_node


for _each in CUSTOM_OPS.values():
    translates(_each.overload)(_as_its_node(_each))
