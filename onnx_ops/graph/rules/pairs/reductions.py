"""The rules for a reduction of all pairs: any, all, a count, a sum, a mean, an extreme, or the place of one.

`pairs` stands for any tensor that matrix.py describes, such as `x[..., None] == y` with casts and masks.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import onnx_ir as ir

from onnx_ops.graph.analysis.axes import reduced_axes
from onnx_ops.graph.analysis.expansions import is_filled_with
from onnx_ops.graph.analysis.facts import (
    COMPARISONS,
    UnprovenError,
    attribute,
    constant_of,
    fixed_integers,
    length_of,
    made_by,
    operand,
    rank_of,
)
from onnx_ops.graph.analysis.symbolic_int import ONE, SymbolicInt
from onnx_ops.graph.building.builder import BOOL, FLOAT, INT64, Builder
from onnx_ops.graph.rules.exactness import holds_exactly
from onnx_ops.graph.rules.expressions import match_expression
from onnx_ops.graph.rules.pairs.cost import check_gains
from onnx_ops.graph.rules.pairs.join import Join
from onnx_ops.graph.rules.pairs.layout import Layout, layout_of
from onnx_ops.graph.rules.pairs.matrix import SOURCES, PairMatrix, matrix_of
from onnx_ops.graph.rules.pairs.reducing import extreme, join_for, place_of_extreme, selects_extreme, summed
from onnx_ops.graph.rules.rule import MAY_ROUND, Outputs, Rule, remark_on_rounding

_TESTED = ("ReduceMax", "ReduceSum", "ReduceMin")


def _layout(matrix: PairMatrix, axes: Sequence[int], keeps_axes: bool) -> Layout:
    reduced = [matrix.labels[axis] for axis in axes]
    # An axis that is kept with length 1 is no longer the one that was reduced.
    output = [~label if label in reduced else label for label in matrix.labels if keeps_axes or label not in reduced]
    return layout_of(matrix, reduced, output)


def _looked_up(value: ir.Value) -> PairMatrix | None:
    return matrix if (matrix := matrix_of(value)) and matrix.selection.is_a_lookup else None


def _layout_of_reduction(node: ir.Node, matrix: PairMatrix) -> Layout:
    return _layout(matrix, reduced_axes(node, len(matrix.labels)), attribute(node, "keepdims", 1))


def _finished(join: Join, result: ir.Value, old_count: int = 1) -> Outputs:
    output = join.layout.as_output(join.op, result)
    check_gains(join.layout, join.op.nodes, output, old_count)
    return [output]


def _reduction_tested_by(node: ir.Node) -> tuple[ir.Node, bool] | None:
    """Return the reduction that the node tests for zero or nonzero, and whether the node is true for zero.

    A reduction of bools is its own test for nonzero.
    """
    if node.op_type in _TESTED:
        return (node, False) if node.outputs[0].dtype == BOOL else None
    if node.op_type == "Cast":
        reduction = made_by(operand(node), *_TESTED)
        return (reduction, False) if reduction and attribute(node, "to") == BOOL else None
    for side in (0, 1):
        reduction, bound = made_by(operand(node, side), *_TESTED), constant_of(operand(node, 1 - side))
        if reduction is None or bound is None or bound.shape != () or bound.dtype.kind == "O":
            continue
        # The node is a test if it answers differently for 0 than for every other result of the reduction. Its answer
        # changes only at the bound, so these few results stand for all.
        limit, compare = bound.item(), COMPARISONS[node.op_type]
        results = (0, 1, max(1, limit), math.inf) if reduction.op_type == "ReduceSum" else (0, 1)
        zero, *others = (compare(limit, each) if side else compare(each, limit) for each in results)
        if zero not in others:
            return reduction, zero
    return None


def _any_or_all(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace a reduction of flags that is only tested for zero.

        ReduceMax(Equal(x[..., None], y))             ->  IsIn(x, y), or IsInRow if each row has its own set
        ReduceSum(Cast(Equal(x[..., None], y))) == 0  ->  IsIn<invert>(x, y)
        ReduceMax(Trilu(Equal(x[:, None], x), -1))    ->  IndexOf(x, x) < arange(n)

    Any other pairs are counted. Where this rule doesn't apply, the one for the reduction itself gives the reason.
    """
    if (tested := _reduction_tested_by(node)) is None:
        return None
    reduction, asks_for_zero = tested
    try:
        if (matrix := matrix_of(operand(reduction))) is None:
            return None
        # IsIn scans a fed set for one probe faster than the old nodes do.
        if not (
            matrix.selection.is_a_lookup or (matrix.selection.has_one_probe and matrix.selection.relation == "Equal")
        ):
            return None
        if (layout := _layout_of_reduction(reduction, matrix)).later:
            return None
        on, off, dtype = layout.matrix.on, layout.matrix.off, operand(reduction).dtype
        is_inverted = on.is_number(0) and off.is_number(1)
        if not (is_inverted or (on.is_number(1) and off.is_number(0))) or dtype is None:
            return None
        if reduction.op_type == "ReduceSum" and dtype.bitwidth < 32:
            return None
        join = join_for(op, layout)
        ask = join.all if (reduction.op_type == "ReduceMin") != is_inverted else join.any
        return _finished(join, ask(invert=asks_for_zero != is_inverted), 1 + (node is not reduction))
    except UnprovenError:
        return None


