# Unique: the distinct values, with where they first appear, each element's value, and their counts.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef struct UniqueJob:
    Groups groups
    int64_t* order  # The groups in sorted order; NULL to leave them as they first appear.
    int64_t* ranks  # The inverse of `order`, if the inverse output needs it.
    void* values
    int64_t* indices
    int64_t* counts

cdef struct GatherJob:
    const void* source
    int64_t source_size
    const int64_t* positions
    void* out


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


cdef void gather_range(GatherJob* job, int64_t start, int64_t stop, int _worker, bits_t* _width) noexcept nogil:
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
    for_elements(call, <Task>gather_range[bits_t], &job, count, LOOKUP_GRAIN)


cdef inline UniqueJob job_for(Groups groups) noexcept nogil:
    return UniqueJob(groups, NULL, NULL, NULL, NULL, NULL)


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


cdef void order_without_nans(Call* call, const bits_t[::1] values, int64_t numbers, int64_t* order) noexcept nogil:
    """order_values, by way of 64-bit ordinals. NaNs need no sorting: they go last, in their own order."""
    cdef KeyRule rule = key_rule(call.type)
    cdef uint64_t* ordinals = <uint64_t*>reserve(call, numbers, 8)
    cdef int64_t* places = <int64_t*>reserve(call, numbers, 8)
    cdef int64_t i, filled = 0
    cdef bits_t key
    if failed(call):
        return
    for i in range(values.shape[0]):
        key = canonical(values[i], rule)
        if is_nan(key, rule):
            order[numbers + i - filled] = i
        else:
            ordinals[filled] = to_ordinal(key, rule)
            places[filled] = i
            filled += 1
    if sort_keys(call, ordinals, numbers, key_rule(UINT64), Sortable(ordinals, order)):
        renumber(view(order, numbers), places)


cdef bint order_values(Call* call, bits_t* values, int64_t count, int64_t* order) noexcept nogil:
    """List the places of the values in their sorted order."""
    cdef Scratch before = call.scratch
    cdef KeyRule rule = key_rule(call.type)
    cdef int64_t nans = count_nans[bits_t](view(values, count), rule)
    cdef Sortable ordered
    if nans or sizeof(bits_t) < 4:
        order_without_nans[bits_t](call, view(values, count), count - nans, order)
    elif bits_t in wide_t:
        ordered = Sortable(reserve(call, count, sizeof(bits_t)), order)
        if not failed(call):
            sort_keys(call, values, count, rule, ordered)
    rewind_scratch(call, before)
    return not failed(call)


cdef bint write_numbers(Call* call, UniqueJob* job, bits_t* x) noexcept nogil:
    """write_outputs, and the values. They are fetched from `x` once, in its own order."""
    cdef int64_t count = job.groups.count
    cdef bits_t* first_seen
    if not call.attributes.sorted:
        if write_outputs(call, job):
            gather(call, x, call.inputs.size, job.groups.firsts, count, job.values)
        return not failed(call)
    first_seen = <bits_t*>reserve(call, count, sizeof(bits_t))
    job.order = <int64_t*>reserve(call, count, 8)
    if failed(call):
        return False
    gather(call, x, call.inputs.size, job.groups.firsts, count, first_seen)
    if order_values(call, first_seen, count, job.order) and write_outputs(call, job):
        gather(call, first_seen, count, job.order, count, job.values)
    return not failed(call)


cdef bint unique_numbers(Call* call, int64_t* inverse, bits_t* _width) noexcept nogil:
    cdef const Tensor* x = call.inputs
    cdef KeyRule rule = key_rule(call.type)
    cdef Stream keys = stream_of(x, rule)
    cdef bint only_sorted_values = call.attributes.sorted and call.wanted_outputs == 1
    cdef Grouping grouping
    cdef KeyRange dense
    cdef UniqueJob job
    if call.attributes.sorted and not is_float(rule):
        if method_for_sorted_integers[bits_t](call, &keys, not only_sorted_values, &dense, NULL) == DENSE:
            return unique_from_bitmap[bits_t](call, &keys, dense, inverse, NULL)
    if only_sorted_values and sizeof(bits_t) >= 4:
        if should_sort_directly(x.size) or not group_few_keys[bits_t](call, &grouping, x, rule, False, NULL, NULL):
            if bits_t in wide_t:
                return values_from_sort(call, <bits_t*>x.data, x.size)
    elif not group_keys[bits_t](call, &grouping, x, rule, wants(call, UNIQUE_COUNTS), inverse, NULL):
        return False
    job = job_for(grouping.groups)
    if not write_numbers(call, &job, <bits_t*>x.data):
        return False
    if inverse:
        finish_inverse(call, &grouping, job.ranks)
    return True


cdef bint copy_records(Call* call, const UniqueJob* job) noexcept nogil:
    cdef Records records = records_of(call)
    cdef int64_t row, place, i, source, target = 0, inner = call.lanes.inner
    for row in range(call.lanes.outer if inner else 0):
        for place in range(job.groups.count):
            source = row_start(&records, job.groups.firsts[group_at(job, place)], row)
            if records.width:
                memcpy(
                    <char*>job.values + target * records.width, <const char*>call.inputs.data + source * records.width,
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
    cdef Groups groups
    cdef UniqueJob job
    if not group_records(call, &groups, wants(call, UNIQUE_COUNTS), group_of_record):
        return False
    job = job_for(groups)
    if call.attributes.sorted:
        job.order = <int64_t*>reserve(call, groups.count, 8)
        if not sort_records(call, &groups, job.order):
            return False
    if not write_outputs(call, &job):
        return False
    if job.ranks:
        renumber(view(inverse, call.lanes.length), job.ranks)
    return copy_records(call, &job)


cdef bint run_unique(Call* call) noexcept nogil:
    cdef UniqueJob nothing = job_for(Groups(0, NULL, NULL))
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
