"""The scatters that combine their updates. `index_put` leaves that to the rule for ScatterND."""

import onnx_ir as ir
import torch

from onnx_ops.graph.analysis.expansions import is_filled_with, vector_along
from onnx_ops.graph.building.arithmetic import floored_quotient
from onnx_ops.graph.building.builder import INT64, WIDE_TYPES, Builder
from onnx_ops.graph.building.segments import along_first_axis, in_corner, pool, scatter_rows, shape_of_target
from onnx_ops.torch.translations.operands import Number, as_type, checked_indices, declared, dtype_of, rank_of, shape_of
from onnx_ops.torch.translations.registry import translates

aten = torch.ops.aten

_REDUCTIONS = {"sum": "sum", "prod": "prod", "mean": "mean", "amax": "max", "amin": "min"}
_EXACT_IN_SCATTER = {"sum": "add", "prod": "mul"}
_OLDER_NAMES = {"add": "sum", "multiply": "prod"}


def _over_sizes(op: Builder, sums: ir.Value, sizes: ir.Value, dtype: ir.DataType) -> ir.Value:
    """Divide as PyTorch's mean does, which counts in the tensor's own type, and takes 1 for a count of 0."""
    counts = op.cast(sizes, dtype)
    counts = op.Add(counts, op.Cast(op.Equal(counts, 0), to=dtype))
    return op.Div(sums, counts) if dtype.is_floating_point() else floored_quotient(op, sums, counts)


def _reduce_rows(
    op: Builder, x: ir.Value, ids: ir.Value, rows: ir.Value, rank: int, reduce: str, include_self: bool
) -> ir.Value:
    """Reduce each of the rows into the row of `x` that its id names."""
    reduction, dtype, shape = _REDUCTIONS[reduce], op.type_of(x), shape_of_target(op, x)
    assert dtype is not None
    if include_self and reduction != "mean":
        return scatter_rows(op, x, ids, rows, reduction, "error")
    count, later_axes = op.slice(shape, 0, 1), range(1, rank)
    if include_self:
        sums, sizes = pool(op, rows, ids, count, initial=x, with_sizes=True)
        return _over_sizes(op, sums, op.unsqueeze(op.Add(sizes, 1), later_axes), dtype)
    is_floored = reduction == "mean" and not dtype.is_floating_point()
    y, sizes = pool(op, rows, ids, count, "sum" if is_floored else reduction, with_sizes=True)
    sizes = op.unsqueeze(sizes, later_axes)
    y = _over_sizes(op, y, sizes, dtype) if is_floored else y
    if rank > 1:
        y = op.checked(y, op.all_of(op.Equal(op.Shape(y), shape)), "the source's slices don't have the target's shape")
    # A row that no id names keeps its value, which the node has already given it if that is 0.
    return y if reduction != "prod" and is_filled_with(x, 0) else op.Where(op.Equal(sizes, 0), x, y)


def _reduce_slices(
    op: Builder, x: ir.Value, axis: int, ids: ir.Value, source: ir.Value, rank: int, reduce: str, include_self: bool
) -> ir.Value:
    def reduced(target: ir.Value, rows: ir.Value) -> ir.Value:
        return _reduce_rows(op, target, ids, rows, rank, reduce, include_self)

    return along_first_axis(op, [x, source], axis, rank, reduced)


@translates(aten.index_reduce.default)
def index_reduce(
    op: Builder, x: ir.Value, dim: int, index: ir.Value, source: ir.Value, reduce: str, include_self: bool = True
) -> ir.Value:
    ids = op.as_vector(index)
    if rank := rank_of(x):
        return _reduce_slices(op, x, dim % rank, ids, source, rank, reduce, include_self)
    return op.squeeze(_reduce_rows(op, op.flat(x), ids, op.flat(source), 1, reduce, include_self), [0])


@translates(aten.index_add.default)
def index_add(op: Builder, x: ir.Value, dim: int, index: ir.Value, source: ir.Value, alpha: Number = 1) -> ir.Value:
    if isinstance(alpha, ir.Value) or alpha != 1:
        source = op.Mul(source, as_type(op, alpha, dtype_of(x)))
    return index_reduce(op, x, dim, index, source, "sum")


