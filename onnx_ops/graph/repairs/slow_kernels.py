"""Replaces standard nodes that ONNX Runtime runs far below the speed of its memory."""

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import (
    attribute,
    facts_of,
    fixed_integers,
    is_column,
    made_by,
    operand,
    rank_of,
    size_of,
    static_size,
)
from onnx_ops.graph.analysis.symbolic_int import ONE
from onnx_ops.graph.building.builder import BOOL, FLOAT, INT64, STRING, Builder
from onnx_ops.graph.rules.fusion import pool_rows
from onnx_ops.graph.rules.gathered_rows import flattened, picked_rows
from onnx_ops.graph.rules.rule import Outputs, Rule

_MIN_ELEMENTS = 1000  # On fewer, the added nodes take longer to start than they save.
_TABLES_TO_PREFETCH = {64: 1 << 20, 256: 32 << 20}  # For rows of up to so many bytes, the least size of the table.
# The threads of a Transpose each write a part of every block, so in a short one they would share cache lines.
_MIN_SCANNED_LENGTH, _SCAN_BLOCKS = 4096, (256, 240, 192, 160, 128)
_GATHER_ELEMENTS_FROM = 11


def _gather_of_elements(op: Builder, node: ir.Node) -> Outputs | None:
    """Pick numbers from a vector without the `memcpy` that Gather calls for each.

    Gather(vector, indices)  ->  GatherElements(vector, indices), for a vector of 1,000 indices or more
    """
    x, indices = operand(node), operand(node, 1)
    is_of_vectors = rank_of(x) == rank_of(indices) == 1 and x.dtype != STRING and op.opset >= _GATHER_ELEMENTS_FROM
    if not is_of_vectors or size_of(indices).is_fixed_below(_MIN_ELEMENTS):
        return None
    picked = op.GatherElements(x, indices)
    op.nodes[-1].name = node.name
    return [picked]


def _gather_from_memory(op: Builder, node: ir.Node) -> Outputs | None:
    """Fetch short rows of a table that outgrows the cache by a kernel that prefetches. Gather waits for each.

        Gather(table, ids)  ->  SegmentReduce<prod>(table, arange(n), n, ids)

    A product of one row is that row, with the signs of its zeros. It applies to a float32 matrix that has the sizes
    in `_TABLES_TO_PREFETCH`, unless there are known to be fewer than 1,000 ids.
    """
    table, ids, size = operand(node), operand(node, 1), static_size(operand(node))
    if table.dtype != FLOAT or not size or table.shape is None or rank_of(table) != 2 or attribute(node, "axis", 0):
        return None
    width = table.shape.numpy()[1]
    gains = any(4 * width <= row and 4 * size >= least for row, least in _TABLES_TO_PREFETCH.items())
    if not gains or size_of(ids).is_fixed_below(_MIN_ELEMENTS) or not op.has("Range"):
        return None
    rows, is_vector = picked_rows(table, ids), rank_of(ids) == 1
    given = rows.indices or ids
    count = op.Size(given)
    [y] = pool_rows(op, rows if is_vector else flattened(op, rows), op.arange(count), count, "prod", None)
    op.nodes[-1].name = node.name
    return [y if is_vector else op.reshape(y, op.join(op.Shape(given), [width]))]


def _positions_of_flags(op: Builder, node: ir.Node) -> Outputs | None:
    """Find the true flags of a vector without the 12 ns that NonZero takes for each.

    NonZero(flags)  ->  the indices of ListDiff(flags, [false]), unless there are known to be fewer than 1,000
    """
    flags = operand(node)
    if flags.dtype != BOOL or rank_of(flags) != 1 or size_of(flags).is_fixed_below(_MIN_ELEMENTS):
        return None
    return [op.unsqueeze(op.ours("ListDiff", flags, [False], outputs=2)[1], [0])]


def _tile_as_broadcast(op: Builder, node: ir.Node) -> Outputs | None:
    """Widen a column without the `memcpy` that Tile calls for each element.

    Tile(column, [1, n])  ->  Expand(column, [1, n])
    """
    x, repeats = operand(node), facts_of(operand(node, 1)).integers
    if not is_column(x) or not repeats or len(repeats) != 2 or repeats[0] != ONE:
        return None
    return [op.Expand(x, operand(node, 1))] if op.has("Expand") and len(node.inputs) == 2 else None


def _sign_test(op: Builder, node: ir.Node) -> Outputs | None:
    """Test int64 for a negative one as float32, for which ReduceMin has vector code.

    ReduceMin(x) > -1  ->  ReduceMin(float32(x)) > -1
    """
    least = made_by(operand(node), "ReduceMin")
    if least is None or operand(least).dtype != INT64 or fixed_integers(operand(node, 1)) != [-1]:
        return None
    if size_of(operand(least)).is_fixed_below(_MIN_ELEMENTS) or rank_of(operand(node, 1)) != 0:
        return None
    return [op.Greater(*op.like(least, op.Cast(operand(least), to=FLOAT), *least.inputs[1:]), -1)]


def _long_running_total(op: Builder, node: ir.Node) -> Outputs | None:
    """Scan a long last axis in blocks. CumSum has vector code only across lanes, and loses more to rounding.

        CumSum(x)  ->  CumSum within each block of 256 + the exclusive CumSum of the blocks' totals

    Totals of numbers that aren't negative still ascend, since each block starts from the very end of the last. It
    applies to float32 along an axis of fixed length 4,096 or more.
    """
    x, rank = operand(node), rank_of(operand(node)) or 0
    length, axis = x.shape[-1] if x.shape else None, fixed_integers(operand(node, 1))
    if (
        x.dtype != FLOAT
        or not isinstance(length, int)
        or length < _MIN_SCANNED_LENGTH
        or axis not in ([-1], [rank - 1])
    ):
        return None
    if attribute(node, "exclusive", 0) or attribute(node, "reverse", 0):
        return None
    block = next((each for each in _SCAN_BLOCKS if length % each == 0), _SCAN_BLOCKS[0])
    spare = -length % block
    padded = op.Pad(x, [0] * (2 * rank - 1) + [spare]) if spare else x
    within = op.CumSum(op.Transpose(op.Reshape(padded, [-1, block]), perm=[1, 0]), 0)
    before = op.CumSum(op.Reshape(op.Gather(within, block - 1), [-1, (length + spare) // block]), 1, exclusive=1)
    totals = op.reshape_like(op.Transpose(op.Add(within, op.flat(before)), perm=[1, 0]), padded)
    return [op.slice(totals, 0, length, rank - 1) if spare else totals]


RULES = (
    Rule("a gather of elements", ("Gather",), _gather_of_elements),
    Rule("a broadcast", ("Tile",), _tile_as_broadcast),
    Rule("a running total in blocks", ("CumSum",), _long_running_total),
    Rule("a test of signs as floats", ("Greater",), _sign_test),
)
# A model that has no node of ours is not made to need our library for these.
RULES_WITH_OUR_NODES = (
    Rule("SegmentReduce", ("Gather",), _gather_from_memory),
    Rule("ListDiff", ("NonZero",), _positions_of_flags),
)
