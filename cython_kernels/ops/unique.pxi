# Unique: the distinct values, with where they first appear, each element's value, and their counts.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef struct UniqueJob:
    const void* x
    Lanes lanes
    Groups groups
    const int64_t* order  # The groups in sorted order; NULL to leave them as they first appear.
    int64_t* ranks  # The inverse of `order`, if the inverse output needs it.
    void* values
    int64_t* indices
    int64_t* counts
    KeyRule rule


cdef inline int64_t group_at(const UniqueJob* job, int64_t place) noexcept nogil:
    return job.order[place] if job.order else place


cdef void write_group_facts(UniqueJob* shared, int64_t start, int64_t stop, int _worker, void* _width) noexcept nogil:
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


cdef void gather_values(UniqueJob* shared, int64_t start, int64_t stop, int _worker, bits_t* _width) noexcept nogil:
    cdef UniqueJob job = shared[0]
    cdef bits_t[::1] x = view(<bits_t*>job.x, job.lanes.length), values = view(<bits_t*>job.values, stop)
    cdef int64_t place
    for place in range(start, stop):
        values[place] = x[job.groups.firsts[group_at(&job, place)]]


cdef void gather_ordinals(UniqueJob* job, int64_t start, int64_t stop, int _worker, bits_t* _width) noexcept nogil:
    cdef bits_t[::1] x = view(<bits_t*>job.x, job.lanes.length)
    cdef uint64_t[::1] ordinals = view(<uint64_t*>job.values, stop)
    cdef int64_t[::1] firsts = view(job.groups.firsts, stop)
    cdef KeyRule rule = job.rule
    cdef bits_t key
    cdef int64_t group
    for group in range(start, stop):
        key = canonical(x[firsts[group]], rule)
        ordinals[group] = to_ordinal(key, rule)


cdef inline UniqueJob job_for(const Call* call, Groups groups) noexcept nogil:
    return UniqueJob(call.inputs.data, call.lanes, groups, NULL, NULL, NULL, NULL, NULL, key_rule(call.type))


cdef bint write_outputs(Call* call, UniqueJob* job) noexcept nogil:
    """Make the outputs that have an entry for each group, and fill all but the values, and `ranks`."""
    cdef int64_t count = job.groups.count
    if job.order and wants(call, UNIQUE_INVERSE):
        job.ranks = <int64_t*>reserve(call, count, 8)
    if failed(call) or not (
        selection_output(call, count, &job.values)
        and optional_output(call, UNIQUE_INDICES, count, &job.indices)
        and optional_output(call, UNIQUE_COUNTS, count, &job.counts)
    ):
        return False
    if job.indices or job.counts or job.ranks:
        for_elements(call, <Task>write_group_facts, job, count, LOOKUP_GRAIN)
    return True


cdef bint sort_groups(Call* call, UniqueJob* job, bits_t* _width) noexcept nogil:
    cdef int64_t count = job.groups.count
    cdef int64_t* order = <int64_t*>reserve(call, count, 8)
    cdef Scratch before = call.scratch
    cdef Sortable ordered = Sortable(reserve(call, count, 8), order)
    job.values = reserve(call, count, 8)
    if failed(call):
        return False
    for_elements(call, <Task>gather_ordinals[bits_t], job, count, LOOKUP_GRAIN)
    sort_keys(call, <uint64_t*>job.values, count, key_rule(UINT64), ordered)
    rewind_scratch(call, before)
    job.order = order
    return not failed(call)


cdef bint unique_numbers(Call* call, int64_t* inverse, bits_t* _width) noexcept nogil:
    cdef const Tensor* x = call.inputs
    cdef KeyRule rule = key_rule(call.type)
    cdef Stream keys = stream_of(x, rule)
    cdef bint only_sorted_values = call.attributes.sorted and call.wanted_outputs == 1
    cdef Grouping grouping
    cdef KeyRange dense
    cdef UniqueJob job
    if only_sorted_values and not is_float(rule) and method_for_distinct[bits_t](call, &keys, &dense, NULL) == DENSE:
        return values_from_bitmap[bits_t](call, &keys, dense, NULL)
    if only_sorted_values and sizeof(bits_t) >= 4:
        if should_sort_directly(x.size) or not group_few_keys[bits_t](call, &grouping, x, rule, False, NULL, NULL):
            if bits_t in wide_t:
                return values_from_sort(call, <bits_t*>x.data, x.size)
    elif not group_keys[bits_t](call, &grouping, x, rule, wants(call, UNIQUE_COUNTS), inverse, NULL):
        return False
    job = job_for(call, grouping.groups)
    if call.attributes.sorted and not sort_groups[bits_t](call, &job, NULL):
        return False
    if not write_outputs(call, &job):
        return False
    for_elements(call, <Task>gather_values[bits_t], &job, job.groups.count, LOOKUP_GRAIN)
    if inverse:
        finish_inverse(call, &grouping, job.ranks)
    return True


cdef bint copy_records(Call* call, const UniqueJob* job) noexcept nogil:
    cdef Records records = records_of(call)
    cdef int64_t row, place, i, source, target = 0, inner = job.lanes.inner
    for row in range(job.lanes.outer if inner else 0):
        for place in range(job.groups.count):
            source = row_start(&records, job.groups.firsts[group_at(job, place)], row)
            if records.width:
                memcpy(
                    <char*>job.values + target * records.width, <const char*>job.x + source * records.width,
                    inner * records.width,
                )
            else:
                for i in range(inner):
                    if not copy_string(call, source + i, job.values, target + i):
                        return False
            target += inner
    return True


cdef bint unique_records(Call* call, int64_t* inverse) noexcept nogil:
    cdef int64_t* group_of_record = inverse if inverse else <int64_t*>reserve(call, call.lanes.length, 8)
    cdef int64_t* order
    cdef Groups groups
    cdef UniqueJob job
    if not group_records(call, &groups, wants(call, UNIQUE_COUNTS), group_of_record):
        return False
    job = job_for(call, groups)
    if call.attributes.sorted:
        job.order = order = <int64_t*>reserve(call, groups.count, 8)
        if not sort_records(call, &groups, order):
            return False
    if not write_outputs(call, &job):
        return False
    if job.ranks:
        renumber(view(inverse, call.lanes.length), job.ranks)
    return copy_records(call, &job)


cdef bint run_unique(Call* call) noexcept nogil:
    cdef UniqueJob nothing = job_for(call, Groups(0, NULL, NULL))
    cdef int64_t* inverse
    if not optional_output(call, UNIQUE_INVERSE, call.lanes.length, &inverse):
        return False
    if call.lanes.length == 0:
        return write_outputs(call, &nothing)
    if call.type == STRING or call.lanes.length != call.inputs.size:
        return unique_records(call, inverse)
    if type_width(call.type) == 1:
        return unique_numbers[uint8_t](call, inverse, NULL)
    if type_width(call.type) == 2:
        return unique_numbers[uint16_t](call, inverse, NULL)
    if type_width(call.type) == 4:
        return unique_numbers[uint32_t](call, inverse, NULL)
    return unique_numbers[uint64_t](call, inverse, NULL)
