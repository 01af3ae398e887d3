"""ListDiff from a selection by IsIn."""

import onnx_ir as ir

from onnx_ops.domain import DOMAIN
from onnx_ops.graph.analysis.ancestors import fold_ancestors
from onnx_ops.graph.analysis.facts import (
    UnprovenError,
    attribute,
    made_by,
    operand,
    origin_of,
    rank_of,
)
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.rules.half_precision import check_rounding_is_kept
from onnx_ops.graph.rules.rule import Outputs, Rule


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


LIST_DIFF = Rule("ListDiff", ("Compress", "Gather", "GatherND"), _list_diff)
