"""Finding repeats, on NumPy arrays."""

from typing import Any, Unpack, overload

import numpy as np

from onnx_ops.arrays.intake import Values, as_operand
from onnx_ops.arrays.kernels import run_kernel
from onnx_ops.arrays.operands import Array, with_common_type
from onnx_ops.arrays.options import as_axis, as_flag
from onnx_ops.arrays.signatures import No, Order, Positions, Yes
from onnx_ops.arrays.times import TIME_KINDS, without_nat


def _as_sort_keys(times: Array) -> Array:
    """Return numbers that compare as the times do, with NaN for NaT."""
    missing = np.isnat(times)
    if not missing.any():
        return times.view(np.int64)
    # A float64 can't hold every count of nanoseconds, but does hold every rank.
    ranks = unique(times.view(np.int64), return_inverse=True)[1]
    return np.where(missing, np.nan, ranks.reshape(times.shape))


@overload
def unique(
    x: Values, *, return_index: No = ..., return_inverse: No = ..., return_counts: No = ..., **order: Unpack[Order]
) -> Array: ...
@overload
def unique(
    x: Values, *, return_index: No = ..., return_inverse: No = ..., return_counts: Yes, **order: Unpack[Order]
) -> tuple[Array, Positions]: ...
@overload
def unique(
    x: Values, *, return_index: No = ..., return_inverse: Yes, return_counts: No = ..., **order: Unpack[Order]
) -> tuple[Array, Positions]: ...
@overload
def unique(
    x: Values, *, return_index: No = ..., return_inverse: Yes, return_counts: Yes, **order: Unpack[Order]
) -> tuple[Array, Positions, Positions]: ...
@overload
def unique(
    x: Values, *, return_index: Yes, return_inverse: No = ..., return_counts: No = ..., **order: Unpack[Order]
) -> tuple[Array, Positions]: ...
@overload
def unique(
    x: Values, *, return_index: Yes, return_inverse: No = ..., return_counts: Yes, **order: Unpack[Order]
) -> tuple[Array, Positions, Positions]: ...
@overload
def unique(
    x: Values, *, return_index: Yes, return_inverse: Yes, return_counts: No = ..., **order: Unpack[Order]
) -> tuple[Array, Positions, Positions]: ...
@overload
def unique(
    x: Values, *, return_index: Yes, return_inverse: Yes, return_counts: Yes, **order: Unpack[Order]
) -> tuple[Array, Positions, Positions, Positions]: ...
@overload
def unique(
    x: Values,
    *,
    return_index: bool = ...,
    return_inverse: bool = ...,
    return_counts: bool = ...,
    **order: Unpack[Order],
) -> Array | tuple[Array, ...]: ...
def unique(
    x: Values,
    *,
    sorted: bool = True,
    axis: int | None = None,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
) -> Any:
    """Return the distinct values of `x`, or its distinct slices along `axis`.

    With any `return_` option the result is a tuple, ordered as for `numpy.unique`. Unlike in NumPy, each NaN is a value
    of its own, and the inverse is always a vector.

    Parameters
    ----------
    x : array_like
        Values, of any shape.
    sorted : bool, default True
        Whether the result ascends. Otherwise it is in first-seen order.
    axis : int, optional
        The axis whose slices are compared. Without it, `x` is flattened.
    return_index : bool, default False
        Whether to also return `index`.
    return_inverse : bool, default False
        Whether to also return `inverse`.
    return_counts : bool, default False
        Whether to also return `counts`.

    Returns
    -------
    values : ndarray
        The distinct values or slices, in the type of `x`.
    index : ndarray of int64
        Where each of them first occurs in `x`.
    inverse : ndarray of int64
        For each element or slice of `x`, its position in `values`.
    counts : ndarray of int64
        How often each of them occurs.

    Raises
    ------
    TypeError
        `x` has a type that the op doesn't take.
    ValueError
        `axis` is out of range.

    Examples
    --------
    >>> onnx_ops.unique([7, 2, 7])
    array([2, 7])
    >>> onnx_ops.unique([7, 2, 7], sorted=False, return_inverse=True, return_counts=True)
    (array([7, 2]), array([0, 1, 0]), array([2, 1]))
    """
    sorted, axis = as_flag("Unique", "sorted", sorted), as_axis("Unique", axis)
    return_index = as_flag("Unique", "return_index", return_index)
    return_inverse = as_flag("Unique", "return_inverse", return_inverse)
    return_counts = as_flag("Unique", "return_counts", return_counts)
    array = as_operand("Unique", x).array
    keys = _as_sort_keys(array) if array.dtype.kind in TIME_KINDS else array
    pick_by_index = keys is not array
    wanted = (True, return_index or pick_by_index, return_inverse, return_counts)
    outputs, _ = run_kernel("Unique", [keys], wanted, sorted=sorted, axis=axis)
    values = np.take(array, outputs[1], axis) if pick_by_index else outputs[0]
    extras = [outputs[index] for index, asked in enumerate((return_index, return_inverse, return_counts), 1) if asked]
    return (values, *extras) if extras else values


def multi_unique(x: Values, /, *others: Values) -> bool:
    """Return whether no value occurs twice, within or across the inputs.

    NaN equals nothing, and -0 equals 0.

    Parameters
    ----------
    x : array_like
        Values, of any shape.
    *others : array_like
        More values, each of any shape.

    Returns
    -------
    all_distinct : bool
        True also if there are no elements.

    Raises
    ------
    TypeError
        No type holds the values of all the inputs exactly.

    Examples
    --------
    >>> onnx_ops.multi_unique([1, 2], [[3], [4]])
    True
    >>> onnx_ops.multi_unique([1, 2], [2])
    False
    """
    arrays = with_common_type("MultiUnique", [as_operand("MultiUnique", value) for value in (x, *others)])
    if arrays[0].dtype.kind in TIME_KINDS:
        arrays = [without_nat(array).view(np.int64) for array in arrays]
    return bool(run_kernel("MultiUnique", arrays)[0][0])
