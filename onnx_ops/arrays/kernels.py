"""Runs a kernel on NumPy arrays that already have a type that it takes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper

from onnx_ops import _native
from onnx_ops.arrays.operands import Array, element_type, mixed_strings_error
from onnx_ops.arrays.string_columns import StringColumn
from onnx_ops.arrays.threads import workers_for
from onnx_ops.domain import OPERATORS, Operator


class KernelStats(NamedTuple):
    peak_scratch_bytes: int
    rehashes: int  # How often colliding hashes made the kernel start again with another seed.


def _strings_of(array: Array | StringColumn) -> Array:
    return array.spans if isinstance(array, StringColumn) else np.ascontiguousarray(array, object)


def _elements_read(operator: Operator, arrays: Sequence[Array | None]) -> int:
    """Return about how many elements the kernel reads. Of an input that is gathered from, only those rows count."""
    sizes = [0 if array is None else array.size for array in arrays]
    data, index = arrays[0], operator.input_index(operator.gather_input)
    if data is not None and 0 <= index < len(arrays) and arrays[index] is not None:
        sizes[0] = sizes[index] * math.prod(data.shape[1:])
    return sum(sizes)


def run_kernel(
    op_name: str,
    arrays: Sequence[Array | None],
    wanted: Sequence[bool] = (True,),
    *,
    workers: int | None = None,
    seed: int = 0,
    loop_seconds: list[float] | None = None,
    **attributes: Any,
) -> tuple[dict[int, Array], KernelStats]:
    """Return the wanted outputs by index, and what the run cost. The attributes are those of the node.

    An optional input that is left out is None.

    Given `loop_seconds`, one thread does all the work, and appends to it the time of each parallel loop, and last that
    of the whole kernel.
    """
    operator = OPERATORS[op_name]
    given = [array for array in arrays if array is not None]
    dtype = given[0].dtype
    onnx_type = element_type(dtype)
    if onnx_type not in operator.types:
        raise TypeError(f"{op_name}: the input cannot have type {dtype}")
    is_text = onnx_type == TensorProto.STRING
    inputs = [
        None if array is None else (array.shape, element_type(array.dtype), _strings_of(array) if is_text else array)
        for array in arrays
    ]
    if is_text:
        dtype = np.dtype(np.int64)  # The kernel gives the positions of its strings in the first input.

    def make_output(index: int, shape: list[int]) -> Array:
        types = operator.outputs[index].types
        return np.empty(shape, helper.tensor_dtype_to_np_dtype(types[0]) if types else dtype)

    workers = workers or workers_for(_elements_read(operator, arrays))
    mask = sum(bool(is_wanted) << index for index, is_wanted in enumerate(wanted))
    try:
        outputs, *stats = _native.run(
            op_name.encode(), onnx_type, inputs, make_output, mask, workers, attributes, seed, loop_seconds
        )
    except _native.MixedObjectsError:
        raise mixed_strings_error(op_name, given) from None
    if is_text:
        for index, positions in outputs.items():
            if not operator.outputs[index].types:
                outputs[index] = given[0].ravel()[positions]
    return outputs, KernelStats(*stats)
