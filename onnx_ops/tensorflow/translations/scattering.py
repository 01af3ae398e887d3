"""Scatters. Those that combine their updates become SegmentReduce."""

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError, rank_of
from onnx_ops.graph.building.builder import INT64, STRING, Builder
from onnx_ops.graph.building.segments import scatter_nd
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import translates
from onnx_ops.tensorflow.translations.validation import checked_indices

_BECOMES = "`SegmentReduce`"


def _scatter(op: Builder, marker: Marker, target: ir.Value, indices: ir.Value, updates: ir.Value, how: str) -> Outputs:
    if marker.output_type() == STRING:
        raise UnprovenError("ONNX can't combine strings")
    if rank_of(indices) == 1:  # It has one coordinate for each update.
        shape, indices = indices.shape or [None], op.column(indices)
        indices.shape = ir.Shape([*shape, 1])
    negative = "drop" if marker.attribute("bad_indices_policy") == "IGNORE" else "error"
    return [scatter_nd(op, target, indices, updates, how, negative, marker.describe("an index is out of bounds"))]


@translates("ScatterNd", opset=11, becomes=_BECOMES)
def scatter_into_zeros(op: Builder, marker: Marker) -> Outputs:
    indices, updates, shape = marker.inputs
    return _scatter(op, marker, op.zeros(op.cast(shape, INT64), marker.output_type()), indices, updates, "sum")


@translates("TensorScatterAdd", "TensorScatterSub", opset=11, becomes=_BECOMES)
def scatter_sums(op: Builder, marker: Marker) -> Outputs:
    target, indices, updates = marker.inputs
    return _scatter(op, marker, target, indices, op.Neg(updates) if "Sub" in marker.op_type else updates, "sum")


@translates("TensorScatterMax", "TensorScatterMin", opset=11, becomes=_BECOMES)
def scatter_extremes(op: Builder, marker: Marker) -> Outputs:
    """Scatter maxima or minima. A NaN among the updates is skipped, and one in the target stays."""
    (target, indices, updates), how = marker.inputs, marker.op_type[-3:].lower()
    if marker.output_type().is_floating_point():
        worst = -np.inf if how == "max" else np.inf
        given, has_nan = updates, op.IsNaN(op.ReduceSum(updates, keepdims=0))
        updates = op.choose(has_nan, lambda op: op.Where(op.IsNaN(given), worst, given), lambda op: op.Identity(given))
    return _scatter(op, marker, target, indices, updates, how)


@translates("TensorScatterUpdate", opset=11, becomes="`ScatterND`, and a check")
def scatter_updates(op: Builder, marker: Marker) -> Outputs:
    target, indices, updates = marker.inputs
    return [op.ScatterND(target, op.cast(checked_indices(op, marker, indices), INT64), updates)]
