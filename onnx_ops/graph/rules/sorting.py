"""Sort from a TopK that keeps everything."""

import onnx_ir as ir

from onnx_ops.domain import NUMERIC
from onnx_ops.graph.analysis.facts import UnprovenError, attribute, facts_of, length_of, operand, rank_of, top_k_count
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.rules.half_precision import check_rounding_is_kept
from onnx_ops.graph.rules.rule import Outputs, Rule

_MIN_LANE_LENGTH = 4


def is_a_sort(top_k: ir.Node) -> bool:
    """Whether the TopK is known to sort its whole axis.

    It then orders as Sort does: ONNX keeps ties in order, and ONNX Runtime takes NaN for the largest.
    """
    keys, axis = operand(top_k), attribute(top_k, "axis", -1)
    rank = rank_of(keys)
    is_whole = rank is not None and -rank <= axis < rank and top_k_count(top_k) == length_of(keys, axis)
    return is_whole and attribute(top_k, "sorted", 1) == 1 and attribute(top_k, "largest", 1) in (0, 1)


def _keeps_fewer(top_k: ir.Node) -> bool:
    count, lengths, axis = top_k_count(top_k), facts_of(operand(top_k)).lengths, attribute(top_k, "axis", -1)
    return count is not None and -len(lengths) <= axis < len(lengths) and lengths[axis].exceeds(count)


def _sort(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace a TopK of a whole axis by a sort.

        TopK<axis, largest, sorted=1>(x, length of the axis)  ->  Sort<axis, descending=largest>(x)

    It applies if `x` is numeric, the axis isn't known to be shorter than 4, and `check_rounding_is_kept` passes. It is
    tried last, since InvertPermutation may replace the node.
    """
    x, axis = operand(node), attribute(node, "axis", -1)
    if not is_a_sort(node):
        if _keeps_fewer(node):
            return None
        raise UnprovenError("it is not known to sort the whole axis")
    if x.dtype not in NUMERIC:
        raise UnprovenError("the type of its input is not known to be one that onnx-ops sorts")
    if length_of(x, axis).is_fixed_below(_MIN_LANE_LENGTH):
        raise UnprovenError(f"Sort is no faster on fewer than {_MIN_LANE_LENGTH} elements")
    check_rounding_is_kept([x], node.outputs[0])
    return op.ours("Sort", x, outputs=2, axis=axis, descending=attribute(node, "largest", 1))


SORT = Rule("Sort", ("TopK",), _sort, is_last_resort=True)
