"""Sort from a TopK that keeps everything, and our TopK from any other."""

import onnx_ir as ir

from onnx_ops.domain import DOMAIN, NUMERIC
from onnx_ops.graph.analysis.facts import (
    UnprovenError,
    attribute,
    facts_of,
    length_of,
    operand,
    rank_of,
    size_of,
    top_k_count,
)
from onnx_ops.graph.analysis.symbolic_int import ONE
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.rules.half_precision import check_rounding_is_kept
from onnx_ops.graph.rules.rule import Outputs, Rule

_MIN_LANE_LENGTH = 4
_MIN_ELEMENTS, _MIN_LANE_LENGTH_FOR_ONE = 1000, 16


def is_a_sort(top_k: ir.Node) -> bool:
    """Whether the TopK is known to sort its whole axis.

    It then orders as Sort does: ONNX keeps ties in order, and ONNX Runtime takes NaN for the largest.
    """
    keys, axis = operand(top_k), attribute(top_k, "axis", -1)
    rank = rank_of(keys)
    is_whole = rank is not None and -rank <= axis < rank and top_k_count(top_k) == length_of(keys, axis)
    return is_whole and attribute(top_k, "sorted", 1) == 1 and attribute(top_k, "largest", 1) in (0, 1)


def _sort(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace a TopK of a whole axis by a sort.

        TopK<axis, largest, sorted=1>(x, length of the axis)  ->  Sort<axis, descending=largest>(x)

    It applies if `x` is numeric, the axis isn't known to be shorter than 4, and `check_rounding_is_kept` passes. It is
    tried last, since InvertPermutation may replace the node.
    """
    x, axis = operand(node), attribute(node, "axis", -1)
    if not is_a_sort(node):
        return None
    if x.dtype not in NUMERIC:
        raise UnprovenError("the type of its input is not known to be one that onnx-ops sorts")
    if length_of(x, axis).is_fixed_below(_MIN_LANE_LENGTH):
        raise UnprovenError(f"Sort is no faster on fewer than {_MIN_LANE_LENGTH} elements")
    check_rounding_is_kept([x], node.outputs[0])
    return op.ours("Sort", x, outputs=2, axis=axis, descending=attribute(node, "largest", 1))


def _top_k(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace the standard TopK by ours.

        TopK<axis, largest, sorted=1>(x, k)  ->  our TopK<axis, largest>(x, k)

    It applies if `x` is numeric and may have 1,000 elements or more, and `check_rounding_is_kept` passes. To keep just
    one, the lanes must not be known to be shorter than 16.
    """
    x, axis, largest = operand(node), attribute(node, "axis", -1), attribute(node, "largest", 1)
    if is_a_sort(node):
        return None
    if x.dtype not in NUMERIC or largest not in (0, 1):
        raise UnprovenError("the type of its input is not known to be one that onnx-ops sorts")
    keeps_one, lengths = top_k_count(node) == ONE, facts_of(x).lengths
    if attribute(node, "sorted", 1) != 1 and not keeps_one:
        raise UnprovenError("it is unsorted, and ours would give the same elements in another order")
    if size_of(x).is_fixed_below(_MIN_ELEMENTS):
        raise UnprovenError(f"our TopK is no faster on fewer than {_MIN_ELEMENTS:,} elements")
    if lengths and not -len(lengths) <= axis < len(lengths):
        raise UnprovenError("its axis is out of range")
    if keeps_one and lengths and lengths[axis].is_fixed_below(_MIN_LANE_LENGTH_FOR_ONE):
        raise UnprovenError(f"our TopK is no faster for one of fewer than {_MIN_LANE_LENGTH_FOR_ONE} elements")
    check_rounding_is_kept([x], node.outputs[0])
    count = operand(node, 1) if len(node.inputs) > 1 else [attribute(node, "k", -1)]
    return op.ours("TopK", x, count, outputs=2, axis=axis, largest=largest)


SORT = Rule("Sort", ("TopK", f"{DOMAIN}.TopK"), _sort, is_last_resort=True)
TOP_K = Rule("TopK", ("TopK",), _top_k, is_last_resort=True)
