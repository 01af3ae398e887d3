"""Recognises a tensor that holds each element's own index along an axis: an `arange`, perhaps repeated."""

import numpy as np
import onnx_ir as ir

from onnx_ops.domain import NUMERIC
from onnx_ops.graph.analysis.facts import (
    MAX_LOOKBACK,
    facts_of,
    fixed_integers,
    length_of,
    made_by,
    matching_axis,
    operand,
    rank_of,
)
from onnx_ops.graph.analysis.propagation import readable_constant
from onnx_ops.graph.analysis.symbolic_int import SymbolicInt
from onnx_ops.graph.rules.exactness import check_holds_indices


def _starts_as_positions(value: ir.Value, axis: int) -> bool:
    """Whether the value is a Range from 0 by 1, or a constant whose lanes along the axis are such ranges."""
    if steps := made_by(value, "Range"):
        return fixed_integers(operand(steps)) == [0] and fixed_integers(operand(steps, 2)) == [1]
    answers: dict[int, bool] = facts_of(value).notes.setdefault("counts_up", {})
    if axis not in answers:
        if value.dtype not in NUMERIC or (tensor := readable_constant(value)) is None:
            return False
        lanes = np.moveaxis(tensor.numpy(), axis, -1)
        answers[axis] = bool(np.all(lanes == np.arange(lanes.shape[-1])))
    return answers[axis]


def _one_step_back(value: ir.Value, axis: int, length: SymbolicInt) -> tuple[ir.Value, int | None] | None:
    """Return the input of the value's node that has the same lanes, and the axis that they lie along, if any."""
    if cast := made_by(value, "Cast"):
        return operand(cast), axis
    if (earlier := facts_of(value).reshaped_from) is not None:
        return earlier, matching_axis(value, axis, earlier)
    if expansion := made_by(value, "Expand", "Tile"):
        small = operand(expansion)
        own = axis - (rank_of(value) or 0) + (rank_of(small) or 0)
        return small, own if own >= 0 and length_of(small, own) in (length, length_of(value, axis)) else None
    return None


def counts_up(value: ir.Value, axis: int, length: SymbolicInt) -> bool:
    """Whether each lane starts 0, 1, 2 and so on, for `length` entries or to its end. The axis is not negative."""
    types = []
    for _ in range(MAX_LOOKBACK):
        if axis >= (rank_of(value) or 0):
            return False
        types.append(value.dtype)
        if (step := _one_step_back(value, axis, length)) is None:
            break
        if step[1] is None:
            return False
        value, axis = step[0], step[1]
    else:
        return False
    if not _starts_as_positions(value, axis):
        return False
    for dtype in types:
        check_holds_indices(dtype, length)
    return True
