# Unique of a vector of numbers, by whichever method suits them.

from libc.stdint cimport int64_t

from contract.call cimport Call, Tensor, wants
from contract.keys cimport KeyRule, key_rule
from contract.messages cimport failed
from core.base.scratch cimport reserve
from core.base.views cimport bits_t, wide_t
from core.groups.grouping cimport Grouping, finish_inverse, group_few_keys, group_keys
from core.methods cimport should_rank_by_bitmap, should_sort_directly
from core.passes.gather cimport gather
from core.passes.key_sequence cimport KeySequence, is_float, sequence_of
from core.sorting.ordinals cimport order_of
from core.sorting.radix_sort cimport SortItems
from core.sorting.sort cimport sort_keys
from core.tables.bitmap cimport KeyRange
from generated.names cimport UNIQUE_COUNTS
from ops.unique_by_bitmap cimport unique_by_bitmap
from ops.unique_by_sort cimport seldom_repeats, unique_by_sort
from ops.unique_outputs cimport UniqueJob, Values, allocate_values, job_for, write_group_outputs


cdef inline bint write_distinct_numbers(Call* call, Values* values, UniqueJob* job, bits_t* _width) noexcept nogil:
    """The values, and write_group_outputs. They are fetched from `x` once, in its own order."""
    cdef int64_t count = job.groups.count
    if not allocate_values(call, values, count):
        return False
    cdef bits_t* as_seen = <bits_t*>(reserve(call, count, sizeof(bits_t)) if call.attributes.sorted else values.data)
    job.order = <int64_t*>reserve(call, count, 8) if call.attributes.sorted else NULL
    if failed(call):
        return False
    gather(call, <bits_t*>values.x.data, values.x.size, job.groups.firsts, count, as_seen)
    if job.order and not sort_keys(
        call, as_seen, count, order_of(values.x.type, False), SortItems(values.data, job.order)
    ):
        return False
    return write_group_outputs(call, job)


cdef inline bint unique_numbers(Call* call, Values* values, int64_t* inverse, bits_t* _width) noexcept nogil:
    cdef const Tensor* x = values.x
    cdef KeyRule rule = key_rule(x.type)
    cdef KeySequence keys = sequence_of(x, rule)
    cdef bint only_sorted_values = call.attributes.sorted and call.wanted_outputs == 1
    cdef Grouping grouping
    cdef KeyRange dense
    cdef UniqueJob job
    if call.attributes.sorted and not is_float(rule):
        if should_rank_by_bitmap[bits_t](call, &keys, not only_sorted_values, &dense, NULL):
            return unique_by_bitmap[bits_t](call, values, &keys, dense, inverse, NULL)
    if bits_t in wide_t:
        if call.attributes.sorted and not only_sorted_values and seldom_repeats(call, <bits_t*>x.data, x.size):
            return unique_by_sort[bits_t](call, values, inverse, NULL)
    if failed(call):
        return False
    if only_sorted_values and sizeof(bits_t) >= 4:
        if should_sort_directly(x.size) or not group_few_keys[bits_t](call, &grouping, x, rule, False, NULL, NULL):
            if bits_t in wide_t:
                return unique_by_sort[bits_t](call, values, NULL, NULL)
    elif not group_keys[bits_t](call, &grouping, x, rule, wants(call, UNIQUE_COUNTS), inverse, NULL):
        return False
    job = job_for(grouping.groups)
    if not write_distinct_numbers[bits_t](call, values, &job, NULL):
        return False
    if inverse:
        finish_inverse(call, &grouping, job.ranks)
    return True