def scatter_operands(op: Builder, x: ir.Value, index: ir.Value, source: Number) -> tuple[ir.Value, ir.Value]:
    """Return the indices with at least one axis, and an update for each. PyTorch takes a source that is larger."""
    if not rank_of(index):
        index = declared(op.flat(index), dtype_of(index), [1])
    if not isinstance(source, ir.Value) or not rank_of(source):
        updates = op.Expand(as_type(op, source, dtype_of(x)), op.Shape(index))
    elif axes := [axis for axis, length in enumerate(shape_of(index)) if length != shape_of(source)[axis]]:
        updates = op.slice_axes(source, [0] * len(axes), op.Gather(op.Shape(index), axes), axes)
    else:
        return index, source
    return index, declared(updates, dtype_of(x), shape_of(index))


def _flat_positions(op: Builder, x: ir.Value, axis: int, index: ir.Value) -> ir.Value:
    """Return the position in the flattened `x` that each index stands for."""
    shape, rank, wide = op.Shape(x), rank_of(x), op.cast(index, INT64)
    others = [each for each in range(rank) if each != axis]
    fits = op.all_of(op.at_most(op.Gather(op.Shape(index), others), op.Gather(shape, others)))
    is_valid = op.And(op.all_within(wide, op.Gather(shape, axis)), op.Or(fits, op.Equal(op.Size(index), 0)))
    wide = op.checked(wide, is_valid, f"an index in {index.name!r} is negative, or out of bounds")
    starts = op.constant(0)
    for each in others:
        steps = op.Mul(op.arange(op.dimension(index, each)), op.product(op.later_lengths(x, each)))
        starts = op.Add(starts, op.unsqueeze(steps, range(1, rank - each)))
    return op.flat(op.Add(wide if axis == rank - 1 else op.Mul(wide, op.product(op.later_lengths(x, axis))), starts))


@translates(aten.scatter_reduce.two)
def scatter_reduce(
    op: Builder, x: ir.Value, dim: int, index: ir.Value, source: Number, reduce: str, include_self: bool = True
) -> ir.Value:
    """Pool whole slices if the indices are one expanded vector, and single elements otherwise."""
    index, updates = scatter_operands(op, x, index, source)
    if (rank := rank_of(x)) < 2:
        return index_reduce(op, x, 0, index, updates, reduce, include_self)
    axis = dim % rank
    if (lane := vector_along(index, axis - rank)) is None:
        if axis == rank - 1 and include_self and reduce in _EXACT_IN_SCATTER and dtype_of(x) in WIDE_TYPES:
            # Within rows, the standard node takes less time than the flat positions would.
            index = checked_indices(op, index)
            return op.ScatterElements(x, index, updates, axis=axis, reduction=_EXACT_IN_SCATTER[reduce])
        positions = _flat_positions(op, x, axis, index)
        return op.reshape_like(_reduce_rows(op, op.flat(x), positions, op.flat(updates), 1, reduce, include_self), x)
    ids = op.flat(lane)
    if rank_of(lane) < rank - axis or shape_of(lane)[axis - rank] != shape_of(index)[axis]:
        ids = op.Expand(ids, op.length(index, axis))
    shorter = [each for each in range(rank) if each != axis and shape_of(index)[each] != shape_of(x)[each]]
    return in_corner(
        op, x, index, shorter, lambda part: _reduce_slices(op, part, axis, ids, updates, rank, reduce, include_self)
    )


@translates(aten.scatter_add.default)
def scatter_add(op: Builder, x: ir.Value, dim: int, index: ir.Value, source: ir.Value) -> ir.Value:
    return scatter_reduce(op, x, dim, index, source, "sum")


@translates(aten.scatter.reduce, aten.scatter.value_reduce)
def scatter_with_reduction(
    op: Builder, x: ir.Value, dim: int, index: ir.Value, source: Number, reduce: str
) -> ir.Value:
    return scatter_reduce(op, x, dim, index, source, _OLDER_NAMES[reduce])
