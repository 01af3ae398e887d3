"""IsIn, IsInRow, ListDiff, IndexOf and SearchSorted in standard ops: each looks elements up among others."""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from onnx_ops.arrays.rows import search_sorted as search_arrays
from onnx_ops.graph.analysis.facts import attribute, facts_of, operand, rank_of
from onnx_ops.graph.analysis.propagation import readable_constant
from onnx_ops.graph.building.builder import HIGHEST, INT64, Builder
from onnx_ops.graph.lowering.comparing import count_preceding, equals_any, is_short
from onnx_ops.graph.lowering.encoding import encoded_positions
from onnx_ops.graph.lowering.keys import has_lanes, keys_of, numeric_keys, stable_order
from onnx_ops.graph.lowering.registry import InexpressibleError, lowers
from onnx_ops.graph.lowering.search import Search, as_matrix
from onnx_ops.graph.lowering.validity import one_if

# Beyond these lengths, a hash table or a search is about as fast, in far fewer nodes.
_MAX_MEMBERS_COMPARED, _MAX_EDGES_COMPARED = 32, 63


def _searched_positions(op: Builder, x: ir.Value, keys: ir.Value, dtype: ir.DataType) -> ir.Value:
    """Return IndexOf's result, by a stable sort of the keys and a binary search."""
    x, comparable = keys_of(op, [x, keys], dtype)
    search, matrix = Search(op, x, keys, dtype), as_matrix(op, comparable, rank_of(keys))
    order = stable_order(op, matrix, dtype, has_lanes=has_lanes(keys))
    table = search.table(op.GatherElements(matrix, order, axis=1))
    slots = search.slots(table)
    is_found = op.Cast(op.Equal(op.GatherElements(table, slots), search.x), to=INT64)
    # Positions count from 1 here, so that a product can zero the misses: Where takes several times as long.
    counted = op.GatherElements(search.table(op.Add(order, 1), np.int64(0)), slots)
    return search.shaped(op.Sub(op.Mul(counted, is_found), 1))


def _positions(op: Builder, x: ir.Value, keys: ir.Value, dtype: ir.DataType, stored: ir.Value) -> ir.Value:
    """Return IndexOf's result. `stored` is the node's own input, of which `keys` may be the flattened form."""
    encoded = encoded_positions(op, x, stored) if rank_of(keys) == 1 else None
    return encoded or _searched_positions(op, x, keys, dtype)


def _mask(op: Builder, node: ir.Node, dtype: ir.DataType, invert: bool, has_rows: bool = False) -> ir.Value:
    x, y = operand(node), operand(node, 1)
    if not has_rows and rank_of(y) != 1:
        size = int(np.prod(y.shape.numpy())) if y.shape is not None and y.shape.is_static() else None
        y = op.flat(y)
        y.dtype, y.shape = dtype, ir.Shape([size])
    if is_short(y, dtype, _MAX_MEMBERS_COMPARED):
        mask = equals_any(op, x, y, dtype)
        return op.Not(mask) if invert else mask
    positions = _positions(op, x, y, dtype, operand(node, 1))
    return op.Less(positions, 0) if invert else op.Greater(positions, -1)


@lowers("IsIn")
def is_in(op: Builder, node: ir.Node, dtype: ir.DataType) -> Sequence[ir.Value]:
    return [_mask(op, node, dtype, attribute(node, "invert", 0))]


@lowers("IsInRow")
def is_in_row(op: Builder, node: ir.Node, dtype: ir.DataType) -> Sequence[ir.Value]:
    return [_mask(op, node, dtype, attribute(node, "invert", 0), has_rows=True)]


@lowers("ListDiff")
def list_diff(op: Builder, node: ir.Node, dtype: ir.DataType) -> Sequence[ir.Value]:
    kept = op.flat(op.NonZero(_mask(op, node, dtype, invert=True)))
    return [op.GatherElements(operand(node), kept), kept]


@lowers("IndexOf")
def index_of(op: Builder, node: ir.Node, dtype: ir.DataType) -> Sequence[ir.Value]:
    x, keys = operand(node), operand(node, 1)
    return [_positions(op, x, keys, dtype, keys)]


def _ascends(op: Builder, rows: ir.Value, dtype: ir.DataType) -> ir.Value:
    """Return a scalar that is true if every row ascends, with NaN last."""
    keys, axis = numeric_keys(op, rows, dtype), (rank_of(rows) or 0) - 1
    earlier, later = op.slice(keys, 0, -1, axis), op.slice(keys, 1, HIGHEST, axis)
    is_in_order = op.at_most(earlier, later)
    if dtype.is_floating_point():
        is_in_order = op.Or(is_in_order, op.is_nan(later))
    return op.all_of(op.flat(is_in_order))


def _check_constant_rows(rows: ir.Value, constant: ir.TensorProtocol) -> None:
    """Raise InexpressibleError unless the rows ascend, and note whether they hold a NaN. Each is checked once."""
    if "holds_nan" not in (notes := facts_of(rows).notes):
        elements = constant.numpy()
        try:
            search_arrays(elements, elements[..., :1])
        except ValueError as fault:
            raise InexpressibleError(str(fault)) from None
        notes["holds_nan"] = bool(np.isnan(elements).any())


@lowers("SearchSorted")
def search_sorted(op: Builder, node: ir.Node, dtype: ir.DataType) -> Sequence[ir.Value]:
    rows = operand(node)
    if (constant := readable_constant(rows)) is not None:
        _check_constant_rows(rows, constant)
        return [_sorted_positions(op, node, dtype, facts_of(rows).notes["holds_nan"])]
    one = one_if(op, _ascends(op, rows, dtype), "a row of sorted is not in ascending order")
    return [op.Mul(_sorted_positions(op, node, dtype, dtype.is_floating_point()), one)]


def _sorted_positions(op: Builder, node: ir.Node, dtype: ir.DataType, may_hold_nan: bool) -> ir.Value:
    is_right = attribute(node, "side") == "right"
    if is_short(operand(node), dtype, _MAX_EDGES_COMPARED):
        return count_preceding(op, operand(node, 1), operand(node), dtype, is_right, may_hold_nan)
    rows, x = keys_of(op, [operand(node), operand(node, 1)], dtype)
    search, matrix = Search(op, x, operand(node), dtype), as_matrix(op, rows, rank_of(operand(node)))
    positions = search.positions(search.slots(search.table(matrix), is_right))
    if dtype.is_floating_point():
        # Nothing was found to precede a NaN. In truth all the numbers do and, on the right, the NaNs too.
        preceding = search.length
        if not is_right:
            numbers = op.row_sums(op.Cast(op.Not(op.is_nan(matrix)), to=INT64))
            preceding = op.GatherElements(numbers, search.rows)
        positions = op.Add(positions, op.Mul(op.Cast(op.is_nan(search.x), to=INT64), preceding))
    elif is_right and dtype.bitwidth == 64:  # The largest integer also passes the padding.
        positions = op.Where(op.Greater(positions, search.length), search.length, positions)
    return search.shaped(positions)
