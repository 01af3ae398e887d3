# Unique of numbers by grouping: it groups the keys in their order of first appearance. For a sorted result, it then
# sorts one key from each group.

from libc.stdint cimport int64_t

from contract.call cimport Call, wants
from contract.keys cimport KeyRule, key_rule
from contract.messages cimport failed
from core.base.scratch cimport reserve
from core.base.views cimport bits_t, wide_t
from core.groups.grouping cimport Grouping, finish_inverse, group_few_keys, group_keys
from core.passes.gather cimport gather
from core.sorting.items cimport SortItems
from core.sorting.ordinals cimport order_of
from core.sorting.sort cimport sort_keys
from core.tables.bitmap cimport KeyRange
from generated.names cimport UNIQUE_COUNTS
from ops.unique_by_sort cimport unique_by_sort
from ops.unique_outputs cimport UniqueJob, Values, allocate_values, job_for, write_group_outputs


cdef inline bint write_groups(
    Call* call, Values* values, Grouping* grouping, int64_t* inverse, bits_t* _width
) noexcept nogil:
    """Write all the outputs from a grouping of `values.x`."""
    cdef UniqueJob job = job_for(grouping.groups)
    cdef int64_t count = job.groups.count
    if not allocate_values(call, values, count):
        return False
    cdef bits_t* as_seen = <bits_t*>(reserve(call, count, sizeof(bits_t)) if call.attributes.sorted else values.data)
    job.order = <int64_t*>reserve(call, count, 8) if call.attributes.sorted else NULL
    if failed(call):
        return False
    # Gathering before the sort reads `x` in its own order.
    gather(call, <bits_t*>values.x.data, values.x.size, job.groups.firsts, count, as_seen)
    if job.order and not sort_keys(
        call, as_seen, count, order_of(values.x.type, False), SortItems(values.data, job.order)
    ):
        return False
    if not write_group_outputs(call, &job):
        return False
    if inverse:
        finish_inverse(call, grouping, job.ranks)
    return True


cdef inline bint unique_by_grouping(
    Call* call, Values* values, const KeyRange* dense, int64_t* inverse, bits_t* _width
) noexcept nogil:
    """Group the keys, and write the outputs. `dense` is their range, or NULL to hash them."""
    cdef KeyRule rule = key_rule(values.x.type)
    cdef Grouping grouping
    if not group_keys[bits_t](call, &grouping, values.x, rule, dense, wants(call, UNIQUE_COUNTS), inverse, NULL):
        return False
    return write_groups[bits_t](call, values, &grouping, inverse, NULL)


cdef inline bint unique_of_few_or_by_sort(Call* call, Values* values, wide_t* _width) noexcept nogil:
    """Write only the sorted values. If the groups are many, trying them fails early and costs little."""
    cdef Grouping grouping
    if group_few_keys[wide_t](call, &grouping, values.x, key_rule(values.x.type), NULL, False, NULL, True, NULL):
        return write_groups[wide_t](call, values, &grouping, NULL, NULL)
    return unique_by_sort[wide_t](call, values, NULL, NULL)
