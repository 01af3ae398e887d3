"""`top_k` on NumPy arrays."""

from typing import SupportsIndex

import numpy as np
from numpy.typing import NDArray

from onnx_ops.arrays.intake import Values, as_operand
from onnx_ops.arrays.kernels import run_kernel
from onnx_ops.arrays.operands import Array
from onnx_ops.arrays.options import as_flag, as_integer
from onnx_ops.arrays.positions import as_length
from onnx_ops.arrays.times import TIME_KINDS, from_nat_last, with_nat_last


def top_k(
    x: Values, k: SupportsIndex, *, axis: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Array, NDArray[np.int64]]:
    """Return the `k` largest or smallest elements of each lane along `axis`, and their positions in it.

    They are the first `k` that `sort` gives: ties keep the order of `x`, and NaN and NaT count as the largest values.

    Args:
        x: Numbers or times, of rank 1 or more.
        k: How many to keep of each lane, from 0 to its length.
        axis: The axis to select along. A negative one counts from the end.
        largest: Whether to keep the largest elements, rather than the smallest.
        sorted: Whether the best comes first. Otherwise the same elements come in the order of `x`.

    Returns:
        The values, in the type of `x`, and their int64 positions. Both have the shape of `x`, with `k` along `axis`.

    Raises:
        TypeError: `x` has another type, or an option is not an integer or a flag.
        ValueError: `k` or `axis` is out of range.

    Example:
        >>> top_k([3, 9, 1, 9], 3)
        (array([9, 9, 3]), array([1, 3, 0]))
    """
    length, axis = as_length("TopK", "k", k), as_integer("TopK", "axis", axis)
    largest, sorted = as_flag("TopK", "largest", largest), as_flag("TopK", "sorted", sorted)
    array = as_operand("TopK", x).array
    keys = with_nat_last(array) if array.dtype.kind in TIME_KINDS else array
    outputs, _ = run_kernel("TopK", [keys, length], (True, True), axis=axis, largest=largest, sorted=sorted)
    return outputs[0] if keys is array else from_nat_last(outputs[0], array.dtype), outputs[1]
