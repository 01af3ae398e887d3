"""Finds the tensors that are empty together, also where their lengths are not known to be equal."""

import onnx_ir as ir

from onnx_ops.graph.analysis.ancestors import fold_ancestors
from onnx_ops.graph.analysis.facts import facts_of, fixed_integers, is_never_zero, made_by, rank_of, size_of
from onnx_ops.graph.analysis.symbolic_int import SymbolicInt

# The result of these is empty if and only if an input is, or else the run fails.
_FOLLOW_THEIR_FIRST_INPUT = (
    *("Conv", "ConvTranspose", "MaxPool", "AveragePool", "GlobalAveragePool", "BatchNormalization", "LRN", "Resize"),
    *("Identity", "Cast", "Transpose", "Reshape", "Squeeze", "Unsqueeze", "DepthToSpace", "SpaceToDepth"),
    *("Relu", "LeakyRelu", "Elu", "Selu", "Clip", "Sigmoid", "HardSigmoid", "Tanh", "Softplus", "Erf", "Neg"),
)
_BROADCAST = ("Add", "Sub", "Mul", "Div", "Max", "Min", "PRelu")


def _has_fixed_length(value: ir.Value | None, axis: int) -> bool:
    return is_never_zero(value.shape[axis] if value is not None and value.shape else None)


def _resized_axes(node: ir.Node) -> list[int] | None:
    """Return the axes that a Pad or a Slice changes, if they are known."""
    if node.op_type == "Slice":
        return fixed_integers(node.inputs[3]) if len(node.inputs) > 3 else None
    pads = fixed_integers(node.inputs[1]) if len(node.inputs) in (2, 3) else None
    return None if pads is None else [index % (len(pads) // 2) for index, width in enumerate(pads) if width]


def _sources(value: ir.Value) -> list[ir.Value]:
    """Return inputs of the value's node such that the value is empty if and only if one of them is, or else []."""
    if node := made_by(value, *_FOLLOW_THEIR_FIRST_INPUT):
        return [each for each in node.inputs[:1] if each]
    if node := made_by(value, *_BROADCAST):
        return [each for each in node.inputs if each]
    if (node := made_by(value, "Concat")) and all(
        _has_fixed_length(each, node.attributes["axis"].as_int()) for each in node.inputs
    ):
        return [each for each in node.inputs[:1] if each]
    if (node := made_by(value, "Pad", "Slice")) and (x := node.inputs[0]) and (axes := _resized_axes(node)):
        return [x] if all(_has_fixed_length(each, axis) for each in (x, value) for axis in axes) else []
    return []


def _lengths_from(value: ir.Value, of_sources: list[frozenset[SymbolicInt]]) -> frozenset[SymbolicInt]:
    if of_sources:
        return frozenset().union(*of_sources)
    own = [size_of(value)] if rank_of(value) is None else facts_of(value).lengths
    return frozenset(each for each in own if not each.exceeds(SymbolicInt(0)))


def deciding_lengths(value: ir.Value) -> frozenset[SymbolicInt]:
    """Return lengths such that the tensor is empty if and only if one of them is 0.

    Two tensors with the same such lengths are empty together.
    """
    return fold_ancestors(value, "deciding_lengths", _sources, _lengths_from)
