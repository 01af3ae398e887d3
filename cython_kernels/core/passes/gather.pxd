# Reading elements by their positions: gathering, remapping and sampling.

from libc.stdint cimport int64_t, uint64_t

from contract.call cimport Call
from contract.keys cimport mix64
from core.base.checks cimport invariant
from core.base.parallel cimport LOOKUP_GRAIN, for_elements, task_of
from core.base.vector cimport LOOKAHEAD, prefetch
from core.base.views cimport bits_t, view, wide_t

cdef struct GatherJob:
    const void* source
    int64_t source_size
    const int64_t* positions
    void* out

cdef struct RemapJob:
    int64_t* values
    const int64_t* mapping


cdef inline void gather_range(GatherJob* job, int64_t start, int64_t stop, int _worker, bits_t* _width) noexcept nogil:
    cdef bits_t[::1] source = view(<bits_t*>job.source, job.source_size), out = view(<bits_t*>job.out, stop)
    cdef int64_t[::1] positions = view(<int64_t*>job.positions, stop)
    cdef int64_t i
    for i in range(start, stop):
        prefetch(&source[positions[min(i + LOOKAHEAD, stop - 1)]])
        out[i] = source[positions[i]]


cdef inline void gather(
    Call* call, bits_t* source, int64_t source_size, const int64_t* positions, int64_t count, void* out
) noexcept nogil:
    """Set out[i] = source[positions[i]] for each i below `count`."""
    cdef GatherJob job = GatherJob(source, source_size, positions, out)
    for_elements(call, task_of(gather_range[bits_t], &job), count, LOOKUP_GRAIN)


cdef inline void remap(int64_t[::1] values, const int64_t* mapping) noexcept nogil:
    """Replace each value v by mapping[v]."""
    cdef int64_t i
    for i in range(values.shape[0]):
        values[i] = mapping[values[i]]


cdef inline void remap_range(RemapJob* job, int64_t start, int64_t stop, int _worker, void* _width) noexcept nogil:
    remap(view(job.values + start, stop - start), job.mapping)


cdef inline void remap_in_parallel(Call* call, int64_t* values, int64_t count, const int64_t* mapping) noexcept nogil:
    cdef RemapJob job = RemapJob(values, mapping)
    for_elements(call, task_of(remap_range, &job), count, 2 * LOOKUP_GRAIN)


cdef inline void draw_sample(const wide_t[::1] keys, uint64_t seed, wide_t[::1] sample) noexcept nogil:
    """Draw a stratified sample: cut the keys into equal ranges, and take one key at random from each."""
    cdef int64_t i, stride = keys.shape[0] // sample.shape[0]
    invariant(stride > 0, "a sample is no larger than its keys")
    for i in range(sample.shape[0]):
        sample[i] = keys[i * stride + <int64_t>((mix64(i, seed) >> 32) * stride >> 32)]
