"""The TensorFlow ops that are each one node of ours."""

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError, rank_of
from onnx_ops.graph.building.builder import FLOAT, SHORT_FLOATS, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.graph.rules.tensorflow_nodes import as_index_type, tensorflow_list_diff
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import translates


def _signed_zero_keys(op: Builder, x: ir.Value) -> ir.Value:
    """Return float32 keys for 16-bit floats, in which -0 differs from 0, as it does in TensorFlow for these types."""
    wide = op.Cast(op.rounded(x, op.type_of(x) or FLOAT), to=FLOAT)
    # The key for -0 must equal no other 16-bit float.
    return op.Where(op.And(op.Equal(wide, 0), op.Less(op.Reciprocal(wide), 0)), -1e-30, wide)


@translates("ListDiff", becomes="`ListDiff`")
def list_diff(op: Builder, marker: Marker) -> Outputs:
    if marker.input_type() not in SHORT_FLOATS:
        return tensorflow_list_diff(op, marker.node)
    _, positions = op.ours("ListDiff", *(_signed_zero_keys(op, each) for each in marker.inputs), outputs=2)
    return op.Gather(marker.input(), positions), as_index_type(op, marker.node, positions)


@translates("InvertPermutation", becomes="`InvertPermutation`")
def invert_permutation(op: Builder, marker: Marker) -> Outputs:
    return op.ours("InvertPermutation", marker.input())


@translates("Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2", becomes="`Unique` with `sorted=0`")
def unique(op: Builder, marker: Marker) -> Outputs:
    x, axis = marker.input(), None
    if len(marker.inputs) > 1 and rank_of(x) != 1:
        axes = marker.constant(1)
        if axes is None or axes.size > 1:
            raise UnprovenError("its axis must be one constant")
        axis = axes.item() if axes.size else None
    keys = _signed_zero_keys(op, x) if marker.input_type() in SHORT_FLOATS else x
    values, firsts, inverse, counts = op.ours("Unique", keys, outputs=4, sorted=0, axis=axis)
    values = values if keys is x else op.Gather(x, firsts, axis=axis or 0)
    return values, as_index_type(op, marker.node, inverse), as_index_type(op, marker.node, counts)
