# Float16 nodes that ONNX Runtime has turned into float32 nodes.
#
# Its CPU provider computes most standard float16 nodes in float32, and doesn't round between them. It does the same to
# one of our nodes that has only such neighbours and a float16 output. Values that are equal as float16 would then
# differ, and Unique would return duplicates. So such a node rounds its inputs itself.

from libc.stdint cimport int64_t, uint32_t
from libc.string cimport strlen, strncmp

from contract.call cimport FLOAT32, Call, Scratch, Tensor
from contract.numbers cimport round_to_float16
from core.base.scratch cimport rewind_scratch
from dispatch.process cimport process
from ort.api cimport OrtKernelInfo
from ort.ports cimport output_name


cdef inline bint was_float16(Call* call, const OrtKernelInfo* info) noexcept nogil:
    """Return whether ONNX Runtime has turned this node from float16 into float32.

    The only sign is the name that it gives to the node's output, which a saved model keeps. That name is not part of
    the API, so tests/runtime/test_half_precision.py checks it.
    """
    cdef const char* prefix = "InsertedPrecisionFreeCast_"
    cdef Scratch before = call.scratch
    if call.type != FLOAT32 or call.op.outputs[0].types:
        return False
    cdef const char* name = output_name(call, info, 0)
    cdef bint is_renamed = name != NULL and strncmp(name, prefix, strlen(prefix)) == 0
    rewind_scratch(call, before)
    return is_renamed


cdef inline bint round_input(Call* call, Tensor* tensor) noexcept nogil:
    return tensor.type != FLOAT32 or process.cpu_kernels.round_to_halves(call, tensor)


cdef inline bint is_rounded(const Tensor* tensor) noexcept nogil:
    """Return whether rounding would change nothing. That spares each run a copy of a table that it reads little of."""
    cdef const uint32_t* floats = <const uint32_t*>tensor.data
    cdef uint32_t changes = 0
    cdef int64_t i
    for i in range(tensor.size):
        changes |= round_to_float16(floats[i]) ^ floats[i]
    return changes == 0
