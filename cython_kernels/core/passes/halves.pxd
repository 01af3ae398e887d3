# Rounds a float32 tensor to the values that float16 can hold.

from libc.stdint cimport int64_t, uint32_t

from contract.call cimport Call, Tensor
from contract.messages cimport failed
from contract.numbers cimport round_to_float16
from core.base.parallel cimport STREAM_GRAIN, for_elements, task_of
from core.base.scratch cimport reserve
from core.base.views cimport view

cdef struct RoundingJob:
    uint32_t* source
    uint32_t* target


cdef inline void round_range(RoundingJob* job, int64_t start, int64_t stop, int _worker, void* _width) noexcept nogil:
    cdef uint32_t[::1] source = view(job.source + start, stop - start), target = view(job.target + start, stop - start)
    cdef int64_t i
    for i in range(source.shape[0]):
        target[i] = round_to_float16(source[i])


cdef inline bint round_to_halves(Call* call, Tensor* tensor) noexcept nogil:
    """Point a float32 tensor at a rounded copy, since other nodes may read the original."""
    cdef RoundingJob job = RoundingJob(<uint32_t*>tensor.data, <uint32_t*>reserve(call, tensor.size, sizeof(uint32_t)))
    if failed(call):
        return False
    for_elements(call, task_of(round_range, &job), tensor.size, STREAM_GRAIN)
    tensor.data = job.target
    return True
