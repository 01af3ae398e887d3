"""The six operators on NumPy arrays, run by the same kernels as in ONNX Runtime.

Inputs of different types are converted to one that holds both exactly, or refused with a TypeError.
"""

import os
from collections.abc import Sequence
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper

from onnx_ops import _native
from onnx_ops.domain import OPERATORS
from onnx_ops.operands import Array, as_array, element_type, pack_strings, with_common_type

# Threads are started for each call, which pays only from about this many elements.
_THREADED_FROM = 1 << 18


def run_kernel(
    op_name: str, arrays: Sequence[Array], wanted: Sequence[bool] = (True,), **options: Any
) -> tuple[dict[int, Array], int]:
    """The wanted outputs by index, and the peak bytes of scratch. A string output is left unfilled."""
    operator = OPERATORS[op_name]
    dtype = arrays[0].dtype
    onnx_type = element_type(dtype)
    if onnx_type not in operator.types:
        raise TypeError(f"{op_name}: the input cannot have type {dtype}")
    inputs: list[tuple[tuple[int, ...], Array | bytes, Array | None]]
    if onnx_type == TensorProto.STRING:
        inputs = [(array.shape, *packed) for array, packed in zip(arrays, pack_strings(op_name, arrays), strict=True)]
        dtype = np.dtype(np.uint8)
    else:
        inputs = [(array.shape, array, None) for array in arrays]

    def make_output(index: int, shape: list[int]) -> Array:
        fixed_type = operator.outputs[index].fixed_type
        return np.empty(shape, dtype if fixed_type is None else helper.tensor_dtype_to_np_dtype(fixed_type))

    is_large = sum(array.size for array in arrays) >= _THREADED_FROM
    options.setdefault("workers", len(os.sched_getaffinity(0)) if is_large else 1)
    mask = sum(bool(is_wanted) << index for index, is_wanted in enumerate(wanted))
    return _native.run(op_name.encode(), onnx_type, inputs, make_output, mask, **options)


def _operands(op_name: str, *values: ArrayLike) -> list[Array]:
    return with_common_type(op_name, values, [as_array(op_name, value) for value in values])


@overload
def list_diff(x: ArrayLike, y: ArrayLike, *, return_index: Literal[False] = False) -> Array: ...
@overload
def list_diff(x: ArrayLike, y: ArrayLike, *, return_index: Literal[True]) -> tuple[Array, NDArray[np.int64]]: ...
def list_diff(x: ArrayLike, y: ArrayLike, *, return_index: bool = False) -> Array | tuple[Array, NDArray[np.int64]]:
    """The elements of the vector `x` that are not in the vector `y`, in order, with duplicates kept.

    With `return_index`, also their positions in `x`.
    """
    original = as_array("ListDiff", x)
    arrays = with_common_type("ListDiff", (x, y), [original, as_array("ListDiff", y)])
    pick_by_index = arrays[0].dtype != original.dtype or element_type(original.dtype) == TensorProto.STRING
    outputs, _ = run_kernel("ListDiff", arrays, (True, return_index or pick_by_index))
    kept = original[outputs[1]] if pick_by_index else outputs[0]
    return (kept, outputs[1]) if return_index else kept


def invert_permutation(x: ArrayLike, *, axis: int | None = None) -> Array:
    """The `y` with `y[x[i]] = i`, for a vector or for each lane along `axis`.

    Raises ValueError, with the first faulty position, unless `x` holds permutations.
    """
    return run_kernel("InvertPermutation", _operands("InvertPermutation", x), axis=axis)[0][0]


def hash_code(x: ArrayLike, *, algorithm: str = "tree") -> int:
    """libnd4j's checksum of the elements in C order, as a signed 64-bit integer. Not a strong hash."""
    if algorithm not in ("tree", "legacy"):
        raise ValueError(f"HashCode: algorithm must be 'tree' or 'legacy', but is {algorithm!r}")
    return int(run_kernel("HashCode", _operands("HashCode", x), legacy=algorithm == "legacy")[0][0])


def multi_unique(x: ArrayLike, /, *others: ArrayLike) -> bool:
    """Whether no value occurs twice, within or across the arrays."""
    return bool(run_kernel("MultiUnique", _operands("MultiUnique", x, *others))[0][0])


def is_in(x: ArrayLike, y: ArrayLike, *, invert: bool = False) -> NDArray[np.bool_]:
    """Whether each element of `x` is in `y` or, with `invert`, is not."""
    return run_kernel("IsIn", _operands("IsIn", x, y), invert=invert)[0][0]


def unique(
    x: ArrayLike,
    *,
    sorted: bool = True,
    axis: int | None = None,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
) -> Any:
    """The distinct values of `x`, or its distinct slices along `axis`, sorted or in first-seen order.

    With any `return_` option the result is a tuple, ordered as for `numpy.unique`. Unlike there, each
    NaN is a value of its own, and the inverse is always a vector.
    """
    (array,) = _operands("Unique", x)
    pick_by_index = element_type(array.dtype) == TensorProto.STRING
    wanted = (True, return_index or pick_by_index, return_inverse, return_counts)
    outputs, _ = run_kernel("Unique", [array], wanted, sorted=sorted, axis=axis)
    values = np.take(array, outputs[1], axis) if pick_by_index else outputs[0]
    extras = [outputs[index] for index, asked in enumerate((return_index, return_inverse, return_counts), 1) if asked]
    return (values, *extras) if extras else values
