# The choice of method for each row of SearchSorted.

from libc.stdint cimport int64_t

from core.base.vector cimport CACHE_LINE, bit_length

cdef enum SearchMethod:
    BINARY_SEARCH  # lookups/sorted_row.pxd
    RADIX_INDEX_SEARCH  # lookups/radix_index.pxd


cdef inline SearchMethod method_for_search(int64_t length, size_t width, int64_t lookups) noexcept nogil:
    """Choose a radix index if the steps of binary search that it saves outweigh building it."""
    cdef int64_t keys_per_line = CACHE_LINE // width
    if length <= keys_per_line or lookups * bit_length(length // keys_per_line) < 4 * length + 512:
        return BINARY_SEARCH
    return RADIX_INDEX_SEARCH
