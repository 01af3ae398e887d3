"""Arithmetic and reductions of sparse tensors. An entry that is absent takes no part, unless the op says so."""

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError, rank_of
from onnx_ops.graph.building.builder import INT64, Builder
from onnx_ops.graph.building.segments import pool, scatter_nd, strided_positions, strides_of
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.coordinates import (
    OUT_OF_BOUNDS,
    Sparse,
    by_axis,
    checked_bounds,
    checked_order,
    distinct_indices,
    in_order,
    sparse_input,
    sparse_rank,
)
from onnx_ops.tensorflow.translations.registry import translates

_GROUPS = "`Unique` and `SegmentReduce`"
_SHAPES_DIFFER = "the shapes of its inputs differ"


def _broadcast_at(op: Builder, marker: Marker, dense: ir.Value, x: Sparse) -> ir.Value:
    """Return the element of the dense tensor at each index, as if it were broadcast to the sparse one's shape."""
    if rank_of(dense) == 0:
        return dense
    own = op.Shape(dense)
    lengths = op.join(op.filled(op.Sub(op.Shape(x.shape), op.Shape(own)), 1), own)
    is_broadcast = op.And(op.Equal(lengths, 1), op.Greater(x.shape, 0))
    fits = op.all_of(op.Or(is_broadcast, op.Equal(lengths, x.shape)))
    lengths = marker.checked(op, lengths, fits, "the dense tensor doesn't broadcast to the sparse one")
    strides = op.Where(is_broadcast, 0, strides_of(op, lengths))
    return op.picked(op.flat(dense), strided_positions(op, by_axis(op, x.indices), strides), 1)


@translates("SparseDenseCwiseMul", "SparseDenseCwiseDiv", "SparseDenseCwiseAdd", opset=11)
def with_dense_elements(op: Builder, marker: Marker) -> Outputs:
    x, op_type = sparse_input(op, marker), marker.op_type.removeprefix("SparseDenseCwise")
    others = _broadcast_at(op, marker, marker.input(3), x)
    if op_type == "Div":
        others = op.Expand(others, op.Shape(x.values))
        others = marker.checked(op, others, op.all_of(op.differs(others, 0)), "it divides by zero")
    return op.node(op_type, checked_bounds(op, marker, x.values, x), others)


@translates("SparseTensorDenseAdd", opset=11, becomes="`SegmentReduce`")
def add_to_dense(op: Builder, marker: Marker) -> Outputs:
    x, dense = sparse_input(op, marker), marker.input(3)
    dense = marker.checked(op, dense, op.all_of(op.Equal(op.cast(x.shape, INT64), op.Shape(dense))), _SHAPES_DIFFER)
    x.indices.shape = marker.input().shape
    return [scatter_nd(op, dense, x.indices, x.values, "sum", "error", marker.describe(OUT_OF_BOUNDS))]


def _union(op: Builder, marker: Marker) -> tuple[ir.Value, list[ir.Value], list[ir.Value]]:
    """Return the indices that either of two tensors has, each tensor's values there, and its numbers of entries."""
    a, b = sparse_input(op, marker), sparse_input(op, marker, 3)
    indices, positions = distinct_indices(op, op.join(a.indices, b.indices))
    indices = marker.checked(op, indices, op.all_of(op.Equal(a.shape, b.shape)), _SHAPES_DIFFER)
    middle, count = op.Shape(a.values), op.length(indices, 0)
    halves = op.slice_axes(positions, [0], middle, [0]), op.slice_axes(positions, middle, op.Shape(positions), [0])
    pooled = [
        pool(op, x.values, checked_order(op, marker, half), count, "max", with_sizes=True)
        for x, half in zip((a, b), halves, strict=True)
    ]
    return indices, [values for values, _ in pooled], [sizes for _, sizes in pooled]


