"""`torch.multinomial`. The stock translation always draws with replacement, takes invalid input, and is slow."""

import math

import onnx_ir as ir
import torch

from onnx_ops.graph.building.builder import DOUBLE, FLOAT, HIGHEST, INT64, Builder
from onnx_ops.torch.translations.operands import Integer, checked, dtype_of, rank_of, shape_of, vector_of
from onnx_ops.torch.translations.registry import translates

_BLOCK, _MIN_LENGTH_FOR_BLOCKS = 512, 4096


def _uniform(op: Builder, shape: ir.Value) -> ir.Value:
    return op.RandomUniformLike(op.zeros(shape, DOUBLE), dtype=DOUBLE)


def _draw(op: Builder, weights: ir.Value, count: ir.Value) -> ir.Value:
    """Draw positions from each row of a matrix, by a search in its running totals."""
    totals = op.CumSum(op.cast(weights, DOUBLE), 1)
    points = op.Mul(_uniform(op, op.shape_with(weights, 1, count)), op.slice(totals, -1, HIGHEST, 1))
    return op.ours("SearchSorted", totals, points, side="right")[0]


def _in_blocks(op: Builder, rows: ir.Value, length: object) -> tuple[ir.Value, ir.Value]:
    """Cut each row into blocks, the last filled up with zeros. Return them, and their length."""
    block = next((each for each in range(_BLOCK, 64, -1) if isinstance(length, int) and length % each == 0), None)
    if block is None:
        rows, block = op.Pad(rows, op.join([0, 0, 0], op.Mod(op.Neg(op.length(rows, 1)), _BLOCK))), _BLOCK
    shape = op.join(op.length(rows, 0), op.Div(op.length(rows, 1), block), [block])
    return op.reshape(rows, shape), op.constant(block)


def _checked(op: Builder, weights: ir.Value, rows: ir.Value) -> ir.Value:
    """Return `weights`, which are the rows or sums of their parts, and fail the run where PyTorch does."""
    sums = op.reduce("ReduceSum", weights, [1])
    has_sums = op.all_of(op.And(op.Less(0, sums), op.Less(sums, math.inf)))
    # The sums show a NaN. Our TopK finds the least element without the search for one that ReduceMin would need.
    least = op.ours("TopK", rows, [1], largest=0)[0]
    cause = "`multinomial` needs finite weights that are not negative, and not all 0"
    return checked(op, weights, [has_sums, op.all_of(op.at_most(0, least))], cause)


@translates(torch.ops.aten.multinomial.default)
def multinomial(
    op: Builder, x: ir.Value, num_samples: Integer, replacement: bool = False, generator: object = None
) -> ir.Value:
    rows = op.cast(op.unsqueeze(x, range(2 - rank_of(x))), DOUBLE if dtype_of(x) == DOUBLE else FLOAT)
    count, length, is_one = vector_of(op, [num_samples]), shape_of(x)[-1], num_samples == 1
    if is_one and not (isinstance(length, int) and length < _MIN_LENGTH_FOR_BLOCKS):
        # A block is drawn first, so that no whole row needs running totals.
        blocks, size = _in_blocks(op, rows, length)
        block = _draw(op, _checked(op, op.reduce("ReduceSum", blocks, [2]), rows), count)
        drawn = op.Add(op.Mul(block, size), _draw(op, op.GatherND(blocks, block, batch_dims=1), count))
    elif is_one or replacement:
        drawn = _draw(op, _checked(op, rows, rows), count)
    else:  # Each category's clock rings after an exponential time, at its own rate. The first few are drawn.
        waits = op.Neg(op.Log(_uniform(op, op.Shape(rows))))
        _, drawn = op.ours("TopK", op.Div(op.cast(_checked(op, rows, rows), DOUBLE), waits), count, outputs=2)
    return op.squeeze(op.cast(drawn, INT64), range(2 - rank_of(x)))
