# Unique, when only the sorted values are wanted: they can be had without numbering the groups.

from libc.stdint cimport int64_t, uint8_t

cdef struct RunJob:
    const void* ordered
    KeyRule rule
    Selection* run_starts


cdef void mark_run_starts(RunJob* job, int64_t start, int64_t stop, int _worker, wide_t* _width) noexcept nogil:
    cdef wide_t[::1] ordered = view(<wide_t*>job.ordered, stop)
    cdef KeyRule rule = job.rule
    cdef uint8_t flags[BLOCK]
    cdef int64_t i, count
    while start < stop:
        count = min(BLOCK, stop - start)
        flags[0] = True
        for i in range(start == 0, count):
            flags[i] = (ordered[start + i] != ordered[start + i - 1]) | is_nan(ordered[start + i], rule)
        store_flags(job.run_starts, start, flags, count)
        start += count


cdef void restore_float_bits(const wide_t[::1] x, KeyRule rule, wide_t[::1] values) noexcept nogil:
    """Sorting made zero positive and all NaNs alike. Give them the bits they had in `x`."""
    cdef int64_t i, middle, low = 0, high = values.shape[0] - 1, nans_from = values.shape[0]
    cdef wide_t zero = 0
    while low < high:
        middle = (low + high) // 2
        if to_ordinal(values[middle], rule) < to_ordinal(zero, rule):
            low = middle + 1
        else:
            high = middle
    if values[low] == 0:
        i = 0
        while canonical(x[i], rule) != 0:
            i += 1
        values[low] = x[i]
    while nans_from > 0 and is_nan(values[nans_from - 1], rule):
        nans_from -= 1
    i = 0
    while nans_from < values.shape[0]:
        values[nans_from] = x[i]
        nans_from += is_nan(x[i], rule)
        i += 1


cdef bint values_from_sort(Call* call, wide_t* x, int64_t size) noexcept nogil:
    cdef Sortable ordered = reserve_sortable(call, size, sizeof(wide_t), False)
    cdef Selection run_starts
    cdef RunJob job = RunJob(ordered.keys, key_rule(call.type), &run_starts)
    cdef void* out
    if not (reserve_selection(call, &run_starts, size) and sort_keys(call, x, size, job.rule, ordered)):
        return False
    for_elements(call, <Task>mark_run_starts[wide_t], &job, size, STREAM_GRAIN)
    if not (count_selected(call, &run_starts) and selection_output(call, run_starts.count, &out)):
        return False
    write_selected(call, &run_starts, ordered.keys, out, sizeof(wide_t))
    if is_float(job.rule):
        restore_float_bits[wide_t](view(x, size), job.rule, view(<wide_t*>out, run_starts.count))
    return True
