# What Unique tells of each group: its value, where it first appears, and how often.

from libc.stdint cimport int64_t

from contract.call cimport Call, Tensor, optional_output, selection_output, wants
from contract.messages cimport failed
from core.base.parallel cimport LOOKUP_GRAIN, for_elements, task_of
from core.base.scratch cimport reserve
from core.groups.groups cimport Groups
from generated.names cimport UNIQUE_COUNTS, UNIQUE_INDICES, UNIQUE_INVERSE_INDICES

# The distinct ones of some numbers. They are the first output if `x` is the input, and else go to scratch memory.
cdef struct Values:
    const Tensor* x
    void* data
    int64_t count

cdef struct UniqueJob:
    Groups groups
    int64_t* order  # The groups in sorted order; NULL to leave them as they first appear.
    int64_t* ranks  # The inverse of `order`, if the inverse output needs it.
    int64_t* indices
    int64_t* counts


cdef inline bint room_for_values(Call* call, Values* values, int64_t count) noexcept nogil:
    values.count = count
    if values.x == call.inputs:
        return selection_output(call, count, &values.data)
    values.data = reserve(call, count, values.x.item_size)
    return not failed(call)


cdef inline int64_t group_at(const UniqueJob* job, int64_t place) noexcept nogil:
    return job.order[place] if job.order else place


cdef inline void write_group_facts(
    UniqueJob* shared, int64_t start, int64_t stop, int _worker, void* _width
) noexcept nogil:
    cdef UniqueJob job = shared[0]
    cdef int64_t place
    if job.indices:
        for place in range(start, stop):
            job.indices[place] = job.groups.firsts[group_at(&job, place)]
    if job.counts:
        for place in range(start, stop):
            job.counts[place] = job.groups.sizes[group_at(&job, place)]
    if job.ranks:
        for place in range(start, stop):
            job.ranks[job.order[place]] = place


cdef inline UniqueJob job_for(Groups groups) noexcept nogil:
    return UniqueJob(groups, NULL, NULL, NULL, NULL)


cdef inline bint write_facts(Call* call, UniqueJob* job) noexcept nogil:
    """Write the indices and the counts, and `ranks`."""
    cdef int64_t count = job.groups.count
    if job.order and wants(call, UNIQUE_INVERSE_INDICES):
        job.ranks = <int64_t*>reserve(call, count, 8)
    if failed(call) or not (
        optional_output(call, UNIQUE_INDICES, count, &job.indices)
        and optional_output(call, UNIQUE_COUNTS, count, &job.counts)
    ):
        return False
    if job.indices or job.counts or job.ranks:
        for_elements(call, task_of(write_group_facts, job), count, LOOKUP_GRAIN)
    return True
