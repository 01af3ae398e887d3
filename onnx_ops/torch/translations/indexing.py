"""Reading and writing by index or mask. ONNX counts every negative index from the end; PyTorch, only in `x[i]`."""

from collections.abc import Callable, Sequence
from typing import Any

import onnx_ir as ir
import torch
from onnxscript.function_libs.torch_lib.ops import core, nn

from onnx_ops.graph.building.builder import BOOL, INT64, Builder
from onnx_ops.graph.building.segments import segments_of_positions
from onnx_ops.torch.translations.operands import (
    Integer,
    Number,
    as_type,
    checked,
    checked_indices,
    declared,
    dtype_of,
    rank_of,
    shape_of,
    vector_of,
)
from onnx_ops.torch.translations.registry import translates
from onnx_ops.torch.translations.scattering import scatter_operands

aten = torch.ops.aten
Indices = Sequence[ir.Value | None]

_MASK_TYPES = (BOOL, ir.DataType.UINT8)


@translates(aten.embedding.default)
def embedding(op: Builder, weight: ir.Value, ids: ir.Value, *_: Any, **__: Any) -> ir.Value:
    return op.Gather(weight, checked_indices(op, ids))


def _refusing_negative_indices(stock: Callable[..., Any], position: int) -> Callable[..., Any]:
    def with_check(op: Builder, *arguments: Any, **named: Any) -> Any:
        indices = checked_indices(op, arguments[position])
        return stock(*arguments[:position], indices, *arguments[position + 1 :], **named)

    return with_check


# Each op with its stock translation, and the position of its indices.
for _target, _stock, _position in (
    (aten.gather.default, core.aten_gather, 2),
    (aten.index_select.default, core.aten_index_select, 2),
):
    translates(_target)(_refusing_negative_indices(_stock, _position))


@translates(aten.scatter.src, aten.scatter.value)
def scatter(op: Builder, x: ir.Value, dim: int, index: ir.Value, source: Number) -> ir.Value:
    operands = scatter_operands(op, x, checked_indices(op, index), source)
    if rank_of(x):
        return op.ScatterElements(x, *operands, axis=dim)
    return op.squeeze(op.ScatterElements(op.flat(x), *operands), [0])


def _put_along(op: Builder, x: ir.Value, dim: int, index: ir.Value, values: ir.Value) -> Any:
    vector = declared(op.flat(op.cast(index, INT64)), INT64, shape_of(index) or [1])
    return core.aten_index_put(x, [*[None] * (dim % rank_of(x)), vector], values)


@translates(aten.index_copy.default)
def index_copy(op: Builder, x: ir.Value, dim: int, index: ir.Value, source: ir.Value) -> Any:
    if not rank_of(x):
        return scatter(op, x, 0, index, source)
    index = checked_indices(op, index)
    fits = op.Equal(op.Size(index), op.dimension(source, dim))
    return _put_along(
        op, x, dim, checked(op, index, [fits], f"{source.name!r} has not one slice for each index"), source
    )


@translates(aten.index_fill.int_Scalar, aten.index_fill.int_Tensor)
def index_fill(op: Builder, x: ir.Value, dim: int, index: ir.Value, value: Number) -> Any:
    """Fill slices by index. A negative index wraps, although the `index_copy` of PyTorch's decomposition refuses it."""
    filler = declared(as_type(op, value, dtype_of(x)), dtype_of(x), [])
    if not rank_of(x):
        return op.Where(op.Less(0, op.Size(op.Gather(op.flat(x), index))), filler, x)
    return _put_along(op, x, dim, index, filler)


@translates(aten.repeat_interleave.Tensor)
def repeated_positions(op: Builder, repeats: ir.Value, output_size: Integer | None = None) -> ir.Value:
    """Search the running totals of the repeats. The stock translation compares each position with each total."""
    repeats = checked(op, repeats, [op.none_negative(repeats)], f"a count in {repeats.name!r} is negative")
    ends = op.CumSum(op.cast(repeats, INT64), 0)
    total = op.Gather(op.join([0], ends), -1)
    if output_size is not None:
        total = checked(op, total, [op.Equal(total, output_size)], "`output_size` is not the sum of the repeats")
    return op.cast(segments_of_positions(op, ends, total), dtype_of(repeats))


