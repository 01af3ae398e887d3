"""The set, search, sort and hash operators on NumPy arrays, run by the same kernels as in ONNX Runtime.

Every value is taken exactly as it is, or refused with a TypeError.
"""

from collections.abc import Sequence
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from onnx_ops.arrays.intake import Values, as_operand
from onnx_ops.arrays.kernels import run_kernel
from onnx_ops.arrays.operands import Array, Operand, with_common_type
from onnx_ops.arrays.options import as_axis, as_choice, as_count, as_flag, as_integer, as_key
from onnx_ops.arrays.times import TIME_KINDS, from_nat_last, with_nat_last, without_nat


def _lookup_arrays(op_name: str, x: Operand, y: Operand) -> list[Array]:
    """Return `x` and the set `y` in one type. Times become int64, and NaT, which equals nothing, leaves the set."""
    values, members = with_common_type(op_name, (x, y), is_lookup=True)
    if values.dtype.kind not in TIME_KINDS:
        return [values, members]
    # ListDiff is left to refuse a `y` that is not a vector.
    members = without_nat(members) if members.ndim == 1 or op_name == "IsIn" else members
    return [values.view(np.int64), members.view(np.int64)]


def _as_sort_keys(times: Array) -> Array:
    """Return numbers that compare as the times do, with NaN for NaT."""
    missing = np.isnat(times)
    if not missing.any():
        return times.view(np.int64)
    # A float64 can't hold every count of nanoseconds, but does hold every rank.
    ranks = unique(times.view(np.int64), return_inverse=True)[1]
    return np.where(missing, np.nan, ranks.reshape(times.shape))


def _as_hashed(op_name: str, x: Values) -> Array:
    array = as_operand(op_name, x).array
    return array.view(np.int64) if array.dtype.kind in TIME_KINDS else array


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


@overload
def list_diff(x: Values, y: Values, *, return_index: Literal[False] = False) -> Array: ...
@overload
def list_diff(x: Values, y: Values, *, return_index: Literal[True]) -> tuple[Array, NDArray[np.int64]]: ...
def list_diff(x: Values, y: Values, *, return_index: bool = False) -> Array | tuple[Array, NDArray[np.int64]]:
    """Return the elements of the vector `x` that are not in the vector `y`, in order, with duplicates kept.

    With `return_index`, also return their positions in `x`.
    """
    return_index = as_flag("ListDiff", "return_index", return_index)
    operand = as_operand("ListDiff", x)
    original, arrays = operand.array, _lookup_arrays("ListDiff", operand, as_operand("ListDiff", y))
    pick_by_index = arrays[0].dtype != original.dtype
    outputs, _ = run_kernel("ListDiff", arrays, (True, return_index or pick_by_index))
    kept = original[outputs[1]] if pick_by_index else outputs[0]
    return (kept, outputs[1]) if return_index else kept


def invert_permutation(x: Values, *, axis: int | None = None) -> Array:
    """Return the `y` with `y[x[i]] = i`, for a vector or for each 1-D slice along `axis`.

    Raises ValueError, with the first faulty position, unless `x` holds permutations.
    """
    axis = as_axis("InvertPermutation", axis)
    return run_kernel("InvertPermutation", [as_operand("InvertPermutation", x).array], axis=axis)[0][0]


def hash_code(x: Values, *, algorithm: str = "tree") -> int:
    """Return libnd4j's checksum of the elements in C order, as a signed 64-bit integer. It is not a strong hash."""
    algorithm = as_choice("HashCode", "algorithm", algorithm)
    return int(run_kernel("HashCode", [_as_hashed("HashCode", x)], algorithm=algorithm)[0][0])


def multi_unique(x: Values, /, *others: Values) -> bool:
    """Return whether no value occurs twice, within or across the arrays."""
    arrays = with_common_type("MultiUnique", [as_operand("MultiUnique", value) for value in (x, *others)])
    if arrays[0].dtype.kind in TIME_KINDS:
        arrays = [without_nat(array).view(np.int64) for array in arrays]
    return bool(run_kernel("MultiUnique", arrays)[0][0])


