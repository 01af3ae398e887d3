# A stable sort of keys of any width, up or down, that keeps their bits.

from libc.stdint cimport int64_t, uint32_t

from contract.call cimport UINT32, Call, Scratch
from contract.messages cimport failed
from core.base.scratch cimport reserve, rewind_scratch
from core.base.views cimport bits_t, view, wide_t
from core.sorting.counting_sort cimport CountJob, counting_sort, should_count
from core.sorting.ordinals cimport Order, order_of, restore_float_bits, restore_keys, write_ordinals
from core.sorting.quicksort cimport sort_ordinals
from core.sorting.radix_sort cimport SortItems, counter_count, reserve_sort_items
from core.sorting.rank_sort cimport rank_sort, should_rank
from core.sorting.sample_sort cimport SampleSortJob, sample_sort, should_split_sort


cdef inline bint sort_wide_keys(Call* call, wide_t* source, int64_t count, Order order, SortItems out) noexcept nogil:
    cdef wide_t[::1] keys = view(<wide_t*>out.keys, count)
    cdef SampleSortJob job
    cdef int64_t i
    job.source = source
    job.order = order
    job.out = out
    if should_split_sort(call, count, sizeof(wide_t), out.indices != NULL):
        return sample_sort[wide_t](call, &job, count, NULL)
    job.spare = reserve_sort_items(call, count, sizeof(wide_t), out.indices != NULL)
    job.counters = <int64_t*>reserve(call, counter_count(count), 8)
    if failed(call):
        return False
    write_ordinals[wide_t, wide_t](view(source, count), order, keys)
    if out.indices:
        for i in range(count):
            out.indices[i] = i
    sort_ordinals[wide_t](out, job.spare, count, job.counters, NULL)
    restore_keys[wide_t, wide_t](keys, order, keys)
    return True


cdef inline bint sort_keys(Call* call, bits_t* source, int64_t count, Order order, SortItems out) noexcept nogil:
    """Write the keys in order, and where each came from if `out` has origins.

    `out.keys` may be `source` if the keys are integers.
    """
    cdef Scratch before = call.scratch
    cdef uint32_t* wide
    cdef CountJob counting
    counting.source, counting.order, counting.out = source, order, out
    if should_rank(count, sizeof(bits_t)):
        if count:
            rank_sort(source, count, 1, order, out)
        return True
    if should_count(call, &counting, source, count, order):
        counting_sort[bits_t](call, &counting, count, NULL)
    elif bits_t in wide_t:
        sort_wide_keys(call, source, count, order, out)
    else:
        wide = <uint32_t*>reserve(call, count, 4)
        if failed(call):
            return False
        write_ordinals[bits_t, uint32_t](view(source, count), order, view(wide, count))
        if sort_wide_keys(call, wide, count, order_of(UINT32, False), SortItems(wide, out.indices)):
            restore_keys[uint32_t, bits_t](view(wide, count), order, view(<bits_t*>out.keys, count))
    if not failed(call):
        restore_float_bits[bits_t](view(source, count), order, out.indices, view(<bits_t*>out.keys, count))
    rewind_scratch(call, before)
    return not failed(call)
