"""SearchSorted from a count of comparisons with sorted constants."""

import numpy as np
import onnx_ir as ir

from onnx_ops.domain import NUMERIC
from onnx_ops.graph.analysis.facts import UnprovenError, facts_of, operand, origin_of, static_size
from onnx_ops.graph.analysis.propagation import readable_constant
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.rules.comparisons import COMPARISONS, before_stretching, comparison_behind, pairing_of
from onnx_ops.graph.rules.exactness import holds_exactly
from onnx_ops.graph.rules.rule import Outputs, Rule

_FEWEST_BOUNDS = 3


def _may_be_bounds(value: ir.Value) -> bool:
    """Most sums of comparisons have nothing to do with a search, and don't belong in the report."""
    origin = origin_of(before_stretching(value))
    node = origin.producer()
    is_in_the_model = origin.is_initializer() or (node is not None and node.op_type == "Constant")
    return is_in_the_model and value.dtype in NUMERIC and static_size(origin) != 1


def _number_of_sorted(bounds: ir.Value) -> int:
    origin = origin_of(bounds)
    notes = facts_of(origin).notes
    if "ascends" not in notes:
        if (tensor := readable_constant(origin)) is None:
            raise UnprovenError("its bounds are not a constant that the model itself holds")
        items = tensor.numpy().ravel()
        notes["ascends"] = bool(np.all(items[:-1] <= items[1:]))
    if (length := static_size(origin) or 0) < _FEWEST_BOUNDS:
        raise UnprovenError(f"a search is no faster among fewer than {_FEWEST_BOUNDS} bounds")
    if not notes["ascends"]:
        raise UnprovenError("its bounds are not in ascending order, or hold a NaN")
    return length


def _search_sorted(op: Builder, node: ir.Node) -> Outputs | None:
    flags = operand(node)
    if (found := comparison_behind(flags)) is None:
        return None
    comparison, is_negated = found
    if comparison.op_type == "Equal" or not any(_may_be_bounds(operand(comparison, side)) for side in (0, 1)):
        return None
    pairing = pairing_of(comparison, node)
    if not pairing.has_one_set:
        raise UnprovenError("it is not known to compare every element with the same bounds")
    length = _number_of_sorted(pairing.members)
    if flags.dtype is None or flags.dtype.bitwidth < 32 or not holds_exactly(flags.dtype, 0, length):
        raise UnprovenError("its count could overflow or be rounded")
    compare = COMPARISONS[comparison.op_type]
    counts_lower_bounds = compare(1, 0) == pairing.probes_are_left
    side = "right" if compare(0, 0) == counts_lower_bounds else "left"

    def count(x: ir.Value, bounds: ir.Value) -> ir.Value:
        (places,) = op.ours("SearchSorted", bounds, x, side=side)
        # A NaN is placed after all the bounds, but it is greater than none of them.
        if counts_lower_bounds and pairing.probes.dtype is not None and pairing.probes.dtype.is_floating_point():
            places = op.Where(op.IsNaN(x), 0, places)
        return op.Sub(length, places) if counts_lower_bounds == is_negated else places

    counts = pairing.by_rows(op, count)
    return [op.cast(counts, flags.dtype)]


SEARCH_SORTED = Rule("SearchSorted", ("ReduceSum",), _search_sorted)
