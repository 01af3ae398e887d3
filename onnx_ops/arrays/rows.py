"""Lookups by row, on NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnx_ops.arrays.intake import Values, as_operand
from onnx_ops.arrays.kernels import run_kernel
from onnx_ops.arrays.operands import Array, Operand, with_common_type
from onnx_ops.arrays.options import as_choice, as_flag
from onnx_ops.arrays.signatures import Positions
from onnx_ops.arrays.times import TIME_KINDS, with_nat_last


def _row_operands(op_name: str, x: Values, searched: Values) -> tuple[Operand, Operand]:
    """Return both operands, with each zero-stride axis of `searched` cut to length 1 if `x` has its length.

    A row that a view repeats for each row of `x` is then passed once, instead of being copied and indexed for each.
    """
    operand = as_operand(op_name, x)
    if isinstance(searched, np.ndarray) and searched.ndim > 1:
        kept = [slice(None)] * searched.ndim
        for axis in range(-min(searched.ndim, operand.array.ndim), -1):
            if searched.strides[axis] == 0 and searched.shape[axis] == operand.array.shape[axis]:
                kept[axis] = slice(1)
        searched = searched[tuple(kept)]
    return operand, as_operand(op_name, searched)


def _look_up_rows(op_name: str, x: Values, searched: Values, if_missing: int, **attributes: Any) -> Array:
    """Run a lookup by rows. `if_missing` is the op's result for an element that isn't found, which NaT always gets."""
    arrays = with_common_type(op_name, _row_operands(op_name, x, searched), is_lookup=True)
    if arrays[0].dtype.kind not in TIME_KINDS:
        return run_kernel(op_name, arrays, **attributes)[0][0]
    results = run_kernel(op_name, [array.view(np.int64) for array in arrays], **attributes)[0][0]
    np.copyto(results, if_missing, where=np.isnat(arrays[0]))
    return results


def is_in_row(x: Values, y: Values, *, invert: bool = False) -> NDArray[np.bool_]:
    """Return whether each element of a row of `x` is in that row of `y`.

    The last axis is the row, and the others broadcast, so every row of `x` can be looked up in one vector.

    Parameters
    ----------
    x : array_like
        Rows of elements to look up.
    y : array_like
        Rows that are each a set. Pad a short one with a value that `x` doesn't hold.
    invert : bool, default False
        Whether to ask instead if each element is not in its row.

    Returns
    -------
    mask : ndarray of bool
        The answer for each element of `x`, with the rows broadcast.

    Raises
    ------
    TypeError
        An input has a type that the op doesn't take, or no type holds the values of both inputs exactly.
    ValueError
        The rows don't broadcast, or `y` is a scalar.

    Examples
    --------
    >>> onnx_ops.is_in_row([[1, 2, 3], [1, 2, 3]], [[3, 9], [1, 2]])
    array([[False, False,  True],
           [ True,  True, False]])
    """
    invert = as_flag("IsInRow", "invert", invert)
    return _look_up_rows("IsInRow", x, y, invert, invert=invert)


def index_of(x: Values, keys: Values) -> Positions:
    """Return where each element of a row of `x` first occurs in that row of `keys`.

    The last axis is the row, and the others broadcast, so every row of `x` can be looked up in one vector.

    Parameters
    ----------
    x : array_like
        Rows of elements to look up.
    keys : array_like
        Rows of keys, such as a vocabulary, in any order.

    Returns
    -------
    places : ndarray of int64
        The position of the first equal key, or -1 if there is none.

    Raises
    ------
    TypeError
        An input has a type that the op doesn't take, or no type holds the values of both inputs exactly.
    ValueError
        The rows don't broadcast, or `keys` is a scalar.

    Examples
    --------
    >>> onnx_ops.index_of(["tea", "rum"], ["gin", "tea"])
    array([ 1, -1])
    """
    return _look_up_rows("IndexOf", x, keys, -1)


def search_sorted(sorted: Values, x: Values, *, side: str = "left") -> Positions:
    """Return where each element of a row of `x` belongs in that row of `sorted`, as `numpy.searchsorted` does.

    The last axis is the row, and the others broadcast, so every row of `x` can be looked up in one vector.

    Parameters
    ----------
    sorted : array_like
        Rows of numbers that ascend, with any NaN last. Each call reads them all, to check that.
    x : array_like
        Rows of elements to look up.
    side : {"left", "right"}, default "left"
        Whether an element goes before or after those that equal it.

    Returns
    -------
    places : ndarray of int64
        Positions from 0 to the length of a row of `sorted`.

    Raises
    ------
    TypeError
        An input has a type that the op doesn't take, or no type holds the values of both inputs exactly.
    ValueError
        A row is out of order, and the message has the position. Or the rows don't broadcast, or `side` is unknown.

    Examples
    --------
    >>> onnx_ops.search_sorted([18, 65], [7, 18, 70], side="right")
    array([0, 1, 2])
    """
    side = as_choice("SearchSorted", "side", side)
    arrays = with_common_type("SearchSorted", _row_operands("SearchSorted", x, sorted)[::-1])
    if arrays[0].dtype.kind in TIME_KINDS:
        arrays = [with_nat_last(array) for array in arrays]
    return run_kernel("SearchSorted", arrays, side=side)[0][0]
