"""Sorting, selecting and permuting, on NumPy arrays."""

from typing import SupportsIndex, overload

from onnx_ops.arrays.intake import Values, as_operand
from onnx_ops.arrays.kernels import run_kernel
from onnx_ops.arrays.operands import Array
from onnx_ops.arrays.options import as_axis, as_flag, as_integer
from onnx_ops.arrays.positions import as_length
from onnx_ops.arrays.signatures import No, Positions, Yes
from onnx_ops.arrays.times import TIME_KINDS, from_nat_last, with_nat_last


@overload
def sort(x: Values, *, axis: int = -1, descending: bool = False, return_index: No = False) -> Array: ...
@overload
def sort(x: Values, *, axis: int = -1, descending: bool = False, return_index: Yes) -> tuple[Array, Positions]: ...
@overload
def sort(
    x: Values, *, axis: int = -1, descending: bool = False, return_index: bool
) -> Array | tuple[Array, Positions]: ...
def sort(
    x: Values, *, axis: int = -1, descending: bool = False, return_index: bool = False
) -> Array | tuple[Array, Positions]:
    """Return `x` with each lane along `axis` in order.

    The sort is stable in both directions: ties keep the order of `x`. NaN counts as the largest value.

    Parameters
    ----------
    x : array_like
        Values, of rank 1 or more.
    axis : int, default -1
        The axis to sort along. A negative one counts from the end.
    descending : bool, default False
        Whether the largest comes first.
    return_index : bool, default False
        Whether to also return the positions.

    Returns
    -------
    values : ndarray
        The sorted lanes, in the shape and type of `x`.
    index : ndarray of int64
        Where in its lane each of them was. Only with `return_index`.

    Raises
    ------
    TypeError
        `x` has a type that the op doesn't take, or `axis` is not an integer.
    ValueError
        `axis` is out of range.

    Examples
    --------
    >>> onnx_ops.sort([2, 7, 2], descending=True, return_index=True)
    (array([7, 2, 2]), array([1, 0, 2]))
    """
    axis, descending = as_integer("Sort", "axis", axis), as_flag("Sort", "descending", descending)
    return_index = as_flag("Sort", "return_index", return_index)
    array = as_operand("Sort", x).array
    keys = with_nat_last(array) if array.dtype.kind in TIME_KINDS else array
    outputs, _ = run_kernel("Sort", [keys], (True, return_index), axis=axis, descending=descending)
    values = outputs[0] if keys is array else from_nat_last(outputs[0], array.dtype)
    return (values, outputs[1]) if return_index else values


def top_k(
    x: Values, k: SupportsIndex, *, axis: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Array, Positions]:
    """Return the `k` largest or smallest elements of each lane along `axis`, and their positions in it.

    They are the first `k` that `sort` gives: ties keep the order of `x`, and NaN counts as the largest value.

    Parameters
    ----------
    x : array_like
        Numbers, of rank 1 or more.
    k : int
        How many to keep of each lane, from 0 to its length.
    axis : int, default -1
        The axis to select along. A negative one counts from the end.
    largest : bool, default True
        Whether to keep the largest elements, rather than the smallest.
    sorted : bool, default True
        Whether the best comes first. Otherwise the same elements come in the order of `x`.

    Returns
    -------
    values : ndarray
        The elements, in the type and shape of `x`, but with `k` along `axis`.
    index : ndarray of int64
        Where in its lane each of them was.

    Raises
    ------
    TypeError
        `x` has another type, or an option is not an integer or a flag.
    ValueError
        `k` or `axis` is out of range.

    Examples
    --------
    >>> onnx_ops.top_k([3, 9, 1, 9], 3)
    (array([9, 9, 3]), array([1, 3, 0]))
    """
    length, axis = as_length("TopK", "k", k), as_integer("TopK", "axis", axis)
    largest, sorted = as_flag("TopK", "largest", largest), as_flag("TopK", "sorted", sorted)
    array = as_operand("TopK", x).array
    keys = with_nat_last(array) if array.dtype.kind in TIME_KINDS else array
    outputs, _ = run_kernel("TopK", [keys, length], (True, True), axis=axis, largest=largest, sorted=sorted)
    return outputs[0] if keys is array else from_nat_last(outputs[0], array.dtype), outputs[1]


def invert_permutation(x: Values, *, axis: int | None = None) -> Array:
    """Return the inverse of a permutation: the `y` with `y[x[i]] = i`.

    Parameters
    ----------
    x : array_like
        A vector that holds each number from 0 to its length less 1. With `axis`, an array whose lanes each do.
    axis : int, optional
        The axis along which to invert each lane. A negative one counts from the end.

    Returns
    -------
    y : ndarray
        The inverse, in the shape and type of `x`.

    Raises
    ------
    TypeError
        `x` is not numeric.
    ValueError
        A value is out of range, repeated or fractional, and the message has its position. Or `axis` is out of range, or
        is needed.

    Examples
    --------
    >>> onnx_ops.invert_permutation([2, 0, 1])
    array([1, 2, 0])
    """
    axis = as_axis("InvertPermutation", axis)
    return run_kernel("InvertPermutation", [as_operand("InvertPermutation", x).array], axis=axis)[0][0]
