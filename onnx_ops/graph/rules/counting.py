"""SearchSorted from a count of comparisons with sorted constants."""

import numpy as np
import onnx_ir as ir

from onnx_ops.domain import NUMERIC
from onnx_ops.graph.analysis.facts import UnprovenError, facts_of, operand, origin_of, static_size
from onnx_ops.graph.analysis.propagation import readable_constant
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.rules.comparisons import COMPARISONS, all_pairs_of, before_expansion, comparison_behind
from onnx_ops.graph.rules.exactness import holds_exactly
from onnx_ops.graph.rules.rule import Outputs, Rule

_MIN_BOUNDS = 3


def _may_be_bounds(value: ir.Value) -> bool:
    """Whether the value may be a stored table of bounds. Other sums of comparisons don't belong in the report."""
    origin = origin_of(before_expansion(value))
    node = origin.producer()
    is_in_the_model = origin.is_initializer() or (node is not None and node.op_type == "Constant")
    return is_in_the_model and value.dtype in NUMERIC and static_size(origin) != 1


def _number_of_sorted(bounds: ir.Value) -> int:
    """Return the number of bounds. Raise UnprovenError unless they are constant, ascending and enough to search."""
    origin = origin_of(bounds)
    notes = facts_of(origin).notes
    if "ascends" not in notes:
        if (tensor := readable_constant(origin)) is None:
            raise UnprovenError("its bounds are not a constant that the model itself holds")
        items = tensor.numpy().ravel()
        notes["ascends"] = bool(np.all(items[:-1] <= items[1:]))
    if (length := static_size(origin) or 0) < _MIN_BOUNDS:
        raise UnprovenError(f"a search is no faster among fewer than {_MIN_BOUNDS} bounds")
    if not notes["ascends"]:
        raise UnprovenError("its bounds are not in ascending order, or hold a NaN")
    return length


def _search_sorted(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace a count of the bounds on one side of each element by a search.

        ReduceSum(Cast(x[..., None] > bounds))   ->  SearchSorted<left>(bounds, x)
        ReduceSum(Cast(x[..., None] >= bounds))  ->  SearchSorted<right>(bounds, x)
        ReduceSum(Cast(x[..., None] <= bounds))  ->  len(bounds) - SearchSorted<left>(bounds, x)
        ReduceSum(Cast(x[..., None] < bounds))   ->  len(bounds) - SearchSorted<right>(bounds, x)

    The operands may be swapped and the flags negated. A Where keeps the count of a NaN as it was.

    It applies if `all_pairs_of` does, and every element has the same bounds: a constant of at least 3 numbers along one
    axis, ascending and without NaN. The count's type must have 32 bits or more, and hold the count exactly.
    """
    flags = operand(node)
    if (found := comparison_behind(flags)) is None:
        return None
    comparison, is_negated = found
    if comparison.op_type == "Equal" or not any(_may_be_bounds(operand(comparison, side)) for side in (0, 1)):
        return None
    pairs = all_pairs_of(comparison, node)
    if not pairs.has_one_set:
        raise UnprovenError("it is not known to compare every element with the same bounds")
    length = _number_of_sorted(pairs.members)
    if flags.dtype is None or flags.dtype.bitwidth < 32 or not holds_exactly(flags.dtype, 0, length):
        raise UnprovenError("its count could overflow or be rounded")
    compare = COMPARISONS[comparison.op_type]
    counts_lower_bounds = compare(1, 0) == pairs.probes_are_left
    side = "right" if compare(0, 0) == counts_lower_bounds else "left"

    def count(x: ir.Value, bounds: ir.Value) -> ir.Value:
        (positions,) = op.ours("SearchSorted", bounds, x, side=side)
        # A NaN sorts after all the bounds, but it is greater than none of them.
        if counts_lower_bounds and pairs.probes.dtype is not None and pairs.probes.dtype.is_floating_point():
            positions = op.Where(op.IsNaN(x), 0, positions)
        return op.Sub(length, positions) if counts_lower_bounds == is_negated else positions

    counts = pairs.by_rows(op, count)
    return [op.cast(counts, flags.dtype)]


SEARCH_SORTED = Rule("SearchSorted", ("ReduceSum",), _search_sorted)
