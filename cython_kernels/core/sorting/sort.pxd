# The stable sort of numbers: keys of any width, ascending or descending, with their bits kept.

from libc.stdint cimport int64_t, uint32_t

from contract.call cimport UINT32, Call, Scratch, Tensor
from contract.messages cimport failed
from core.base.scratch cimport reserve, rewind_scratch
from core.base.views cimport bits_t, view, wide_t
from core.methods.sort cimport COUNTING_SORT, RANK_SORT, SAMPLE_SORT, SortMethod, method_for_sort
from core.passes.key_sequence cimport KeySequence, sequence_of
from core.sorting.counting_sort cimport counting_sort
from core.sorting.items cimport SortItems, reserve_sort_items
from core.sorting.ordinals cimport Order, order_of, restore_float_bits, restore_keys, write_ordinals
from core.sorting.quicksort cimport sort_ordinals
from core.sorting.radix_sort cimport counter_count
from core.sorting.rank_sort cimport rank_sort
from core.sorting.sample_sort cimport sample_sort
from core.tables.bitmap cimport KeyRange


cdef inline bint serial_sort(Call* call, wide_t* source, int64_t count, Order order, SortItems out) noexcept nogil:
    """Sort `count` keys from `source` into `out`, on one thread."""
    cdef wide_t[::1] keys = view(<wide_t*>out.keys, count)
    cdef SortItems spare = reserve_sort_items(call, count, sizeof(wide_t), out.indices != NULL)
    cdef int64_t* counters = <int64_t*>reserve(call, counter_count(count), 8)
    cdef int64_t i
    if failed(call):
        return False
    write_ordinals[wide_t, wide_t](view(source, count), order, keys)
    if out.indices:
        for i in range(count):
            out.indices[i] = i
    sort_ordinals[wide_t](out, spare, count, counters, NULL)
    restore_keys[wide_t, wide_t](keys, order, keys)
    return True


cdef inline bint sort_wide_keys(
    Call* call, SortMethod method, wide_t* source, int64_t count, Order order, SortItems out
) noexcept nogil:
    if method == SAMPLE_SORT:
        return sample_sort(call, source, count, order, out)
    return serial_sort(call, source, count, order, out)


cdef inline bint sort_keys(Call* call, bits_t* source, int64_t count, Order order, SortItems out) noexcept nogil:
    """Sort `count` keys from `source` into `out`. If the keys are integers, `out.keys` may be `source`."""
    cdef Scratch before = call.scratch
    cdef Tensor tensor = Tensor(source, sizeof(bits_t), count, 1, NULL, 0)
    cdef KeySequence keys = sequence_of(&tensor, order.rule)
    cdef KeyRange dense
    cdef SortMethod method = method_for_sort[bits_t](call, &keys, out.indices != NULL, &dense, NULL)
    cdef uint32_t* wide
    if method == RANK_SORT:
        if count:
            rank_sort(source, count, 1, order, out)
        return True
    if method == COUNTING_SORT:
        counting_sort(call, source, count, order, &dense, out)
    elif bits_t in wide_t:
        sort_wide_keys(call, method, source, count, order, out)
    else:
        # Narrow keys are sorted as 32-bit ordinals.
        wide = <uint32_t*>reserve(call, count, 4)
        if failed(call):
            return False
        write_ordinals[bits_t, uint32_t](view(source, count), order, view(wide, count))
        if sort_wide_keys(call, method, wide, count, order_of(UINT32, False), SortItems(wide, out.indices)):
            restore_keys[uint32_t, bits_t](view(wide, count), order, view(<bits_t*>out.keys, count))
    if not failed(call):
        restore_float_bits[bits_t](view(source, count), order, out.indices, view(<bits_t*>out.keys, count))
    rewind_scratch(call, before)
    return not failed(call)
