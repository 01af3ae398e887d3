"""A scatter from a fill of the positions that are in a set, as when seen items are masked in a whole catalogue."""

import onnx_ir as ir

from onnx_ops.domain import DOMAIN
from onnx_ops.graph.analysis.checks import check_behind
from onnx_ops.graph.analysis.facts import attribute, facts_of, made_by, operand, origin_of, rank_of, size_of
from onnx_ops.graph.analysis.symbolic_int import ONE
from onnx_ops.graph.building.builder import DOUBLE, FLOAT, INT32, INT64, Builder
from onnx_ops.graph.rules.positions import counts_up
from onnx_ops.graph.rules.rule import Outputs, Rule

_MIN_POSITIONS, _POSITIONS_FOR_EACH_MEMBER = 1000, 8


def _are_positions(op: Builder, members: ir.Value, length: ir.Value) -> ir.Value:
    """Do `all_within` in half the nodes, which counts for a batch of one. As unsigned, a negative number is huge."""
    is_outside = op.GreaterOrEqual(*(op.Cast(each, to=ir.DataType.UINT64) for each in (members, length)))
    return op.Less(op.ReduceMax(op.Cast(is_outside, to=INT32), keepdims=0), 1)


def _scatter_any(op: Builder, x: ir.Value, members: ir.Value, filler: ir.Value, axis: int) -> ir.Value:
    """Scatter members that may be out of range, into a spare last column. The rows may need broadcasting too."""
    length, column = op.length(x, axis), op.Expand(filler, op.shape_with(x, axis, [1]))
    is_inside = op.And(op.Greater(members, -1), op.Less(members, length))
    places = op.Add(length, op.Mul(op.Sub(members, length), op.Cast(is_inside, to=INT64)))
    places = op.Expand(places, op.Shape(column))
    wider = op.Expand(op.join(x, column, axis=axis), op.shape_with(places, axis, [1]))
    filled = op.ScatterElements(wider, places, op.Expand(filler, op.Shape(places)), axis=axis)
    return op.slice(filled, 0, -1, axis)


def _fill(op: Builder, node: ir.Node) -> Outputs | None:
    """Write the filler at each member, instead of looking each position up.

        Where(IsInRow(arange(n), seen), filler, x)  ->  ScatterElements(x, seen, filler)

    IsIn may stand for IsInRow, and `invert` swaps the choices. An If takes a slower way if a member is no position.

    It applies to a scalar filler, if the positions run along the last axis of `x`. They must not be known to be fewer
    than 1,000, or than 8 for each member. It needs opset 15.
    """
    mask = operand(node)
    if (test := made_by(origin_of(mask), "IsIn", "IsInRow", domain=DOMAIN)) is None or check_behind(mask):
        return None
    filler, x = (operand(node, each) for each in ((2, 1) if attribute(test, "invert", 0) else (1, 2)))
    positions, members, rank = operand(test), operand(test, 1), rank_of(x) or 0
    own, of_mask, of_test = (list(facts_of(each).lengths) for each in (x, mask, test.outputs[0]))
    if not 0 < len(of_mask) <= rank or rank_of(filler) != 0 or x.dtype not in (FLOAT, DOUBLE, INT32, INT64):
        return None
    is_by_row, length = test.op_type == "IsInRow", own[-1]
    is_aligned = (
        of_mask == of_test and rank_of(members) == rank
        if is_by_row
        else of_mask == [*[ONE] * (len(of_mask) - 1), length]
    )
    is_one_lane = facts_of(positions).lengths[-1:] == [length] and size_of(positions) == length
    if not is_aligned or not is_one_lane or members.dtype not in (INT32, INT64) or not op.has("Shape", "start"):
        return None
    count = facts_of(members).lengths[-1] if is_by_row else size_of(members)
    least = max(_MIN_POSITIONS, 0 if count.terms else _POSITIONS_FOR_EACH_MEMBER * count.constant)
    if length.is_fixed_below(least) or not counts_up(positions, (rank_of(positions) or 0) - 1, length):
        return None
    axis, members = rank - 1, op.cast(members, INT64)
    if not is_by_row:
        members = op.Expand(op.flat(members), op.shape_with(x, axis, [1]))
    is_plain = _are_positions(op, members, op.dimension(x, axis) if length.terms else op.constant(length.constant))
    for each in range(axis) if is_by_row else ():
        is_plain = op.And(
            is_plain, op.Equal(op.Shape(members, start=each, end=each + 1), op.Shape(x, start=each, end=each + 1))
        )
    filled = op.choose(
        is_plain,
        lambda op: op.ScatterElements(x, members, op.Expand(filler, op.Shape(members)), axis=axis),
        lambda op: _scatter_any(op, x, members, filler, axis),
    )
    return [filled]


FILL = Rule("ScatterElements", ("Where",), _fill)
