"""Searches in sorted rows."""

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.building.builder import DOUBLE, FLOAT, Builder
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


@translates("LowerBound", becomes="`SearchSorted`")
def lower_bound(op: Builder, marker: Marker) -> Outputs:
    """Count the elements that are less than each value, as TensorFlow does. So a NaN gets 0."""
    positions = _search(op, marker, "left")
    if not marker.input_type().is_floating_point():
        return [positions]
    return [op.Mul(positions, op.Cast(op.Not(op.IsNaN(marker.input(1))), to=marker.output_type()))]


@translates("UpperBound", becomes="`SearchSorted`")
def upper_bound(op: Builder, marker: Marker) -> Outputs:
    return [_search(op, marker, "right")]
