# Sorted Unique by sorting: it sorts all the keys, and each run of equal keys is then one distinct value.
#
# A Selection marks where the runs start. The sort is stable, so a run's first key is that value's first in the input.

from libc.stdint cimport int64_t, uint8_t, uint64_t

from contract.call cimport Call, optional_output, wants
from contract.keys cimport KeyRule, canonical, is_nan, key_rule
from core.base.parallel cimport STREAM_GRAIN, for_elements, task_of
from core.base.scratch cimport reserve
from core.base.vector cimport LOOKAHEAD, prefetch_for_write
from core.base.views cimport BLOCK, ceil_div, view, wide_t
from core.passes.selection cimport (
    SELECTION_STEP, Selection, count_selected, reserve_selection, store_flags, write_positions, write_selected,
    write_selection,
)
from core.sorting.items cimport SortItems
from core.sorting.ordinals cimport order_of
from core.sorting.sort cimport sort_keys
from generated.names cimport UNIQUE_COUNTS, UNIQUE_INDICES
from ops.unique_outputs cimport Values, allocate_values

cdef struct RunJob:
    SortItems ordered
    KeyRule rule
    Selection run_starts
    int64_t* inverse
    int64_t* counts


cdef inline void mark_run_starts(RunJob* job, int64_t start, int64_t stop, int _worker, wide_t* _width) noexcept nogil:
    cdef wide_t[::1] ordered = view(<wide_t*>job.ordered.keys, stop)
    cdef KeyRule rule = job.rule
    cdef uint8_t flags[BLOCK]
    cdef wide_t key, earlier
    cdef int64_t i, count
    while start < stop:
        count = min(BLOCK, stop - start)
        flags[0] = True
        for i in range(start == 0, count):
            key, earlier = ordered[start + i], ordered[start + i - 1]
            flags[i] = (canonical(key, rule) != canonical(earlier, rule)) | is_nan(key, rule)
        store_flags(&job.run_starts, start, flags, count)
        start += count


cdef inline void write_inverse(RunJob* job, int64_t start, int64_t stop, int _worker, void* _width) noexcept nogil:
    """Write each sorted key's run number at the position that the key came from."""
    cdef int64_t size = job.run_starts.size
    cdef uint64_t[::1] is_start = view(job.run_starts.mask, ceil_div(size, 64))
    cdef int64_t[::1] indices = view(job.ordered.indices, size), inverse = view(job.inverse, size)
    cdef int64_t i, run = job.run_starts.starts[start // SELECTION_STEP] - 1
    for i in range(start, stop):
        prefetch_for_write(&inverse[indices[min(i + LOOKAHEAD // 2, size - 1)]])
        run += is_start[i >> 6] >> (i & 63) & 1
        inverse[indices[i]] = run


cdef inline void write_counts(RunJob* job, int64_t start, int64_t stop, int _worker, void* _width) noexcept nogil:
    """Write the length of each run. By now, `ordered.indices` holds the positions at which the runs start."""
    cdef int64_t[::1] starts = view(job.ordered.indices, stop + 1), counts = view(job.counts, stop)
    cdef int64_t i
    for i in range(start, stop):
        counts[i] = starts[i + 1] - starts[i]


cdef inline bint unique_by_sort(Call* call, Values* values, int64_t* inverse, wide_t* _width) noexcept nogil:
    cdef int64_t size = values.x.size
    cdef bint with_indices = inverse != NULL or wants(call, UNIQUE_INDICES)
    # The counts reuse this array, so it is needed for any output but the values.
    cdef int64_t* indices = <int64_t*>reserve(call, size + 1, 8) if call.wanted_outputs > 1 else NULL
    cdef RunJob job
    cdef int64_t* firsts
    job.ordered.keys = reserve(call, size, sizeof(wide_t))
    job.ordered.indices = indices if with_indices else NULL
    job.rule, job.inverse = key_rule(values.x.type), inverse
    if not (
        reserve_selection(call, &job.run_starts, size)
        and sort_keys(call, <wide_t*>values.x.data, size, order_of(values.x.type, False), job.ordered)
    ):
        return False
    for_elements(call, task_of(mark_run_starts[wide_t], &job), size, STREAM_GRAIN)
    if not (
        count_selected(call, &job.run_starts)
        and allocate_values(call, values, job.run_starts.count)
        and optional_output(call, UNIQUE_INDICES, job.run_starts.count, &firsts)
        and optional_output(call, UNIQUE_COUNTS, job.run_starts.count, &job.counts)
    ):
        return False
    write_selected(call, &job.run_starts, job.ordered.keys, values.data, sizeof(wide_t))
    if firsts:
        write_selected(call, &job.run_starts, indices, firsts, 8)
    if inverse:
        write_selection(call, &job.run_starts, task_of(write_inverse, &job))
    if job.counts:
        job.ordered.indices = indices
        write_positions(call, &job.run_starts, 0, <uint64_t*>indices)
        indices[job.run_starts.count] = size
        for_elements(call, task_of(write_counts, &job), job.run_starts.count, STREAM_GRAIN)
    return True
