"""Segment reductions, which also serve `embedding_lookup_sparse` and the reductions over a ragged axis."""

import ml_dtypes
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import rank_of
from onnx_ops.graph.building.builder import HIGHEST, INT64, Builder
from onnx_ops.graph.building.segments import as_index, for_each_segment, pool
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.gathering import rows_and_ids
from onnx_ops.tensorflow.translations.registry import translates

_KINDS = ("Sum", "Prod", "Max", "Min")
_BECOMES = "`SegmentReduce`"


def _start_of(op: Builder, kind: str, data: ir.Value, count: ir.Value, dtype: ir.DataType) -> ir.Value | None:
    """Return what a maximum or a minimum with a given number of segments starts from: the finite end of its type."""
    if kind not in ("Max", "Min"):
        return None
    ends = (ml_dtypes.iinfo if dtype.is_integer() else ml_dtypes.finfo)(dtype.numpy())
    return op.filled(
        op.shape_with(data, 0, count),
        (int if dtype.is_integer() else float)(ends.min if kind == "Max" else ends.max),
        dtype,
    )


def _count_of_sorted(op: Builder, marker: Marker, ids: ir.Value, given: ir.Value | None) -> ir.Value:
    """Return the number of segments, and fail the run unless the ids ascend. A search checks that in one pass."""
    last = op.slice(op.join([-1], op.slice(ids, -1, HIGHEST)), -1, HIGHEST)
    [length] = op.ours("SearchSorted", ids, last, side="right")
    op.nodes[-1].name = marker.describe("the segment ids must ascend")
    count = op.Add(op.cast(last, INT64), 1) if given is None else op.flat(op.cast(given, INT64))
    return op.Add(count, op.Sub(length, op.Shape(ids)))


def _reduce(
    op: Builder, marker: Marker, kind: str, ids: ir.Value, count: ir.Value, indices: ir.Value | None = None
) -> Outputs:
    data, dtype = marker.input(), marker.output_type()
    if kind in _KINDS or (kind == "Mean" and dtype.is_floating_point()):
        return pool(op, data, ids, count, kind.lower(), indices=indices)
    sums, sizes = pool(op, data, ids, count, indices=indices, with_sizes=True)
    divisors = for_each_segment(op, op.cast(op.maximum(sizes, 1), dtype), sums, rank_of(data))
    return [op.Div(sums, divisors if kind == "Mean" else op.Sqrt(divisors))]


@translates(*(f"Segment{kind}" for kind in (*_KINDS, "Mean")), opset=11, becomes=_BECOMES)
def sorted_segments(op: Builder, marker: Marker) -> Outputs:
    ids = as_index(op, marker.input(1))
    return _reduce(op, marker, marker.op_type.removeprefix("Segment"), ids, _count_of_sorted(op, marker, ids, None))


@translates(
    *(f"SparseSegment{kind}{form}" for kind in ("Sum", "Mean", "SqrtN") for form in ("", "WithNumSegments")),
    opset=11,
    becomes=_BECOMES,
)
def sparse_segments(op: Builder, marker: Marker) -> Outputs:
    _, indices, ids, *given = marker.inputs
    kind = marker.op_type.removeprefix("SparseSegment").removesuffix("WithNumSegments")
    return _reduce(op, marker, kind, ids, _count_of_sorted(op, marker, ids, next(iter(given), None)), indices)


@translates(*(f"UnsortedSegment{kind}" for kind in _KINDS), opset=11, becomes=_BECOMES)
def unsorted_segments(op: Builder, marker: Marker) -> Outputs:
    kind, count = marker.op_type.removeprefix("UnsortedSegment"), op.flat(op.cast(marker.input(2), INT64))
    rows, ids = rows_and_ids(op, marker, marker.input(0), marker.input(1))
    return pool(
        op, rows, ids, count, kind.lower(), "drop", initial=_start_of(op, kind, rows, count, marker.output_type())
    )


@translates("SparseTensorDenseMatMul", opset=11, becomes=_BECOMES)
def sparse_times_dense(op: Builder, marker: Marker) -> Outputs:
    """Sum rows of the dense matrix, which the sparse one's columns pick and its values weigh."""
    places, values, shape, dense = marker.inputs
    outer, inner = (1, 0) if marker.attribute("adjoint_a") else (0, 1)
    dense = op.Transpose(dense, perm=[1, 0]) if marker.attribute("adjoint_b") else dense
    fits = op.Equal(op.Gather(shape, inner), op.dimension(dense, 0))
    count = marker.checked(op, op.slice(shape, outer, outer + 1), fits, "the matrices' inner lengths differ")
    rows, columns = (op.flat(op.slice(places, axis, axis + 1, axis=1)) for axis in (outer, inner))
    return pool(op, dense, rows, count, indices=columns, weights=values)
