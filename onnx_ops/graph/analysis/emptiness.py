"""Finds the tensors that are empty together, also where their lengths are not known to be equal."""

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import facts_of, fixed_integers, is_never_zero, made_by, rank_of, size_of
from onnx_ops.graph.analysis.symbolic_int import SymbolicInt

_NOTE = "deciding_lengths"

# The result of these is empty just if an input is, or else the run fails.
_FOLLOW_THEIR_FIRST_INPUT = (
    *("Conv", "ConvTranspose", "MaxPool", "AveragePool", "GlobalAveragePool", "BatchNormalization", "LRN", "Resize"),
    *("Identity", "Cast", "Transpose", "Reshape", "Squeeze", "Unsqueeze", "DepthToSpace", "SpaceToDepth"),
    *("Relu", "LeakyRelu", "Elu", "Selu", "Clip", "Sigmoid", "HardSigmoid", "Tanh", "Softplus", "Erf", "Neg"),
)
_BROADCAST = ("Add", "Sub", "Mul", "Div", "Max", "Min", "PRelu")


def _has_fixed_length(value: ir.Value | None, axis: int) -> bool:
    return is_never_zero(value.shape[axis] if value is not None and value.shape else None)


def _resized_axes(node: ir.Node) -> list[int] | None:
    """The axes that a Pad or a Slice changes, if they are known."""
    if node.op_type == "Slice":
        return fixed_integers(node.inputs[3]) if len(node.inputs) > 3 else None
    pads = fixed_integers(node.inputs[1]) if len(node.inputs) in (2, 3) else None
    return None if pads is None else [place % (len(pads) // 2) for place, width in enumerate(pads) if width]


def _sources(value: ir.Value) -> list[ir.Value]:
    """The inputs of its node that make it empty, if they alone do."""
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


def deciding_lengths(value: ir.Value) -> frozenset[SymbolicInt]:
    """The lengths of which one is 0 just if the tensor is empty. Two tensors with the same ones are empty together."""
    waiting = [value]  # A network may be deeper than Python's stack.
    while waiting:
        last = waiting[-1]
        sources = [] if _NOTE in facts_of(last).notes else _sources(last)
        if unvisited := [each for each in sources if _NOTE not in facts_of(each).notes]:
            waiting += unvisited
            continue
        if sources:
            found = [length for each in sources for length in facts_of(each).notes[_NOTE]]
        else:
            found = [size_of(last)] if rank_of(last) is None else list(facts_of(last).lengths)
        facts_of(waiting.pop()).notes.setdefault(
            _NOTE, frozenset(each for each in found if not each.exceeds(SymbolicInt(0)))
        )
    lengths: frozenset[SymbolicInt] = facts_of(value).notes[_NOTE]
    return lengths
