"""Membership in one set, on NumPy arrays."""

from typing import overload

import numpy as np
from numpy.typing import NDArray

from onnx_ops.arrays.intake import Values, as_operand
from onnx_ops.arrays.kernels import run_kernel
from onnx_ops.arrays.operands import Array, Operand, with_common_type
from onnx_ops.arrays.options import as_flag
from onnx_ops.arrays.signatures import No, Positions, Yes
from onnx_ops.arrays.times import TIME_KINDS, without_nat


def _lookup_arrays(op_name: str, x: Operand, y: Operand) -> list[Array]:
    """Return `x` and the set `y` in one type. Times become int64, and NaT, which equals nothing, leaves the set."""
    values, members = with_common_type(op_name, (x, y), is_lookup=True)
    if values.dtype.kind not in TIME_KINDS:
        return [values, members]
    # ListDiff is left to refuse a `y` that is not a vector.
    members = without_nat(members) if members.ndim == 1 or op_name == "IsIn" else members
    return [values.view(np.int64), members.view(np.int64)]


@overload
def list_diff(x: Values, y: Values, *, return_index: No = False) -> Array: ...
@overload
def list_diff(x: Values, y: Values, *, return_index: Yes) -> tuple[Array, Positions]: ...
@overload
def list_diff(x: Values, y: Values, *, return_index: bool) -> Array | tuple[Array, Positions]: ...
def list_diff(x: Values, y: Values, *, return_index: bool = False) -> Array | tuple[Array, Positions]:
    """Return the elements of `x` that are not in `y`, in order, with duplicates kept.

    NaN equals nothing, and -0 equals 0.

    Parameters
    ----------
    x : array_like
        The vector to filter.
    y : array_like
        A vector of the values to remove.
    return_index : bool, default False
        Whether to also return the positions.

    Returns
    -------
    kept : ndarray
        The elements that remain, in the type of `x`.
    index : ndarray of int64
        Their positions in `x`. Only with `return_index`.

    Raises
    ------
    TypeError
        An input has a type that the op doesn't take, or no type holds the values of both inputs exactly.
    ValueError
        `x` or `y` is not a vector.

    Examples
    --------
    >>> onnx_ops.list_diff([5, 3, 9, 3], [9])
    array([5, 3, 3])
    >>> onnx_ops.list_diff([5, 3, 9, 3], [3], return_index=True)
    (array([5, 9]), array([0, 2]))
    """
    return_index = as_flag("ListDiff", "return_index", return_index)
    operand = as_operand("ListDiff", x)
    original, arrays = operand.array, _lookup_arrays("ListDiff", operand, as_operand("ListDiff", y))
    pick_by_index = arrays[0].dtype != original.dtype
    outputs, _ = run_kernel("ListDiff", arrays, (True, return_index or pick_by_index))
    kept = original[outputs[1]] if pick_by_index else outputs[0]
    return (kept, outputs[1]) if return_index else kept


def is_in(x: Values, y: Values, *, invert: bool = False) -> NDArray[np.bool_]:
    """Return whether each element of `x` is in the set `y`.

    NaN equals nothing, and -0 equals 0.

    Parameters
    ----------
    x : array_like
        The elements to look up, in any shape.
    y : array_like
        The set, in any shape and order. It may have duplicates.
    invert : bool, default False
        Whether to ask instead if each element is not in the set.

    Returns
    -------
    mask : ndarray of bool
        The answers, in the shape of `x`.

    Raises
    ------
    TypeError
        An input has a type that the op doesn't take, or no type holds the values of both inputs exactly.

    Examples
    --------
    >>> onnx_ops.is_in(["tea", "rum"], {"gin", "rum"})
    array([False,  True])
    """
    invert = as_flag("IsIn", "invert", invert)
    return run_kernel("IsIn", _lookup_arrays("IsIn", as_operand("IsIn", x), as_operand("IsIn", y)), invert=invert)[0][0]
