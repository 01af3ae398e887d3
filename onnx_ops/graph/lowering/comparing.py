"""Lookups in rows of a known, short length, by a comparison with each of their columns."""

from contextlib import AbstractContextManager, nullcontext
from functools import reduce

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import rank_of
from onnx_ops.graph.building.builder import INT64, Builder
from onnx_ops.graph.lowering.keys import numeric_keys
from onnx_ops.graph.lowering.search import known_row_length, precedes
from onnx_ops.graph.lowering.validity import broadcasting_rows

_COMPARED_AS_THEY_ARE = (ir.DataType.FLOAT, ir.DataType.INT32)


def is_short(rows: ir.Value, dtype: ir.DataType, longest: int) -> bool:
    return dtype != ir.DataType.STRING and 0 < (known_row_length(rows) or 0) <= longest


def _keys_and_columns(op: Builder, x: ir.Value, rows: ir.Value, dtype: ir.DataType) -> tuple[ir.Value, list[ir.Value]]:
    """Return `x` as comparable keys, and the columns of `rows`, each of which broadcasts against those keys."""
    keys, matrix = (each if dtype in _COMPARED_AS_THEY_ARE else numeric_keys(op, each, dtype) for each in (x, rows))
    positions = range(known_row_length(rows) or 0)
    return keys, [op.Gather(matrix, position if rank_of(rows) == 1 else [position], axis=-1) for position in positions]


def _naming_broadcast(op: Builder, rows: ir.Value) -> AbstractContextManager[None]:
    """Name the nodes that broadcast the keys against the columns, so that a mismatch of the rows reports its cause."""
    return nullcontext() if rank_of(rows) == 1 else broadcasting_rows(op)


def equals_any(op: Builder, x: ir.Value, rows: ir.Value, dtype: ir.DataType) -> ir.Value:
    keys, columns = _keys_and_columns(op, x, rows, dtype)
    with _naming_broadcast(op, rows):
        are_equal = [op.Equal(keys, column) for column in columns]
    return reduce(op.Or, are_equal)


def _as_int32(op: Builder, flag: ir.Value) -> ir.Value:
    """Cast flags to int32 by way of uint8. ONNX Runtime takes twice as long to do it in one step."""
    return op.Cast(op.Cast(flag, to=ir.DataType.UINT8), to=ir.DataType.INT32)


def _count_and_parity(op: Builder, flags: list[ir.Value]) -> tuple[ir.Value, ir.Value]:
    """Return the number of true flags, and whether it is odd. The true flags must come first.

    Every second flag then gives half the count, and Xor, which is faster than Add, gives its low bit.
    """
    if len(flags) == 1:
        return _as_int32(op, flags[0]), flags[0]
    half, parity_of_half = _count_and_parity(op, flags[1::2])
    parity = reduce(op.Xor, flags[::2], parity_of_half)
    return op.Add(op.Add(half, half), _as_int32(op, parity)), parity


def count_preceding(
    op: Builder, x: ir.Value, rows: ir.Value, dtype: ir.DataType, is_right: bool, may_hold_nan: bool
) -> ir.Value:
    """Return SearchSorted's result, as the row's length less the number of columns that follow each element.

    It counts from that side because, by comparison, no column follows a NaN.
    """
    keys, columns = _keys_and_columns(op, x, rows, dtype)
    with _naming_broadcast(op, rows):
        follow = [precedes(op, keys, column, not is_right) for column in columns]
    if may_hold_nan:
        are_nan = [op.is_nan(column) for column in columns]
        if is_right:
            is_number = op.Equal(keys, keys)
            with _naming_broadcast(op, rows):
                are_nan = [op.And(is_nan, is_number) for is_nan in are_nan]
        follow = list(map(op.Or, follow, are_nan))
    following, _ = _count_and_parity(op, follow[::-1])
    return op.Cast(op.Sub(len(columns), following), to=INT64)
