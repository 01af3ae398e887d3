# The stable sort of numbers: keys of any width, ascending or descending, with their bits kept.

from libc.stdint cimport int64_t, uint32_t

from contract.call cimport Call, Scratch, Tensor
from contract.messages cimport failed
from core.base.scratch cimport reserve, rewind_scratch
from core.base.views cimport bits_t, view, wide_t
from core.methods.sort cimport (
    COUNTING_SORT, NETWORK_SORT, PARALLEL_QUICKSORT, PREFIX_SORT, SAMPLE_SORT, SortMethod, method_for_sort,
)
from core.passes.key_sequence cimport KeySequence, sequence_of
from core.sorting.counting_sort cimport counting_sort
from core.sorting.items cimport SortItems
from core.sorting.ordinals cimport Order, plain_order, restore_float_bits, restore_keys, write_ordinals
from core.sorting.parallel_quicksort cimport parallel_quicksort
from core.sorting.prefix_sort cimport Workspace, prefix_sort, reserve_workspace
from core.sorting.quicksort cimport quicksort, reserve_for_quicksort
from core.sorting.sample_sort cimport sample_sort
from core.sorting.short_rows cimport sort_short_rows
from core.tables.bitmap cimport KeyRange


cdef inline bint sort_wide_keys(
    Call* call, SortMethod method, wide_t* source, int64_t count, Order order, SortItems out
) noexcept nogil:
    cdef Workspace workspace
    if method == SAMPLE_SORT:
        return sample_sort(call, source, count, order, out)
    if method == PARALLEL_QUICKSORT:
        return parallel_quicksort(call, source, count, order, out.keys)
    if method == PREFIX_SORT:
        workspace = reserve_workspace(call, count, sizeof(wide_t), False)
    else:
        workspace = reserve_for_quicksort(call, count, sizeof(wide_t))
    if failed(call):
        return False
    if method == PREFIX_SORT:
        write_ordinals[wide_t, wide_t](view(source, count), order, view(<wide_t*>workspace.ordinals, count))
        prefix_sort[wide_t](&workspace, count, order, out, NULL)
    else:
        write_ordinals[wide_t, wide_t](view(source, count), order, view(<wide_t*>out.keys, count))
        quicksort(&workspace, <wide_t*>out.keys, count, order)
    return True


cdef inline bint sort_keys(Call* call, bits_t* source, int64_t count, Order order, SortItems out) noexcept nogil:
    """Sort `count` keys from `source` into `out`. If the keys are integers, `out.keys` may be `source`."""
    cdef Scratch before = call.scratch
    cdef Tensor tensor = Tensor(source, sizeof(bits_t), count, 1, NULL, 0)
    cdef KeySequence keys = sequence_of(&tensor, order.rule)
    cdef KeyRange dense
    cdef SortMethod method = method_for_sort[bits_t](call, &keys, out.indices != NULL, &dense, NULL)
    cdef uint32_t* wide
    if method == NETWORK_SORT:
        if count:
            sort_short_rows(source, 1, count, order, out)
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
        if sort_wide_keys(call, method, wide, count, plain_order(), SortItems(wide, out.indices)):
            restore_keys[uint32_t, bits_t](view(wide, count), order, view(<bits_t*>out.keys, count))
    if not failed(call):
        restore_float_bits[bits_t](view(source, count), order, view(<bits_t*>out.keys, count))
    rewind_scratch(call, before)
    return not failed(call)
