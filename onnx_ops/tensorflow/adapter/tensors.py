"""Keeps large constants and all strings out of tf2onnx's protobuf messages, which it copies often and reads with NumPy.

NumPy's strings drop trailing NULs, and are all padded to the longest. So a message holds only a reference, in the form
of external data, to an array in a `TensorStore`.
"""

from typing import Any

import onnx_ir as ir
from onnx import TensorProto, helper, numpy_helper

from onnx_ops.arrays.operands import Array
from onnx_ops.graph.editing.tensors import tensor_of
from onnx_ops.tensorflow.loading.weights import MAX_INLINE_BYTES


def is_reference(tensor: TensorProto) -> bool:
    return tensor.data_location == TensorProto.EXTERNAL


class TensorStore:
    """Holds the referenced arrays, and replaces `onnx.numpy_helper` in tf2onnx's graph module during a conversion."""

    def __init__(self) -> None:
        self._arrays: list[Array] = []

    def from_array(self, array: Array, name: str | None = None) -> TensorProto:
        if array.dtype != object and array.nbytes <= MAX_INLINE_BYTES:
            return numpy_helper.from_array(array, name)
        dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
        reference = TensorProto(name=name, dims=array.shape, data_type=dtype, data_location=TensorProto.EXTERNAL)
        reference.external_data.add(key="location", value=str(len(self._arrays)))
        self._arrays.append(array)
        return reference

    def to_array(self, tensor: TensorProto) -> Any:
        return (
            self._arrays[int(tensor.external_data[0].value)] if is_reference(tensor) else numpy_helper.to_array(tensor)
        )

    def resolve(self, model: ir.Model) -> None:
        """Replace each reference in the model by its array, and release the arrays that nothing refers to."""
        for graph in model.graphs():
            for value in graph.initializers.values():
                if isinstance(value.const_value, ir.ExternalTensor):
                    array = self._arrays[int(str(value.const_value.location))]
                    value.const_value = tensor_of(array, value.dtype)
        self._arrays.clear()
