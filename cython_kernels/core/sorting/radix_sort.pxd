# An MSD (most significant digit first) radix sort of unsigned keys, on one thread. It is stable, and carries indices.
#
# A pass adapts to the keys' range. Its digit is the top bits of key - lowest, with about as many bins as keys:
#
#   items --scatter by digit--> spare --sort_nearly_sorted--> items
#                               a bin of more than MAX_DISPLACEMENT + 1 keys is first sorted by a nested pass
#
# The base case is an insertion sort.

from libc.stdint cimport int64_t
from libc.string cimport memset

from core.base.checks cimport invariant
from core.base.vector cimport bit_length
from core.base.views cimport BLOCK, view, wide_t
from core.sorting.items cimport SortItems, items_from

cdef enum:
    INSERTION_LIMIT = 24  # Up to this many keys, a radix pass costs more than an insertion sort.
    MAX_RADIX_BITS = 12  # Keeps the counters in L1.
    # A pass leaves one or two keys in most bins, near their sorted positions. Comparing each key with this many
    # neighbours on either side finds its position, in vectors and with no branch to mispredict.
    MAX_DISPLACEMENT = 7


cdef inline int64_t counter_count(int64_t keys) noexcept nogil:
    """Return the counters that radix_sort needs for this many keys.

    Nested passes keep their counters at once. Their digits add up to at most 64 bits, and none has over twice as many
    bins as keys.
    """
    return (64 // MAX_RADIX_BITS + 1) * min(keys * 4, 1 << MAX_RADIX_BITS)


cdef inline void insertion_sort(wide_t[::1] keys, int64_t* indices) noexcept nogil:
    cdef int64_t i, target, index = 0
    cdef wide_t key
    for i in range(1, keys.shape[0]):
        key = keys[i]
        if indices:
            index = indices[i]
        target = i
        while target > 0 and keys[target - 1] > key:
            keys[target] = keys[target - 1]
            if indices:
                indices[target] = indices[target - 1]
            target -= 1
        keys[target] = key
        if indices:
            indices[target] = index


cdef inline wide_t displacement(const wide_t[::1] keys, int64_t i, int64_t before, int64_t after) noexcept nogil:
    """Return how far key i must move, plus MAX_DISPLACEMENT, from `before` earlier and `after` later keys."""
    cdef wide_t distance = MAX_DISPLACEMENT
    cdef int64_t step
    for step in range(1, before + 1):
        distance -= keys[i - step] > keys[i]
    for step in range(1, after + 1):
        distance += keys[i + step] < keys[i]
    return distance


cdef inline void sort_nearly_sorted(SortItems source, SortItems target, int64_t count, wide_t* _width) noexcept nogil:
    """Sort `source` into `target`. Two keys may be out of order only if they are within MAX_DISPLACEMENT."""
    cdef wide_t[::1] keys = view(<wide_t*>source.keys, count), out = view(<wide_t*>target.keys, count)
    cdef wide_t distances[BLOCK]
    cdef int64_t i, stop, start = 0
    invariant(count >= 2 * MAX_DISPLACEMENT, "a key has all its neighbours on at least one side")
    while start < count:
        stop = min(start + BLOCK, count)
        for i in range(start, min(stop, MAX_DISPLACEMENT)):
            distances[i - start] = displacement[wide_t](keys, i, i, MAX_DISPLACEMENT)
        for i in range(max(start, MAX_DISPLACEMENT), min(stop, count - MAX_DISPLACEMENT)):
            distances[i - start] = displacement[wide_t](keys, i, MAX_DISPLACEMENT, MAX_DISPLACEMENT)
        for i in range(max(start, count - MAX_DISPLACEMENT), stop):
            distances[i - start] = displacement[wide_t](keys, i, MAX_DISPLACEMENT, count - 1 - i)
        for i in range(start, stop):
            out[i + <int64_t>distances[i - start] - MAX_DISPLACEMENT] = keys[i]
        if source.indices:
            for i in range(start, stop):
                target.indices[i + <int64_t>distances[i - start] - MAX_DISPLACEMENT] = source.indices[i]
        start = stop


cdef inline void radix_sort(
    SortItems items, SortItems spare, int64_t count, int64_t* counters, wide_t* _width
) noexcept nogil:
    """Sort `items` in place. `spare` has room for as many, and `counters` for counter_count."""
    cdef wide_t[::1] keys = view(<wide_t*>items.keys, count), binned = view(<wide_t*>spare.keys, count)
    cdef int64_t[::1] ends
    cdef wide_t low = <wide_t>-1, high = 0
    cdef int64_t i, bins, target, size, total = 0, largest = 0
    cdef int shift
    if count <= INSERTION_LIMIT:
        insertion_sort(keys, items.indices)
        return
    for i in range(count):
        low = min(low, keys[i])
        high = max(high, keys[i])
    if low == high:
        return
    shift = max(0, bit_length(high - low) - min(bit_length(count - 1), MAX_RADIX_BITS))
    bins = ((high - low) >> shift) + 1
    ends = view(counters, bins)
    memset(counters, 0, bins * 8)
    for i in range(count):
        ends[(keys[i] - low) >> shift] += 1
    for i in range(bins):
        size = ends[i]
        ends[i] = total
        total += size
        largest = max(largest, size)
    for i in range(count):
        target = ends[(keys[i] - low) >> shift]
        ends[(keys[i] - low) >> shift] = target + 1
        binned[target] = keys[i]
        if items.indices:
            spare.indices[target] = items.indices[i]
    if shift > 0 and largest > MAX_DISPLACEMENT + 1:
        target = 0
        for i in range(bins):
            if ends[i] - target > MAX_DISPLACEMENT + 1:
                radix_sort[wide_t](
                    items_from(spare, target, sizeof(wide_t)), items_from(items, target, sizeof(wide_t)),
                    ends[i] - target, counters + bins, NULL,
                )
            target = ends[i]
    sort_nearly_sorted[wide_t](spare, items, count, NULL)
