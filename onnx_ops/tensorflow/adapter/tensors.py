"""Keeps large constants and all strings out of tf2onnx's messages, which it copies often and reads with NumPy.

NumPy's strings drop trailing NULs, and take the room of the longest for each. So the messages hold only a reference, in
the form of external data, and tf2onnx's graph is lent the two functions of `onnx.numpy_helper` that understand one.
"""

from typing import Any

import onnx_ir as ir
from onnx import TensorProto, helper, numpy_helper

from onnx_ops.arrays.operands import Array
from onnx_ops.graph.building.tape import tensor_of
from onnx_ops.tensorflow.loading.weights import LARGEST_IN_A_GRAPH


def is_reference(tensor: TensorProto) -> bool:
    return tensor.data_location == TensorProto.EXTERNAL


class TensorStore:
    def __init__(self) -> None:
        self._arrays: list[Array] = []

    def from_array(self, array: Array, name: str | None = None) -> TensorProto:
        if array.dtype != object and array.nbytes <= LARGEST_IN_A_GRAPH:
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
        """Put the arrays themselves in the place of the references, and let go of those that nothing refers to."""
        for graph in model.graphs():
            for value in graph.initializers.values():
                if isinstance(value.const_value, ir.ExternalTensor):
                    array = self._arrays[int(str(value.const_value.location))]
                    value.const_value = tensor_of(array, value.dtype)
        self._arrays.clear()
