"""Scatters. Those that combine use ScatterElements, since ONNX Runtime's ScatterND loses updates between threads."""

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError, rank_of
from onnx_ops.graph.building.builder import DOUBLE, FLOAT, HIGHEST, INT64, SCATTER_REDUCTIONS_FROM, STRING, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import translates
from onnx_ops.tensorflow.translations.sparse import flat_positions
from onnx_ops.tensorflow.translations.validation import checked_indices

_ADDING_FROM = 16


def scatter_rows(op: Builder, target: ir.Value, indices: ir.Value, rows: ir.Value, reduction: str) -> ir.Value:
    """Reduce each of `rows` into the row of the matrix `target` at its index. "max" and "min" must get no NaN."""
    op.require_opset(_ADDING_FROM if reduction in ("add", "mul") else SCATTER_REDUCTIONS_FROM)
    dtype = op.type_of(rows)
    assert dtype is not None
    working = FLOAT if dtype.is_floating_point() and dtype != DOUBLE else dtype
    # The operands are flattened, since ONNX Runtime scatters vectors in half the time.
    width = op.dimension(target, 1)
    positions = op.flat(op.Add(op.column(op.Mul(indices, width)), op.arange(width)))
    start, updates = (op.cast(op.flat(each), working) for each in (target, rows))
    return op.reshape_like(op.cast(op.ScatterElements(start, positions, updates, reduction=reduction), dtype), target)


def _scatter_nd(
    op: Builder, marker: Marker, target: ir.Value, indices: ir.Value, updates: ir.Value, how: str
) -> Outputs:
    shape = op.Shape(target)
    # A vector of indices has one coordinate for each update.
    indices = op.column(indices) if rank_of(indices) == 1 and marker.op_type == "ScatterNd" else indices
    depth = op.length(indices, -1)
    outer, width = op.slice_axes(shape, [0], depth, [0]), op.product(op.slice_axes(shape, depth, [HIGHEST], [0]))
    rows = flat_positions(op, marker, op.Flatten(op.cast(indices, INT64), axis=-1), outer)
    matrix = op.reshape(target, op.join(op.product(outer), width))
    combined = scatter_rows(op, matrix, rows, op.reshape(updates, op.join(op.Shape(rows), width)), how)
    return [op.reshape(combined, shape)]


@translates("ScatterNd", opset=_ADDING_FROM, becomes="`ScatterElements`")
def scatter_into_zeros(op: Builder, marker: Marker) -> Outputs:
    indices, updates, shape = marker.inputs
    if marker.output_type() == STRING:
        raise UnprovenError("ONNX can't add strings")
    return _scatter_nd(op, marker, op.zeros(op.cast(shape, INT64), marker.output_type()), indices, updates, "add")


@translates("TensorScatterAdd", "TensorScatterSub", opset=_ADDING_FROM, becomes="`ScatterElements`")
def scatter_sums(op: Builder, marker: Marker) -> Outputs:
    target, indices, updates = marker.inputs
    return _scatter_nd(op, marker, target, indices, op.Sub(0, updates) if "Sub" in marker.op_type else updates, "add")


@translates("TensorScatterMax", "TensorScatterMin", opset=SCATTER_REDUCTIONS_FROM, becomes="`ScatterElements`")
def scatter_extremes(op: Builder, marker: Marker) -> Outputs:
    """Scatter maxima or minima. A NaN among the updates is skipped, and one in the target stays."""
    (target, indices, updates), how = marker.inputs, marker.op_type[-3:].lower()
    if not marker.output_type().is_floating_point():
        return _scatter_nd(op, marker, target, indices, updates, how)
    numbers = op.Where(op.IsNaN(updates), -np.inf if how == "max" else np.inf, updates)
    return [op.Where(op.IsNaN(target), target, *_scatter_nd(op, marker, target, indices, numbers, how))]


@translates("TensorScatterUpdate", opset=11, becomes="`ScatterND`, and a check")
def scatter_updates(op: Builder, marker: Marker) -> Outputs:
    target, indices, updates = marker.inputs
    return [op.ScatterND(target, op.cast(checked_indices(op, marker, indices), INT64), updates)]
