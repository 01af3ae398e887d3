"""The axes that a reduction takes, and the lengths of a value as broadcasting sees them."""

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError, attribute, facts_of, fixed_integers, operand, rank_of
from onnx_ops.graph.analysis.symbolic_int import ONE, SymbolicInt


def reduced_axes(reduction: ir.Node, rank: int) -> list[int]:
    """Return the reduction's axes in ascending order, none of them negative, or raise UnprovenError."""
    has_input = len(reduction.inputs) > 1 and reduction.inputs[1] is not None
    axes = fixed_integers(reduction.inputs[1]) if has_input else attribute(reduction, "axes", [])
    if axes is None:
        raise UnprovenError("the axes of its reduction are not constant")
    if not all(-rank <= axis < rank for axis in axes):
        raise UnprovenError("an axis of its reduction is out of range")
    if not axes and not attribute(reduction, "noop_with_empty_axes", 0):
        return list(range(rank))
    return sorted({axis % rank for axis in axes})


def known_axes(reduction: ir.Node) -> list[int] | None:
    """Return `reduced_axes`, or None if they or the input's rank aren't known."""
    try:
        return None if (rank := rank_of(operand(reduction))) is None else reduced_axes(reduction, rank)
    except UnprovenError:
        return None


def padded_lengths(value: ir.Value, rank: int) -> list[SymbolicInt]:
    lengths = list(facts_of(value).lengths)
    return [ONE] * (rank - len(lengths)) + lengths
