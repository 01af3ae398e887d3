# Any byte but 0 is true. The kernels compare bits, so they are given bools of 0 and 1 only.

from libc.stdint cimport int64_t, uint8_t

from contract.call cimport Call, Tensor
from contract.messages cimport failed
from core.base.parallel cimport STREAM_GRAIN, for_elements, task_of
from core.base.scratch cimport reserve
from core.base.vector cimport set_flag
from core.base.views cimport view

cdef struct BoolJob:
    uint8_t* source
    uint8_t* target
    bint has_others


cdef inline void find_other_bytes(BoolJob* job, int64_t start, int64_t stop, int _worker, void* _width) noexcept nogil:
    cdef uint8_t[::1] source = view(job.source + start, stop - start)
    cdef uint8_t seen = 0
    cdef int64_t i
    for i in range(source.shape[0]):
        seen |= source[i]
    if seen > 1:
        set_flag(&job.has_others)


cdef inline void copy_truths(BoolJob* job, int64_t start, int64_t stop, int _worker, void* _width) noexcept nogil:
    cdef uint8_t[::1] source = view(job.source + start, stop - start), target = view(job.target + start, stop - start)
    cdef int64_t i
    for i in range(source.shape[0]):
        target[i] = source[i] != 0


cdef inline bint normalise_bools(Call* call, Tensor* tensor) noexcept nogil:
    """If the tensor has a byte other than 0 and 1, point it at a copy that has none."""
    cdef BoolJob job = BoolJob(<uint8_t*>tensor.data, NULL, False)
    for_elements(call, task_of(find_other_bytes, &job), tensor.size, 8 * STREAM_GRAIN)
    if job.has_others:
        tensor.data = job.target = <uint8_t*>reserve(call, tensor.size, 1)
        if failed(call):
            return False
        for_elements(call, task_of(copy_truths, &job), tensor.size, 8 * STREAM_GRAIN)
    return True
