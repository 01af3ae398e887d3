"""IsIn and IsInRow from an all-pairs comparison, and ListDiff from a selection by IsIn."""

import onnx_ir as ir

from onnx_ops.domain import DOMAIN
from onnx_ops.graph.analysis.ancestors import fold_ancestors
from onnx_ops.graph.analysis.facts import (
    UnprovenError,
    attribute,
    constant_of,
    made_by,
    operand,
    origin_of,
    rank_of,
)
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.rules.comparisons import COMPARISONS, AllPairs, all_pairs_of, comparison_behind
from onnx_ops.graph.rules.half_precision import check_rounding_is_kept
from onnx_ops.graph.rules.rule import Outputs, Rule

_REDUCTIONS = ("ReduceMax", "ReduceSum", "ReduceMin")
_TESTS = ("Cast", *COMPARISONS, *_REDUCTIONS)


def _reduction_tested_by(node: ir.Node) -> tuple[ir.Node, bool] | None:
    """Return the reduction that the node tests for zero or nonzero, and whether the node is true for zero.

    A reduction of bools is its own test for nonzero.
    """
    if node.op_type in _REDUCTIONS:
        return (node, False) if node.outputs[0].dtype == ir.DataType.BOOL else None
    if node.op_type == "Cast":
        reduction = made_by(operand(node), *_REDUCTIONS)
        return (reduction, False) if reduction and attribute(node, "to") == ir.DataType.BOOL else None
    for side in (0, 1):
        reduction, bound = made_by(operand(node, side), *_REDUCTIONS), constant_of(operand(node, 1 - side))
        if reduction is None or bound is None or bound.shape != () or bound.dtype.kind == "S":
            continue
        # The node is a test if it answers differently for 0 than for every other result of the reduction. Its answer
        # changes only at the bound, so these few results stand for all.
        limit, compare = bound.item(), COMPARISONS[node.op_type]
        results = (0, 1, max(1, limit), float("inf")) if reduction.op_type == "ReduceSum" else (0, 1)
        zero, *others = (compare(limit, each) if side else compare(each, limit) for each in results)
        if zero not in others:
            return reduction, zero
    return None


def _membership(node: ir.Node) -> tuple[AllPairs, int | None] | None:
    """If the node tests membership, return its all-pairs comparison, and our node's `invert`: 1, or None to omit it."""
    if (tested := _reduction_tested_by(node)) is None:
        return None
    reduction, asks_for_zero = tested
    flags = operand(reduction)
    if (found := comparison_behind(flags)) is None or found[0].op_type != "Equal":
        return None
    equal, is_negated = found
    if is_negated != (reduction.op_type == "ReduceMin"):
        raise UnprovenError("it asks whether all are equal, or any differs, which is not membership")
    if reduction.op_type == "ReduceSum" and (flags.dtype is None or flags.dtype.bitwidth < 32):
        raise UnprovenError("its count of matches could overflow")
    return all_pairs_of(equal, reduction), 1 if asks_for_zero != is_negated else None


def _is_in(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace an all-pairs test of membership in one set.

        ReduceMax(Equal(x[..., None], y))            ->  IsIn(x, y)
        ReduceSum(Cast(Equal(x[..., None], y))) > 0  ->  IsIn(x, y)
        ReduceMin(Not(Equal(x[..., None], y)))       ->  IsIn<invert>(x, y)

    The flags may pass through Casts. A Cast to bool or any comparison that tells 0 from the reduction's other results
    may end the pattern; one that is true for 0 flips `invert`.

    It applies if `all_pairs_of` does, and `y` has length 1 along each axis that isn't reduced. A ReduceSum must be in
    32 bits or more.
    """
    if (found := _membership(node)) is None or not found[0].has_one_set:
        return None
    pairs, invert = found
    return op.ours("IsIn", pairs.probes_as_result(op), origin_of(pairs.members), invert=invert)


def _is_in_row(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace an all-pairs test of membership in which each row has its own set.

        ReduceMax(Equal(x[..., :, None], y[..., None, :]))  ->  IsInRow(x, y)

    It takes the same variants as `_is_in`, and transposes other layouts to this one. It applies where there are several
    sets, each along one axis, unless `by_rows` finds each probed by fewer than 3 elements.
    """
    if (found := _membership(node)) is None or found[0].has_one_set:
        return None
    pairs, invert = found
    return [pairs.by_rows(op, lambda x, y: op.ours("IsInRow", x, y, invert=invert)[0])]


def _mask_of_positions(node: ir.Node) -> ir.Value | None:
    """Return the vector mask whose NonZero gives a Gather its vector of indices, or a GatherND its column."""
    positions = operand(node, 1)
    if node.op_type == "Gather":
        is_vector = rank_of(positions) == 1
    else:
        is_vector = positions.shape is not None and len(positions.shape) == 2 and positions.shape[1] == 1
    nonzero = made_by(origin_of(positions), "NonZero")
    if not is_vector or nonzero is None or rank_of(operand(nonzero)) != 1:
        return None
    return operand(nonzero)


def _without_negations(mask: ir.Value) -> tuple[ir.Value, bool]:
    """Return the origin of a mask, looking through each Not, and whether there is an odd number of them."""

    def input_of_not(value: ir.Value) -> list[ir.Value]:
        return [origin_of(operand(negation))] if (negation := made_by(value, "Not")) else []

    def combine(value: ir.Value, earlier: list[tuple[ir.Value, bool]]) -> tuple[ir.Value, bool]:
        return next(((source, not negated) for source, negated in earlier), (value, False))

    return fold_ancestors(origin_of(mask), "negates", input_of_not, combine)


def _list_diff(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace a selection of the elements that are not in a set.

        Compress(x, Not(IsIn(x, y)))         ->  ListDiff(x, y)
        Gather(x, NonZero(Not(IsIn(x, y))))  ->  ListDiff(x, y)

    GatherND may stand for Gather, and `invert` for a Not. NonZero's result must be reshaped to a vector, or to a column
    for GatherND.

    It applies if `x` is a vector with the very elements that IsIn tests, and `check_rounding_is_kept` passes.
    """
    mask = operand(node, 1) if node.op_type == "Compress" else _mask_of_positions(node)
    if mask is None:
        return None
    mask, negated = _without_negations(mask)
    is_in = made_by(mask, "IsIn", domain=DOMAIN)
    if is_in is None or negated == bool(attribute(is_in, "invert", 0)):
        return None
    x = operand(node)
    if origin_of(x) is not origin_of(operand(is_in)):
        raise UnprovenError("it selects from another tensor than the one that IsIn tests")
    if rank_of(x) != 1:
        raise UnprovenError("the tensor it selects from is not known to be a vector")
    check_rounding_is_kept([x, operand(is_in, 1)], node.outputs[0])
    return op.ours("ListDiff", x, op.as_vector(operand(is_in, 1)))


IS_IN = Rule("IsIn", _TESTS, _is_in)
IS_IN_ROW = Rule("IsInRow", _TESTS, _is_in_row)
LIST_DIFF = Rule("ListDiff", ("Compress", "Gather", "GatherND"), _list_diff)
