# Fingerprint: FarmHash's Fingerprint64 of the bytes of each slice along axis 0.
#
# A string counts as the 8 bytes of its own fingerprint. If a slice is one string, that fingerprint is the result.

from libc.stdint cimport int64_t, uint64_t

from contract.byte_hashes cimport fingerprint64
from contract.call cimport STRING, Call, String, Tensor, vector_output
from contract.keys cimport type_width
from contract.messages cimport failed
from contract.strings cimport string_at
from core.base.parallel cimport LOOKUP_GRAIN, STREAM_GRAIN, for_elements, task_of
from core.base.scratch cimport reserve
from core.base.vector cimport LOOKAHEAD, prefetch_sequential
from core.base.views cimport ceil_div, view
from core.passes.strings cimport prefetch_string

cdef struct FingerprintJob:
    const Tensor* strings
    const char* bytes
    size_t slice_bytes
    uint64_t* out


cdef inline void fingerprint_slices(
    FingerprintJob* job, int64_t start, int64_t stop, int _worker, void* _width
) noexcept nogil:
    cdef uint64_t[::1] out = view(job.out, stop)
    cdef const char* bytes = job.bytes
    cdef size_t length = job.slice_bytes
    cdef int64_t i
    for i in range(start, stop):
        prefetch_sequential(bytes + (i + 1) * length)
        out[i] = fingerprint64(bytes + i * length, length)


cdef inline void fingerprint_strings(
    FingerprintJob* job, int64_t start, int64_t stop, int _worker, void* _width
) noexcept nogil:
    cdef uint64_t[::1] out = view(job.out, stop)
    cdef Tensor strings = job.strings[0]
    cdef String text
    cdef int64_t i
    for i in range(start, stop):
        prefetch_string(&strings, i + LOOKAHEAD // 2)
        text = string_at(&strings, i)
        out[i] = fingerprint64(text.bytes, text.length)


cdef inline bint run_fingerprint(Call* call) noexcept nogil:
    cdef const Tensor* x = call.inputs
    cdef int64_t slices = x.shape[0], slice_size = x.size // max(slices, 1)
    cdef FingerprintJob job, each_string
    job.bytes, job.slice_bytes = <const char*>x.data, slice_size * type_width(call.type)
    if not vector_output(call, 0, slices, <void**>&job.out):
        return False
    if call.type == STRING:
        each_string.strings = x
        each_string.out = job.out if slice_size == 1 else <uint64_t*>reserve(call, x.size, 8)
        if failed(call):
            return False
        for_elements(call, task_of(fingerprint_strings, &each_string), x.size, LOOKUP_GRAIN // 2)
        if slice_size == 1:
            return True
        job.bytes = <const char*>each_string.out
    # The grain is by bytes, and starting on a slice costs about as much as 32 of them.
    for_elements(call, task_of(fingerprint_slices, &job), slices, ceil_div(4 * STREAM_GRAIN, job.slice_bytes + 32))
    return True
