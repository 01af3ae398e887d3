"""Searches in sorted rows."""

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import made_by, operand, origin_of, size_of
from onnx_ops.graph.analysis.symbolic_int import ONE
from onnx_ops.graph.building.builder import DOUBLE, FLOAT, INT32, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import translates
from onnx_ops.tensorflow.translations.validation import checked_lengths


@translates("Bucketize", becomes="`SearchSorted`")
def bucketize(op: Builder, marker: Marker) -> Outputs:
    """Search the float32 boundaries. An integer is rounded to float32 first, as in TensorFlow."""
    common = DOUBLE if marker.input_type() == DOUBLE else FLOAT
    boundaries = op.constant(np.array(marker.attribute("boundaries", ()), np.float32), common)
    x = op.cast(marker.input(), common)
    return [op.Cast(*op.ours("SearchSorted", boundaries, x, side="right"), to=marker.output_type())]


def _search(op: Builder, marker: Marker, side: str) -> ir.Value:
    [positions] = op.ours("SearchSorted", marker.input(0), marker.input(1), side=side)
    positions = checked_lengths(op, marker, positions, [(x, 0) for x in marker.inputs])
    return op.cast(positions, marker.output_type())


def _zero_for_nan(op: Builder, positions: ir.Value, x: ir.Value) -> ir.Value:
    return op.Mul(positions, op.Cast(op.Not(op.IsNaN(x)), to=op.type_of(positions)))


@translates("LowerBound", becomes="`SearchSorted`")
def lower_bound(op: Builder, marker: Marker) -> Outputs:
    """Count the elements that are less than each value, as TensorFlow does. So a NaN gets 0."""
    positions = _search(op, marker, "left")
    return [_zero_for_nan(op, positions, marker.input(1)) if marker.input_type().is_floating_point() else positions]


@translates("UpperBound", becomes="`SearchSorted`")
def upper_bound(op: Builder, marker: Marker) -> Outputs:
    return [_search(op, marker, "right")]


def _without_the_last(op: Builder, boundaries: ir.Value) -> ir.Value:
    """Drop the last boundary. TensorFlow Transform joins it, from the batch, to boundaries that are constant."""
    whole = origin_of(boundaries)
    if (unstack := made_by(whole, "Split")) and len(unstack.outputs) == 1:
        whole = origin_of(operand(unstack))
    joined = made_by(whole, "Concat")
    if joined and len(joined.inputs) == 2 and size_of(operand(joined, 1)) == ONE:
        return op.as_vector(operand(joined))
    return op.slice(boundaries, 0, -1)


@translates("BoostedTreesBucketize", opset=9, becomes="`SearchSorted`")
def quantile_buckets(op: Builder, marker: Marker) -> Outputs:
    """Count the boundaries below each value, apart from the last boundary, which may be out of order."""
    count = len(marker.node.outputs)
    return [
        _zero_for_nan(op, op.Cast(*op.ours("SearchSorted", _without_the_last(op, boundaries), x), to=INT32), x)
        for x, boundaries in zip(marker.inputs[:count], marker.inputs[count:], strict=True)
    ]
