# Reads which inputs and outputs a node has, when the model loads.

from libc.stdint cimport SIZE_MAX

from contract.call cimport Call
from contract.messages cimport failed
from core.base.scratch cimport reserve
from generated.names cimport ARITY_OPTIONAL, MAX_OUTPUTS
from ort.api cimport OrtKernelInfo, ort, succeeds, was_set


cdef inline size_t output_name_size(Call* call, const OrtKernelInfo* info, size_t index) noexcept nogil:
    """Return the size of an output's name in bytes, with its NUL, or 0 on failure."""
    cdef size_t size = 0
    if succeeds(call, ort.KernelInfo_GetOutputName(info, index, NULL, &size)) and was_set(call, size != 0):
        return size
    return 0


cdef inline const char* output_name(Call* call, const OrtKernelInfo* info, size_t index) noexcept nogil:
    """Return an output's name, in scratch memory, or NULL on failure."""
    cdef size_t size = output_name_size(call, info, index)
    cdef char* name = <char*>reserve(call, size, 1)
    if failed(call):
        return NULL
    name[size - 1] = 1  # A preset (see api.pxd): a successful read puts the NUL here.
    if succeeds(call, ort.KernelInfo_GetOutputName(info, index, name, &size)) and was_set(call, name[size - 1] == 0):
        return name
    return NULL


cdef inline bint read_arity(Call* call, const OrtKernelInfo* info) noexcept nogil:
    """Set the call's input count, left-out inputs and wanted outputs. An empty name leaves either out."""
    cdef size_t index, size, inputs = SIZE_MAX, outputs = SIZE_MAX
    if not (
        succeeds(call, ort.KernelInfo_GetInputCount(info, &inputs))
        and succeeds(call, ort.KernelInfo_GetOutputCount(info, &outputs))
        and was_set(call, inputs != SIZE_MAX and outputs != SIZE_MAX)
    ):
        return False
    call.input_count = inputs
    for index in range(min(inputs, <size_t>call.op.input_count)):
        size = 0
        if call.op.inputs[index].arity == ARITY_OPTIONAL:
            if succeeds(call, ort.KernelInfo_GetInputName(info, index, NULL, &size)) and was_set(call, size != 0):
                call.left_out_inputs |= (size == 1) << index
    for index in range(min(outputs, MAX_OUTPUTS)):
        call.wanted_outputs |= (output_name_size(call, info, index) > 1) << index
    return not failed(call)
