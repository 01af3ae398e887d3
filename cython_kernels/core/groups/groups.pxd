# The result of grouping, whatever its method.

from libc.stdint cimport int64_t, uint32_t

# A group is all the keys that equal one another. Groups are numbered in the order in which they first appear.
cdef struct Groups:
    int64_t count
    int64_t* firsts  # The position of each group's first key, its representative. These ascend.
    int64_t* sizes  # The number of keys in each group; NULL unless asked for.


cdef inline void clear_new_sizes(int64_t* sizes, int64_t earlier_count, int64_t count) noexcept nogil:
    """Zero the sizes of the codes from `earlier_count` up to `count`."""
    cdef int64_t code
    for code in range(earlier_count, count):
        sizes[code] = 0


cdef inline void add_to_histogram(const uint32_t[::1] codes, int64_t[::1] sizes) noexcept nogil:
    cdef int64_t i
    for i in range(codes.shape[0]):
        sizes[codes[i]] += 1
