"""`segment_reduce` on NumPy arrays."""

from typing import Any, SupportsIndex, Unpack, overload

import numpy as np

from onnx_ops.arrays.intake import Values, as_operand
from onnx_ops.arrays.kernels import run_kernel
from onnx_ops.arrays.operands import Array, Operand, converts_exactly, element_type
from onnx_ops.arrays.options import as_choice, as_flag, check_type_is_allowed
from onnx_ops.arrays.positions import as_length, as_positions
from onnx_ops.arrays.signatures import No, PoolingOptions, Positions, Yes
from onnx_ops.domain import FLOATS, NUMERIC_OR_BOOL

_OP = "SegmentReduce"


def _without_unread_rows(data: Values, indices: Array, negative: str) -> tuple[Values, Array]:
    """Return `data` and `indices`, cut to the rows that are read if they are few and `data` would have to be copied."""
    if not isinstance(data, np.ndarray) or data.flags.c_contiguous or indices.ndim != 1 or len(indices) >= len(data):
        return data, indices
    is_dropped = (indices < 0) & (negative == "drop")
    read = np.where(is_dropped, 0, indices)
    if np.any((read < (-len(data) if negative == "wrap" else 0)) | (read >= len(data))):
        return data, indices  # The kernel names the fault.
    return data[read], np.where(is_dropped, -1, np.arange(len(read)))


def _is_float(dtype: np.dtype[Any]) -> bool:
    return element_type(dtype) in FLOATS


def _in_result_type(data: Operand, needs_floats: bool) -> Array:
    """Return the data in its own type. Integers that came without one, as in a list, become float64 if need be."""
    array, wide = data.array, np.dtype(np.float64)
    if needs_floats and not data.is_typed and array.dtype.kind in "iu" and converts_exactly(array, wide):
        return array.astype(wide)
    return array


def _in_type_of_data(name: str, array: Array, dtype: np.dtype[Any]) -> Array:
    """Convert weights or initial values. The data is never converted to suit them, since it may be far larger."""
    if array.dtype == dtype:
        return array
    if not array.size:
        return np.empty(array.shape, dtype)
    if element_type(array.dtype) not in NUMERIC_OR_BOOL:
        raise TypeError(f"{_OP}: {name} must be numbers, but has type {array.dtype}")
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
    if np.array_equal(np.isinf(converted), np.isinf(array)) if _is_float(dtype) else converts_exactly(array, dtype):
        return converted
    raise TypeError(f"{_OP}: {name} has values that data's type, {dtype}, can't hold; convert one of them first")


@overload
def segment_reduce(
    data: Values,
    segment_ids: Values,
    count: SupportsIndex,
    *,
    return_sizes: No = False,
    **options: Unpack[PoolingOptions[Values]],
) -> Array: ...
@overload
def segment_reduce(
    data: Values,
    segment_ids: Values,
    count: SupportsIndex,
    *,
    return_sizes: Yes,
    **options: Unpack[PoolingOptions[Values]],
) -> tuple[Array, Positions]: ...
@overload
def segment_reduce(
    data: Values,
    segment_ids: Values,
    count: SupportsIndex,
    *,
    return_sizes: bool,
    **options: Unpack[PoolingOptions[Values]],
) -> Array | tuple[Array, Positions]: ...
def segment_reduce(
    data: Values,
    segment_ids: Values,
    count: SupportsIndex,
    *,
    reduction: str = "sum",
    negative: str = "error",
    indices: Values | None = None,
    weights: Values | None = None,
    initial: Values | None = None,
    return_sizes: bool = False,
) -> Any:
    """Pool rows into segments: `y[s]` combines the rows `j` whose `segment_ids[j]` is `s`, in their order.

    Row `j` is `data[j]` or, with `indices`, `data[indices[j]]`, times `weights[j]` if there are weights.

    Parameters
    ----------
    data : array_like
        Numbers, of rank 1 or more. The result has their type: integers wrap, and 16-bit floats are accumulated in
        float32.
    segment_ids : array_like
        A vector of integers below `count`, in any order. It is fastest if they ascend.
    count : int
        The number of segments.
    reduction : {"sum", "mean", "max", "min", "prod"}, default "sum"
        "mean" takes floats only. It divides by the sum of the weights or else by the number of rows, and gives 0 where
        that is 0. "max" and "min" give NaN if a row has it.
    negative : {"error", "drop", "wrap"}, default "error"
        Whether a negative id or index raises, leaves its row out, or counts from the end.
    indices : array_like, optional
        A vector with each row's place in `data`, as in an embedding bag or the sources of a graph's edges.
    weights : array_like, optional
        A vector with a factor for each row, for "sum" and "mean". It is converted to the type of `data`: rounded if
        that is a float, and otherwise only where that is exact.
    initial : array_like, optional
        What each segment starts from, in the shape of `y`, and converted as `weights` is. "mean" takes none. Without it
        an empty segment gives 0, or 1 for "prod".
    return_sizes : bool, default False
        Whether to also return the segments' sizes.

    Returns
    -------
    y : ndarray
        The segments, in the shape `(count, *data.shape[1:])`.
    sizes : ndarray of int64
        The number of rows in each segment. Only with `return_sizes`.

    Raises
    ------
    TypeError
        An input has the wrong type, or values that the type of `data` can't hold.
    ValueError
        An id or an index is out of range, and the message has its position. Or the shapes disagree, or the reduction
        doesn't take an input that is given.
    MemoryError
        `count` is too large.

    Notes
    -----
    A list of integers is taken as float64 for a mean, or if `weights` or `initial` has floats. An array of `data` is
    never converted to suit the other inputs. If it is not contiguous it is copied, or only the rows that `indices`
    names if those are fewer.

    Examples
    --------
    >>> onnx_ops.segment_reduce([1, 2, 4], [2, 0, 2], 3)
    array([2, 0, 5])
    >>> onnx_ops.segment_reduce([[0.0, 1.0], [4.0, 5.0]], [0, 0, 1], 2, reduction="mean", indices=[0, 1, 1])
    array([[2., 3.],
           [4., 5.]])
    """
    reduction, negative = as_choice(_OP, "reduction", reduction), as_choice(_OP, "negative", negative)
    length, return_sizes = as_length(_OP, "count", count), as_flag(_OP, "return_sizes", return_sizes)
    ids, places = as_positions(_OP, "segment_ids", segment_ids), None
    if indices is not None:
        data, places = _without_unread_rows(data, as_positions(_OP, "indices", indices), negative)
    named = (("weights", weights), ("initial", initial))
    others = {name: as_operand(_OP, value).array for name, value in named if value is not None}
    needs_floats = reduction == "mean" or any(each.size and _is_float(each.dtype) for each in others.values())
    rows = _in_result_type(as_operand(_OP, data), needs_floats)
    check_type_is_allowed(_OP, element_type(rows.dtype), rows.dtype, {"reduction": reduction})
    others = {name: _in_type_of_data(name, each, rows.dtype) for name, each in others.items()}
    inputs = [rows, ids, length, places, others.get("weights"), others.get("initial")]
    outputs, _ = run_kernel(_OP, inputs, (True, return_sizes), reduction=reduction, negative=negative)
    return (outputs[0], outputs[1]) if return_sizes else outputs[0]
