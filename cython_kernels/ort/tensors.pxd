# Reads ONNX Runtime's tensors.

from libc.stdint cimport INT64_MIN, SIZE_MAX, int64_t

from contract.call cimport BAD_INPUT, STRING, Call, String, Tensor
from contract.keys cimport type_width
from contract.messages cimport fail, failed
from core.base.scratch cimport reserve
from dispatch.operators cimport check_input_type
from ort.api cimport OrtValue, ShapeInfo, ort, string_object_size, succeeds, was_set


cdef inline bint read_shape(Call* call, const ShapeInfo* info, Tensor* tensor) noexcept nogil:
    """Fill in a tensor's type, shape and size. The size is -1 if any length is unknown."""
    cdef size_t i, rank = SIZE_MAX, size = 1
    cdef bint unknown = False
    if not (succeeds(call, ort.GetDimensionsCount(info, &rank)) and was_set(call, rank != SIZE_MAX)):
        return False
    tensor[0] = Tensor(NULL, 0, 0, rank, <int64_t*>reserve(call, rank, 8), -1)
    if failed(call):
        return False
    if rank:
        tensor.shape[0] = INT64_MIN
    if not (
        succeeds(call, ort.GetDimensions(info, tensor.shape, rank))
        and succeeds(call, ort.GetTensorElementType(info, &tensor.type))
        and was_set(call, tensor.type != -1 and (rank == 0 or tensor.shape[0] != INT64_MIN))
    ):
        return False
    for i in range(rank):
        size *= <size_t>tensor.shape[i]
        unknown |= tensor.shape[i] < 0
    tensor.size = -1 if unknown else <int64_t>size
    return True


cdef inline bint read_value_shape(Call* call, int64_t index, const OrtValue* value, Tensor* tensor) noexcept nogil:
    cdef ShapeInfo* info = NULL
    if value == NULL:
        return fail(call, BAD_INPUT, "an input is missing")
    if not (succeeds(call, ort.GetTensorTypeAndShape(value, &info)) and was_set(call, info != NULL)):
        return False
    if read_shape(call, info, tensor):
        check_input_type(call, index, tensor.type)
    ort.ReleaseTensorTypeAndShapeInfo(info)
    return not failed(call)


cdef inline bint copy_strings(Call* call, const OrtValue* value, Tensor* tensor) noexcept nogil:
    """Point the tensor to a copy of its strings in scratch memory, for when they can't be read in place."""
    cdef size_t length = SIZE_MAX
    cdef int64_t i
    if not (succeeds(call, ort.GetStringTensorDataLength(value, &length)) and was_set(call, length != SIZE_MAX)):
        return False
    cdef char* bytes = <char*>reserve(call, length, 1)
    cdef size_t* offsets = <size_t*>reserve(call, tensor.size + 1, sizeof(size_t))
    cdef String* strings = <String*>reserve(call, tensor.size, sizeof(String))
    if failed(call):
        return False
    offsets[0] = SIZE_MAX
    if not (
        succeeds(call, ort.GetStringTensorContent(value, bytes, length, offsets, tensor.size))
        and was_set(call, offsets[0] != SIZE_MAX or tensor.size == 0)
    ):
        return False
    offsets[tensor.size] = length
    for i in range(tensor.size):
        strings[i].bytes = bytes + offsets[i]
        strings[i].length = offsets[i + 1] - offsets[i]
    tensor.data = strings
    tensor.item_size = sizeof(String)
    return True


cdef inline bint read_contents(Call* call, const OrtValue* value, Tensor* tensor) noexcept nogil:
    tensor.item_size = string_object_size if tensor.type == STRING else type_width(tensor.type)
    if tensor.item_size == 0:
        return copy_strings(call, value, tensor)
    return (
        succeeds(call, ort.GetTensorMutableData(<OrtValue*>value, <void**>&tensor.data))
        and was_set(call, tensor.data != NULL or tensor.size == 0)
    )