@translates("SparseAdd", opset=11, becomes=_GROUPS)
def add(op: Builder, marker: Marker) -> Outputs:
    """Add two tensors. Where both have an entry, the sum is kept only if its magnitude reaches the threshold."""
    indices, values, sizes = _union(op, marker)
    sums = op.Add(*values)
    is_kept = op.Or(op.Equal(op.Mul(*sizes), 0), op.at_most(marker.input(6), op.Abs(sums)))
    return op.Compress(indices, is_kept, axis=0), op.Compress(sums, is_kept, axis=0), marker.input(2)


@translates("SparseSparseMaximum", "SparseSparseMinimum", opset=11, becomes=_GROUPS)
def extreme(op: Builder, marker: Marker) -> Outputs:
    indices, values, _ = _union(op, marker)
    return indices, (op.maximum if marker.op_type.endswith("Maximum") else op.minimum)(*values)


@translates("SparseSoftmax", opset=11, becomes=_GROUPS)
def softmax(op: Builder, marker: Marker) -> Outputs:
    """Normalise each row of the last axis. As in TensorFlow, the results are in the order of the sorted indices."""
    indices, values = in_order(op, *sparse_input(op, marker)[:2])
    rows, groups = distinct_indices(op, op.slice(indices, 0, -1, axis=1))

    def of_its_row(x: ir.Value, reduction: str) -> ir.Value:
        return op.picked(pool(op, x, groups, op.length(rows, 0), reduction)[0], groups, 1)

    powers = op.Exp(op.Sub(values, of_its_row(values, "max")))
    return [op.Div(powers, of_its_row(powers, "sum"))]


def _reduction_of(marker: Marker) -> tuple[str, list[int], list[int]]:
    """Return how a node reduces, the axes that it leaves alone, and those that its result has."""
    rank, axes = sparse_rank(marker), marker.integers(3, "axes")
    if not all(-rank <= axis < rank for axis in axes):
        raise UnprovenError(f"its axes {axes} are not all within its rank of {rank}")
    kept = [axis for axis in range(rank) if axis not in axes and axis - rank not in axes]
    return (
        "sum" if "Sum" in marker.op_type else "max",
        kept,
        list(range(rank)) if marker.attribute("keep_dims") else kept,
    )


def _reduced_shape(op: Builder, shape: ir.Value, kept: list[int], shown: list[int]) -> ir.Value:
    return op.Gather(op.join(shape, [1]), np.array([axis if axis in kept else -1 for axis in shown], np.int64))


@translates("SparseReduceSum", "SparseReduceMax", opset=11, becomes="`SegmentReduce`")
def reduce_to_dense(op: Builder, marker: Marker) -> Outputs:
    (reduction, kept, shown), (indices, values, shape) = _reduction_of(marker), marker.inputs[:3]
    lengths = _reduced_shape(op, shape, kept, kept)
    if len(kept) > 1:
        ids = strided_positions(op, op.Gather(by_axis(op, indices), kept), strides_of(op, lengths, len(kept)))
    else:
        ids = op.Gather(by_axis(op, indices), kept[0]) if kept else op.zeros(op.length(indices, 0), INT64)
    [pooled] = pool(op, values, ids, lengths if len(kept) == 1 else op.product(lengths), reduction)
    op.nodes[-1].name = marker.describe(OUT_OF_BOUNDS)
    return [pooled if len(kept) == len(shown) == 1 else op.reshape(pooled, _reduced_shape(op, shape, kept, shown))]


@translates("SparseReduceSumSparse", "SparseReduceMaxSparse", opset=11, becomes=_GROUPS)
def reduce_to_sparse(op: Builder, marker: Marker) -> Outputs:
    (reduction, kept, shown), (indices, values, shape) = _reduction_of(marker), marker.inputs[:3]
    # Without any axis, the entries are grouped by a column of zeros.
    picked = op.Gather(by_axis(op, indices), shown or [0])
    masked = picked if kept and kept == shown else op.Mul(picked, [[int(axis in kept)] for axis in shown or [0]])
    distinct, groups = distinct_indices(op, by_axis(op, masked))
    [pooled] = pool(op, values, groups, op.length(distinct, 0), reduction)
    return distinct if shown else op.slice(distinct, 0, 0, axis=1), pooled, _reduced_shape(op, shape, kept, shown)
