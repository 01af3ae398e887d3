"""SegmentReduce nodes, and the scatters and bags that are made of them.

The rows are passed as they are. rules/fusion.py then takes a Gather or a product before the node into it.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate

import onnx_ir as ir

from onnx_ops.graph.analysis.expansions import filled_shape
from onnx_ops.graph.analysis.facts import rank_of
from onnx_ops.graph.building.builder import BOOL, HIGHEST, INT32, INT64, Builder
from onnx_ops.graph.building.tape import Operand

_OF_FLAGS = {"sum": "max", "prod": "min"}


def pool(
    op: Builder,
    data: ir.Value,
    ids: ir.Value,
    count: Operand,
    reduction: str = "sum",
    negative: str = "error",
    *,
    indices: ir.Value | None = None,
    weights: ir.Value | None = None,
    initial: ir.Value | None = None,
    with_sizes: bool = False,
) -> list[ir.Value]:
    """Record a SegmentReduce, and return its outputs. Bools are added by `or`, and multiplied by `and`."""
    if op.type_of(data) == BOOL:
        reduction = _OF_FLAGS.get(reduction, reduction)
        data, initial = op.Cast(data, to=ir.DataType.UINT8), initial and op.Cast(initial, to=ir.DataType.UINT8)
        y, *sizes = pool(op, data, ids, count, reduction, negative, initial=initial, with_sizes=with_sizes)
        return [op.Cast(y, to=BOOL), *sizes]
    inputs = [data, as_index(op, ids), count, indices and as_index(op, indices), weights, initial]
    while inputs[-1] is None:
        inputs.pop()
    settings = {
        "reduction": None if reduction == "sum" else reduction,
        "negative": None if negative == "error" else negative,
    }
    return op.ours("SegmentReduce", *inputs, outputs=1 + with_sizes, **settings)


def as_index(op: Builder, integers: ir.Value) -> ir.Value:
    return integers if op.type_of(integers) in (INT32, INT64) else op.Cast(integers, to=INT64)


def count_ids(op: Builder, ids: ir.Value, count: Operand, negative: str = "error") -> ir.Value:
    """Return how often each of `count` ids occurs in a vector: the sizes of segments whose rows are empty."""
    rows = op.zeros(op.join(op.Shape(ids), [0]), INT32)
    return pool(op, rows, ids, count, negative=negative, with_sizes=True)[1]


def for_each_segment(op: Builder, vector: ir.Value, pooled: ir.Value, rank: int | None) -> ir.Value:
    """Give a vector the axes with which it broadcasts against the first axis of `pooled`, which has this rank."""
    if rank is not None:
        return op.unsqueeze(vector, range(1, rank))
    return op.Reshape(vector, op.join([-1], op.filled(op.Shape(op.later_lengths(pooled, 0)), 1)))


def segments_of_positions(op: Builder, ends: ir.Value, total: ir.Value, cause: str | None = None) -> ir.Value:
    """Return the segment of each position below `total`. The run fails, quoting `cause`, unless the ends ascend."""
    [ids] = op.ours("SearchSorted", ends, op.Range(0, total, 1), side="right")
    op.nodes[-1].name = cause
    return ids


def shape_of_target(op: Builder, x: ir.Value) -> ir.Value:
    """Return Shape(x), without reading a tensor of one repeated value, which then need not be made."""
    return filled_shape(x) or op.Shape(x)


def scatter_rows(
    op: Builder, target: ir.Value, ids: ir.Value, rows: ir.Value, reduction: str, negative: str
) -> ir.Value:
    """Reduce each of the rows into the row of `target` that its id names."""
    length = target.shape[0] if target.shape else None
    count = op.constant([length]) if isinstance(length, int) else op.slice(shape_of_target(op, target), 0, 1)
    return pool(op, rows, ids, count, reduction, negative, initial=target)[0]


def along_first_axis(
    op: Builder, tensors: Sequence[ir.Value], axis: int, rank: int, build: Callable[..., ir.Value]
) -> ir.Value:
    """Call `build` on the tensors with the axis moved to the front, and move it back in the result."""
    axes = range(rank)
    moved = [axis, *(each for each in axes if each != axis)]
    return op.reordered(build(*(op.reordered(x, axes, moved) for x in tensors)), moved, axes)


def in_corner(
    op: Builder, x: ir.Value, template: ir.Value, axes: Sequence[int], build: Callable[[ir.Value], ir.Value]
) -> ir.Value:
    """Return `x` with `build` applied to the part that starts at 0, and is as long as the template along these axes."""
    if not axes:
        return build(x)
    axis, length = axes[0], op.length(template, axes[0])
    inside = in_corner(op, op.slice_axes(x, [0], length, [axis]), template, axes[1:], build)
    return op.join(inside, op.slice_axes(x, length, [HIGHEST], [axis]), axis=axis)


def strides_of(op: Builder, shape: ir.Value, rank: object = None) -> ir.Value:
    """Return the row-major strides of a shape: for each axis, the product of the later lengths."""
    if isinstance(rank, int) and rank:
        later = (op.slice(shape, axis, axis + 1) for axis in range(rank - 1, 0, -1))
        return op.join(*reversed(list(accumulate(later, op.Mul))), [1])
    axes = op.positions(shape)
    return op.reduce("ReduceProd", op.Where(op.Less(op.column(axes), axes), shape, 1), [1])


def strided_positions(op: Builder, coordinates: ir.Value, strides: ir.Value) -> ir.Value:
    """Return the flat position of each column of coordinates, unchecked."""
    return op.flat(op.MatMul(op.unsqueeze(strides, [0]), coordinates))


def as_rows(op: Builder, data: ir.Value, count: ir.Value, leading: int | ir.Value) -> ir.Value:
    """Merge the leading axes into one of `count` rows. Their number is an int or, like `count`, a vector of one."""
    if isinstance(leading, int) and leading == 1:
        return data
    start = [leading] if isinstance(leading, int) else leading
    return op.reshape(data, op.join(count, op.slice_axes(op.Shape(data), start, [HIGHEST], [0])))


def scatter_nd(
    op: Builder, target: ir.Value, indices: ir.Value, updates: ir.Value, reduction: str, negative: str, cause: str
) -> ir.Value:
    """Reduce the updates into `target`, at the coordinates along the last axis of `indices`.

    With `negative="drop"`, a coordinate past the end drops its update too. Otherwise the run fails, quoting `cause`.
    """
    rank, depth = rank_of(indices), indices.shape[-1] if indices.shape else None
    if isinstance(depth, int) and depth == 1 and negative != "drop":
        ids, rows_of_target = op.flat(indices), target
    else:
        known = depth if isinstance(depth, int) else op.length(indices, -1)
        outer = op.slice_axes(op.Shape(target), [0], [known] if isinstance(known, int) else known, [0])
        places = op.reshape(
            op.cast(indices, INT64), op.join(op.product(op.slice(op.Shape(indices), 0, -1)), op.Shape(outer))
        )
        ids = flat_positions(op, places, outer, depth, negative, cause)
        rows_of_target = as_rows(op, target, op.product(outer), known)
    leading = rank - 1 if rank else op.Sub(op.Shape(op.Shape(indices)), 1)
    result = scatter_rows(op, rows_of_target, ids, as_rows(op, updates, op.Shape(ids), leading), reduction, negative)
    return result if rows_of_target is target else op.reshape_like(result, target)


def flat_positions(op: Builder, places: ir.Value, shape: ir.Value, rank: object, negative: str, cause: str) -> ir.Value:
    """Return the row-major position in `shape` of each row of int64 coordinates, or -1 for one that is dropped.

    The work is transposed: ONNX Runtime broadcasts many times slower along a short last axis.
    """
    places, ends = op.Transpose(places, perm=[1, 0]), op.column(shape)
    places = op.wrapped(places, ends) if negative == "wrap" else places
    ids = strided_positions(op, places, strides_of(op, shape, rank))
    if negative != "drop":
        return op.checked(ids, op.all_within(places, ends), cause)
    is_outside = op.Cast(op.Or(op.Less(places, 0), op.Not(op.Less(places, ends))), to=INT32)
    return op.Where(op.Less(op.reduce("ReduceMax", is_outside, [0]), 1), ids, -1)