def _checked_mask(op: Builder, mask: ir.Value, x: ir.Value, first_axis: int) -> ir.Value:
    """Return the mask as bools, and fail the run unless it is as long as the axes of `x` that it covers."""
    axes = [axis for axis, length in enumerate(shape_of(mask)) if not isinstance(length, int)]
    agree = [op.Equal(op.dimension(mask, axis), op.dimension(x, first_axis + axis)) for axis in axes]
    return op.cast(checked(op, mask, agree, f"the mask {mask.name!r} doesn't have the shape of {x.name!r}"), BOOL)


def _as_positions(op: Builder, x: ir.Value, indices: Indices) -> list[ir.Value | None]:
    """Return int64 indices, or None, for each axis. A mask becomes the coordinates of its true elements."""
    positions: list[ir.Value | None] = []
    for index in indices:
        if index is None:
            positions.append(None)
        elif index.dtype in _MASK_TYPES:
            found = op.NonZero(_checked_mask(op, index, x, len(positions)))
            rows = [op.flat(found)] if rank_of(index) == 1 else [op.Gather(found, i) for i in range(rank_of(index))]
            positions += [declared(row, INT64, [None]) for row in rows]
        else:
            positions.append(declared(op.cast(index, INT64), INT64, shape_of(index)))
    return positions


@translates(aten.index.Tensor, aten._unsafe_index.Tensor)
def index(op: Builder, x: ir.Value, indices: Indices) -> Any:
    positions = _as_positions(op, x, indices)
    match [(axis, each) for axis, each in enumerate(positions) if each is not None]:
        case [(axis, only)]:
            return op.Gather(x, only, axis=axis)
    return core.aten_index(x, positions)


@translates(aten.index_put.default, aten._unsafe_index_put.default)
def index_put(op: Builder, x: ir.Value, indices: Indices, values: ir.Value, accumulate: bool = False) -> Any:
    values = declared(op.cast(values, dtype_of(x)), dtype_of(x), shape_of(values))
    match indices:
        case [ir.Value() as mask] if mask.dtype in _MASK_TYPES and not rank_of(values) and not accumulate:
            return op.Where(op.unsqueeze(_checked_mask(op, mask, x, 0), range(rank_of(mask), rank_of(x))), values, x)
    return core.aten_index_put(x, _as_positions(op, x, indices), values, accumulate)


@translates(aten.masked_select.default)
def masked_select(op: Builder, x: ir.Value, mask: ir.Value) -> ir.Value:
    if rank_of(x) == 1 and shape_of(x) == shape_of(mask):
        return op.Compress(x, _checked_mask(op, mask, x, 0), axis=0)
    x, mask = op.Expand(x, op.Shape(mask)), op.Expand(mask, op.Shape(x))
    return op.Compress(op.flat(x), op.flat(mask), axis=0)


@translates(aten.nonzero.default)
def nonzero(op: Builder, x: ir.Value) -> ir.Value:
    flags = op.cast(x, BOOL)
    found = op.Transpose(op.NonZero(flags if rank_of(x) else op.flat(flags)), perm=[1, 0])
    return found if rank_of(x) else op.slice(found, 0, 0, axis=1)


@translates(aten.nonzero_static.default)
def nonzero_static(op: Builder, x: ir.Value, size: Integer, fill_value: int = -1) -> ir.Value:
    filler = op.filled(vector_of(op, [size, rank_of(x)]), fill_value)
    return op.slice_axes(op.join(nonzero(op, x), filler), [0], vector_of(op, [size]), [0])


def _with_checked_target(stock: Callable[..., Any]) -> Callable[..., Any]:
    def with_check(
        op: Builder,
        scores: ir.Value,
        target: ir.Value,
        weight: ir.Value | None = None,
        reduction: int = 1,
        ignore_index: Integer = -100,
        label_smoothing: float = 0,
    ) -> Any:
        if label_smoothing or not dtype_of(target).is_integer():
            raise NotImplementedError("ONNX's losses take neither label smoothing nor probabilities as targets")
        is_valid = op.all_of(op.Or(op.at_most(0, target), op.Equal(target, ignore_index)))
        target = checked(op, target, [is_valid], f"a class in {target.name!r} is negative")
        if rank_of(target):
            fits = op.Equal(op.dimension(target, 0), op.dimension(scores, 0))
            target = checked(op, target, [fits], f"{target.name!r} has not one class for each row")
        return stock(scores, target, weight, reduction, ignore_index)

    return with_check


translates(aten.nll_loss.default)(_with_checked_target(nn.aten_nll_loss))
translates(aten.nll_loss_forward.default)(_with_checked_target(nn.aten_nll_loss_forward))
translates(aten.cross_entropy_loss.default)(_with_checked_target(nn.aten_cross_entropy_loss))
