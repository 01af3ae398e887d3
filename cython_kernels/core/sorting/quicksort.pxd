# A vectorised quicksort of unsigned 32-bit keys, on one thread. It is not stable, and carries no indices.
#
# Unlike a radix sort, it doesn't mind how the keys are spread. It partitions out of place, between two buffers, around
# Tukey's ninther. The base case is a sorting network. As in introsort, a limit on the depth bounds the worst case.
# base/vectors/sorting.h has the partition step and the network.

from libc.stdint cimport UINT32_MAX, int64_t, uint32_t
from libc.string cimport memcpy, memmove

from core.base.checks cimport invariant
from core.base.vector cimport bit_length
from core.base.views cimport is_ascending, view, wide_t
from core.methods.sort cimport QUICKSORT, serial_sort_method
from core.sorting.items cimport SortItems
from core.sorting.radix_sort cimport radix_sort

cdef extern from "core/base/vectors/sorting.h" nogil:
    enum:
        NETWORK_KEYS

    void sort_by_network(const uint32_t* source, int count, uint32_t* target)
    int64_t partition_at_pivot(
        const uint32_t* source, int64_t count, uint32_t pivot, uint32_t* lesser, uint32_t* others
    )


cdef inline uint32_t median(uint32_t first, uint32_t second, uint32_t third) noexcept nogil:
    return max(min(first, second), min(max(first, second), third))


cdef inline uint32_t choose_pivot(const uint32_t[::1] keys) noexcept nogil:
    """Return the median of three medians of three evenly spaced keys."""
    cdef int64_t i, step = keys.shape[0] // 9
    cdef uint32_t medians[3]
    for i in range(3):
        medians[i] = median(keys[i * step], keys[(i + 3) * step], keys[(i + 6) * step])
    return median(medians[0], medians[1], medians[2])


cdef inline void quicksort(
    uint32_t* source, int64_t count, uint32_t* target, uint32_t* spare, int64_t* counters, int depth
) noexcept nogil:
    """Sort the keys at `source` into `target`. `source` must be `target` or `spare`, which each hold `count` keys.

    If the pivots are so bad that `depth` runs out, the radix sort takes over, with `counters`.
    """
    cdef uint32_t pivot
    cdef int64_t below
    invariant(source == target or source == spare, "a quicksort reads one of its two buffers")
    while count > NETWORK_KEYS:
        if depth == 0:
            memmove(target, source, count * 4)
            radix_sort[uint32_t](SortItems(target, NULL), SortItems(spare, NULL), count, counters, NULL)
            return
        depth -= 1
        pivot = choose_pivot(view(source, count))
        below = partition_at_pivot(source, count, pivot, target, spare)
        invariant(below < count, "the pivot is one of the keys, so a partition step makes progress")
        if below:
            quicksort(spare, count - below, target + below, spare, counters, depth)
            source, count = target, below
        elif pivot == UINT32_MAX:
            memcpy(target, spare, count * 4)
            return
        else:
            # No key is below the pivot. Split off the keys that equal it, which need no more sorting.
            below = partition_at_pivot(spare, count, pivot + 1, target, spare)
            source, target, count = spare, target + below, count - below
    sort_by_network(source, count, target)


cdef inline void sort_ordinals(
    SortItems items, SortItems spare, int64_t count, int64_t* counters, wide_t* _width
) noexcept nogil:
    """Sort unsigned keys in place, on one thread. The arguments are as for radix_sort."""
    cdef uint32_t* keys = <uint32_t*>items.keys
    if serial_sort_method(sizeof(wide_t), items.indices != NULL) == QUICKSORT:
        quicksort(keys, count, keys, <uint32_t*>spare.keys, counters, 2 * bit_length(count | 1))
    else:
        radix_sort[wide_t](items, spare, count, counters, NULL)
    invariant(is_ascending(<wide_t*>items.keys, count), "a sort leaves its keys in order")
