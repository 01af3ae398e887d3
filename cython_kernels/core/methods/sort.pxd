# The choice of method for each lane of Sort, and for the sorts within Unique. Each method has a file in sorting/.
# Strings and unpacked slices go to sorting/record_sort.pxd, which comes here to sort their prefixes.

from libc.stdint cimport int64_t

from contract.call cimport Call
from core.base.vector cimport SORTS_IN_VECTORS, VECTOR_BYTES
from core.base.views cimport bits_t
from core.passes.key_sequence cimport KeySequence, is_float
from core.tables.bitmap cimport NARROW_RANGE, KeyRange, find_dense_range

cdef enum SortMethod:
    RANK_SORT
    COUNTING_SORT
    QUICKSORT
    RADIX_SORT
    SAMPLE_SORT  # Partitions on all threads, and then uses QUICKSORT or RADIX_SORT on each partition.

cdef enum:
    MAX_RANK_SORTED = 256
    # A rank sort's time for each key grows with the vectors that the keys fill. Past this many, a radix sort wins.
    RANK_SORTED_VECTORS = 20
    # With more values, the cache lines being filled with indices overflow the cache, and a sample sort wins.
    MAX_COUNTED_RANGE = 4096
    SORT_PARTITION = 4096  # One radix pass sorts this many keys within L1.
    SAMPLE_SORT_FROM = 8 * SORT_PARTITION  # From here, one radix pass leaves many bins too full to finish at once.


cdef inline SortMethod method_for_sort(
    Call* call, const KeySequence* keys, bint with_indices, KeyRange* dense, bits_t* _width
) noexcept nogil:
    """Choose how to sort the keys. For COUNTING_SORT of integers, it also writes their range to `dense`."""
    cdef int64_t count = keys.size, workers = call.max_workers
    cdef SortMethod serial = serial_sort_method(sizeof(bits_t), with_indices)
    if is_rank_sorted(count, sizeof(bits_t)):
        return RANK_SORT
    if is_float(keys.rule):
        if sizeof(bits_t) == 2 and count >= NARROW_RANGE // 4:
            return COUNTING_SORT
    elif find_dense_range[bits_t](call, keys, min(MAX_COUNTED_RANGE, 2 * count), dense, NULL):
        if dense.size <= 4 * count:
            return COUNTING_SORT
    if count < SAMPLE_SORT_FROM:
        return serial
    # The wider a quicksort's vectors, the more partitioning adds to its time, and the more threads must repay that.
    if serial == QUICKSORT and count < 256 * VECTOR_BYTES * VECTOR_BYTES // (workers * workers):
        return QUICKSORT
    return SAMPLE_SORT


cdef inline bint is_rank_sorted(int64_t count, size_t width) noexcept nogil:
    return count <= min(MAX_RANK_SORTED, RANK_SORTED_VECTORS * VECTOR_BYTES // max(width, 4))


cdef inline SortMethod serial_sort_method(size_t width, bint with_indices) noexcept nogil:
    """Choose the sort for one thread. The quicksort is not stable, so it can't carry indices."""
    return QUICKSORT if SORTS_IN_VECTORS and width <= 4 and not with_indices else RADIX_SORT
