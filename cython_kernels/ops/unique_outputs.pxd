# The outputs that Unique's methods share: the values, and each group's first position and count.

from libc.stdint cimport int64_t

from contract.call cimport Call, Tensor, optional_output, selection_output, wants
from contract.messages cimport failed
from core.base.parallel cimport LOOKUP_GRAIN, for_elements, task_of
from core.base.scratch cimport reserve
from core.groups.groups cimport Groups
from generated.names cimport UNIQUE_COUNTS, UNIQUE_INDICES, UNIQUE_INVERSE_INDICES

# The distinct values of `x`. If `x` is the op's input, they are output 0. If it is packed slices, they are in scratch.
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


cdef inline bint allocate_values(Call* call, Values* values, int64_t count) noexcept nogil:
    """Make room for `count` distinct values, in `values.data`."""
    values.count = count
    if values.x == call.inputs:
        return selection_output(call, count, &values.data)
    values.data = reserve(call, count, values.x.item_size)
    return not failed(call)


cdef inline int64_t group_at(const UniqueJob* job, int64_t rank) noexcept nogil:
    """Return the group that comes at this rank of the output."""
    return job.order[rank] if job.order else rank


cdef inline void fill_group_outputs(
    UniqueJob* shared, int64_t start, int64_t stop, int _worker, void* _width
) noexcept nogil:
    cdef UniqueJob job = shared[0]
    cdef int64_t rank
    if job.indices:
        for rank in range(start, stop):
            job.indices[rank] = job.groups.firsts[group_at(&job, rank)]
    if job.counts:
        for rank in range(start, stop):
            job.counts[rank] = job.groups.sizes[group_at(&job, rank)]
    if job.ranks:
        for rank in range(start, stop):
            job.ranks[job.order[rank]] = rank


cdef inline UniqueJob job_for(Groups groups) noexcept nogil:
    return UniqueJob(groups, NULL, NULL, NULL, NULL)


cdef inline bint write_group_outputs(Call* call, UniqueJob* job) noexcept nogil:
    """Make and fill the outputs `indices` and `counts`, if they are wanted. It fills `job.ranks` too."""
    cdef int64_t count = job.groups.count
    if job.order and wants(call, UNIQUE_INVERSE_INDICES):
        job.ranks = <int64_t*>reserve(call, count, 8)
    if failed(call) or not (
        optional_output(call, UNIQUE_INDICES, count, &job.indices)
        and optional_output(call, UNIQUE_COUNTS, count, &job.counts)
    ):
        return False
    if job.indices or job.counts or job.ranks:
        for_elements(call, task_of(fill_group_outputs, job), count, LOOKUP_GRAIN)
    return True
