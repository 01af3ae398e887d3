# A stable sort of keys of any width, up or down, that keeps their bits.

from libc.stdint cimport int64_t, uint32_t

from contract.call cimport UINT32, Call, Scratch
from contract.messages cimport failed
from core.base.scratch cimport reserve, rewind_scratch
from core.base.views cimport bits_t, view, wide_t
from core.sorting.counting cimport CountJob, should_count, sort_by_counting
from core.sorting.ordinals cimport Order, order_of, restore_float_bits, restore_keys, write_ordinals
from core.sorting.quick cimport sort_ordinals
from core.sorting.radix cimport Sortable, counter_count, reserve_sortable
from core.sorting.ranking cimport should_rank, sort_by_ranking
from core.sorting.split cimport SortJob, should_split_sort, sort_in_parts


cdef inline bint sort_wide_keys(Call* call, wide_t* source, int64_t count, Order order, Sortable out) noexcept nogil:
    cdef wide_t[::1] keys = view(<wide_t*>out.keys, count)
    cdef SortJob job
    cdef int64_t i
    job.source = source
    job.order = order
    job.out = out
    if should_split_sort(call, count, sizeof(wide_t), out.origins != NULL):
        return sort_in_parts[wide_t](call, &job, count, NULL)
    job.spare = reserve_sortable(call, count, sizeof(wide_t), out.origins != NULL)
    job.counters = <int64_t*>reserve(call, counter_count(count), 8)
    if failed(call):
        return False
    write_ordinals[wide_t, wide_t](view(source, count), order, keys)
    if out.origins:
        for i in range(count):
            out.origins[i] = i
    sort_ordinals[wide_t](out, job.spare, count, job.counters, NULL)
    restore_keys[wide_t, wide_t](keys, order, keys)
    return True


cdef inline bint sort_keys(Call* call, bits_t* source, int64_t count, Order order, Sortable out) noexcept nogil:
    """Write the keys in order, and where each came from if `out` has origins.

    `out.keys` may be `source` if the keys are integers.
    """
    cdef Scratch before = call.scratch
    cdef uint32_t* wide
    cdef CountJob counting
    counting.source, counting.order, counting.out = source, order, out
    if should_rank(count, sizeof(bits_t)):
        if count:
            sort_by_ranking(source, count, 1, order, out)
        return True
    if should_count(call, &counting, source, count, order):
        sort_by_counting[bits_t](call, &counting, count, NULL)
    elif bits_t in wide_t:
        sort_wide_keys(call, source, count, order, out)
    else:
        wide = <uint32_t*>reserve(call, count, 4)
        if failed(call):
            return False
        write_ordinals[bits_t, uint32_t](view(source, count), order, view(wide, count))
        if sort_wide_keys(call, wide, count, order_of(UINT32, False), Sortable(wide, out.origins)):
            restore_keys[uint32_t, bits_t](view(wide, count), order, view(<bits_t*>out.keys, count))
    if not failed(call):
        restore_float_bits[bits_t](view(source, count), order, out.origins, view(<bits_t*>out.keys, count))
    rewind_scratch(call, before)
    return not failed(call)
