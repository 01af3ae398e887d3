"""Ops that move elements, where the stock translation trips over a length of 0 or 1, or takes what PyTorch refuses."""

from collections.abc import Sequence
from typing import Any

import onnx_ir as ir
import torch
from onnxscript.function_libs.torch_lib.ops import core

from onnx_ops.graph.building.builder import HIGHEST, INT64, Builder
from onnx_ops.torch.translations.operands import Integer, as_type, checked, dtype_of, rank_of, shape_of, vector_of
from onnx_ops.torch.translations.registry import translates

aten = torch.ops.aten


@translates(aten.reshape.default, aten._unsafe_view.default)
def reshape(op: Builder, x: ir.Value, shape: Sequence[Integer]) -> ir.Value:
    return op.reshape(x, vector_of(op, shape))


@translates(aten.squeeze.dim, aten.squeeze.dims)
def squeeze(op: Builder, x: ir.Value, dim: int | Sequence[int]) -> ir.Value:
    """Remove those of the axes that have length 1; ONNX would fail on the others. The rank may then vary by run."""
    if not (shape := shape_of(x)):
        return x
    axes = {each % len(shape) for each in ([dim] if isinstance(dim, int) else dim)}
    if all(isinstance(shape[axis], int) for axis in axes):
        return op.squeeze(x, sorted(axis for axis in axes if shape[axis] == 1))
    # An empty list of axes would mean all, so a spare one is always among them.
    longer, candidates = op.unsqueeze(x, [len(shape)]), [*sorted(axes), len(shape)]
    return op.Squeeze(longer, op.Compress(candidates, op.Equal(op.Gather(op.Shape(longer), candidates), 1), axis=0))


@translates(aten.split_with_sizes.default)
def split_with_sizes(op: Builder, x: ir.Value, sizes: Sequence[Integer], dim: int = 0) -> list[ir.Value]:
    return op.node("Split", x, vector_of(op, sizes), axis=dim, outputs=len(sizes))


@translates(aten.split.Tensor, aten.unsafe_split.Tensor)
def split(op: Builder, x: ir.Value, size: Integer, dim: int = 0) -> ir.Value | list[ir.Value]:
    """Split into chunks of `size`, from explicit lengths.

    An empty axis gives one chunk. onnxscript's optimiser would also fail on a scalar size that is not fixed.
    """
    if isinstance(size, int) and isinstance(length := shape_of(x)[dim], int):
        return split_with_sizes(op, x, [min(size, length - each) for each in range(0, length or 1, size or 1)], dim)
    whole = op.dimension(x, dim)
    starts = op.Range(0, op.Max(whole, 1), op.Max(as_type(op, size, INT64), 1))
    return op.SplitToSequence(x, op.Min(op.Sub(whole, starts), size), axis=dim)


@translates(aten.narrow.default)
def narrow(op: Builder, x: ir.Value, dim: int, start: Integer, length: Integer) -> ir.Value:
    whole, given = op.dimension(x, dim), as_type(op, start, INT64)
    first = op.Add(given, op.Mul(whole, op.Cast(op.Less(given, 0), to=INT64)))
    end = op.Add(first, length)
    fits = [op.at_most(0, first), op.at_most(first, end), op.at_most(end, whole)]
    x = checked(op, x, fits, f"{x.name!r} is too short for the part that `narrow` takes")
    return op.slice_axes(x, op.flat(first), op.flat(end), [dim])


@translates(aten.unfold.default)
def unfold(op: Builder, x: ir.Value, dim: int, size: int, step: int) -> Any:
    fits = [op.at_most(size, op.dimension(x, dim))] if rank_of(x) else []
    return core.aten_unfold(checked(op, x, fits, f"{x.name!r} is shorter than a window of `unfold`"), dim, size, step)


@translates(aten.diagonal.default, aten.diagonal_copy.default)
def diagonal(op: Builder, x: ir.Value, offset: int = 0, dim1: int = 0, dim2: int = 1) -> ir.Value:
    """Gather the diagonal. The stock translation multiplies by a mask, which spreads any NaN or infinity."""
    rank = rank_of(x)
    pair = [dim1 % rank, dim2 % rank]
    order = [axis for axis in range(rank) if axis not in pair] + pair
    last = [rank - 2, rank - 1]
    matrices = op.slice_axes(
        op.reordered(x, range(rank), order), [max(-offset, 0), max(offset, 0)], [HIGHEST] * 2, last
    )
    rows, columns = (op.length(matrices, axis) for axis in last)
    flat = op.reshape(matrices, op.join(op.slice(op.Shape(matrices), 0, -2), op.Mul(rows, columns)))
    positions = op.Mul(op.arange(op.squeeze(op.Min(rows, columns), [0])), op.Add(columns, 1))
    return op.Gather(flat, positions, axis=rank - 2)


@translates(aten.repeat_interleave.self_int)
def repeat_each(
    op: Builder, x: ir.Value, repeats: Integer, dim: int | None = None, output_size: Integer | None = None
) -> ir.Value:
    rank, axis = (1, 0) if dim is None or not rank_of(x) else (rank_of(x), dim % rank_of(x))
    x = op.flat(x) if rank == 1 else x
    counts = vector_of(op, [repeats if each == axis + 1 else 1 for each in range(rank + 1)])
    shape = op.shape_with(x, axis, op.Mul(op.length(x, axis), repeats))
    return op.reshape(op.Tile(op.unsqueeze(x, [axis + 1]), counts), shape)


def _roll_axis(op: Builder, x: ir.Value, shift: Integer, axis: int) -> ir.Value:
    cut = op.Mod(op.Neg(as_type(op, shift, INT64)), op.Max(op.length(x, axis), 1))
    return op.join(op.slice_axes(x, cut, [HIGHEST], [axis]), op.slice_axes(x, [0], cut, [axis]), axis=axis)


@translates(aten.roll.default)
def roll(op: Builder, x: ir.Value, shifts: Sequence[Integer], dims: Sequence[int] = ()) -> ir.Value:
    if not (rank := rank_of(x)):
        return x
    if not dims:
        return op.reshape_like(_roll_axis(op, op.flat(x), shifts[0], 0), x)
    for shift, dim in zip(shifts, dims, strict=True):
        x = _roll_axis(op, x, shift, dim % rank)
    return x


@translates(aten.slice_scatter.default)
def slice_scatter(
    op: Builder,
    x: ir.Value,
    source: ir.Value,
    dim: int = 0,
    start: Integer | None = None,
    end: Integer | None = None,
    step: Integer = 1,
) -> Any:
    """Join the source with what lies around it. The stock translation transposes the tensor twice, and scatters."""
    if step != 1:
        return core.aten_slice_scatter(x, source, dim, start, end, step)
    before = op.slice_axes(x, [0], vector_of(op, [start or 0]), [dim])
    after = op.slice_axes(x, op.Add(op.length(before, dim), op.length(source, dim)), [HIGHEST], [dim])
    return op.join(before, op.cast(source, dtype_of(x)), after, axis=dim)
