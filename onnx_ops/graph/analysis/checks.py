"""Recognises the nodes with which `Builder.checked` fails a run."""

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import fixed_integers, made_by

FAILING_AXIS = 99


def check_behind(value: ir.Value) -> tuple[ir.Value, ir.Value] | None:
    """If the value is the output of a check, return the value that the check passes on, and its condition.

    From opset 13, a check is `Squeeze(Unsqueeze(x, Where(condition, [0], [FAILING_AXIS])), [0])`.
    """
    if (squeeze := made_by(value, "Squeeze")) and len(squeeze.inputs) == 2:
        failing = made_by(squeeze.inputs[0], "Unsqueeze")
        choice = made_by(failing.inputs[-1], "Where") if failing and failing.inputs else None
        if failing and choice and len(choice.inputs) == 3:
            axes = [fixed_integers(each) for each in (squeeze.inputs[1], *choice.inputs[1:])]
            x, condition = failing.inputs[0], choice.inputs[0]
            return (x, condition) if x and condition and axes == [[0], [0], [FAILING_AXIS]] else None
    elif (failing := made_by(value, "Reshape")) and len(failing.inputs) == 2:
        target = made_by(failing.inputs[1], "Concat")
        if target and len(target.inputs) == 2 and (x := failing.inputs[0]):
            return _reshaping_check(x, *target.inputs)
    return None


def _reshaping_check(x: ir.Value, own: ir.Value | None, extra: ir.Value | None) -> tuple[ir.Value, ir.Value] | None:
    """Match a check before opset 13: `Reshape(x, Concat(Shape(x), Tile([-2], Cast(Reshape(Not(condition))))))`."""
    shape, choice = made_by(own, "Shape"), made_by(extra, "Tile")
    if not shape or shape.attributes or shape.inputs != (x,) or not choice or len(choice.inputs) != 2:
        return None
    count = made_by(choice.inputs[1], "Cast")
    flat = made_by(count.inputs[0], "Reshape") if count and count.inputs else None
    negation = made_by(flat.inputs[0], "Not") if flat and flat.inputs else None
    condition = negation.inputs[0] if negation and negation.inputs else None
    return (x, condition) if condition and fixed_integers(choice.inputs[0]) == [-2] else None


def refused_if_negative(value: ir.Value) -> ir.Value | None:
    """If the value is the output of a check that `Builder.none_negative` holds of it, return the checked value."""
    x, condition = check_behind(value) or (None, None)
    test = made_by(condition, "Greater")
    least = made_by(test.inputs[0], "ReduceMin") if test and fixed_integers(test.inputs[-1]) == [-1] else None
    return x if least and least.inputs == (x,) and "axes" not in least.attributes else None