def is_in(x: Values, y: Values, *, invert: bool = False) -> NDArray[np.bool_]:
    """Return whether each element of `x` is in `y` or, with `invert`, is not."""
    invert = as_flag("IsIn", "invert", invert)
    return run_kernel("IsIn", _lookup_arrays("IsIn", as_operand("IsIn", x), as_operand("IsIn", y)), invert=invert)[0][0]


def unique(
    x: Values,
    *,
    sorted: bool = True,
    axis: int | None = None,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
) -> Any:
    """Return the distinct values of `x`, or its distinct slices along `axis`, sorted or in first-seen order.

    With any `return_` option the result is a tuple, ordered as for `numpy.unique`. Unlike in NumPy, each
    NaN or NaT is a value of its own, and the inverse is always a vector.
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


def is_in_row(x: Values, y: Values, *, invert: bool = False) -> NDArray[np.bool_]:
    """Return whether each element of a row of `x` is in that row of `y` or, with `invert`, is not.

    The last axis is the row, and the others broadcast.
    """
    invert = as_flag("IsInRow", "invert", invert)
    return _look_up_rows("IsInRow", x, y, invert, invert=invert)


def index_of(x: Values, keys: Values) -> NDArray[np.int64]:
    """Return, for each element of a row of `x`, the position of the first equal key in that row of `keys`, or -1."""
    return _look_up_rows("IndexOf", x, keys, -1)


def search_sorted(sorted: Values, x: Values, *, side: str = "left") -> NDArray[np.int64]:
    """Return where each element of a row of `x` belongs in that row of `sorted`, as `numpy.searchsorted` does.

    Raises ValueError, with the first faulty position, unless each row ascends, with any NaN or NaT last.
    """
    side = as_choice("SearchSorted", "side", side)
    arrays = with_common_type("SearchSorted", _row_operands("SearchSorted", x, sorted)[::-1])
    if arrays[0].dtype.kind in TIME_KINDS:
        arrays = [with_nat_last(array) for array in arrays]
    return run_kernel("SearchSorted", arrays, side=side)[0][0]


@overload
def sort(x: Values, *, axis: int = -1, descending: bool = False, return_index: Literal[False] = False) -> Array: ...
@overload
def sort(
    x: Values, *, axis: int = -1, descending: bool = False, return_index: Literal[True]
) -> tuple[Array, NDArray[np.int64]]: ...
def sort(
    x: Values, *, axis: int = -1, descending: bool = False, return_index: bool = False
) -> Array | tuple[Array, NDArray[np.int64]]:
    """Return `x` sorted stably along `axis`. NaN and NaT count as the largest values.

    With `return_index`, also return each element's original position along that axis.
    """
    axis, descending = as_integer("Sort", "axis", axis), as_flag("Sort", "descending", descending)
    return_index = as_flag("Sort", "return_index", return_index)
    array = as_operand("Sort", x).array
    keys = with_nat_last(array) if array.dtype.kind in TIME_KINDS else array
    outputs, _ = run_kernel("Sort", [keys], (True, return_index), axis=axis, descending=descending)
    values = outputs[0] if keys is array else from_nat_last(outputs[0], array.dtype)
    return (values, outputs[1]) if return_index else values


def hash_bucket(x: Values, buckets: int, *, key: Sequence[int] | None = None) -> NDArray[np.int64]:
    """Return each integer's or string's bucket, as TensorFlow's `to_hash_bucket_fast` and Keras' `Hashing` do.

    With `key`, two 64-bit integers, the buckets are those of `to_hash_bucket_strong`.
    """
    buckets, key = as_count("HashBucket", "buckets", buckets), as_key("HashBucket", key)
    operand = as_operand("HashBucket", x)
    array = operand.array if operand.is_typed or operand.array.size else operand.array.astype(np.int64)
    return run_kernel("HashBucket", [array], buckets=buckets, key=key)[0][0]


def fingerprint(x: Values) -> NDArray[np.int64]:
    """Return a well-mixed hash of each slice along axis 0, with the bytes of `tf.fingerprint`. It is not secure."""
    return run_kernel("Fingerprint", [_as_hashed("Fingerprint", x)])[0][0]
