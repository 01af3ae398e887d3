"""Tests whether an element type holds a range of integers exactly."""

import ml_dtypes
import onnx_ir as ir

from onnx_ops.domain import FLOATS, INTEGERS
from onnx_ops.graph.analysis.facts import UnprovenError
from onnx_ops.graph.analysis.symbolic_int import SymbolicInt


def holds_exactly(dtype: ir.DataType | None, *ends: int) -> bool:
    """Whether the type holds every integer between the least and the greatest of `ends`."""
    if dtype is not None and dtype in FLOATS:
        return bool(max(map(abs, ends)) <= 2 ** (ml_dtypes.finfo(dtype.numpy()).nmant + 1))
    return dtype is not None and dtype in INTEGERS and int(dtype.min) <= min(ends) and max(ends) <= int(dtype.max)


def check_holds_indices(dtype: ir.DataType | None, length: SymbolicInt, sign: int = 1, offset: int = 0) -> None:
    """Raise UnprovenError unless the type holds `sign * index + offset` for each index below the length."""
    # An unknown length is taken to fit an int32, as graphs that keep indices in one take it to.
    largest = 2**31 - 2 if length.terms else max(length.constant - 1, 0)
    if not holds_exactly(dtype, offset, offset + sign * largest):
        raise UnprovenError(f"the indices pass through {str(dtype).lower()}, which may not hold them all exactly")