def _reduce(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace a sum, a mean, a maximum or a minimum over each probe's set.

        ReduceSum(Cast(x[..., None] == y))              ->  the size of the group of `y` that IndexOf finds
        ReduceSum(Cast(x[..., None] > y))               ->  SearchSorted(Sort(y), x)
        ReduceSum(Cast(x[..., None] == y) * w)          ->  SegmentReduce(w, groups of y)[IndexOf(x, y)]
        ReduceMin(Where(x[..., None] == y, arange, n))  ->  IndexOf(x, y), with n for -1

    Any other axes are then reduced by a node like the old one.
    """
    if (matrix := _looked_up(operand(node))) is None:
        return None
    layout = _layout_of_reduction(node, matrix)
    join, rank = join_for(op, layout), len(layout.rows) + len(layout.features)
    later = [[*layout.rows, *layout.features].index(label) for label in layout.later]
    is_sum = node.op_type in ("ReduceSum", "ReduceMean")
    result = summed(join) if is_sum else extreme(join, node.op_type == "ReduceMax")
    if node.op_type == "ReduceMean":
        if (dtype := node.outputs[0].dtype) is None or not dtype.is_floating_point():
            raise UnprovenError("it takes a mean of integers")
        result = op.Div(result, op.Cast(join.length, to=dtype))
    if node.op_type != "ReduceSum" and not layout.set_length.exceeds(SymbolicInt(0)):
        # The old op has the last word, on one element or none, so that its result for an empty set stays what it was.
        result = op.slice_axes(op.unsqueeze(result, [rank]), [0], op.flat(join.length), [rank])
        later.append(rank)
    return _finished(join, op.reduce(node.op_type, result, later))


def _last_of_running_total(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace a sum as jax2onnx writes it for integers.

    Gather(CumSum(Pad(pairs)), -1)  ->  as for ReduceSum(pairs)
    """
    scan = made_by(operand(node), "CumSum")
    pad = scan and made_by(operand(scan), "Pad")
    if not scan or not pad or attribute(scan, "exclusive", 0) or attribute(scan, "reverse", 0) or any(pad.inputs[3:]):
        return None
    if len(pad.inputs) < 2 or (matrix := _looked_up(operand(pad))) is None:
        return None
    rank, pads = len(matrix.labels), fixed_integers(operand(pad, 1)) or [-1]
    axis = attribute(node, "axis", 0) % rank
    is_last = fixed_integers(operand(node, 1)) == [-1] and rank_of(operand(node, 1)) == 0
    is_of_zeros = attribute(pad, "mode", "constant") == "constant" and all(
        is_filled_with(x, 0) for x in pad.inputs[2:] if x
    )
    is_along = (
        fixed_integers(operand(scan, 1)) in ([axis], [axis - rank]) and sum(pads[axis::rank]) == sum(map(abs, pads)) > 0
    )
    if not (is_last and is_of_zeros and is_along):
        return None
    join = join_for(op, _layout(matrix, [axis], False))
    return _finished(join, summed(join), 3)


class _Tail(NamedTuple):
    """A last column that is 1, or NaN, after flags."""

    flags: ir.Value
    column: ir.Value


def _tail_of(value: ir.Value, axis: int) -> _Tail | None:
    """Match the way in which skl2onnx gives the last bin to the values that are past every edge."""
    if (joined := made_by(value, "Concat")) is None or len(joined.inputs) != 2 or not (rank := rank_of(value)):
        return None
    flags, column = operand(joined), operand(joined, 1)
    if not -rank <= axis < rank:
        return None
    if attribute(joined, "axis") % rank != axis % rank or rank_of(column) != rank or length_of(column, axis) != ONE:
        return None
    found = match_expression(column, "Add(Mul(x, zero), one)", {})
    is_one = found is not None and is_filled_with(found["zero"], 0) and is_filled_with(found["one"], 1)
    return _Tail(flags, column) if is_one or is_filled_with(column, 1) else None


def _arg_extreme(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace the place of the first or the last selected pair.

        ArgMax(Cast(x[..., None] == y))                  ->  Max(IndexOf(x, y), 0)
        ArgMax(Cast(x[..., None] < edges))               ->  SearchSorted<right>(edges, x) % len(edges)
        ArgMax(Concat(Cast(x[..., None] < edges), ones)) ->  SearchSorted<right>(edges, x)

    The last two are for edges that are known to ascend. Others are sorted, and a running minimum finds the first.
    """
    axis, is_max, is_last = (
        attribute(node, "axis", 0),
        node.op_type == "ArgMax",
        attribute(node, "select_last_index", 0),
    )
    tail = _tail_of(operand(node), axis) if is_max and not is_last else None
    if (matrix := _looked_up(tail.flags if tail else operand(node))) is None:
        return None
    if not -len(matrix.labels) <= axis < len(matrix.labels):
        return None
    matrix = matrix if selects_extreme(matrix, is_max) else matrix.negated()
    layout = _layout(matrix, [axis], attribute(node, "keepdims", 1))
    join = join_for(op, layout)
    if tail is None:
        return _finished(join, place_of_extreme(join, is_last))
    if not (layout.matrix.on.is_number(1) and layout.matrix.off.is_number(0)) or layout.set_length.terms:
        return None
    places = layout.as_output(op, join.first_or_length())
    if not is_filled_with(tail.column, 1):  # A NaN never wins, so the place is then 0.
        column = tail.column if attribute(node, "keepdims", 1) else op.squeeze(tail.column, [axis % len(matrix.labels)])
        places = op.Mod(places, op.Add(op.Cast(op.Greater(column, 0), to=INT64), join.length))
    check_gains(layout, op.nodes, places, 2)
    return [places]


def _remark(node: ir.Node) -> str:
    """Say so if a float sum is not a count that its type holds exactly."""
    dtype, matrix = node.outputs[0].dtype, matrix_of(operand(node))
    if node.op_type not in ("ReduceSum", "ReduceMean") or matrix is None or not (dtype and dtype.is_floating_point()):
        return ""
    layout = _layout_of_reduction(node, matrix)
    is_count = all(each.is_number(0) or each.is_number(1) for each in (layout.matrix.on, layout.matrix.off))
    if not is_count or layout.later or node.op_type == "ReduceMean":
        return remark_on_rounding(node)
    is_exact = dtype != FLOAT or (not layout.set_length.terms and holds_exactly(dtype, layout.set_length.constant))
    return "" if is_exact else f"a count above {2**24:,} {MAY_ROUND}"


ANY_OR_ALL = Rule("", ("Cast", *COMPARISONS, *_TESTED), _any_or_all, needs=SOURCES)
# These are tried last, since a test or a product that reads the reduction has a faster rule.
REDUCE = Rule("", (*_TESTED, "ReduceMean"), _reduce, is_last_resort=True, remark=_remark, needs=SOURCES)
RUNNING_TOTAL = Rule("", ("Gather",), _last_of_running_total, is_last_resort=True, needs=SOURCES)
ARG_EXTREME = Rule("", ("ArgMax", "ArgMin"), _arg_extreme, needs=SOURCES)
