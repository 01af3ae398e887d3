"""IsIn, IsInRow, ListDiff, IndexOf and SearchSorted in standard ops: each looks elements up among others."""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from onnx_ops.arrays import functions
from onnx_ops.graph.builder import INT64, Builder
from onnx_ops.graph.deduction import readable_constant
from onnx_ops.graph.facts import attribute, operand, rank_of
from onnx_ops.graph.lowering.comparing import count_preceding, equals_any, is_short
from onnx_ops.graph.lowering.encoding import encoded_places
from onnx_ops.graph.lowering.keys import has_lanes, keys_of, stable_order
from onnx_ops.graph.lowering.registry import InexpressibleError, lowers
from onnx_ops.graph.lowering.search import Search, as_matrix

# Beyond these, a hash table or a search is about as fast, in far fewer nodes.
_MOST_MEMBERS_COMPARED, _MOST_EDGES_COMPARED = 32, 63


def _constant_vector(keys: ir.Value) -> ir.TensorProtocol | None:
    return readable_constant(keys) if rank_of(keys) == 1 else None


def _searched_places(op: Builder, x: ir.Value, keys: ir.Value, dtype: ir.DataType) -> ir.Value:
    x, comparable = keys_of(op, [x, keys], dtype)
    search, matrix = Search(op, x, keys, dtype), as_matrix(op, comparable, rank_of(keys))
    order = stable_order(op, matrix, dtype, has_lanes=has_lanes(keys))
    table = search.table(op.GatherElements(matrix, order, axis=1))
    slots = search.slots(table)
    is_found = op.Cast(op.Equal(op.GatherElements(table, slots), search.x), to=INT64)
    # Counted from 1, so that a product can choose: Where takes several times as long.
    counted = op.GatherElements(search.table(op.Add(order, 1), np.int64(0)), slots)
    return search.shaped(op.Sub(op.Mul(counted, is_found), 1))


def _mask(op: Builder, node: ir.Node, dtype: ir.DataType, invert: bool, has_rows: bool = False) -> ir.Value:
    x, y = operand(node), operand(node, 1)
    constant = _constant_vector(y) if has_rows else readable_constant(y)
    if not has_rows and rank_of(y) != 1:
        size = int(np.prod(y.shape.numpy())) if y.shape is not None and y.shape.is_static() else None
        y = op.flat(y)
        y.dtype, y.shape = dtype, ir.Shape([size])
    if is_short(y, dtype, _MOST_MEMBERS_COMPARED):
        mask = equals_any(op, x, y, dtype)
        return op.Not(mask) if invert else mask
    places = encoded_places(op, x, constant) or _searched_places(op, x, y, dtype)
    return op.Less(places, 0) if invert else op.Greater(places, -1)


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
    return [encoded_places(op, x, _constant_vector(keys)) or _searched_places(op, x, keys, dtype)]


@lowers("SearchSorted")
def search_sorted(op: Builder, node: ir.Node, dtype: ir.DataType) -> Sequence[ir.Value]:
    """Unlike the kernel, it doesn't notice a row that is out of order, unless that is constant."""
    if (constant := readable_constant(operand(node))) is not None:
        try:
            functions.search_sorted(constant.numpy(), constant.numpy()[..., :1])
        except ValueError as fault:
            raise InexpressibleError(str(fault)) from None
    is_right = attribute(node, "side") == "right"
    if is_short(operand(node), dtype, _MOST_EDGES_COMPARED):
        may_hold_nan = dtype.is_floating_point() and (constant is None or bool(np.isnan(constant.numpy()).any()))
        return [count_preceding(op, operand(node, 1), operand(node), dtype, is_right, may_hold_nan)]
    rows, x = keys_of(op, [operand(node), operand(node, 1)], dtype)
    search, matrix = Search(op, x, operand(node), dtype), as_matrix(op, rows, rank_of(operand(node)))
    places = search.places(search.slots(search.table(matrix), is_right))
    if dtype.is_floating_point():
        # Nothing was found to precede a NaN. In truth all the numbers do and, on the right, the NaNs too.
        preceding = search.length
        if not is_right:
            numbers = op.row_sums(op.Cast(op.Not(op.is_nan(matrix)), to=INT64))
            preceding = op.GatherElements(numbers, search.rows)
        places = op.Add(places, op.Mul(op.Cast(op.is_nan(search.x), to=INT64), preceding))
    elif is_right and dtype.bitwidth == 64:  # The largest integer also passes the padding.
        places = op.Where(op.Greater(places, search.length), search.length, places)
    return [search.shaped(places)]
