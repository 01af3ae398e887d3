"""Rules for a fill of the positions that are in a set, as when seen items are masked in a whole catalogue."""

from dataclasses import dataclass

import onnx_ir as ir

from onnx_ops.domain import DOMAIN
from onnx_ops.graph.analysis.checks import check_behind
from onnx_ops.graph.analysis.facts import (
    attribute,
    facts_of,
    is_minus_infinity,
    length_of,
    made_by,
    operand,
    origin_of,
    rank_of,
    size_of,
    top_k_count,
)
from onnx_ops.graph.analysis.symbolic_int import ONE, SymbolicInt
from onnx_ops.graph.building.builder import INT32, INT64, WIDE_TYPES, Builder
from onnx_ops.graph.editing.links import few_readers
from onnx_ops.graph.rules.half_precision import check_rounding_is_kept
from onnx_ops.graph.rules.positions import counts_up
from onnx_ops.graph.rules.rule import Outputs, Rule
from onnx_ops.graph.rules.sorting import is_a_sort

_MIN_POSITIONS, _POSITIONS_FOR_EACH_MEMBER = 1000, 8


@dataclass(frozen=True)
class _Fill:
    """`x`, with `filler` at each position along its last axis that is among `members`."""

    x: ir.Value
    filler: ir.Value
    members: ir.Value
    is_by_row: bool
    invert: int
    axis: int

    @property
    def length(self) -> SymbolicInt:
        return length_of(self.x, -1)

    @property
    def count(self) -> SymbolicInt:
        """The number of members for each lane."""
        return length_of(self.members, -1) if self.is_by_row else size_of(self.members)

    # Fixed numbers are constants, since the nodes that read a shape count for a batch of one.
    def lane_length(self, op: Builder) -> ir.Value:
        return op.dimension(self.x, self.axis) if self.length.terms else op.constant(self.length.constant)

    def member_count(self, op: Builder) -> ir.Value:
        if not self.count.terms:
            return op.constant(self.count.constant)
        return op.dimension(self.members, self.axis) if self.is_by_row else op.Size(self.members)

    def is_sparse(self, more: SymbolicInt | None = None) -> bool:
        """Whether a lane may be much longer than its members, and `more`, together."""
        fixed = sum(each.constant for each in (self.count, more) if each is not None and not each.terms)
        return not self.length.is_fixed_below(max(_MIN_POSITIONS, _POSITIONS_FOR_EACH_MEMBER * fixed))


def _as_fill(where: ir.Node) -> _Fill | None:
    """Match `Where(IsInRow(arange(n), members), filler, x)`, or the same with IsIn.

    `invert` swaps the choices. The filler must be a scalar, and the positions must run along the last axis of `x`.
    """
    mask = operand(where)
    if (test := made_by(origin_of(mask), "IsIn", "IsInRow", domain=DOMAIN)) is None or check_behind(mask):
        return None
    invert = attribute(test, "invert", 0)
    filler, x = (operand(where, each) for each in ((2, 1) if invert else (1, 2)))
    positions, members, rank = operand(test), operand(test, 1), rank_of(x) or 0
    own, of_mask, of_test = (list(facts_of(each).lengths) for each in (x, mask, test.outputs[0]))
    if not 0 < len(of_mask) <= rank or rank_of(filler) != 0 or x.dtype not in WIDE_TYPES:
        return None
    is_by_row, length = test.op_type == "IsInRow", own[-1]
    is_aligned = (
        of_mask == of_test and rank_of(members) == rank
        if is_by_row
        else of_mask == [*[ONE] * (len(of_mask) - 1), length]
    )
    is_one_lane = facts_of(positions).lengths[-1:] == [length] and size_of(positions) == length
    if not is_aligned or not is_one_lane or members.dtype not in (INT32, INT64):
        return None
    if not counts_up(positions, (rank_of(positions) or 0) - 1, length):
        return None
    return _Fill(x, filler, members, is_by_row, invert, rank - 1)


def _shortlist(op: Builder, node: ir.Node) -> Outputs | None:
    """Look up only the elements that can be among the best. With m members, no more than m of those drop out.

        TopK(Where(IsInRow(arange(n), seen), -inf, x), k)  ->  the same of TopK<sorted=0>(x, k + m) and its positions

    The shortlist keeps the order of `x`, so ties are broken as before. A finite filler could lift an element into the
    result from outside it. The rule applies if the TopK is sorted, takes the largest along the last axis, and is the
    fill's only reader. The positions must not be known to be fewer than 1,000, or than 8 times k + m.
    """
    filled = operand(node)
    if (where := made_by(filled, "Where")) is None or (fill := _as_fill(where)) is None or len(node.inputs) < 2:
        return None
    is_usual = attribute(node, "largest", 1) == attribute(node, "sorted", 1) == 1 and not is_a_sort(node)
    if not is_usual or attribute(node, "axis", -1) not in (-1, fill.axis) or not is_minus_infinity(fill.filler):
        return None
    if few_readers(filled) != [node] or facts_of(filled).is_model_output or not fill.is_sparse(top_k_count(node)):
        return None
    check_rounding_is_kept([fill.x], node.outputs[0])
    k, members = operand(node, 1), op.cast(fill.members, INT64)
    kept = op.minimum(op.Add(k, fill.member_count(op)), fill.lane_length(op))
    scores, positions = op.ours("TopK", fill.x, kept, outputs=2, sorted=0)
    (mask,) = op.ours("IsInRow" if fill.is_by_row else "IsIn", positions, members, invert=fill.invert)
    # The choices keep their order, since ONNX Runtime drops the sign of a zero from the first only.
    choices = (scores, fill.filler) if fill.invert else (fill.filler, scores)
    values, places = op.ours("TopK", op.Where(mask, *choices), k, outputs=2)
    # One row of `x` may have been broadcast over several of the members.
    positions = op.Expand(positions, op.Shape(mask)) if fill.is_by_row else positions
    return [values, op.GatherElements(positions, places, axis=fill.axis)]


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


def _scatter(op: Builder, node: ir.Node) -> Outputs | None:
    """Write the filler at each member, instead of looking each position up.

        Where(IsInRow(arange(n), seen), filler, x)  ->  ScatterElements(x, seen, filler)

    An If takes a slower way if a member is no position. The positions must not be known to be fewer than 1,000, or than
    8 for each member. It needs opset 15. It is tried last, since it copies `x` and a shortlist doesn't.
    """
    if (fill := _as_fill(node)) is None or not fill.is_sparse() or not op.has("Shape", "start"):
        return None
    x, filler, members, axis = fill.x, fill.filler, op.cast(fill.members, INT64), fill.axis
    if not fill.is_by_row:
        members = op.Expand(op.flat(members), op.shape_with(x, axis, [1]))
    is_plain = _are_positions(op, members, fill.lane_length(op))
    for each in range(axis) if fill.is_by_row else ():
        is_plain = op.And(
            is_plain, op.Equal(op.Shape(members, start=each, end=each + 1), op.Shape(x, start=each, end=each + 1))
        )
    filled = op.choose(
        is_plain,
        lambda op: op.ScatterElements(x, members, op.Expand(filler, op.Shape(members)), axis=axis),
        lambda op: _scatter_any(op, x, members, filler, axis),
    )
    return [filled]


SHORTLIST = Rule("TopK of a shortlist", ("TopK", f"{DOMAIN}.TopK"), _shortlist)
FILL = Rule("ScatterElements", ("Where",), _scatter, is_last_resort=True)
