# Sorts ordinals on one thread. Those of 32 bits that carry no origins go through a quicksort in vectors, which needs
# no stability and, unlike a radix sort, doesn't mind how they are spread.

from libc.stdint cimport UINT32_MAX, int64_t, uint32_t
from libc.string cimport memcpy, memmove

from core.base.vector cimport bit_length
from core.base.views cimport view, wide_t
from core.sorting.radix_sort cimport SortItems, radix_sort

cdef extern from "core/base/vectors/sorting.h" nogil:
    enum:
        SORTS_IN_VECTORS, NETWORK_KEYS

    void sort_by_network(const uint32_t* source, int count, uint32_t* target)
    int64_t split_at_pivot(const uint32_t* source, int64_t count, uint32_t pivot, uint32_t* lesser, uint32_t* others)


cdef inline bint can_sort_in_vectors(size_t width, bint with_indices) noexcept nogil:
    return SORTS_IN_VECTORS and width == 4 and not with_indices


cdef inline uint32_t median(uint32_t first, uint32_t second, uint32_t third) noexcept nogil:
    return max(min(first, second), min(max(first, second), third))


cdef inline uint32_t choose_pivot(const uint32_t[::1] keys) noexcept nogil:
    cdef int64_t i, step = keys.shape[0] // 9
    cdef uint32_t medians[3]
    for i in range(3):
        medians[i] = median(keys[i * step], keys[(i + 3) * step], keys[(i + 6) * step])
    return median(medians[0], medians[1], medians[2])


cdef inline void quicksort(
    uint32_t* source, int64_t count, uint32_t* target, uint32_t* spare, int64_t* counters, int depth
) noexcept nogil:
    """`source` is `target` or `spare`. If the pivots are so bad that `depth` runs out, the radix sort takes over."""
    cdef uint32_t pivot
    cdef int64_t below
    while count > NETWORK_KEYS:
        if depth == 0:
            memmove(target, source, count * 4)
            radix_sort[uint32_t](SortItems(target, NULL), SortItems(spare, NULL), count, counters, NULL)
            return
        depth -= 1
        pivot = choose_pivot(view(source, count))
        below = split_at_pivot(source, count, pivot, target, spare)
        if below:
            quicksort(spare, count - below, target + below, spare, counters, depth)
            source, count = target, below
        elif pivot == UINT32_MAX:
            memcpy(target, spare, count * 4)
            return
        else:
            # The pivot is the least key, so its repeats are in order once they are set apart.
            below = split_at_pivot(spare, count, pivot + 1, target, spare)
            source, target, count = spare, target + below, count - below
    sort_by_network(source, count, target)


cdef inline void sort_ordinals(
    SortItems items, SortItems spare, int64_t count, int64_t* counters, wide_t* _width
) noexcept nogil:
    cdef uint32_t* keys = <uint32_t*>items.keys
    if can_sort_in_vectors(sizeof(wide_t), items.indices != NULL):
        quicksort(keys, count, keys, <uint32_t*>spare.keys, counters, 2 * bit_length(count | 1))
    else:
        radix_sort[wide_t](items, spare, count, counters, NULL)
