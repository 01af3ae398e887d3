"""SearchSorted from TensorFlow's `repeat`, which also gives each value of a ragged tensor its row."""

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import attribute, fixed_integers, is_column, made_by, operand, origin_of, rank_of
from onnx_ops.graph.building.builder import INT32, INT64, Builder
from onnx_ops.graph.building.segments import segments_of_positions
from onnx_ops.graph.rules.rule import Outputs, Rule


def _before_widening(value: ir.Value) -> ir.Value:
    origin = origin_of(value)
    cast = made_by(origin, "Cast")
    return origin_of(operand(cast)) if cast and (operand(cast).dtype, origin.dtype) == (INT32, INT64) else origin


def _repeat(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace a selection from a vector that is tiled to its longest run.

        Tile(x[:, None], [1, m])[arange(m) < counts[:, None]]  ->  x[SearchSorted(CumSum(counts), arange(total))]

    The selection is a Gather by NonZero, both on flattened tensors. The counts are first clipped to between 0 and `m`.
    """
    tiled, positions = operand(node), operand(node, 1)
    tile, nonzero = made_by(origin_of(tiled), "Tile"), made_by(origin_of(positions), "NonZero")
    if (
        not tile
        or not nonzero
        or attribute(node, "axis", 0)
        or {rank_of(each) for each in (tiled, positions, operand(nonzero))} != {1}
    ):
        return None
    less, repeats = made_by(origin_of(operand(nonzero)), "Less"), made_by(_before_widening(operand(tile, 1)), "Concat")
    steps = less and made_by(operand(less), "Range")
    if not less or not steps or not repeats or len(repeats.inputs) != 2 or fixed_integers(operand(repeats)) != [1]:
        return None
    x, counts, longest = operand(tile), operand(less, 1), operand(steps, 1)
    is_from_zero = fixed_integers(operand(steps)) == [0] and fixed_integers(operand(steps, 2)) == [1]
    is_same = _before_widening(longest) is _before_widening(operand(repeats, 1))
    if not (is_from_zero and is_same and is_column(x) and is_column(counts)) or counts.dtype not in (INT32, INT64):
        return None
    clipped = op.maximum(op.minimum(op.flat(counts), longest), 0)
    ends = op.CumSum(op.cast(clipped, INT64), 0)
    return [op.Gather(op.flat(x), segments_of_positions(op, ends, op.Gather(op.join([0], ends), -1)))]


REPEAT = Rule("SearchSorted", ("Gather",), _repeat)
