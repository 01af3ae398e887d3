# Unique of strings, and of slices along an axis: it groups the records, sorts one from each group if the output is
# sorted, and copies those to the output. passes/records.pxd has the layout of a record and its rows.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from contract.call cimport STRING, Call, selection_output, wants
from core.base.parallel cimport LOOKUP_GRAIN, Task, for_elements, task_of
from core.base.rows cimport for_rows, row_task_of
from core.base.scratch cimport reserve
from core.base.views cimport bits_t, ceil_div, view
from core.groups.by_record cimport group_records
from core.groups.groups cimport Groups
from core.passes.gather cimport remap_in_parallel
from core.passes.records cimport Records, records_of, row_start
from core.passes.strings cimport prefetch_element, prefetch_string
from core.sorting.record_sort cimport sort_records
from generated.names cimport UNIQUE_COUNTS
from ops.unique_outputs cimport UniqueJob, group_at, job_for, write_group_outputs

cdef enum:
    STRING_BATCH = 256
    BATCH_COST = 16 * STRING_BATCH  # What a batch costs, in lookups. It is high because the host allocates each string.

cdef struct CopyJob:
    const UniqueJob* unique
    Records records
    void* out


cdef inline void copy_slices(CopyJob* job, int64_t start, int64_t stop, int _worker, bits_t* _width) noexcept nogil:
    """Copy the representative slices of the ranks [start, stop) to the output."""
    cdef Records records = job.records
    cdef int64_t row, rank, i, source, target, inner = records.lanes.inner, count = job.unique.groups.count
    cdef bits_t[::1] x = view(<bits_t*>records.tensor.data, records.tensor.size)
    cdef bits_t[::1] out = view(<bits_t*>job.out, records.lanes.outer * count * inner)
    for row in range(records.lanes.outer):
        for rank in range(start, stop):
            source = row_start(&records, job.unique.groups.firsts[group_at(job.unique, rank)], row)
            target = (row * count + rank) * inner
            for i in range(inner):
                out[target + i] = x[source + i]


cdef inline bint copy_strings(Call* call, CopyJob* job, int64_t batch, void* _width) noexcept nogil:
    """Copy the representative records of one batch of ranks to the output."""
    cdef const UniqueJob* unique = job.unique
    cdef int64_t row, rank, i, target, inner = job.records.lanes.inner, count = unique.groups.count
    cdef int64_t first = batch * STRING_BATCH, length = min(STRING_BATCH, count - first)
    cdef int64_t sources[STRING_BATCH]
    for row in range(job.records.lanes.outer):
        for rank in range(length):
            sources[rank] = row_start(&job.records, unique.groups.firsts[group_at(unique, first + rank)], row)
            prefetch_element(call.inputs, sources[rank])
        for rank in range(length):
            prefetch_string(call.inputs, sources[rank])
        for rank in range(length):
            target = (row * count + first + rank) * inner
            for i in range(inner):
                if not call.host.copy_string(call, sources[rank] + i, job.out, target + i):
                    return False
    return True


cdef inline bint copy_records(Call* call, const UniqueJob* unique, void* out) noexcept nogil:
    cdef CopyJob job = CopyJob(unique, records_of(call), out)
    cdef Task task
    if call.inputs.size == 0:
        return True
    if call.type == STRING:
        return for_rows(call, row_task_of(copy_strings, &job), ceil_div(unique.groups.count, STRING_BATCH), BATCH_COST)
    if job.records.width == 1:
        task = task_of(copy_slices[uint8_t], &job)
    elif job.records.width == 2:
        task = task_of(copy_slices[uint16_t], &job)
    elif job.records.width == 4:
        task = task_of(copy_slices[uint32_t], &job)
    else:
        task = task_of(copy_slices[uint64_t], &job)
    for_elements(call, task, unique.groups.count, ceil_div(2 * LOOKUP_GRAIN, call.lanes.outer * call.lanes.inner))
    return True


cdef inline bint unique_records(Call* call, int64_t* inverse) noexcept nogil:
    # Grouping confirms its matches through the inverse, so it needs one even if the node doesn't.
    cdef int64_t* group_of_record = inverse if inverse else <int64_t*>reserve(call, call.lanes.length, 8)
    cdef Groups groups
    cdef UniqueJob job
    cdef void* out
    if not group_records(call, &groups, wants(call, UNIQUE_COUNTS), group_of_record):
        return False
    job = job_for(groups)
    if call.attributes.sorted:
        job.order = <int64_t*>reserve(call, groups.count, 8)
        if not sort_records(call, records_of(call), groups.firsts, groups.count, job.order):
            return False
    if not (selection_output(call, groups.count, &out) and write_group_outputs(call, &job)):
        return False
    if job.ranks:
        remap_in_parallel(call, inverse, call.lanes.length, job.ranks)
    return copy_records(call, &job, out)
