# The choice of method for each lane of Sort, and for the sorts within Unique. Each method has a file in sorting/.
# Strings and unpacked slices go to sorting/record_sort.pxd, which comes here to sort their prefixes.

from libc.stdint cimport int64_t

from contract.call cimport Call
from core.base.parallel cimport workers_for
from core.base.sorting_steps cimport NETWORK_KEYS
from core.base.views cimport bits_t
from core.passes.key_sequence cimport KeySequence, is_float
from core.tables.bitmap cimport NARROW_RANGE, KeyRange, find_dense_range

cdef enum SortMethod:
    NETWORK_SORT  # sorting/short_rows.pxd
    COUNTING_SORT
    QUICKSORT
    PARALLEL_QUICKSORT
    PREFIX_SORT
    SAMPLE_SORT  # Partitions on all threads, and then uses QUICKSORT or PREFIX_SORT on each partition.

cdef enum:
    # With more values, the cache lines being filled with indices overflow the cache, and a sample sort wins.
    MAX_COUNTED_RANGE = 4096
    MAX_PREFIX_SORTED = 1 << 18  # Longer positions leave too short a prefix.
    WIDE_QUICKSORT_BASE = 4096  # The prefixes of this many keys seldom tie.
    SORT_PARTITION = 4096  # The keys of a partition and their workspace stay in L2.
    MAX_QUICKSORT_WORKERS = 4


cdef inline SortMethod method_for_sort(
    Call* call, const KeySequence* keys, bint with_indices, KeyRange* dense, bits_t* _width
) noexcept nogil:
    """Choose how to sort the keys. For COUNTING_SORT of integers, it also writes their range to `dense`."""
    cdef int64_t count = keys.size, workers = workers_for(call, count, 4 * SORT_PARTITION)
    if count <= NETWORK_KEYS:
        return NETWORK_SORT
    if is_float(keys.rule):
        if sizeof(bits_t) == 2 and count >= NARROW_RANGE // 4:
            return COUNTING_SORT
    elif find_dense_range[bits_t](call, keys, min(MAX_COUNTED_RANGE, 2 * count), dense, NULL):
        if dense.size <= 4 * count:
            return COUNTING_SORT
    if with_indices:
        return PREFIX_SORT if workers == 1 and count <= MAX_PREFIX_SORTED else SAMPLE_SORT
    if workers > 1:
        return PARALLEL_QUICKSORT if workers <= MAX_QUICKSORT_WORKERS else SAMPLE_SORT
    return PREFIX_SORT if sizeof(bits_t) == 8 and count <= WIDE_QUICKSORT_BASE else QUICKSORT
