# Fetching elements by their positions.

from libc.stdint cimport int64_t, uint64_t

from contract.call cimport Call
from contract.keys cimport mix64
from core.base.parallel cimport LOOKUP_GRAIN, for_elements, task_of
from core.base.vector cimport LOOKAHEAD, prefetch
from core.base.views cimport bits_t, view, wide_t

cdef struct GatherJob:
    const void* source
    int64_t source_size
    const int64_t* positions
    void* out

cdef struct RenumberJob:
    int64_t* numbers
    const int64_t* new_numbers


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
    cdef GatherJob job = GatherJob(source, source_size, positions, out)
    for_elements(call, task_of(gather_range[bits_t], &job), count, LOOKUP_GRAIN)


cdef inline void renumber(int64_t[::1] numbers, const int64_t* new_numbers) noexcept nogil:
    cdef int64_t i
    for i in range(numbers.shape[0]):
        numbers[i] = new_numbers[numbers[i]]


cdef inline void renumber_stretch(
    RenumberJob* job, int64_t start, int64_t stop, int _worker, void* _width
) noexcept nogil:
    renumber(view(job.numbers + start, stop - start), job.new_numbers)


cdef inline void renumber_all(Call* call, int64_t* numbers, int64_t count, const int64_t* new_numbers) noexcept nogil:
    cdef RenumberJob job = RenumberJob(numbers, new_numbers)
    for_elements(call, task_of(renumber_stretch, &job), count, 2 * LOOKUP_GRAIN)


cdef inline void draw_sample(const wide_t[::1] keys, uint64_t seed, wide_t[::1] sample) noexcept nogil:
    """One at random from each of as many equal stretches."""
    cdef int64_t i, stride = keys.shape[0] // sample.shape[0]
    for i in range(sample.shape[0]):
        sample[i] = keys[i * stride + <int64_t>((mix64(i, seed) >> 32) * stride >> 32)]
