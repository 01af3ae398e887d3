"""Recognises the shape barriers that `building/shape_barriers.py` makes, so that inference can see through them."""

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import fixed_integers, made_by, rank_of

OPEN_END = 2**63 - 1  # The end of the Slice in a barrier that keeps the rank.


def _is_hidden_zero(value: ir.Value | None) -> bool:
    """Whether the value is `Cast(Less(Size(...), [0]))`: a [0] that the runtime doesn't fold."""
    cast = made_by(value, "Cast")
    less = made_by(cast.inputs[0], "Less") if cast and cast.inputs else None
    if less is None or len(less.inputs) != 2 or less.inputs[1] is None or rank_of(less.inputs[1]) != 1:
        return False
    return made_by(less.inputs[0], "Size") is not None and fixed_integers(less.inputs[1]) == [0]


def barrier_behind(value: ir.Value) -> ir.Value | None:
    """If the value is the output of a shape barrier, return the barrier's input."""
    if (node := made_by(value, "Slice", "Expand", "Squeeze")) is None:
        return None
    match node.op_type, node.inputs:
        case "Slice", (x, start, end):
            return x if _is_hidden_zero(start) and fixed_integers(end) == [OPEN_END] else None
        case "Expand", (x, shape) if filling := made_by(shape, "ConstantOfShape"):
            return x if len(filling.inputs) == 1 and _is_hidden_zero(filling.inputs[0]) else None
        case "Squeeze", (wider, axes) if (first := made_by(wider, "Unsqueeze")) and len(first.inputs) == 2:
            return first.inputs[0] if _is_hidden_zero(first.inputs[1]) and fixed_integers(axes) == [0] else None
    return None
