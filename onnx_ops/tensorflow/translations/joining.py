"""Concatenating and stacking.

ONNX Runtime's Concat doesn't compare the shape of an empty input with the others. If only one of two features has an
empty batch, the result has that feature's columns filled with whatever was in memory.
"""

from functools import reduce
from typing import Any

import onnx_ir as ir

from onnx_ops.graph.analysis.emptiness import deciding_lengths
from onnx_ops.graph.analysis.facts import attribute, is_never_zero, rank_of
from onnx_ops.graph.analysis.inference import KNOWN_FORM_KEY
from onnx_ops.graph.analysis.node_types import form_of
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.rules.rule import Outputs, Rule
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.loading.graph_defs import describe
from onnx_ops.tensorflow.translations.registry import Condition, amends, translates
from onnx_ops.tensorflow.translations.validation import LENGTHS_DIFFER, have_one_length

# This doc string marks a Concat that stands for one of TensorFlow's. The others, which tf2onnx's handlers make, may
# rely on the missing comparison, so they get no check.
_STRICT = "The shapes of its inputs are yet to be checked."
_NEGATIVE_AXES_FROM = 11


def _may_differ(node: Any, least_rank: int) -> bool:
    shapes = [node.graph.get_shape(name) for name in node.input]
    return any(shape is None or (len(shape) >= least_rank and min(shape) <= 0) for shape in shapes)


def _representatives(node: ir.Node) -> list[ir.Value]:
    """Return one input from each group of inputs that are always empty together.

    The runtime compares the inputs that are not empty, so only one from each group needs a check.
    """
    return list({deciding_lengths(piece): piece for piece in node.inputs if piece}.values())


def _row_shape(value: ir.Value) -> list[int] | None:
    """Return the value's lengths after the first, if all are fixed and none is 0."""
    lengths = [length for length in list(value.shape or [])[1:] if is_never_zero(length)]
    return lengths if len(lengths) + 1 == rank_of(value) else None


def _checked_batches(op: Builder, pieces: list[ir.Value], result: ir.Value, row: list[int], cause: str) -> ir.Value:
    """Check that the result has no more rows than the shortest piece, when only the batch lengths can differ.

    Most models join their features in this way, and this check takes the fewest nodes.
    """
    fewest = op.ReduceMin(op.join(*(op.Shape(piece, end=1) for piece in pieces)))
    # The runtime would turn a Concat of the lengths into a constant with -1 in it, which fits any result.
    return op.checked_reshape(result, op.ScatterElements([0, *row], [0], fewest), cause)


def _checked(op: Builder, node: ir.Node, op_type: str, result: ir.Value, axis: int) -> ir.Value:
    """Return the result, and fail the run unless the node's inputs have one shape, apart from a Concat's axis."""
    pieces, cause = _representatives(node), describe(op_type, node.name or "", LENGTHS_DIFFER)
    row = _row_shape(node.outputs[0])
    if row and axis % (len(row) + 1) and op.has("Shape", "end") and all(_row_shape(x) is not None for x in pieces):
        return _checked_batches(op, pieces, result, row, cause) if len(pieces) > 1 else result
    free = axis if op_type == "Concat" else None
    if rank := max(rank_of(piece) or 0 for piece in pieces):
        others = (each for each in range(rank) if free not in (each, each - rank))
        agree = [found for each in others if (found := have_one_length(op, [(x, each) for x in pieces]))]
    else:
        first, *rest = (op.Shape(piece) if free is None else op.shape_with(piece, free, [1]) for piece in pieces)
        agree = [op.all_of(op.Equal(first, shape)) for shape in rest]
    return op.checked(result, reduce(op.And, agree), cause) if agree else result


@amends(
    *("Concat", "ConcatV2"),
    when=Condition("of unknown lengths", lambda node: _may_differ(node, 2)),
    becomes="tf2onnx's translation, and a check",
)
def note_strictness(node: Any) -> None:
    """Mark a Concat for a later check. It doesn't become a marker, so that tf2onnx can move a Transpose across it."""
    node.op.doc_string = _STRICT


def _check_concatenation(op: Builder, node: ir.Node) -> Outputs | None:
    if node.doc_string != _STRICT:
        return None
    node.outputs[0].meta[KNOWN_FORM_KEY] = form_of(node.outputs[0])  # The check would hide the shape from readers.
    return [_checked(op, node, "Concat", op.like(node, *node.inputs)[0], attribute(node, "axis"))]


CHECKED_CONCATENATION = Rule("a check", ("Concat",), _check_concatenation)


@translates("Pack", when=Condition("of unknown lengths", lambda node: _may_differ(node, 1)))
def stack(op: Builder, marker: Marker) -> Outputs:
    axis = marker.attribute("axis", 0)
    if axis < 0 and op.opset < _NEGATIVE_AXES_FROM:
        axis += marker.rank() + 1
    result = op.join(*(op.unsqueeze(x, [axis]) for x in marker.inputs), axis=axis)
    return [_checked(op, marker.node, marker.op_type, result, axis)]
